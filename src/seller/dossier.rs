//! The private record of why a purchase was allowed. Its hash is in the ledger.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::checks::Approval;
use super::mandate::Evidence;
use super::{Seller, intents};
use crate::ap2::Usage;
use crate::id::{DocumentHash, MandateId};
use crate::intent::Policy;
use crate::jose::json::canonical;
use crate::store;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Dossier {
    pub quote_jws: String,
    pub checked_at: jiff::Timestamp,
    pub authorization: Evidence,
    pub merchant: Policy,
    pub earlier_usage: Vec<(MandateId, Usage)>,
}

/// A dossier as it is stored.
pub(super) struct Filed {
    pub text: String,
    pub hash: DocumentHash,
}

impl Dossier {
    pub(super) fn file(seller: &Seller, approval: &Approval) -> store::Result<Filed> {
        let dossier = Self {
            quote_jws: approval.offer.checkout.jwt().into(),
            checked_at: approval.at,
            authorization: approval.grant.evidence.clone(),
            merchant: intents::policy(&seller.config),
            earlier_usage: approval.usage.clone(),
        };
        let text = String::from_utf8(canonical(&json!(dossier))?).map_err(store::failed)?;
        Ok(Filed { hash: DocumentHash::of(&text), text })
    }
}
