//! Where money moves.

mod simulation;
mod stripe;
mod stripe_amount;
mod stripe_objects;

use std::ops::RangeInclusive;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(crate) use simulation::Simulation;
pub(crate) use stripe::Stripe;

use crate::ap2::Instrument;
use crate::id::{AttemptId, PaymentId, QuoteId};
use crate::money::Money;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Mode {
    Simulation,
    StripeTest,
    Stripe,
}

impl Mode {
    pub fn is_live(self) -> bool {
        self == Self::Stripe
    }
}

/// What the seller wants charged.
pub(crate) struct Order<'a> {
    pub attempt: &'a AttemptId,
    pub quote: &'a QuoteId,
    pub amount: Money,
    pub instrument: Option<&'a Instrument>,
    /// Whether someone whom the merchant trusts named the instrument, and not only the agent.
    pub vouched: bool,
}

/// The exact request, stored with the reservation so that every resend is the same.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Charge {
    pub key: AttemptId,
    pub mode: Mode,
    pub amount: Money,
    /// In the rail's own form. It can hold a credential.
    pub request: String,
    pub api_version: Option<String>,
}

impl Charge {
    /// For a total of zero, which needs no instrument.
    pub fn of_nothing(order: &Order, mode: Mode) -> Self {
        Self {
            key: order.attempt.clone(),
            mode,
            amount: order.amount,
            request: String::new(),
            api_version: None,
        }
    }

    /// A total of zero is paid without asking anyone.
    pub fn without_rail(&self) -> Option<Outcome> {
        (self.amount.minor() == 0).then(|| {
            let id = format!("pi_free_{}", self.key.as_str().replace('-', ""));
            Outcome::Paid(Payment {
                id: PaymentId(id.clone()),
                status: "not_required".into(),
                network_id: id,
            })
        })
    }
}

impl std::fmt::Debug for Charge {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Charge({}, {})", self.key, self.amount)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Payment {
    pub id: PaymentId,
    pub status: String,
    pub network_id: String,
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
    /// It took the wrong amount, and all of that has gone back.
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

#[derive(Debug)]
pub(crate) enum RefundError {
    Refused(String),
    /// This one sending was turned away. That says nothing of an earlier one.
    NotTaken(String),
    Unknown(String),
}

/// A refund or a chargeback.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Reversal {
    pub kind: ReversalKind,
    /// The rail's id. It is empty until the rail has answered.
    pub id: String,
    /// Our idempotency key, if we asked for it.
    pub key: Option<String>,
    pub payment: PaymentId,
    pub amount: Money,
    pub state: ReversalState,
    /// Whether more than one command has taken it up, so that none can say that it was never sent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_resumed: bool,
}

impl Reversal {
    /// Whether its amount has gone back, or may.
    pub fn withholds(&self) -> bool {
        self.state != ReversalState::Void && self.kind != ReversalKind::Inquiry
    }

    pub fn is_failed_refund(&self) -> bool {
        self.kind == ReversalKind::Refund && self.state == ReversalState::Void && !self.id.is_empty()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ReversalKind {
    Refund,
    Dispute,
    /// A bank's question before a chargeback. It takes no money, and a refund ends it.
    Inquiry,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ReversalState {
    Pending,
    /// The money has gone back.
    Done,
    /// The money stays with the merchant.
    Void,
}

/// A successful payment in the rail's own books.
pub(crate) struct RailCharge {
    pub id: PaymentId,
    pub amount: Option<Money>,
    pub attempt: Option<AttemptId>,
}

#[async_trait]
pub(crate) trait Rail: Send + Sync {
    fn mode(&self) -> Mode;

    /// The most of `total` that this rail can charge exactly, or why it can charge nothing like it.
    fn chargeable(&self, total: Money) -> Result<Money, String>;

    /// Builds the request, or says why this rail cannot take the order. It sends nothing.
    fn prepare(&self, order: &Order) -> Result<Charge, String>;

    /// Sends the request. Under one key, any number of sendings charge at most once.
    async fn charge(&self, charge: &Charge, resumed: bool) -> Outcome;

    /// Looks a payment up, and sends nothing that could charge. `None` means that the rail surely has none.
    /// One that waits for somebody is cancelled, so that it cannot succeed later.
    async fn find(
        &self,
        charge: &Charge,
        payment: Option<&PaymentId>,
        made: RangeInclusive<Timestamp>,
    ) -> Result<Option<Outcome>, String>;

    /// Under one key, any number of calls refund at most once, however far apart.
    async fn refund(&self, refund: &Refund<'_>) -> Result<Reversal, RefundError>;

    async fn refunds(&self, payment: &PaymentId) -> Result<Vec<Reversal>, String>;

    /// Every charge, refund and chargeback since a time.
    async fn statement(&self, since: Timestamp) -> Result<(Vec<RailCharge>, Vec<Reversal>), String>;
}
