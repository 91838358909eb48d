//! Formats a checkout's line items and totals for the buyer's pages.

use crate::model::{Line, PricedCart};

/// One line item, formatted for display.
pub(super) struct Row {
    pub title: String,
    /// The warnings about this item that the buyer must see before paying.
    pub notices: Vec<String>,
    pub picture: Option<String>,
    pub quantity: u32,
    pub each: String,
    pub list_price: Option<String>,
    pub amount: String,
}

impl Row {
    pub fn of(line: &Line, priced: &PricedCart) -> Self {
        Self {
            notices: Vec::new(),
            title: line.title.clone(),
            picture: line.image.clone(),
            quantity: line.quantity,
            each: priced.amount_text(line.price.cast_signed()),
            list_price: line.list_price.map(|list| priced.amount_text(list.cast_signed())),
            amount: priced.amount_text(line.amount().cast_signed()),
        }
    }
}

/// Returns the checkout's totals as (label, formatted amount) pairs. The last pair is the grand total.
pub(super) fn totals(priced: &PricedCart) -> Vec<(String, String)> {
    let named = |kind| match kind {
        "discount" => priced.code().map(|code| format!("Code {code}")),
        "fulfillment" => priced.delivery.as_ref().map(|delivery| format!("Shipping: {}", delivery.title)),
        _ => None,
    };
    priced
        .totals()
        .into_iter()
        .map(|total| (named(total.kind).unwrap_or(total.label.into()), priced.amount_text(total.amount)))
        .collect()
}
