use counterfoil_verify::ap2::{Allowance, Instrument, StatusReference};
use counterfoil_verify::evidence::SignedAuthorization;
use counterfoil_verify::id::MandateId;
use counterfoil_verify::jose::Digest;
use counterfoil_verify::money::Money;
use serde::{Deserialize, Serialize};

/// An authorization as the store and the rail see it, whatever its kind.
pub(crate) struct Grant {
    /// Who signed the mandate. `None` for a person who pays without one.
    pub issuer: Option<String>,
    /// The same for the same mandates under the same key, which is what makes a call a repeat.
    pub repeat_key: Digest,
    pub allowances: Vec<Allowance>,
    pub quotas: Vec<Quota>,
    pub instrument: Option<Instrument>,
    pub instrument_is_vouched: bool,
    /// What check 10 asks about, each with its issuer.
    pub revocable: Vec<(String, Revocable)>,
    pub ap2: Option<ReceiptReferences>,
    pub evidence: SignedAuthorization,
}

pub(crate) enum Revocable {
    /// A mandate's id, for an issuer that is asked live.
    Mandate(String),
    Listed(StatusReference),
}

/// A daily limit that the merchant sets, whatever the mandate says.
pub(crate) struct Quota {
    pub id: MandateId,
    pub limit: QuotaLimit,
    pub survives_decline: bool,
}

pub(crate) enum QuotaLimit {
    /// With what it counts, in words.
    Count(u64, String),
    Amount(Money),
}

/// How receipts and the store refer to a pair's closed mandates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ReceiptReferences {
    pub checkout: Digest,
    pub payment: Digest,
    pub closing: MandateId,
}

impl Grant {
    /// A grant with no issuer, limits or instrument.
    pub fn new(repeat_key: Digest, evidence: SignedAuthorization) -> Self {
        Self {
            issuer: None,
            repeat_key,
            allowances: Vec::new(),
            quotas: Vec::new(),
            instrument: None,
            instrument_is_vouched: false,
            revocable: Vec::new(),
            ap2: None,
            evidence,
        }
    }

    /// All that a purchase under it is counted against.
    pub fn counted_ids(&self) -> impl Iterator<Item = &MandateId> {
        self.allowances.iter().map(|allowance| &allowance.id).chain(self.quotas.iter().map(|quota| &quota.id))
    }
}
