//! The metadata that is sent to Stripe with each payment: its seller, order, items and shipping address.
//!
//! A seller uses it to find its own payments, and a merchant can fulfil an order from it if the store is lost.

use counterfoil_verify::text::clipped;
use serde::Deserialize;

use crate::model::id::{AttemptId, QuoteId, SellerId};
use crate::model::{Cart, PricedCart, Text};
use crate::rail::PaymentLabel;

/// Stripe's limit on the length of one metadata value.
const MAX_VALUE_CHARACTERS: usize = 500;

/// The form body of a capture request. It sets metadata that distinguishes Counterfoil's captures from those made in
/// Stripe's dashboard.
pub(super) const CAPTURED_BY_SELLER: &str = "metadata%5Bcaptured_by%5D=counterfoil";

#[derive(Default, Deserialize)]
pub(super) struct Metadata {
    pub attempt_id: Option<AttemptId>,
    pub refund_key: Option<String>,
    quote_id: Option<String>,
    seller: Option<SellerId>,
    units: Option<String>,
    captured_by: Option<String>,
}

impl Metadata {
    pub fn into_label(self) -> Option<PaymentLabel> {
        Some(PaymentLabel {
            attempt: self.attempt_id.filter(|id| !id.is_rehearsal())?,
            quote: QuoteId::parse(&self.quote_id?)?,
            seller: self.seller,
            units: self.units.and_then(|units| serde_json::from_str(&units).ok()),
            is_captured_by_seller: self.captured_by.is_some(),
        })
    }
}

/// Returns the form fields that describe a PaymentIntent's purchase: metadata, description and shipping address.
pub(super) fn fields(
    attempt: &AttemptId,
    quote: &QuoteId,
    seller: &SellerId,
    goods: Option<(&Cart, &PricedCart)>,
) -> Vec<(&'static str, String)> {
    let units = serde_json::json!(goods.map(|(_, priced)| priced.taken()).unwrap_or_default()).to_string();
    let lines = goods.iter().flat_map(|(_, priced)| &priced.lines);
    let lines: String = lines.map(|line| format!(", {} × {}", line.quantity, line.title)).collect();
    let mut fields = vec![
        ("metadata[quote_id]", quote.to_string()),
        ("metadata[attempt_id]", attempt.to_string()),
        ("metadata[order_id]", quote.order().to_string()),
        ("metadata[seller]", seller.to_string()),
        ("description", clipped(&format!("Order {}{lines}", quote.order()), MAX_VALUE_CHARACTERS)),
    ];
    fields.extend((units.chars().count() <= MAX_VALUE_CHARACTERS).then_some(("metadata[units]", units)));
    fields.extend(
        goods
            .filter(|(_, priced)| priced.is_shipped())
            .and_then(|(cart, _)| shipping(cart))
            .into_iter()
            .flatten(),
    );
    fields
}

/// Returns the shipping fields for a PaymentIntent, or `None` if the cart has no street address. Stripe requires a
/// street and a name, and values are truncated because one that is too long would fail the charge.
fn shipping(cart: &Cart) -> Option<Vec<(&'static str, String)>> {
    let to = cart.destination.as_ref().filter(|to| !Text::is_blank(&to.street_address))?;
    let part = |text: &Option<Text>, limit| {
        text.as_ref().map(|text| clipped(text.0.trim(), limit)).unwrap_or_default()
    };
    let name = Some(cart.recipient()).filter(|name| !name.is_empty()).unwrap_or("Recipient".into());
    let fields = [
        ("shipping[name]", clipped(&name, 199)),
        ("shipping[address][line1]", part(&to.street_address, 199)),
        ("shipping[address][line2]", part(&to.extended_address, 199)),
        ("shipping[address][city]", part(&to.address_locality, 99)),
        ("shipping[address][state]", part(&to.address_region, 99)),
        ("shipping[address][postal_code]", part(&to.postal_code, 19)),
        (
            "shipping[address][country]",
            to.country().map(|country| country.as_str().into()).unwrap_or_default(),
        ),
    ];
    Some(fields.into_iter().filter(|(_, value)| !value.is_empty()).collect())
}
