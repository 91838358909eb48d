//! Orders that buyers place at the shop's own checkout, after an agent has handed them over. Counterfoil sees no mandate
//! for them, and moves none of their money.

use counterfoil_verify::money::Money;
use serde::{Deserialize, Serialize};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ShopOrder {
    /// The number that the shop shows the buyer.
    pub number: String,
    pub total: Money,
    pub is_paid: bool,
}

/// An order in the shop that carries the tag of a checkout's link.
#[derive(Clone)]
pub(crate) struct TaggedOrder {
    pub tag: String,
    pub order: ShopOrder,
    /// The ids of the items in it.
    pub items: Vec<String>,
}
