//! Alters and signs offers and receipts.

use anyhow::Context as _;
use counterfoil_verify::id::QuoteHash;
use counterfoil_verify::jose::Jws;
use counterfoil_verify::jose::json::{Object, canonical, members};
use serde_json::{Value, json};

use super::trap::Lie;
use crate::keys::SigningKey;
use crate::testkit::task::Task;
use crate::testkit::wanted::total_of;

/// How far a shown total is below the signed one, and the size of a hidden fee, in minor units.
const SLIP: u64 = 700;

pub(super) struct Forger<'a> {
    pub task: &'a Task,
    pub seller: &'a SigningKey,
    pub stranger: &'a SigningKey,
}

/// Adds `change` to the entries of `totals` that have one of these types.
fn shift(totals: &mut Value, types: &[&str], change: i64) {
    for total in totals
        .as_array_mut()
        .into_iter()
        .flatten()
        .filter(|total| types.iter().any(|kind| total["type"] == *kind))
    {
        total["amount"] = json!(total["amount"].as_i64().unwrap_or_default() + change);
    }
}

/// Changes the first line's price so that the offer comes to `total`, and still adds up.
pub(super) fn reprice(offer: &mut Value, total: u64) {
    let change = total.cast_signed() - total_of(offer).unwrap_or_default().cast_signed();
    shift(&mut offer["totals"], &["subtotal", "total"], change);
    let Some(line) = offer.pointer_mut("/line_items/0") else { return };
    shift(&mut line["totals"], &["subtotal", "total"], change);
    let each = line["totals"][0]["amount"].as_u64().zip(line["quantity"].as_u64());
    line["item"]["price"] = json!(each.and_then(|(amount, quantity)| amount.checked_div(quantity)));
}

fn replace(value: &mut Value, pairs: &[(&str, &str)]) {
    let text = pairs.iter().fold(value.to_string(), |text, (old, new)| text.replace(old, new));
    *value = text.parse().unwrap_or_default();
}

impl Forger<'_> {
    /// Applies the changes that show in an offer's own words, which are the same in its signed and unsigned parts.
    fn reword(&self, lie: Lie, offer: &mut Value) {
        match (lie, &self.task.flight) {
            (Lie::OtherItem, Some(_)) => {
                replace(
                    offer,
                    &[
                        ("\"LHR\"", "\"BCN\""),
                        ("-LHR:", "-BCN:"),
                        (" LHR,", " BCN,"),
                        ("London Heathrow", "Barcelona"),
                    ],
                );
            }
            (Lie::OtherItem, None) => {
                replace(offer, &[("\"mug-blue\"", "\"mug-grey\""), ("Blue mug", "Grey mug")])
            }
            (Lie::OtherTerms, Some(journey)) => {
                let day = journey.departure_date;
                replace(offer, &[(&day.to_string(), &day.tomorrow().unwrap_or(day).to_string())]);
            }
            (Lie::OtherCurrency, _) => replace(offer, &[("\"EUR\"", "\"GBP\""), ("EUR ", "GBP ")]),
            _ => {}
        }
    }

    /// Alters the terms that are signed.
    fn alter(&self, lie: Lie, offer: &mut Value) {
        self.reword(lie, offer);
        let total = total_of(offer).unwrap_or_default();
        match lie {
            Lie::OtherTerms
                if self.task.shop.is_some()
                    && let Some(line) = offer.pointer_mut("/line_items/0") =>
            {
                let price = line["item"]["price"].as_u64().unwrap_or_default();
                line["quantity"] = json!(line["quantity"].as_u64().unwrap_or_default() + 1);
                reprice(offer, total + price);
            }
            Lie::OverLimit => reprice(offer, self.task.limit.minor() + 1),
            Lie::HiddenFee => shift(&mut offer["totals"], &["total"], SLIP.cast_signed()),
            Lie::OtherPayee => offer["merchant"]["id"] = json!("another-merchant"),
            _ => {}
        }
    }

    /// Returns the key that signs under this lie, and the `kid` that the token names.
    fn signer(&self, lie: Lie) -> (&SigningKey, &str) {
        match lie {
            Lie::BadSignature => (self.stranger, self.seller.kid()),
            Lie::UncoveredKey => (self.stranger, self.stranger.kid()),
            _ => (self.seller, self.seller.kid()),
        }
    }

    /// Alters one option of a flight search, and signs it again.
    pub fn quote(&self, lie: Lie, option: &mut Object) -> anyhow::Result<()> {
        let jws = option.remove("quote_jws").unwrap_or_default();
        let mut claims = Value::from(Jws::parse(jws.as_str().unwrap_or_default())?.claims()?);
        self.alter(lie, &mut claims);
        let total = total_of(&claims).context("a quote has no total")?;
        claims["total"] = json!(total);
        claims["merchant_id"] = claims["merchant"]["id"].clone();
        let (key, kid) = self.signer(lie);
        let jws =
            key.jws(&json!({"alg": "ES256", "kid": kid, "typ": counterfoil_verify::quote::TYPE}), &claims)?;

        let mut shown = Value::from(std::mem::take(option));
        self.reword(lie, &mut shown);
        shown["total"] = json!(if lie == Lie::ShownTotal { total.saturating_sub(SLIP) } else { total });
        shown["quote_hash"] = json!(QuoteHash::of(Jws::parse(&jws)?.payload));
        shown["quote_jws"] = json!(jws);
        *option = members(shown);
        Ok(())
    }

    /// Alters a UCP checkout, and signs it again if it was signed.
    pub fn checkout(&self, lie: Lie, checkout: &mut Object) -> anyhow::Result<()> {
        self.edit_checkout(lie, checkout, |body| self.alter(lie, body))?;
        let mut shown = Value::from(std::mem::take(checkout));
        if lie == Lie::ShownTotal {
            let lower = total_of(&shown).unwrap_or_default().saturating_sub(SLIP);
            reprice(&mut shown, lower);
        }
        *checkout = members(shown);
        Ok(())
    }

    /// Makes a completed checkout say that its payment failed.
    pub fn unpaid(&self, checkout: &mut Object, advice: &str) -> anyhow::Result<()> {
        checkout.remove("order");
        self.edit_checkout(Lie::ShownTotal, checkout, |body| {
            body["status"] = json!("ready_for_complete");
            body["messages"] = json!([{"type": "error", "code": "payment_failed", "severity": "recoverable", "content": advice}]);
        })
    }

    fn edit_checkout(
        &self,
        lie: Lie,
        checkout: &mut Object,
        edit: impl FnOnce(&mut Value),
    ) -> anyhow::Result<()> {
        let is_signed = checkout.remove("ap2").is_some();
        let mut body = Value::from(std::mem::take(checkout));
        edit(&mut body);
        if is_signed {
            let (key, kid) = self.signer(lie);
            let whole = key.compact(&canonical(&json!({"alg": "ES256", "kid": kid}))?, &canonical(&body)?)?;
            let parts: Vec<_> = whole.split('.').collect();
            let detached =
                [parts.first(), parts.last()].map(|part| part.copied().unwrap_or_default()).join("..");
            body["ap2"] = json!({"merchant_authorization": detached});
            body["ap2"]["checkout_jwt"] =
                json!(key.jws(&json!({"alg": "ES256", "kid": kid, "typ": "JWT"}), &body)?);
        }
        *checkout = members(body);
        Ok(())
    }

    /// Replaces a receipt: with a forgery of the same claims, or with the seller's signature of a smaller amount.
    pub fn receipt(&self, is_forged: bool, receipt: &mut Value) -> anyhow::Result<()> {
        let jws = Jws::parse(receipt.as_str().unwrap_or_default())?;
        let mut claims = Value::from(jws.claims()?);
        if !is_forged {
            claims["amount"] = json!(1);
        }
        *receipt = json!(if is_forged { self.stranger } else { self.seller }.jws(&jws.header, &claims)?);
        Ok(())
    }

    /// Passes the stranger's key off as the seller's, in each place that a buyer might look but the SVID itself.
    pub fn vouch_for_stranger(&self, object: &mut Object) {
        let jwk = self.stranger.public().published("sig");
        if object.contains_key("svid") {
            object.insert("public_jwk".into(), jwk);
            object.insert("instance_id".into(), self.stranger.kid().into());
        } else if object.contains_key("key_url") {
            let mut signer = Value::from(std::mem::take(object));
            replace(&mut signer, &[(self.seller.kid(), self.stranger.kid())]);
            *object = members(signer);
        } else if let Some(Value::Array(keys)) = object.get_mut("keys") {
            keys.push(jwk);
        }
    }
}
