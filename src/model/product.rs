use serde::Serialize;

use crate::money::Money;
use crate::text::quoted;

#[derive(Clone, Serialize)]
pub(crate) struct Product {
    pub id: String,
    pub title: String,
    pub price: Money,
    pub description: Option<String>,
    pub link: Option<String>,
    pub image_link: Option<String>,
    pub availability: Availability,
    /// How many were ever offered, those sold included. `None` is no limit.
    pub quantity: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Availability {
    InStock,
    OutOfStock,
    Preorder,
    Backorder,
}

impl Product {
    /// `None` where there is no limit.
    pub fn offered(&self) -> Option<u64> {
        if self.availability == Availability::OutOfStock { Some(0) } else { self.quantity }
    }
}

pub(crate) fn shortage(item: &str, left: u64) -> String {
    if left == 0 {
        format!("{} is out of stock.", quoted(item))
    } else {
        format!("{} has only {left} left.", quoted(item))
    }
}
