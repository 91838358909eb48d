use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::merkle::Node;
use crate::id::EntryHash;
use crate::jose::json::{self, Object};
use crate::jose::{self, PublicKey};
use crate::money::Money;

macro_rules! entry_types {
    ($($variant:ident $name:literal,)+) => {
        /// The entry types that this release writes. A reader takes any.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum EntryType { $(#[doc = concat!("`", $name, "`")] $variant),+ }

        impl EntryType {
            pub const NAMES: &[&str] = &[$($name),+];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $name),+ }
            }
        }
    };
}

entry_types! {
    QuoteCreated "quote.created",
    RequestRefused "request.refused",
    CheckoutAuthorized "checkout.authorized",
    PaymentIntentCreated "payment_intent.created",
    CheckoutCompleted "checkout.completed",
    PaymentDeclined "payment.declined",
    PaymentAmbiguous "payment.ambiguous",
    PaymentAbandoned "payment.abandoned",
    PaymentRefunded "payment.refunded",
    RefundPending "refund.pending",
    RefundFailed "refund.failed",
    RefundReversed "refund.reversed",
    PaymentDisputed "payment.disputed",
    SessionCreated "session.created",
    SessionUpdated "session.updated",
    SessionCanceled "session.canceled",
    HandoffOpened "handoff.opened",
    HandoffClosed "handoff.closed",
    RequestReplayed "request.replayed",
    OrderShipped "order.shipped",
    TrackingCorrected "order.tracking_corrected",
    OrderDelivered "order.delivered",
    OrderCanceled "order.canceled",
    StockSet "stock.set",
    StockEntered "stock.entered",
    StockReturned "stock.returned",
    EvidenceStaged "evidence.staged",
    EvidenceExported "evidence.exported",
    EvidenceErased "evidence.erased",
    AlertDismissed "alert.dismissed",
    KeyRotated "key.rotated",
    KeyRevoked "key.revoked",
    RequestsShed "requests.shed",
    StoreRestored "store.restored",
    ClockCorrected "clock.corrected",
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub seq: u64,
    pub at: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub correlation_id: String,
    #[serde(deserialize_with = "json::strict_object")]
    pub facts: Object,
    pub previous_hash: Option<EntryHash>,
    pub signer: String,
    pub hash: EntryHash,
    pub signature: String,
}

/// The members that `hash` covers, in sorted order.
#[derive(Serialize)]
struct Hashed<'a> {
    at: &'a str,
    correlation_id: &'a str,
    facts: &'a Object,
    previous_hash: Option<EntryHash>,
    signer: &'a str,
    #[serde(rename = "type")]
    kind: &'a str,
}

/// RFC 3339 in UTC with milliseconds, which also sorts as text.
pub fn timestamp(at: Timestamp) -> String {
    format!("{at:.3}")
}

impl Entry {
    /// Strict: a repeated or unknown member is refused.
    pub fn parse(line: &str) -> Result<Self, String> {
        // serde would read an array as a struct, too.
        if !line.trim_start().starts_with('{') {
            return Err("it is not a JSON object".into());
        }
        serde_json::from_str(line).map_err(|error| crate::text::clipped(&error.to_string(), 240))
    }

    pub(crate) fn computed_hash(&self) -> Result<EntryHash, jose::Error> {
        let Self { at, correlation_id, facts, previous_hash, signer, kind, .. } = self;
        let hashed = Hashed { at, correlation_id, facts, previous_hash: *previous_hash, signer, kind };
        Ok(EntryHash::of(json::canonical_around(&hashed, facts)?))
    }

    pub(crate) fn is_signed_by(&self, key: &PublicKey) -> bool {
        jose::decode(&self.signature)
            .is_ok_and(|signature| key.verifies(self.hash.to_string().as_bytes(), &signature))
    }

    pub fn leaf(&self) -> Node {
        Node::leaf(self.hash.to_string().as_bytes())
    }

    pub fn is(&self, kind: EntryType) -> bool {
        self.kind == kind.as_str()
    }

    pub fn fact(&self, name: &str) -> Option<&str> {
        self.facts.get(name).and_then(Value::as_str)
    }

    pub fn step(&self) -> Option<u64> {
        self.facts.get("step").and_then(Value::as_u64)
    }

    /// A SPIFFE id ends with its key's.
    pub(crate) fn signer_kid(&self) -> &str {
        self.signer.rsplit('/').next().unwrap_or_default()
    }

    /// 1 if the entry's amount came in, and −1 if it went back. `None` if no money moved.
    pub fn direction(&self) -> Option<i8> {
        let is_lost_dispute = self.is(EntryType::PaymentDisputed) && self.fact("state") == Some("done");
        let is_won_back = self.facts.get("won_back").is_some_and(|flag| flag == true);
        let came_in =
            self.is(EntryType::CheckoutCompleted) || self.is(EntryType::RefundReversed) || is_won_back;
        came_in.then_some(1).or((self.is(EntryType::PaymentRefunded) || is_lost_dispute).then_some(-1))
    }

    pub fn amount(&self) -> Option<Money> {
        Money::new(self.facts.get("amount")?.as_u64()?, self.fact("currency")?.parse().ok()?).ok()
    }
}
