use serde::{Deserialize, Serialize};

use super::{Reversal, Sale, Session};

/// A sale, and all that has become of it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Order {
    pub sale: Sale,
    /// A flight has none.
    pub session: Option<Session>,
    /// Those that the rail has acknowledged, oldest first.
    pub reversals: Vec<Reversal>,
}
