//! The format of a dispute file.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::id::{AttemptId, DocumentHash, OrderId, PaymentId, QuoteHash, QuoteId};
use crate::identity::SignerDocument;
use crate::jose::json::{self, Object};
use crate::jose::{self};
use crate::ledger::Entry;
use crate::model::{Actor, Destination, PurchaseEvidence, RailMode, ReversalState, Shipment};

pub(crate) const FORMAT: &str = "counterfoil.dispute.1";
pub(super) const SEAL_TYPE: &str = "dispute+jwt";

/// The seal is the seller's signature over the rest, without which a refund could be left out unseen.
#[derive(Serialize, Deserialize)]
pub(super) struct Sealed {
    #[serde(default)]
    pub seal: String,
    /// As they were written, since the seal covers members that are null too.
    #[serde(flatten)]
    pub contents: Object,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Seal {
    pub iat: i64,
    pub sha256: DocumentHash,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Contents<Evidence = PurchaseEvidence> {
    pub format: String,
    pub bundle: Value,
    pub signers: Vec<SignerDocument>,
    pub evidence: Evidence,
    pub receipts: Receipts,
    pub entries: Vec<Proven>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shipment: Option<Shipment>,
    /// The parcels after that one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub more_shipments: Vec<Shipment>,
    /// Only where the signed checkout does not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<Destination>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Receipts {
    pub receipt_jws: String,
    pub checkout_receipt: Option<String>,
    pub payment_receipt: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Proven {
    pub entry: Entry,
    pub proof: String,
    /// Its proofs under checkpoints that witnesses have cosigned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub witnessed: Vec<String>,
}

/// The facts of an entry that a review reads.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct EntryFacts {
    pub operation: String,
    pub actor: Option<Actor>,
    pub guest: bool,
    pub quote_id: Option<QuoteId>,
    pub quote_hash: Option<QuoteHash>,
    pub attempt_id: Option<AttemptId>,
    pub order_id: Option<OrderId>,
    pub mandate_issuer: String,
    pub issuer_asked: bool,
    pub evidence_hash: Option<DocumentHash>,
    pub receipt_hash: Option<DocumentHash>,
    pub rail: Option<RailMode>,
    pub payment_intent: Option<PaymentId>,
    pub reversal_id: String,
    pub state: Option<ReversalState>,
    pub inquiry: bool,
}

/// An entry that is proven to be in the ledger.
pub(super) struct Recorded<'a> {
    pub entry: &'a Entry,
    pub facts: EntryFacts,
}

pub(super) fn hash(document: &Value) -> Result<DocumentHash, jose::Error> {
    json::canonical(document).map(DocumentHash::of)
}
