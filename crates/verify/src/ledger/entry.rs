//! Ledger entries: their types, their JSON form, and how they are hashed and signed.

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
        /// The types of ledger entry that this release writes. Readers also accept types that are not listed here.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum EntryType { $(#[doc = concat!("`", $name, "`")] $variant),+ }

        impl EntryType {
            /// The name of every entry type, as written in the ledger.
            pub const NAMES: &[&str] = &[$($name),+];

            /// Returns the type's name as written in the ledger, such as `quote.created`.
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
    ShopOrderPlaced "shop_order.placed",
    ShopOrderPaid "shop_order.paid",
    RequestReplayed "request.replayed",
    OrderShipped "order.shipped",
    TrackingCorrected "order.tracking_corrected",
    OrderDelivered "order.delivered",
    ShipmentUndone "order.shipment_undone",
    AddressCorrected "order.address_corrected",
    OrderNoted "order.noted",
    OrderWithdrawn "order.withdrawn",
    WithdrawalClosed "order.withdrawal_closed",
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

/// One signed record in the ledger, linked to the previous entry by its hash.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// The entry's position in the ledger, starting at 1.
    pub seq: u64,
    /// When the entry was written, as an RFC 3339 time in UTC.
    pub at: String,
    /// The entry's type, such as `checkout.completed`.
    #[serde(rename = "type")]
    pub kind: String,
    /// The id that links all the ledger entries of one transaction, such as a purchase's quote and payment.
    pub correlation_id: String,
    /// The details of the recorded event. The members depend on the entry's type.
    #[serde(deserialize_with = "json::strict_object")]
    pub facts: Object,
    /// The hash of the previous entry. `None` for the first entry.
    pub previous_hash: Option<EntryHash>,
    /// The SPIFFE id (an identity URI) of the seller's server instance that signed the entry.
    pub signer: String,
    /// The SHA-256 of the entry's canonical JSON (RFC 8785), without `seq`, `hash` and `signature`.
    pub hash: EntryHash,
    /// The signer's ES256 signature over the hexadecimal `hash`, in base64url.
    pub signature: String,
}

/// The members of a ledger entry that its `hash` covers, declared in sorted order for canonical JSON.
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

/// Formats a time for a ledger entry: RFC 3339 in UTC with milliseconds, which sorts correctly as text.
pub fn timestamp(at: Timestamp) -> String {
    format!("{at:.3}")
}

impl Entry {
    /// Parses a ledger entry from one line of JSON. A duplicate or unknown member is an error.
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

    /// Returns the entry's leaf hash in the ledger's Merkle tree.
    pub fn leaf(&self) -> Node {
        Node::leaf(self.hash.to_string().as_bytes())
    }

    /// Whether the entry has the type `kind`.
    pub fn is(&self, kind: EntryType) -> bool {
        self.kind == kind.as_str()
    }

    /// Returns the member `name` of the entry's `facts`, if it is a string.
    pub fn fact(&self, name: &str) -> Option<&str> {
        self.facts.get(name).and_then(Value::as_str)
    }

    /// For an entry that records a refused request, returns the number of the check that failed (its `step` fact).
    pub fn step(&self) -> Option<u64> {
        self.facts.get("step").and_then(Value::as_u64)
    }

    /// Returns the id of the key that signed the entry, which is the last segment of the signer's SPIFFE id.
    pub(crate) fn signer_kid(&self) -> &str {
        self.signer.rsplit('/').next().unwrap_or_default()
    }

    /// Returns the domain of the buyer or platform, if the entry records one.
    pub fn buyer(&self) -> Option<&str> {
        self.fact("buyer").or_else(|| self.facts.get("actor")?["domain"].as_str())
    }

    /// Returns the id of the parcel that this entry is about.
    pub fn shipment_id(&self) -> Option<&str> {
        self.fact("shipment_id")
    }

    /// Returns the money in the entry's `amount` and `currency` facts, if both are present and valid.
    pub fn amount(&self) -> Option<Money> {
        Money::new(self.facts.get("amount")?.as_u64()?, self.fact("currency")?.parse().ok()?).ok()
    }
}
