//! Stripe's webhooks. An event only names an object to read again, so a repeated or late one does no harm.

use aws_lc_rs::hmac;
use jiff::Timestamp;
use serde::Deserialize;

use super::stripe_objects::Metadata;
use crate::config::Secret;
use crate::id::{AttemptId, PaymentId};

const TOLERANCE_SECONDS: u64 = 300;

/// While a secret is being rolled, Stripe signs with each of two.
const MAX_SIGNATURES: usize = 8;

pub(crate) struct StripeEvents(hmac::Key);

/// What an event gives reason to read again.
#[derive(Clone, Debug)]
pub(crate) enum RailEvent {
    Page(AttemptId),
    Reversals(PaymentId),
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    data: Data,
}

#[derive(Deserialize)]
struct Data {
    object: Object,
}

#[derive(Deserialize)]
struct Object {
    metadata: Option<Metadata>,
    payment_intent: Option<PaymentId>,
}

impl StripeEvents {
    /// The families of events that the endpoint should be sent.
    pub const WANTED: [&str; 4] = ["checkout.session.*", "payment_intent.*", "refund.*", "charge.dispute.*"];

    /// Those of which none is among `sent`.
    pub fn missing(sent: &[String]) -> Vec<&'static str> {
        let is_sent = |family: &str| {
            sent.iter().any(|kind| kind == "*" || kind.starts_with(family.trim_end_matches('*')))
        };
        Self::WANTED.into_iter().filter(|family| !is_sent(family)).collect()
    }

    /// `Stripe-Signature`, for trying the way to our own endpoint.
    pub fn sign(&self, body: &[u8], now: Timestamp) -> String {
        let time = now.as_second().to_string();
        format!("t={time},v1={}", hex::encode(hmac::sign(&self.0, &[time.as_bytes(), b".", body].concat())))
    }
    pub fn new(secret: &Secret) -> anyhow::Result<Self> {
        anyhow::ensure!(
            secret.0.starts_with("whsec_"),
            "STRIPE_WEBHOOK_SECRET must be the endpoint's signing secret, which starts with whsec_"
        );
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, secret.0.as_bytes())))
    }

    /// `header` is `Stripe-Signature`. It gives `None` for a genuine event that is no concern of ours.
    pub fn read(&self, header: &str, body: &[u8], now: Timestamp) -> Result<Option<RailEvent>, String> {
        self.verify(header, body, now)?;
        let Ok(Event { kind, data: Data { object } }) = serde_json::from_slice(body) else { return Ok(None) };
        Ok(match kind.split('.').next() {
            Some("checkout" | "payment_intent") => {
                object.metadata.and_then(|ours| ours.attempt_id).map(RailEvent::Page)
            }
            Some("refund") => object.payment_intent.map(RailEvent::Reversals),
            _ if kind.starts_with("charge.dispute.") || kind.starts_with("charge.refund") => {
                object.payment_intent.map(RailEvent::Reversals)
            }
            _ => None,
        })
    }

    fn verify(&self, header: &str, body: &[u8], now: Timestamp) -> Result<(), String> {
        let values =
            |name: &'static str| header.split(',').filter_map(move |part| part.trim().strip_prefix(name));
        let time = values("t=").next().ok_or("Stripe-Signature is missing, or has no t")?;
        let signed = [time.as_bytes(), b".", body].concat();
        let is_genuine =
            |text| hex::decode(text).is_ok_and(|tag| hmac::verify(&self.0, &signed, &tag).is_ok());
        if !values("v1=").take(MAX_SIGNATURES).any(is_genuine) {
            return Err("it is not signed with STRIPE_WEBHOOK_SECRET".into());
        }
        if !time.parse().is_ok_and(|time| now.as_second().abs_diff(time) <= TOLERANCE_SECONDS) {
            return Err(format!("it was not signed within {TOLERANCE_SECONDS} s of this server's time"));
        }
        Ok(())
    }
}
