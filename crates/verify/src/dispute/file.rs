//! The format of a dispute file.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::offer::Destination;
use crate::evidence::PurchaseEvidence;
use crate::id::{DocumentHash, QuoteHash};
use crate::jose::json::{self, Object};
use crate::jose::{self, Digest};
use crate::ledger::Entry;
use crate::spiffe::SignerDocument;

/// The value of a dispute file's `format` member.
pub const FORMAT: &str = "counterfoil.dispute.1";
/// The `typ` in the header of a dispute file's seal, the JWT in which the seller signs the file's hash.
pub const SEAL_TYPE: &str = "dispute+jwt";

/// A whole dispute file: the evidence of one purchase, and the seller's signature (seal) over it.
#[derive(Serialize, Deserialize)]
pub struct Sealed {
    /// The seller's signature over the rest of the file. Without it, a refund could be removed unnoticed.
    #[serde(default)]
    pub seal: String,
    /// Every member of the dispute file except the seller's signature (`seal`). They are kept as raw JSON, because the
    /// signature also covers null members.
    #[serde(flatten)]
    pub contents: Object,
}

/// The claims of the JWT in which the seller signs a dispute file's hash (the seal).
#[derive(Serialize, Deserialize)]
pub struct Seal {
    /// When the seller exported and signed the dispute file, in Unix seconds.
    pub iat: i64,
    /// The [`hash`] of the dispute file without its `seal` member, which holds the seller's signature.
    pub sha256: DocumentHash,
}

/// The evidence in a dispute file, without the seller's signature over it. The seller supplies its own types for
/// parcels and addresses.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contents<Parcel, Address> {
    /// The name and version of the dispute file's format. Always [`FORMAT`].
    pub format: String,
    /// The seller's root public keys (its SPIFFE trust bundle), which verify the certificates of its signing keys.
    pub bundle: Value,
    /// The certificates (SPIFFE SVIDs) of the keys that the seller's server instances sign with.
    pub signers: Vec<SignerDocument>,
    /// The seller's signed quote, and the authorization under which the purchase was allowed.
    pub evidence: PurchaseEvidence,
    /// The receipts that the buyer was given.
    pub receipts: Receipts,
    /// The purchase's ledger entries, oldest first.
    pub entries: Vec<Proven>,
    /// The first parcel shipped for the order, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shipment: Option<Parcel>,
    /// The order's other shipped parcels, after the first one in `shipment`.
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    pub more_shipments: Vec<Parcel>,
    /// The delivery address from the seller's records, if the signed checkout has none or staff have corrected it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<Address>,
}

/// A dispute file's contents, with the parcel and address types that are used when verifying it.
pub(super) type File = Contents<Shipment, Destination>;

/// The signed receipts that the seller gave the buyer for one purchase.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Receipts {
    /// The seller's signed statement that the quote was paid, as a compact JWS.
    pub receipt_jws: String,
    /// The signed receipt for the buyer's permission to order (checkout mandate), if the purchase used the AP2
    /// protocol.
    pub checkout_receipt: Option<String>,
    /// The signed receipt for the buyer's permission to pay (payment mandate), if the purchase used the AP2 protocol.
    pub payment_receipt: Option<String>,
}

/// A ledger entry, with proof that the ledger contains it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proven {
    /// The ledger entry whose inclusion is proved.
    pub entry: Entry,
    /// The Merkle proof that the entry is in the seller's newest signed snapshot of the ledger (checkpoint).
    pub proof: String,
    /// Merkle proofs that the entry is in ledger snapshots (checkpoints) that third-party witnesses have cosigned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub witnessed: Vec<String>,
}

/// The details of a shipped parcel that a dispute summary shows.
#[derive(Deserialize)]
pub(super) struct Shipment {
    pub carrier: Option<String>,
    pub tracking_number: Option<String>,
    pub tracking_url: Option<String>,
    /// The order lines and quantities in this parcel. Empty if the parcel holds the whole order.
    #[serde(default)]
    pub lines: Vec<LineUnits>,
    pub delivered_at: Option<Timestamp>,
}

#[derive(Deserialize)]
pub(super) struct LineUnits {
    pub id: String,
    pub quantity: u32,
}

/// The details of a ledger entry (its `facts`) that are needed to verify and summarize a dispute file.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct EntryFacts {
    pub operation: String,
    pub actor: Option<Actor>,
    pub guest: bool,
    pub quote_id: Option<String>,
    pub quote_hash: Option<QuoteHash>,
    pub attempt_id: Option<String>,
    pub order_id: Option<String>,
    pub mandate_issuer: String,
    pub issuer_asked: bool,
    pub evidence_hash: Option<DocumentHash>,
    pub receipt_hash: Option<DocumentHash>,
    pub rail: Option<Rail>,
    pub payment_intent: Option<String>,
    #[serde(rename = "reversal_id")]
    pub adjustment_id: String,
    pub state: Option<AdjustmentState>,
    pub inquiry: bool,
}

/// The caller that made the request which a ledger entry records.
#[derive(Deserialize)]
pub(super) struct Actor {
    pub domain: Option<String>,
    pub kid: Option<Digest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Rail {
    Simulation,
    StripeTest,
    Stripe,
}

/// The state of a refund or a chargeback when its ledger entry was written.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum AdjustmentState {
    Pending,
    Done,
    #[serde(rename = "void")]
    FailedOrWon,
}

/// A ledger entry that has been proven to be in the ledger, with its parsed details.
pub(super) struct Recorded<'a> {
    pub entry: &'a Entry,
    pub facts: EntryFacts,
}

/// Returns the SHA-256 hash of a document's canonical JSON (RFC 8785).
pub fn hash(document: &Value) -> Result<DocumentHash, jose::Error> {
    json::canonical(document).map(DocumentHash::of)
}
