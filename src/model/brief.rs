//! What a ledger entry counts as. The summaries, the CSV files and the report all take their revenue from here.

use counterfoil_verify::ledger::EntryType;
use counterfoil_verify::money::{Currency, Money};
use jiff::Timestamp;
use serde::Deserialize;

use super::id::QuoteId;
use super::{Actor, AdjustmentState, Code, Filter, RailMode};

/// The parts of a ledger entry that are counted or searched for. It is much quicker to read than a whole entry.
#[derive(Deserialize)]
pub(crate) struct Brief {
    pub seq: u64,
    pub at: Timestamp,
    #[serde(rename = "type")]
    kind: String,
    correlation_id: String,
    pub facts: BriefFacts,
    /// Whether the call was tagged as a test. For an entry that can move money, it is the call that made the purchase.
    #[serde(skip)]
    is_tagged: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct BriefFacts {
    pub request_id: String,
    pub quote_id: Option<QuoteId>,
    pub mandate_issuer: Option<String>,
    pub claimed_exercise: Option<String>,
    pub reason: Option<String>,
    pub step: Option<u8>,
    pub reversal_id: Option<String>,
    caller_request_id: Option<String>,
    actor: Option<Actor>,
    buyer: Option<String>,
    agent_key: Option<String>,
    rail: Option<RailMode>,
    amount: Option<u64>,
    currency: Option<Currency>,
    state: Option<AdjustmentState>,
    won_back: bool,
    repeat: bool,
}

/// When an entry is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Class {
    Always,
    /// Money that was not real. It counts until the ledger has a real sale.
    Simulated,
    /// A call that its caller tagged as a test, and in which no real money moved.
    Tagged,
}

impl Class {
    pub fn is_revenue(self, has_live_sales: bool) -> bool {
        self == Self::Always || (self == Self::Simulated && !has_live_sales)
    }
}

impl Brief {
    /// The types of entry that can move money.
    pub const MONEY: [EntryType; 4] = [
        EntryType::CheckoutCompleted,
        EntryType::PaymentRefunded,
        EntryType::RefundReversed,
        EntryType::PaymentDisputed,
    ];

    pub fn tagged(self, is_tagged: bool) -> Self {
        Self { is_tagged, ..self }
    }

    pub fn is(&self, kind: EntryType) -> bool {
        self.kind == kind.as_str()
    }

    /// Returns the buyer's domain. Releases 0.1 and 0.2 recorded it only in `actor`.
    pub fn buyer(&self) -> Option<&str> {
        self.facts.buyer.as_deref().or_else(|| self.facts.actor.as_ref()?.domain.as_deref())
    }

    pub fn agent_key(&self) -> Option<String> {
        self.facts.agent_key.clone().or_else(|| Some(self.facts.actor.as_ref()?.kid?.to_string()))
    }

    /// Returns the money that this entry moved, as (1 if to the merchant or -1 if to the buyer, amount).
    pub fn moved(&self) -> Option<(i64, Money)> {
        use EntryType::*;
        let is_lost_dispute = self.is(PaymentDisputed) && self.facts.state == Some(AdjustmentState::Done);
        let sign = if self.is(CheckoutCompleted) || self.is(RefundReversed) || self.facts.won_back {
            1
        } else if self.is(PaymentRefunded) || is_lost_dispute {
            -1
        } else {
            return None;
        };
        Some((sign, Money::new(self.facts.amount?, self.facts.currency?).ok()?))
    }

    pub fn is_live_sale(&self) -> bool {
        self.is(EntryType::CheckoutCompleted) && self.facts.rail.is_some_and(RailMode::is_live)
    }

    pub fn class(&self) -> Class {
        match self.moved() {
            Some(_) if self.facts.rail.is_some_and(RailMode::is_live) => Class::Always,
            _ if self.is_tagged => Class::Tagged,
            Some(_) => Class::Simulated,
            None => Class::Always,
        }
    }

    /// Returns what this entry adds to the revenue, like [`Self::moved`]. Test purchases add nothing.
    pub fn revenue(&self, has_live_sales: bool) -> Option<(i64, Money)> {
        self.moved().filter(|_| self.class().is_revenue(has_live_sales))
    }

    /// Whether the call was refused or its payment declined. An unknown outcome is neither, since most end as sales.
    pub fn is_refusal(&self) -> bool {
        self.facts.reason.as_ref().is_some_and(|reason| reason != Code::PaymentAmbiguous.name())
    }

    /// Whether a buyer's call can begin with this entry.
    pub(super) fn can_open_a_call(&self) -> bool {
        use EntryType::*;
        let firsts = [
            QuoteCreated,
            RequestRefused,
            RequestReplayed,
            CheckoutAuthorized,
            SessionCreated,
            SessionUpdated,
            SessionCanceled,
            HandoffOpened,
        ];
        self.facts.repeat || firsts.into_iter().any(|kind| self.is(kind))
    }

    /// Whether the entry matches `filter`. This mirrors the store's query, for entries in a file.
    pub fn matches(&self, filter: &Filter) -> bool {
        let facts = &self.facts;
        let holds = |(name, wanted): (&str, &String)| match name {
            "request_id" => facts.request_id == *wanted || facts.caller_request_id.as_ref() == Some(wanted),
            "quote_id" => facts.quote_id.as_ref().is_some_and(|quote| quote.0 == *wanted),
            "correlation_id" => self.correlation_id == *wanted,
            "agent_key" => self.agent_key().as_ref() == Some(wanted),
            "exercise" => facts.claimed_exercise.as_ref() == Some(wanted),
            "reason" => facts.reason.as_ref() == Some(wanted),
            "buyer" => self.buyer() == Some(wanted),
            "issuer" => facts.mandate_issuer.as_ref() == Some(wanted),
            _ => self.kind == *wanted,
        };
        filter.after < self.seq
            && filter.before.is_none_or(|before| self.seq < before)
            && filter.from.is_none_or(|from| from <= self.at)
            && filter.until.is_none_or(|until| self.at < until)
            && filter.conditions().all(holds)
    }
}
