//! Operators: the people and programs that act for the merchant, and their permissions.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// An authenticated person or program that administers the shop for the merchant, as described by the
/// claims of their access token.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Operator {
    pub subject: String,
    pub scopes: Vec<Scope>,
    pub until: Timestamp,
    /// The id of the operator's access token. It is kept so that their admin console session ends
    /// when the token is revoked.
    pub jti: String,
    pub kid: String,
}

/// An administrative permission that an operator token can grant, beyond making purchases.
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
