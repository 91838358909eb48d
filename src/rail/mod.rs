//! Where money moves.

mod hosted;
mod simulation;
mod stripe;
mod stripe_account;
mod stripe_amount;
mod stripe_checkout;
mod stripe_events;
mod stripe_http;
mod stripe_objects;
mod stripe_rehearsal;

use std::ops::RangeInclusive;

use async_trait::async_trait;
use jiff::Timestamp;

pub(crate) use hosted::{HostedPages, PageState};
pub(crate) use simulation::Simulation;

pub(crate) use stripe_events::{RailEvent, StripeEvents};
pub(crate) use stripe_http::Stripe;
pub(crate) use stripe_rehearsal::Rehearsal;

use crate::ap2::Instrument;
use crate::id::{AttemptId, PaymentId, QuoteId};
use crate::model::{Charge, Payment, RailMode, Reversal};
use crate::money::Money;

/// A refund can fail, and a dispute end, this long after it was opened.
pub(crate) const REVERSAL_LOOK_BACK: jiff::SignedDuration = jiff::SignedDuration::from_hours(180 * 24);

/// What the seller wants charged.
pub(crate) struct ChargeRequest<'a> {
    pub attempt: &'a AttemptId,
    pub quote: &'a QuoteId,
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

/// A successful payment in the rail's own books.
pub(crate) struct RailCharge {
    pub id: PaymentId,
    pub amount: Option<Money>,
    pub attempt: Option<AttemptId>,
}

#[async_trait]
pub(crate) trait Rail: HostedPages {
    fn mode(&self) -> RailMode;

    /// The most of `total` that this rail can charge exactly, or why it can charge nothing like it.
    fn chargeable(&self, total: Money) -> Result<Money, String>;

    /// Builds the request, or says why this rail cannot take the order. It sends nothing.
    fn prepare(&self, order: &ChargeRequest) -> Result<Charge, String>;

    /// Sends the request. Under one key, any number of sendings charge at most once.
    async fn charge(&self, charge: &Charge, resumed: bool) -> Outcome;

    /// Looks a payment up, and sends nothing that could charge. `None` means that the rail surely has none.
    /// One that waits for somebody is cancelled, so that it cannot succeed later. One that waits for this capture is `None`.
    async fn find(
        &self,
        charge: &Charge,
        payment: Option<&PaymentId>,
        made: RangeInclusive<Timestamp>,
    ) -> Result<Option<Outcome>, String>;

    /// Under one key, any number of calls refund at most once, however far apart.
    async fn refund(&self, refund: &Refund<'_>) -> Result<Reversal, RefundError>;

    async fn refunds(&self, payment: &PaymentId) -> Result<Vec<Reversal>, String>;

    async fn disputes(&self, payment: &PaymentId) -> Result<Vec<Reversal>, String>;

    /// Saves it as the dispute's draft, and never submits it.
    async fn stage_evidence(&self, dispute: &str, evidence: &DisputeEvidence) -> Result<(), String>;

    /// The refunds and disputes that were opened since a time.
    async fn reversals_since(&self, since: Timestamp) -> Result<Vec<Reversal>, String>;

    /// Every charge, refund and chargeback since a time.
    async fn statement(&self, since: Timestamp) -> Result<(Vec<RailCharge>, Vec<Reversal>), String>;
}
