//! Where money moves.

mod simulation;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub(crate) use simulation::Simulation;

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
    /// Money may have moved. A timeout is always this.
    Unknown {
        payment: Option<PaymentId>,
        why: String,
    },
}

#[async_trait]
pub(crate) trait Rail: Send + Sync {
    fn mode(&self) -> Mode;

    /// Builds the request, or says why this rail cannot take the order. It sends nothing.
    fn prepare(&self, order: &Order) -> Result<Charge, String>;

    /// Sends the request. Under one key, any number of sendings charge at most once.
    async fn charge(&self, charge: &Charge, resumed: bool) -> Outcome;
}
