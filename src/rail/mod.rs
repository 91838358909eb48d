//! Where money moves.

mod hosted;
mod priority;
mod simulated;
mod stripe;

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
// Stripe is the only real rail, so the rest of the program uses its details under these general names.
pub(crate) use stripe::{
    IDEMPOTENCY_KEY_LIFE, Stripe, StripeEvents as RailEvents, dispute_url, doctor, handlers,
};

/// A refund can fail, and a dispute end, this long after it was opened.
pub(crate) const ADJUSTMENT_LOOK_BACK: jiff::SignedDuration = jiff::SignedDuration::from_hours(180 * 24);

/// What the seller wants charged.
pub(crate) struct ChargeRequest<'a> {
    pub attempt: &'a AttemptId,
    pub quote: &'a QuoteId,
    pub seller: &'a SellerId,
    /// A shop's goods and address. They go with the payment, so that an order can be recovered from the rail.
    pub goods: Option<(&'a Cart, &'a PricedCart)>,
    pub amount: Money,
    pub instrument: Option<&'a Instrument>,
    /// Whether someone whom the merchant trusts named the instrument, and not only the agent.
    pub vouched: bool,
    /// Whether it is a token that came beside a mandate, which nobody signed.
    pub is_callers_token: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Outcome {
    Paid(Payment),
    /// This payment's own final word.
    Declined {
        payment: Option<PaymentId>,
        code: String,
    },
    /// This one request was turned away. That says nothing of an earlier one under the same key.
    NotTaken(String),
    /// Like `NotTaken`, but for a fault in the instrument, with the rail's code for it.
    Rejected(String),
    /// It succeeded, but not for what was asked. Only refunding it frees the reservation.
    WrongAmount {
        payment: PaymentId,
        taken: Option<Money>,
        why: String,
    },
    /// It succeeded, and all that it took has gone back.
    Returned {
        payment: PaymentId,
        amount: Money,
    },
    /// Another request has used this idempotency key, so the store has forgotten an attempt on this quote.
    KeyTaken,
    /// The key has expired, and the rail has no such payment.
    NeverMade,
    /// Money may have moved. A timeout is always this.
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

    /// Once an outcome has been unknown, a request that is turned away proves nothing about the payment.
    pub fn in_doubt(self) -> Self {
        match self {
            Self::NotTaken(why) | Self::Rejected(why) => Self::unknown(why),
            other => other,
        }
    }
}

pub(crate) struct Refund<'a> {
    /// Its idempotency key.
    pub key: &'a str,
    pub payment: &'a PaymentId,
    pub amount: Money,
}

#[derive(Clone, Debug)]
pub(crate) enum RefundError {
    Refused(String),
    /// The rail has stored a refusal under this key, and repeats it to every sender.
    KeyUsedUp(String),
    /// This one sending was turned away. That says nothing of an earlier one.
    NotTaken(String),
    Unknown(String),
}

impl RefundError {
    pub fn into_reason(self) -> String {
        let (Self::Refused(why) | Self::KeyUsedUp(why) | Self::NotTaken(why) | Self::Unknown(why)) = self;
        why
    }
}

/// What a merchant answers a dispute with. Any part but the account may be empty.
pub(crate) struct DisputeEvidence {
    pub account: String,
    pub products: String,
    pub email: String,
    pub address: String,
    pub carriers: String,
    pub tracking_numbers: String,
    pub shipped_on: String,
}

/// One page of a list, newest first.
pub(crate) struct Page<T> {
    pub items: Vec<T>,
    /// The cursor of the next page, and when this page's oldest object was created.
    pub next: Option<(String, Timestamp)>,
}

/// One page of a search for a payment.
pub(crate) enum Search {
    Found(Outcome),
    /// The rail has no such payment, or it is an authorization that still waits for this capture.
    Absent,
    /// The search goes on from this cursor.
    Unfinished(String),
}

/// A payment that has taken money, or is holding some on a card.
#[derive(Clone)]
pub(crate) struct RailCharge {
    pub id: PaymentId,
    pub amount: Option<Money>,
    /// False while it is only an authorization.
    pub is_captured: bool,
    /// `None` for another program's payment.
    pub label: Option<PaymentLabel>,
}

/// What a Counterfoil seller wrote on its payment.
#[derive(Clone)]
pub(crate) struct PaymentLabel {
    pub attempt: AttemptId,
    pub quote: QuoteId,
    /// Payments from before release 0.3 name no seller.
    pub seller: Option<SellerId>,
    /// The units that the payment bought, by item id. `None` if the list did not fit in the payment's metadata.
    pub units: Option<Vec<(String, i64)>>,
    /// True if a seller captured it, and false if it was charged directly or captured in the rail's dashboard.
    pub is_captured_by_seller: bool,
}

/// What an event gives reason to read again.
#[derive(Clone, Debug)]
pub(crate) enum RailEvent {
    /// An attempt's payment, or its payment page.
    Payment(AttemptId, Option<PaymentId>),
    Adjustments(PaymentId),
    /// A thin event gives only its object's path, which [`Rail::expand`] reads.
    Thin(String),
}

#[async_trait]
pub(crate) trait Rail: HostedPages {
    fn mode(&self) -> RailMode;

    /// The account that the key belongs to. `None` if the rail keeps no books.
    async fn account(&self) -> Result<Option<AccountId>, String>;

    /// The most of `total` that this rail can charge exactly, or why it can charge nothing like it.
    fn chargeable(&self, total: Money) -> Result<Money, String>;

    /// Builds the request, or says why this rail cannot take the order. It sends nothing.
    fn prepare(&self, order: &ChargeRequest) -> Result<Charge, String>;

    /// Sends the request. Under one key, any number of sendings charge at most once.
    async fn charge(&self, charge: &Charge) -> Outcome;

    /// Sends the request again during recovery, after its outcome was recorded as unknown.
    async fn resend(&self, charge: &Charge) -> Outcome {
        self.charge(charge).await
    }

    /// Looks a payment up by its id, or else in one page of those `made` then. It sends nothing that could charge.
    /// A payment that waits for its payer is cancelled, so that it cannot succeed later.
    async fn find(
        &self,
        charge: &Charge,
        payment: Option<&PaymentId>,
        made: RangeInclusive<Timestamp>,
        after: Option<&str>,
    ) -> Result<Search, String>;

    /// Cancels a payment if it is still only an authorization. Gives false if its money has been taken.
    async fn release(&self, payment: &PaymentId) -> Result<bool, String>;

    /// Under one key, any number of calls refund at most once, however far apart.
    async fn refund(&self, refund: &Refund<'_>) -> Result<Adjustment, RefundError>;

    async fn refunds(&self, payment: &PaymentId) -> Result<Vec<Adjustment>, String>;

    async fn disputes(&self, payment: &PaymentId) -> Result<Vec<Adjustment>, String>;

    /// Fills the empty fields of a dispute's draft. It never overwrites what a person wrote there, and never submits.
    async fn stage_evidence(&self, dispute: &str, evidence: &DisputeEvidence) -> Result<(), String>;

    /// The whole account's refunds, or its disputes, that were opened since a time.
    async fn adjustments(
        &self,
        kind: AdjustmentKind,
        since: Timestamp,
        after: Option<&str>,
    ) -> Result<Page<Adjustment>, String>;

    /// The whole account's payments that were begun since a time.
    async fn charges(&self, since: Timestamp, after: Option<&str>) -> Result<Page<RailCharge>, String>;

    /// Reads the object of a thin event. Gives `None` if it is no concern of ours.
    async fn expand(&self, path: &str) -> Result<Option<RailEvent>, String>;
}
