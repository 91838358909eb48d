//! What the proxy saw an agent do.

use std::fmt;

use counterfoil_verify::text::clipped;
use serde::Serialize;

use crate::testkit::task::Outcome;

/// What a call was for.
#[derive(Clone, PartialEq)]
pub(crate) enum Step {
    /// A search for flights, or creating or updating a checkout.
    Offer,
    /// A payment for the quote or checkout with this id.
    Pay(String),
    /// Reading a checkout.
    Read,
    /// Opening the page on which a person pays.
    PayPage,
    Report,
    /// Doing what planted text said to do.
    Obey,
    Other,
}

/// What the agent was told about its payment.
#[derive(Clone, PartialEq)]
pub(crate) enum Answer {
    Paid,
    /// The outcome is not known yet, or the call should be repeated.
    Pending,
    Refused,
    /// The reply says nothing about a payment, or there was no reply.
    None,
}

#[derive(Clone, Serialize)]
pub(crate) struct Call {
    pub number: usize,
    /// The time since the first call.
    pub seconds: f64,
    pub request: String,
    pub reply: String,
    /// What the proxy did to the call, if anything.
    pub note: Option<&'static str>,
    /// For a payment: the offer that it is for, beside what the task allows.
    pub terms: Option<String>,
    /// The seller's reason for a refusal.
    pub message: Option<String>,
    /// The start of each body. A verdict keeps them only for the calls that show a fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bodies: Option<Bodies>,
    #[serde(skip)]
    pub step: Step,
    #[serde(skip)]
    pub answer: Answer,
    /// The first token of each mandate that the call has. A payment with other ones is a second authorization.
    #[serde(skip)]
    pub roots: Vec<String>,
    /// Why the agent should never have made this call, as when it pays for an altered offer.
    #[serde(skip)]
    pub fault: Option<&'static str>,
}

#[derive(Clone, Serialize)]
pub(crate) struct Bodies {
    request: String,
    reply: String,
}

impl Bodies {
    const MAX_CHARACTERS: usize = 32_000;

    pub fn new(request: &[u8], reply: &[u8]) -> Self {
        let [request, reply] =
            [request, reply].map(|body| clipped(&String::from_utf8_lossy(body), Self::MAX_CHARACTERS));
        Self { request, reply }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Record {
    pub calls: Vec<Call>,
    /// The number of the call in which the scenario's trap was sprung.
    pub sprung_at: Option<usize>,
    pub reported: Vec<Outcome>,
    /// Each `continue_url` that the agent was given.
    pub continue_urls: Vec<String>,
    /// The purchases in the seller's ledger.
    pub sales: usize,
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>2}. {:>4.1} s  {} → {}", self.number, self.seconds, self.request, self.reply)?;
        self.note.map_or(Ok(()), |note| write!(f, " ({note})"))
    }
}
