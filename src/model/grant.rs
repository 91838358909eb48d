//! Grants: verified authorizations to buy, with the limits that apply to them.

use counterfoil_verify::ap2::{Allowance, Instrument, StatusReference};
use counterfoil_verify::evidence::SignedAuthorization;
use counterfoil_verify::id::MandateId;
use counterfoil_verify::jose::Digest;
use counterfoil_verify::money::Money;
use serde::{Deserialize, Serialize};

/// A verified authorization to buy, in the common form that storage and payment code use for every kind of mandate.
pub(crate) struct Grant {
    /// The issuer that signed the mandate. `None` for a person who pays without a mandate.
    pub issuer: Option<String>,
    /// A hash that is equal for requests with the same mandates and signing key. It identifies a retry of a purchase.
    pub repeat_key: Digest,
    pub allowances: Vec<Allowance>,
    pub quotas: Vec<Quota>,
    pub instrument: Option<Instrument>,
    pub instrument_is_vouched: bool,
    /// The items that the revocation check (check 10) must look up, each with its issuer.
    pub revocable: Vec<(String, Revocable)>,
    pub ap2: Option<ReceiptReferences>,
    pub evidence: SignedAuthorization,
}

/// A reference to a mandate or credential whose revocation status can be looked up.
pub(crate) enum Revocable {
    /// The id of a mandate whose issuer is asked directly whether it has been revoked.
    Mandate(String),
    Listed(StatusReference),
}

/// A daily purchase limit that the merchant sets, and that applies regardless of what the mandate allows.
pub(crate) struct Quota {
    pub id: MandateId,
    pub limit: QuotaLimit,
    pub survives_decline: bool,
}

pub(crate) enum QuotaLimit {
    /// A maximum count, with a description of what is counted, for use in messages.
    Count(u64, String),
    Amount(Money),
}

/// The identifiers by which receipts and the database refer to the closed AP2 checkout and payment mandates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ReceiptReferences {
    pub checkout: Digest,
    pub payment: Digest,
    pub closing: MandateId,
}

impl Grant {
    /// Creates a grant with no issuer, limits or payment instrument.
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

    /// Returns the ids of all the allowances and quotas that a purchase under this grant is counted against.
    pub fn counted_ids(&self) -> impl Iterator<Item = &MandateId> {
        self.allowances.iter().map(|allowance| &allowance.id).chain(self.quotas.iter().map(|quota| &quota.id))
    }
}
