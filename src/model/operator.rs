//! Someone who acts for the merchant.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// What an operator token says.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Operator {
    pub subject: String,
    pub scopes: Vec<Scope>,
    pub until: Timestamp,
    /// This and the key are kept so that a session ends with its token.
    pub jti: String,
    pub kid: String,
}

/// Those that open more than a purchase.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display, strum::EnumString)]
pub(crate) enum Scope {
    #[strum(serialize = "ledger:read")]
    LedgerRead,
    #[strum(serialize = "orders:read")]
    OrdersRead,
    #[strum(serialize = "orders:write")]
    OrdersWrite,
    #[strum(serialize = "stock:write")]
    StockWrite,
}

impl Operator {
    pub fn may(&self, scope: Scope) -> bool {
        self.scopes.contains(&scope)
    }
}
