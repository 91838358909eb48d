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
/// The `typ` in the header of a dispute file's seal.
pub const SEAL_TYPE: &str = "dispute+jwt";

/// A whole dispute file.
#[derive(Serialize, Deserialize)]
pub struct Sealed {
    /// The seller's signature over the rest of the file. Without it, a refund could be removed unnoticed.
    #[serde(default)]
    pub seal: String,
    /// The other members exactly as written, because the seal also covers those that are null.
    #[serde(flatten)]
    pub contents: Object,
}

/// The claims of a dispute file's seal.
#[derive(Serialize, Deserialize)]
pub struct Seal {
    /// When the file was made, in Unix seconds.
    pub iat: i64,
    /// The [`hash`] of the file without its seal.
    pub sha256: DocumentHash,
}

/// A dispute file without its seal. A seller writes it with its own types for parcels and addresses.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contents<Parcel, Address> {
    /// Always [`FORMAT`].
    pub format: String,
    /// The seller's SPIFFE trust bundle.
    pub bundle: Value,
    /// The SVIDs of the seller's instances.
    pub signers: Vec<SignerDocument>,
    /// The quote and the mandate.
    pub evidence: PurchaseEvidence,
    /// The receipts that the buyer was given.
    pub receipts: Receipts,
    /// The purchase's ledger entries, oldest first.
    pub entries: Vec<Proven>,
    /// The first parcel.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shipment: Option<Parcel>,
    /// The parcels after the first.
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    pub more_shipments: Vec<Parcel>,
    /// The delivery address from the seller's records, if the signed checkout has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<Address>,
}

/// A dispute file's contents, with the parcel and address types that `review` reads.
pub(super) type File = Contents<Shipment, Destination>;

/// The receipts of one purchase.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Receipts {
    /// The seller's own receipt.
    pub receipt_jws: String,
    /// AP2's checkout receipt, if the purchase used AP2 mandates.
    pub checkout_receipt: Option<String>,
    /// AP2's payment receipt, if the purchase used AP2 mandates.
    pub payment_receipt: Option<String>,
}

/// A ledger entry, with proof that the ledger contains it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proven {
    /// The entry.
    pub entry: Entry,
    /// The entry's inclusion proof under the seller's newest checkpoint.
    pub proof: String,
    /// The entry's inclusion proofs under checkpoints that witnesses have cosigned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub witnessed: Vec<String>,
}

/// The members of a parcel that a summary shows.
#[derive(Deserialize)]
pub(super) struct Shipment {
    pub carrier: Option<String>,
    pub tracking_number: Option<String>,
    pub tracking_url: Option<String>,
    /// Empty if the parcel holds the whole order.
    #[serde(default)]
    pub lines: Vec<LineUnits>,
    pub delivered_at: Option<Timestamp>,
}

#[derive(Deserialize)]
pub(super) struct LineUnits {
    pub id: String,
    pub quantity: u32,
}

/// The facts of an entry that a review reads.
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

/// An entry whose inclusion proof has been verified.
pub(super) struct Recorded<'a> {
    pub entry: &'a Entry,
    pub facts: EntryFacts,
}

/// The SHA-256 of a document's RFC 8785 form.
pub fn hash(document: &Value) -> Result<DocumentHash, jose::Error> {
    json::canonical(document).map(DocumentHash::of)
}
