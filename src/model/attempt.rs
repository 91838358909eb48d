//! Payment attempts: the record of one try at paying for an offer, from its reservation to its outcome.

use std::sync::Arc;

use counterfoil_verify::id::{EntryHash, MandateId, QuoteHash};
use counterfoil_verify::jose::Digest;
use counterfoil_verify::money::Money;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::id::{AccountId, AttemptId, CorrelationId, PaymentId, QuoteId, RequestId};
use super::{Attribution, Call, Charge, Fulfillment, Grant, Offer, RailMode, ReceiptReferences};

/// The immutable part of a payment attempt. `AttemptRecord` pairs it with the status, which changes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub id: AttemptId,
    pub quote_id: QuoteId,
    pub at: Timestamp,
    pub details: Arc<AttemptDetails>,
}

/// The details stored with a payment attempt, which are enough to finish the purchase after the buyer has disconnected.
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
    /// The ids of the mandates (the buyer's signed spending permissions) and the merchant's daily quotas that this
    /// payment attempt was counted against. They are released if the payment is declined.
    pub mandates: Vec<MandateId>,
    pub ap2: Option<ReceiptReferences>,
    #[serde(rename = "goods")]
    pub fulfillment: Fulfillment,
}

/// A payment attempt with its current status.
#[derive(Clone)]
pub(crate) struct AttemptRecord {
    pub attempt: Attempt,
    pub status: Status,
}

/// The status of a payment attempt.
#[derive(Clone)]
pub(crate) enum Status {
    /// The purchase is reserved, and it is not yet known whether the payment processor has charged the buyer.
    Reserved(Box<Pending>),
    Paid(Box<SaleProof>),
    Declined(Decline),
    /// The attempt ended without a sale, and the payment processor is known to hold no money for it.
    Abandoned,
}

/// The state of a payment attempt whose outcome is not known yet.
#[derive(Clone)]
pub(crate) struct Pending {
    pub charge: Charge,
    pub lease: Lease,
    pub payment: Option<PaymentId>,
    /// The reason why the payment attempt is still unresolved.
    pub why: Option<String>,
    pub search: Option<PaymentSearch>,
}

impl Pending {
    pub fn reason(&self) -> &str {
        self.why.as_deref().unwrap_or("the rail has not answered")
    }
}

/// A cursor into the payment processor's list of payments, for resuming the search for a payment whose id is unknown.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PaymentSearch {
    pub began_at: Timestamp,
    pub after: String,
}

/// A time-limited claim by one server instance to call the payment processor about an attempt. The lease only avoids
/// duplicate work: correctness never depends on it.
#[derive(Clone)]
pub(crate) struct Lease {
    /// The server instance that has claimed this payment attempt. `None` while the attempt waits for its next scheduled
    /// retry, during which a repeated request from the buyer may resume it at once.
    pub holder: Option<String>,
    pub until: Timestamp,
}

/// The proof of a completed sale: its payment, signed receipts and ledger entries, and the ids of
/// the request that made it.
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
    /// The decline code for a payment method that is attached to one of the merchant's customers.
    pub const SAVED_CARD: &str = "payment_method_attached_to_customer";
    /// The decline code for a total that is below the payment processor's minimum, or above its maximum.
    pub const TOTAL_NOT_PAYABLE: &str = "total_not_payable";
    /// The prefix of every decline code for an unusable shared payment token, the Stripe token
    /// (`spt_…`) that an agent pays with.
    pub const SHARED_TOKEN: &str = "shared_token_";

    /// Whether the payment was declined because the bank wants the cardholder to authenticate, as with 3-D Secure.
    pub fn needs_authentication(&self) -> bool {
        matches!(self.code.as_str(), "authentication_required" | "authentication_not_handled")
    }
}

impl AttemptDetails {
    /// Returns a hash that identifies the payment instrument and the total without including the credential. The hash
    /// is stored, so the way it is computed must never change.
    pub fn hash_instrument(grant: &Grant, offer: &Offer) -> Digest {
        let instrument = grant.instrument.as_ref().map(|instrument| (&instrument.kind, &instrument.id));
        Digest::of_json(&(instrument, offer.total()))
    }

    /// Whether an untrusted caller could have made this purchase for free: the total is zero, or it is a test payment
    /// in a publicly reachable shop.
    pub fn is_costless(&self, shop_is_public: bool) -> bool {
        self.amount.minor() == 0 || (shop_is_public && !self.rail.is_live())
    }

    /// Whether the caller tagged this purchase as a test. Always false in live mode, since any caller can set the tag.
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
