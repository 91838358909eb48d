//! What a buyer checks in a signed offer before it pays. A valid signature shows only who made the offer.

use counterfoil_verify::money::Money;
use serde_json::{Value, json};

/// What was asked for, as it was known before the seller answered.
pub(crate) struct Wanted<'a> {
    pub item: &'a str,
    pub quantity: u32,
    pub limit: Option<Money>,
    pub merchant_id: Option<&'a str>,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The amount of the entry of `totals` whose type is `total`.
pub(crate) fn total_of(offer: &Value) -> Option<u64> {
    list(&offer["totals"]).iter().find(|total| total["type"] == "total")?["amount"].as_u64()
}

impl Wanted<'_> {
    /// Checks a quote's or a checkout's claims. The error has the same JSON shape as a seller's refusal.
    pub fn check(&self, offer: &Value) -> Result<(), Value> {
        let refuse = |code: &str, message: String| {
            Err(json!({"error": {"code": code, "message": message, "remedy": "Nothing was paid."}}))
        };
        let Self { item, quantity, .. } = *self;
        let lines = list(&offer["line_items"]);
        if !matches!(lines, [line] if line["item"]["id"] == item && line["quantity"] == quantity) {
            let offered: Vec<_> =
                lines.iter().map(|line| format!("{} × {}", line["quantity"], line["item"]["id"])).collect();
            let offered = offered.join(", ");
            return refuse(
                "quote_mismatch",
                format!("The request was for {quantity} × \"{item}\", and the seller offers {offered}."),
            );
        }
        if let Some(id) = self.merchant_id.filter(|id| offer["merchant"]["id"] != *id) {
            return refuse(
                "quote_mismatch",
                format!("The payee is {}, and not \"{id}\".", offer["merchant"]["id"]),
            );
        }
        let total = total_of(offer).unwrap_or(u64::MAX);
        let parts = list(&offer["totals"]).iter().filter(|part| part["type"] != "total");
        let sum: i128 = parts.filter_map(|part| part["amount"].as_i64()).map(i128::from).sum();
        if sum != total.into() {
            return refuse("quote_mismatch", format!("The total is {total}, and its parts add up to {sum}."));
        }
        match self.limit {
            Some(limit) if offer["currency"] != limit.currency().code() => refuse(
                "quote_mismatch",
                format!("The offer is in {}, and the limit is {limit}.", offer["currency"]),
            ),
            Some(limit) if total > limit.minor() => {
                refuse("amount_exceeds_cap", format!("The total is above the limit of {limit}."))
            }
            _ => Ok(()),
        }
    }
}
