use std::borrow::Cow;

use counterfoil_verify::ap2::Signer;
use counterfoil_verify::id::{DocumentHash, QuoteHash};
use counterfoil_verify::jose::Digest;
use counterfoil_verify::money::Currency;
use serde::{Deserialize, Serialize};

use super::id::{CorrelationId, QuoteId, RequestId};
use crate::util::clock::Clock;

/// One call or command. Every entry that it writes starts from its facts.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Call {
    pub request_id: RequestId,
    pub correlation_id: CorrelationId,
    pub facts: CallFacts,
}

/// What is known about a call so far.
///
/// The ledger may be public, so nothing secret or personal goes in, and no text of a stranger's choosing.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct CallFacts {
    pub operation: Cow<'static, str>,
    #[serde(rename = "door")]
    pub protocol: Cow<'static, str>,
    pub correlation_source: CorrelationSource,
    pub actor: Option<Actor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claimed_exercise: Option<String>,
    /// Who acted for the merchant.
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

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum CorrelationSource {
    #[default]
    Seller,
    Buyer,
}

/// Who passed check 3. An API key has no `kid`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Actor {
    pub domain: Option<String>,
    pub kid: Option<Digest>,
}

/// For a pair in which a person's wallet signed. All else in a credential would link that person's purchases.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WalletFacts {
    pub checkout_signers: Vec<Signer>,
    pub credential_issuer: String,
    pub credential_type: String,
    pub payment_signers: Vec<Signer>,
}

/// Codes alone, since a finding's message can repeat a limit that the person set.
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

    /// For work that no caller asked for: a command, or a job.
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

    /// Joins the transaction of an earlier call, unless the buyer named one.
    pub fn correlate_with(&mut self, id: &CorrelationId) {
        if self.facts.correlation_source == CorrelationSource::Seller {
            self.correlation_id.clone_from(id);
        }
    }

    /// The same call, as it is finished without its buyer.
    pub fn recovered(&self) -> Self {
        Self { facts: CallFacts { recovered: true, ..self.facts.clone() }, ..self.clone() }
    }

    pub fn within(&self, transaction: &CorrelationId) -> Self {
        Self { correlation_id: transaction.clone(), ..self.clone() }
    }
}
