//! Grants: verified authorizations to buy, with the limits that apply to them.

use counterfoil_verify::ap2::{Allowance, Instrument, StatusReference};
use counterfoil_verify::evidence::SignedAuthorization;
use counterfoil_verify::id::MandateId;
use counterfoil_verify::jose::Digest;
use counterfoil_verify::money::Money;
use serde::{Deserialize, Serialize};

/// A verified authorization to buy, with its limits. Every kind of mandate (a buyer's signed spending permission) is
/// converted to this one form for the storage and payment code.
pub(crate) struct Grant {
    /// The issuer that signed the buyer's spending permission (mandate). `None` if the purchase has no mandate, as when
    /// a person pays directly.
    pub issuer: Option<String>,
    /// A hash that identifies a retry of a purchase. It is equal for requests with the same signed spending permissions
    /// (mandates) and signing key.
    pub repeat_key: Digest,
    pub allowances: Vec<Allowance>,
    pub quotas: Vec<Quota>,
    pub instrument: Option<Instrument>,
    pub instrument_is_vouched: bool,
    /// The mandates (signed spending permissions) and credentials to check for revocation before charging, as pairs of
    /// an issuer and what to look up.
    pub revocable: Vec<(String, Revocable)>,
    pub ap2: Option<ReceiptReferences>,
    pub evidence: SignedAuthorization,
}

/// How to look up whether a mandate (a signed spending permission) or a credential has been revoked: by asking its
/// issuer, or in a status list.
pub(crate) enum Revocable {
    /// The id of a mandate (a signed spending permission) whose issuer is asked directly whether it has been revoked.
    Mandate(String),
    Listed(StatusReference),
}

/// A daily purchase limit that the merchant sets. It applies on top of any limits that the buyer has authorized.
pub(crate) struct Quota {
    pub id: MandateId,
    pub limit: QuotaLimit,
    pub survives_decline: bool,
}

pub(crate) enum QuotaLimit {
    /// A limit on a daily count: the maximum, and a description of what is counted, for use in messages.
    Count(u64, String),
    Amount(Money),
}

/// The hashes by which receipts cite a purchase's two final signed authorizations (the AP2 checkout and payment
/// mandates), and the id under which their use is recorded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ReceiptReferences {
    pub checkout: Digest,
    pub payment: Digest,
    pub closing: MandateId,
}

impl Grant {
    /// Creates a purchase authorization with no issuer, limits or payment instrument.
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

    /// Returns the ids of all the limits that a purchase under this authorization counts against: the buyer's
    /// (allowances) and the merchant's (quotas).
    pub fn counted_ids(&self) -> impl Iterator<Item = &MandateId> {
        self.allowances.iter().map(|allowance| &allowance.id).chain(self.quotas.iter().map(|quota| &quota.id))
    }
}
