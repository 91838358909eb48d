//! The payment processor (the "rail"): the `Rail` trait, and its Stripe and simulated implementations.

mod hosted;
mod priority;
mod simulated;
mod stripe;
mod triggers;

use std::ops::RangeInclusive;

use async_trait::async_trait;
use counterfoil_verify::ap2::Instrument;
use counterfoil_verify::money::Money;
use jiff::Timestamp;

use crate::model::id::{AccountId, AttemptId, PaymentId, QuoteId, SellerId};
use crate::model::{Adjustment, AdjustmentKind, Cart, Charge, Payment, PricedCart, RailMode};

pub(crate) use hosted::{HostedPages, PageError, PageState};
pub(crate) use priority::Priority;
pub(crate) use simulated::Simulation;
// Stripe is the only real payment processor, so the rest of the program uses its details under these general names.
pub(crate) use stripe::{
    IDEMPOTENCY_KEY_LIFE, Stripe, StripeEvents as RailEvents, dispute_url, doctor, handlers,
};

/// How far back to read refunds and disputes. A refund can fail, or a dispute end, this long after it was opened.
pub(crate) const ADJUSTMENT_LOOK_BACK: jiff::SignedDuration = jiff::SignedDuration::from_hours(180 * 24);

/// The details of a purchase, from which a charge request for the payment processor is built.
pub(crate) struct ChargeRequest<'a> {
    pub attempt: &'a AttemptId,
    pub quote: &'a QuoteId,
    pub seller: &'a SellerId,
    /// The cart and its prices, for a shop purchase. The items and address are sent with the payment, so that the order
    /// can be recovered from the payment processor.
    pub goods: Option<(&'a Cart, &'a PricedCart)>,
    pub amount: Money,
    pub instrument: Option<&'a Instrument>,
    /// Whether the payment instrument was named by a party that the merchant trusts, and not only by the agent.
    pub vouched: bool,
    /// Whether the payment instrument is a token that the caller sent separately from the buyer's signed mandate, so
    /// that the mandate's signature does not cover it.
    pub is_callers_token: bool,
}

/// The result of sending a charge to the payment processor, or of looking one up.
#[derive(Clone, Debug)]
pub(crate) enum Outcome {
    Paid(Payment),
    /// The payment was declined, and that is final.
    Declined {
        payment: Option<PaymentId>,
        code: String,
    },
    /// This request was refused without charging. An earlier request with the same idempotency key may still have
    /// charged.
    NotTaken(String),
    /// The payment processor refused this request because of the payment instrument, with this decline code. An earlier
    /// request with the same idempotency key may still have charged.
    Rejected(String),
    /// The payment succeeded, but for a different amount than was requested. The purchase's stock stays reserved until
    /// the payment is refunded.
    WrongAmount {
        payment: PaymentId,
        taken: Option<Money>,
        why: String,
    },
    /// The payment succeeded, and has since been refunded in full.
    Returned {
        payment: PaymentId,
        amount: Money,
    },
    /// A different request has already used this charge's idempotency key, which means that the database has lost an
    /// earlier payment attempt for the same purchase.
    KeyTaken,
    /// The charge was never made: its idempotency key has expired, and the payment processor has no such payment.
    NeverMade,
    /// The outcome of the charge is unknown, so money may have moved. Every timeout has this outcome.
    Unknown {
        payment: Option<PaymentId>,
        why: String,
        resend: bool,
    },
}

impl Outcome {
    pub fn unknown(why: impl Into<String>) -> Self {
        Self::Unknown { payment: None, why: why.into(), resend: false }
    }

    /// Turns a refusal (`NotTaken` or `Rejected`) into `Unknown`. Use this for a resent charge, because the original
    /// request may have charged even though the retry was refused.
    pub fn in_doubt(self) -> Self {
        match self {
            Self::NotTaken(why) | Self::Rejected(why) => Self::unknown(why),
            other => other,
        }
    }
}

pub(crate) struct Refund<'a> {
    /// The refund's idempotency key.
    pub key: &'a str,
    pub payment: &'a PaymentId,
    pub amount: Money,
}

#[derive(Clone, Debug)]
pub(crate) enum RefundError {
    Refused(String),
    /// The payment processor has stored a refusal under this idempotency key, and replays it to every request with the
    /// key.
    KeyUsedUp(String),
    /// This refund request was not carried out. An earlier request for the same refund may still have succeeded.
    NotTaken(String),
    Unknown(String),
}

impl RefundError {
    pub fn into_reason(self) -> String {
        let (Self::Refused(why) | Self::KeyUsedUp(why) | Self::NotTaken(why) | Self::Unknown(why)) = self;
        why
    }
}

/// The evidence with which a merchant answers a dispute. `account` is a written narrative of the purchase, and every
/// other field may be empty.
pub(crate) struct DisputeEvidence {
    pub account: String,
    pub products: String,
    pub email: String,
    pub address: String,
    pub carriers: String,
    pub tracking_numbers: String,
    pub shipped_on: String,
}

/// One page of a list from the payment processor, newest first.
pub(crate) struct Page<T> {
    pub items: Vec<T>,
    /// The cursor of the next page, and when this page's oldest object was created. `None` on the last page.
    pub next: Option<(String, Timestamp)>,
}

/// The result of searching one page of the processor's payments for an attempt's payment.
pub(crate) enum Search {
    Found(Outcome),
    /// The search found no captured payment: the payment processor has none, or has only an uncaptured authorization.
    Absent,
    /// The payment was not on this page of the payment processor's list. The search continues from this cursor.
    Unfinished(String),
}

/// A payment at the payment processor that has taken money, or is holding money on a card.
#[derive(Clone)]
pub(crate) struct RailCharge {
    pub id: PaymentId,
    pub amount: Option<Money>,
    /// Whether the money has been captured. False while the payment is only an authorization.
    pub is_captured: bool,
    /// The metadata that a Counterfoil seller put on the payment. `None` for another program's payment.
    pub label: Option<PaymentLabel>,
}

/// The metadata that a Counterfoil seller attaches to a payment, which links the payment to its purchase.
#[derive(Clone)]
pub(crate) struct PaymentLabel {
    pub attempt: AttemptId,
    pub quote: QuoteId,
    /// The id of the Counterfoil seller that made the payment. `None` for payments from before release 0.3.
    pub seller: Option<SellerId>,
    /// What the payment bought, as (item id, quantity) pairs. `None` if the list did not fit in the payment's metadata.
    pub units: Option<Vec<(String, i64)>>,
    /// Whether Counterfoil captured this payment after a separate authorization. False if it was charged in one step,
    /// or captured in the processor's dashboard.
    pub is_captured_by_seller: bool,
}

/// A webhook from the payment processor, reduced to the object that should be fetched again.
#[derive(Clone, Debug)]
pub(crate) enum RailEvent {
    /// A webhook says that a payment or its hosted page has changed. The fields are the payment attempt's id and, if
    /// the webhook has it, the processor's payment id.
    Payment(AttemptId, Option<PaymentId>),
    Adjustments(PaymentId),
    /// A thin webhook event, which carries only the API path of its object. [`Rail::expand`] fetches the object.
    Thin(String),
}

#[async_trait]
pub(crate) trait Rail: HostedPages {
    fn mode(&self) -> RailMode;

    /// Returns the processor account that the API key belongs to. `None` for the simulation, which has no accounts.
    async fn account(&self) -> Result<Option<AccountId>, String>;

    /// Rounds `total` down to an amount that the payment processor can charge exactly, or says why it cannot be
    /// charged.
    fn chargeable(&self, total: Money) -> Result<Money, String>;

    /// Builds a charge request, or says why the payment processor cannot take the order. Nothing is sent.
    fn prepare(&self, order: &ChargeRequest) -> Result<Charge, String>;

    /// Sends a charge to the payment processor. Requests with the same idempotency key charge at most once.
    async fn charge(&self, charge: &Charge) -> Outcome;

    /// Sends a charge again during recovery, after its outcome was recorded as unknown.
    async fn resend(&self, charge: &Charge) -> Outcome {
        self.charge(charge).await
    }

    /// Looks up a charge's payment by its id, or else in one page of the payments created during `made`. This never
    /// charges. A payment that is waiting for its payer is cancelled, so that it cannot succeed later.
    async fn find(
        &self,
        charge: &Charge,
        payment: Option<&PaymentId>,
        made: RangeInclusive<Timestamp>,
        after: Option<&str>,
    ) -> Result<Search, String>;

    /// Cancels a payment if it is still only an authorization. Returns false if it has already been captured.
    async fn release(&self, payment: &PaymentId) -> Result<bool, String>;

    /// Sends a refund. Calls with the same idempotency key refund at most once, however far apart they are.
    async fn refund(&self, refund: &Refund<'_>) -> Result<Adjustment, RefundError>;

    async fn refunds(&self, payment: &PaymentId) -> Result<Vec<Adjustment>, String>;

    async fn disputes(&self, payment: &PaymentId) -> Result<Vec<Adjustment>, String>;

    /// Returns the chargebacks that the simulation has opened or ended since the last call. A real processor is polled.
    fn simulated_chargebacks(&self) -> Vec<Adjustment> {
        Vec::new()
    }

    /// Fills the empty fields of a dispute's draft evidence. It never overwrites what a person wrote, and never
    /// submits.
    async fn stage_evidence(&self, dispute: &str, evidence: &DisputeEvidence) -> Result<(), String>;

    /// Returns one page of the whole account's refunds or disputes that were opened since `since`.
    async fn adjustments(
        &self,
        kind: AdjustmentKind,
        since: Timestamp,
        after: Option<&str>,
    ) -> Result<Page<Adjustment>, String>;

    /// Returns one page of the whole account's payments that were created since `since`.
    async fn charges(&self, since: Timestamp, after: Option<&str>) -> Result<Page<RailCharge>, String>;

    /// Fetches the object at `path` that a thin webhook event names, and returns the full event. Returns `None` if the
    /// object is not relevant to Counterfoil.
    async fn expand(&self, path: &str) -> Result<Option<RailEvent>, String>;
}
