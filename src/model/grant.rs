use serde::{Deserialize, Serialize};

use super::SignedAuthorization;
use crate::ap2::{Allowance, Instrument, StatusReference};
use crate::id::MandateId;
use crate::jose::Digest;
use crate::money::Money;

/// An authorization as the store and the rail see it, whatever its kind.
pub(crate) struct Grant {
    pub issuer: String,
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
    /// All that a purchase under it is counted against.
    pub fn counted_ids(&self) -> impl Iterator<Item = &MandateId> {
        self.allowances.iter().map(|allowance| &allowance.id).chain(self.quotas.iter().map(|quota| &quota.id))
    }
}
