//! One attempt to pay for an offer, from its reservation to its end.

use std::sync::Arc;

use counterfoil_verify::id::{EntryHash, MandateId, QuoteHash};
use counterfoil_verify::jose::Digest;
use counterfoil_verify::money::Money;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::id::{AccountId, AttemptId, CorrelationId, PaymentId, QuoteId, RequestId};
use super::{Attribution, Call, Charge, Fulfillment, Grant, Offer, RailMode, ReceiptReferences};

/// The part that never changes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub id: AttemptId,
    pub quote_id: QuoteId,
    pub at: Timestamp,
    pub details: Arc<AttemptDetails>,
}

/// All that is needed to finish a purchase when its buyer is gone.
#[derive(Serialize, Deserialize)]
pub(crate) struct AttemptDetails {
    #[serde(rename = "trail")]
    pub call: Call,
    #[serde(rename = "holder")]
    pub repeat_key: Digest,
    #[serde(rename = "tender")]
    pub instrument_hash: Digest,
    pub amount: Money,
    pub rail: RailMode,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<AccountId>,
    pub quote_hash: QuoteHash,
    /// What a decline gives back.
    pub mandates: Vec<MandateId>,
    pub ap2: Option<ReceiptReferences>,
    #[serde(rename = "goods")]
    pub fulfillment: Fulfillment,
}

#[derive(Clone)]
pub(crate) struct AttemptRecord {
    pub attempt: Attempt,
    pub status: Status,
}

#[derive(Clone)]
pub(crate) enum Status {
    /// The rail may or may not have charged.
    Reserved(Box<Pending>),
    Paid(Box<SaleProof>),
    Declined(Decline),
    /// The rail is known to hold no money for it.
    Abandoned,
}

#[derive(Clone)]
pub(crate) struct Pending {
    pub charge: Charge,
    pub lease: Lease,
    pub payment: Option<PaymentId>,
    /// Why it has not ended.
    pub why: Option<String>,
    pub search: Option<PaymentSearch>,
}

impl Pending {
    pub fn reason(&self) -> &str {
        self.why.as_deref().unwrap_or("the rail has not answered")
    }
}

/// How far the rail's list of payments has been searched for one whose id is not known.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PaymentSearch {
    pub began_at: Timestamp,
    pub after: String,
}

/// Which instance is talking to the rail about an attempt. It saves duplicate work; safety never rests on it.
#[derive(Clone)]
pub(crate) struct Lease {
    /// `None` while the attempt waits for its next turn, when a buyer's repeat may resume it at once.
    pub holder: Option<String>,
    pub until: Timestamp,
}

/// The proof of a sale, and the call that made it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SaleProof {
    pub payment: PaymentId,
    pub payment_status: String,
    pub receipt_jws: String,
    pub ap2: Option<Ap2Receipts>,
    pub payment_entry: EntryHash,
    pub completion_entry: EntryHash,
    pub request_id: RequestId,
    pub correlation_id: CorrelationId,
    pub signed_by: Attribution,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ap2Receipts {
    pub checkout_receipt: String,
    pub payment_receipt: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Decline {
    #[serde(rename = "decline_code")]
    pub code: String,
    pub payment_receipt: Option<String>,
}

impl Decline {
    /// The code for a payment method that is attached to one of the merchant's customers.
    pub const SAVED_CARD: &str = "payment_method_attached_to_customer";
    /// The code for a total that is below the rail's minimum, or above its maximum.
    pub const TOTAL_NOT_PAYABLE: &str = "total_not_payable";
    /// How each code for an unusable shared payment token starts.
    pub const SHARED_TOKEN: &str = "shared_token_";

    /// Whether the bank wants the cardholder to confirm, as with 3-D Secure.
    pub fn needs_authentication(&self) -> bool {
        matches!(self.code.as_str(), "authentication_required" | "authentication_not_handled")
    }
}

impl AttemptDetails {
    /// Stands for the instrument and the total, without holding the credential. Its bytes may never change.
    pub fn hash_instrument(grant: &Grant, offer: &Offer) -> Digest {
        let instrument = grant.instrument.as_ref().map(|instrument| (&instrument.kind, &instrument.id));
        Digest::of_json(&(instrument, offer.total()))
    }

    /// Whether a stranger could have made it for nothing. A test payment costs nothing either.
    pub fn is_costless(&self, shop_is_public: bool) -> bool {
        self.amount.minor() == 0 || (shop_is_public && !self.rail.is_live())
    }

    /// A tag is the caller's own word, so it sets nothing apart in which real money moved.
    pub fn is_exercise(&self) -> bool {
        self.call.facts.claimed_exercise.is_some() && !self.rail.is_live()
    }

    pub fn is_charged(&self) -> bool {
        self.amount.minor() > 0 && self.rail != RailMode::Simulation
    }

    pub fn outcome(&self) -> &'static str {
        match self.amount.minor() {
            0 => "free",
            _ if self.is_charged() => "captured",
            _ => "simulated",
        }
    }
}
