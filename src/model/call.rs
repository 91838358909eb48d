//! The context of a request or command, which is recorded in its ledger entries.

use std::borrow::Cow;

use counterfoil_verify::ap2::Signer;
use counterfoil_verify::id::{DocumentHash, QuoteHash};
use counterfoil_verify::jose::Digest;
use counterfoil_verify::money::{Currency, Money};
use serde::{Deserialize, Serialize};

use super::id::{CorrelationId, QuoteId, RequestId};
use crate::util::clock::Clock;

/// The context of one API request or CLI command: its ids, and the details to record in every ledger
/// entry that it writes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Call {
    pub request_id: RequestId,
    pub correlation_id: CorrelationId,
    pub facts: CallFacts,
}

/// The facts gathered so far about a request, to be recorded in its ledger entries.
///
/// The ledger may be public, so these must contain no secrets, no personal data and no free text
/// from an untrusted caller.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct CallFacts {
    pub operation: Cow<'static, str>,
    #[serde(rename = "door")]
    pub protocol: Cow<'static, str>,
    pub correlation_source: CorrelationSource,
    pub actor: Option<Actor>,
    /// The host of a platform that signed the request, but that the merchant does not list. It is no `actor`, because
    /// the limits for anonymous callers still apply to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unlisted_platform: Option<String>,
    /// The thumbprint of the agent's key, as a verified mandate names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_key: Option<Digest>,
    /// The caller's `Request-Id` header, as [`recorded_id`](super::id::recorded_id) writes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller_request_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claimed_exercise: Option<String>,
    /// The operator who made this request on the merchant's behalf.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator: Option<String>,
    pub quote_id: Option<QuoteId>,
    pub quote_hash: Option<QuoteHash>,
    pub amount: Option<u64>,
    pub currency: Option<Currency>,
    pub mandate_format: Option<Cow<'static, str>>,
    pub mandate_issuer: Option<String>,
    pub issuer_asked: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wallet: Option<Box<WalletFacts>>,
    #[serde(flatten)]
    pub intent: Option<IntentFacts>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub guest: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_mandate: bool,
    #[serde(skip)]
    pub repeat: bool,
    #[serde(skip)]
    pub recovered: bool,
}

/// Who made a call, as far as that was proved.
#[derive(Clone, Copy)]
pub(crate) struct Who<'a> {
    /// The domain of the buyer or the platform.
    pub buyer: Option<&'a str>,
    pub agent_key: Option<Digest>,
    pub issuer: Option<&'a str>,
}

impl CallFacts {
    pub fn who(&self) -> Who<'_> {
        let actor = self.actor.as_ref();
        Who {
            buyer: actor.and_then(|actor| actor.domain.as_deref()).or(self.unlisted_platform.as_deref()),
            agent_key: self.agent_key.or(actor.and_then(|actor| actor.kid)),
            issuer: self.mandate_issuer.as_deref(),
        }
    }

    pub fn total(&self) -> Option<Money> {
        Money::new(self.amount?, self.currency?).ok()
    }
}

/// Which party chose a request's correlation id, the id that links all the requests of one purchase.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum CorrelationSource {
    #[default]
    Seller,
    Buyer,
}

/// The authenticated caller of a request: its domain and the id of its signing key (`kid`). `kid` is `None` if the
/// caller used an API key.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Actor {
    pub domain: Option<String>,
    pub kid: Option<Digest>,
}

/// What the ledger records when a person's digital wallet signed the purchase's authorizations (AP2
/// mandates): the signers, and the wallet credential's issuer and type. The rest is left out, because
/// it could link that person's purchases.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WalletFacts {
    pub checkout_signers: Vec<Signer>,
    pub credential_issuer: String,
    pub credential_type: String,
    pub payment_signers: Vec<Signer>,
}

/// What the ledger records about checking a purchase against the buyer's signed spending rules (intent). Results are
/// recorded by code only, because their messages can reveal a limit that the person set.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct IntentFacts {
    pub intent_codes: Vec<String>,
    pub intent_decision: String,
    pub intent_hash: DocumentHash,
    pub intent_confirmed: bool,
}

impl Call {
    pub fn new(
        clock: &Clock,
        request_id: RequestId,
        operation: &'static str,
        protocol: &'static str,
    ) -> Self {
        let facts =
            CallFacts { operation: operation.into(), protocol: protocol.into(), ..CallFacts::default() };
        Self { request_id, correlation_id: clock.fresh(), facts }
    }

    /// Creates the context for work that no API request started, such as a CLI command or a background job.
    pub fn internal(clock: &Clock, operation: &'static str, protocol: &'static str) -> Self {
        Self::new(clock, clock.fresh(), operation, protocol)
    }

    pub fn by(mut self, operator: &str) -> Self {
        self.facts.operator = Some(counterfoil_verify::text::clipped(operator, 128));
        self
    }

    pub fn correlate_as_told(&mut self, id: CorrelationId) {
        self.correlation_id = id;
        self.facts.correlation_source = CorrelationSource::Buyer;
    }

    /// Sets this request's correlation id (the id that links one purchase's requests) to `id`, unless
    /// the buyer supplied its own.
    pub fn correlate_with(&mut self, id: &CorrelationId) {
        if self.facts.correlation_source == CorrelationSource::Seller {
            self.correlation_id.clone_from(id);
        }
    }

    /// Returns a copy of this request context with the `recovered` flag set, for finishing a purchase
    /// after its buyer has disconnected.
    pub fn recovered(&self) -> Self {
        Self { facts: CallFacts { recovered: true, ..self.facts.clone() }, ..self.clone() }
    }

    pub fn within(&self, transaction: &CorrelationId) -> Self {
        Self { correlation_id: transaction.clone(), ..self.clone() }
    }
}
