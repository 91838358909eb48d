//! The seller's operations. Doors translate into these, and decide nothing themselves.

mod admission;
mod call;
mod caller;
mod checks;
mod code;
pub(crate) mod dispute;
mod dossier;
mod erasure;
mod guest;
mod history;
mod input;
mod intents;
mod mandate;
mod metrics;
mod offer;
mod orders;
mod purchase;
mod purge;
mod reconcile;
mod recovery;
mod refund;
mod refusal;
mod resolution;
mod restoration;
mod search;
mod settlement;
pub(crate) mod shop;
#[cfg(test)]
mod simulation;
mod sourcing;
mod startup;
mod trail;
mod upkeep;
mod webhooks;

use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, PoisonError, RwLock};

use serde_json::{Value, json};
use tokio_util::task::TaskTracker;

pub(crate) use admission::Room;
pub(crate) use call::{Arrival, Operation, Refused};
pub(crate) use checks::QUESTIONS;
pub(crate) use code::{Code, catalogue};
pub(crate) use input::read_json;
pub(crate) use refusal::Refusal;
pub(crate) use resolution::{Resolution, StuckPayment};
pub(crate) use restoration::first_trusted_iat;
pub(crate) use trail::Trail;
#[cfg(feature = "internals")]
pub(crate) use {checks::CheckoutRequest, input::validate};

use crate::ap2::receipt::Receipts;
use crate::clock::Clock;
use crate::config::Config;
use crate::documents::Documents;
use crate::identity::{Identity, Instance};
use crate::jose::json::{Object, members};
use crate::ledger::{Preamble, checkpoint};
use crate::rail::{Mode, Rail};
use crate::store::{self, Db, Store};
use crate::trust::Trust;

pub(crate) struct Seller {
    pub config: Config,
    pub clock: Clock,
    pub documents: Documents,
    pub identity: Identity,
    pub store: Store,
    /// Calls in flight, which shutdown waits for.
    pub tasks: TaskTracker,
    instance: RwLock<Arc<Instance>>,
    trust: Trust,
    fares: sourcing::Source,
    shelf: shop::Shelf,
    rail: Arc<dyn Rail>,
    in_flight: purchase::InFlight<crate::id::AttemptId>,
    lanes: purchase::InFlight<Option<url::Url>>,
    high_water: store::HighWaterFile,
    /// Whether the rail turned the last payment away for a fault that was not the buyer's.
    is_rail_refusing: AtomicBool,
    overdue_erasures: AtomicU64,
    admission: admission::Admission,
    metrics: metrics::Metrics,
    /// When the store was last put back from a backup.
    restored_at: RwLock<Option<jiff::Timestamp>>,
}

impl Seller {
    /// The key in use now. It changes when it is rotated or its SVID is renewed.
    pub fn instance(&self) -> Arc<Instance> {
        self.instance.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn rail_mode(&self) -> Mode {
        self.rail.mode()
    }

    /// What an auditor needs beside the entries, with the size that its checkpoint covers.
    pub fn preamble(&self, db: &mut Db) -> store::Result<(Preamble, u64)> {
        let head = db.head()?;
        let checkpoint = head.checkpoint().signed(&self.identity.checkpoints);
        Ok((Preamble { bundle: self.identity.bundle(), signers: db.signers()?, checkpoint }, head.seq()))
    }

    /// A `tlog-proof` for one entry, if there is such an entry.
    pub fn inclusion_proof(&self, db: &mut Db, seq: u64) -> store::Result<Option<String>> {
        let head = db.head()?;
        if !(1..=head.seq()).contains(&seq) {
            return Ok(None);
        }
        let checkpoint = head.checkpoint().signed(&self.identity.checkpoints);
        Ok(Some(checkpoint::write_proof(seq - 1, &db.inclusion_proof(seq, head.seq())?, &checkpoint)))
    }

    /// The JWK of every instance key, past and present, newest first.
    pub async fn instance_keys(&self) -> store::Result<Vec<Value>> {
        let mut seen = std::collections::HashSet::new();
        let signers = self.store.read(|db| db.signers()).await?.into_iter().rev();
        Ok(signers
            .filter(|signer| seen.insert(signer.instance_id.clone()))
            .map(|signer| signer.public_jwk)
            .collect())
    }

    fn receipts<'a>(&'a self, by: &'a Instance) -> Receipts<'a> {
        Receipts { key: &by.key, issuer: self.config.public_url.as_str(), now: self.clock.now() }
    }

    /// A reply's `evidence`: who is speaking, and `more`.
    fn evidence(&self, instance: &Instance, more: Value) -> Object {
        let kid = instance.key.kid();
        let mut evidence = members(json!({
            "merchant_id": self.config.merchant.id,
            "merchant_domain": self.config.public_url.host(),
            "agent_card_sha256": self.documents.agent_card_hash,
            "signer": {
                "spiffe_id": instance.document.spiffe_id,
                "kid": kid,
                "key_url": format!("{}/.well-known/spiffe-svid.json?kid={kid}", self.config.public_url),
            },
        }));
        evidence.extend(members(more).into_iter().filter(|(_, value)| !value.is_null()));
        evidence
    }
}
