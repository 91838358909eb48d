//! Operators: the people and programs that act for the merchant, and their permissions.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// An authenticated operator, as described by the claims of their token.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Operator {
    pub subject: String,
    pub scopes: Vec<Scope>,
    pub until: Timestamp,
    /// The token's id. It is kept with `kid` so that a console session ends when its token or signing key is revoked.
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
