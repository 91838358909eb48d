//! Verifying and parsing Stripe's webhooks. An event only names an object to fetch again, so a repeated or late event
//! does no harm.

use aws_lc_rs::hmac;
use jiff::Timestamp;
use serde::Deserialize;

use super::labels::Metadata;
use crate::config::Secret;
use crate::model::id::PaymentId;
use crate::rail::RailEvent;

const TOLERANCE_SECONDS: u64 = 300;

/// The most signatures that are checked on one webhook. Stripe sends more than one while a secret is being rolled.
const MAX_SIGNATURES: usize = 8;

/// Verifies and parses Stripe's webhooks, with the endpoint's signing secret.
pub(crate) struct StripeEvents(hmac::Key);

/// The body of a Stripe webhook, in either of Stripe's formats. A snapshot event has the whole object in `data`. A thin
/// event has only a reference in `related_object`, and `v1.` before its type.
#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    data: Option<Data>,
    related_object: Option<Object>,
}

#[derive(Deserialize)]
struct Data {
    object: Option<Object>,
}

/// The fields that are read from the Stripe object that a webhook is about.
#[derive(Deserialize)]
pub(super) struct Object {
    id: String,
    metadata: Option<Metadata>,
    payment_intent: Option<PaymentId>,
}

/// Pairs of (prefix of a Stripe webhook's event type, API path of the objects that such events are about).
const COLLECTIONS: [(&str, &str); 6] = [
    ("checkout.session.", "checkout/sessions"),
    ("payment_intent.", "payment_intents"),
    ("refund.", "refunds"),
    ("charge.dispute.", "disputes"),
    ("charge.refund.", "refunds"),
    ("charge.refunded", "charges"),
];

impl Object {
    pub fn concern(self, collection: &str) -> Option<RailEvent> {
        match collection {
            "checkout/sessions" => Some(RailEvent::Payment(self.metadata?.attempt_id?, None)),
            "payment_intents" => {
                Some(RailEvent::Payment(self.metadata?.attempt_id?, Some(PaymentId(self.id))))
            }
            _ => self.payment_intent.map(RailEvent::Adjustments),
        }
    }
}

impl StripeEvents {
    /// The path on this server that Stripe posts its webhooks to.
    pub const PATH: &str = "/webhooks/stripe";
    pub const SIGNATURE_HEADER: &str = "stripe-signature";
    /// The advice shown to the operator when a webhook's signature does not verify.
    pub const REMEDY: &str =
        "Set STRIPE_WEBHOOK_SECRET to this endpoint's signing secret, and check the server's clock.";

    /// The event types that Stripe's webhook endpoint must be subscribed to.
    pub const NEEDED: [&str; 8] = [
        "checkout.session.completed",
        "payment_intent.succeeded",
        "refund.created",
        "refund.updated",
        "refund.failed",
        "charge.dispute.created",
        "charge.dispute.updated",
        "charge.dispute.closed",
    ];

    pub fn missing(sent: &[String]) -> Vec<&'static str> {
        let is_sent = |needed: &str| sent.iter().any(|kind| kind == "*" || kind == needed);
        Self::NEEDED.into_iter().filter(|needed| !is_sent(needed)).collect()
    }

    /// Returns a `Stripe-Signature` header for `body`, so that `doctor` can send a test webhook to this server.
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

    /// Verifies a webhook against its `Stripe-Signature` header, and parses it. Returns `None` for a genuine event that
    /// is not relevant to Counterfoil.
    pub fn read(&self, header: &str, body: &[u8], now: Timestamp) -> Result<Option<RailEvent>, String> {
        self.verify(header, body, now)?;
        Ok(serde_json::from_slice(body).ok().and_then(Self::concern))
    }

    fn concern(Event { kind, data, related_object }: Event) -> Option<RailEvent> {
        let kind = kind.strip_prefix("v1.").unwrap_or(&kind);
        let (_, collection) = COLLECTIONS.iter().find(|(start, _)| kind.starts_with(start))?;
        match data.and_then(|data| data.object) {
            Some(object) => object.concern(collection),
            None => {
                let id = related_object?.id;
                let is_an_id = id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
                is_an_id.then(|| RailEvent::Thin(format!("{collection}/{id}")))
            }
        }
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
