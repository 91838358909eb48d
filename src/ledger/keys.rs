//! Lists the seller's current and past keys, and decides which of them are still published.

use std::collections::HashMap;

use counterfoil_verify::jose::{Jws, json};
use counterfoil_verify::ledger::EntryType;
use counterfoil_verify::spiffe::{KeyRole, Signer, revocation};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::LedgerReader;
use crate::keys::Identity;
use crate::model::Filter;
use crate::store::{self, Db};

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum KeyState {
    Active,
    /// The key no longer signs, but is still published because some of what it signed has not expired.
    Retiring,
    Retired,
    Revoked,
}

/// One of the seller's current or past keys, with its state and period of use.
#[derive(Serialize)]
pub(crate) struct KeyRecord {
    pub key: KeyRole,
    pub kid: String,
    pub state: KeyState,
    /// When the key came into use. `None` for the seller's original operator, checkpoint and trust-domain keys, whose
    /// start is not recorded.
    pub from: Option<Timestamp>,
    /// When the key's use ended or will end. For a server instance's active key, this is when the token that certifies
    /// it (its SVID) expires.
    pub until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revoked_at_seq: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jwk: Option<Value>,
}

/// The part of a `key.rotated` ledger entry that names the replaced key.
#[derive(Deserialize)]
struct Rotated {
    previous_kid: String,
}

impl LedgerReader {
    pub async fn bundle(&self, now: Timestamp) -> store::Result<Value> {
        let identity = self.keyring.shared();
        Ok(identity.bundle_of(&self.store.read(|db| db.key_history()).await?, now))
    }

    /// Returns all of the seller's current and past keys: first each server instance's own keys, newest first, and then
    /// the keys that all instances share.
    pub async fn keys(&self, now: Timestamp) -> store::Result<Vec<KeyRecord>> {
        let identity = self.keyring.shared();
        let live_seconds = self.live_seconds;
        self.store.read(move |db| records(db, &identity, live_seconds, now.as_second())).await
    }

    /// Returns the public JWKs of the seller's keys with these roles that are in use, or whose signatures may still be
    /// unexpired. A verifier may trust these keys without consulting the ledger.
    pub async fn published_keys(&self, roles: &[KeyRole], now: Timestamp) -> store::Result<Vec<Value>> {
        let is_live = |record: &KeyRecord| {
            roles.contains(&record.key) && matches!(record.state, KeyState::Active | KeyState::Retiring)
        };
        Ok(self.keys(now).await?.into_iter().filter(is_live).filter_map(|record| record.jwk).collect())
    }
}

fn records(db: &mut Db, identity: &Identity, live_seconds: i64, now: i64) -> store::Result<Vec<KeyRecord>> {
    let changes = db.key_history()?.changes;
    let record = |key, kid: String, jwk, (from, until): (Option<i64>, Option<i64>), grace: i64| {
        let revoked = revocation(&changes, &kid);
        let state = match until.filter(|until| *until <= now) {
            _ if revoked.is_some() => KeyState::Revoked,
            None => KeyState::Active,
            Some(until) if now < until + grace => KeyState::Retiring,
            Some(_) => KeyState::Retired,
        };
        let until = until.into_iter().chain(revoked.map(|change| change.at)).min();
        let [from, until] = [from, until].map(|at| Timestamp::from_second(at?).ok());
        KeyRecord { key, kid, state, from, until, revoked_at_seq: revoked.map(|change| change.seq), jwk }
    };

    let filter = Filter {
        kind: Some(EntryType::KeyRotated.as_str().into()),
        limit: Some(u64::MAX),
        ..Filter::default()
    };
    let mut retired = HashMap::new();
    for entry in db.entries(&filter)? {
        let at: Timestamp = entry.at.parse().map_err(store::failed)?;
        retired.insert(json::typed::<Rotated, _>(&entry.facts)?.previous_kid, at.as_second().min(now));
    }
    let mut spans = HashMap::<String, (i64, i64)>::new();
    let mut order = Vec::new();
    for document in db.signers()?.into_iter().rev() {
        let Signer { iat, exp, .. } = json::typed(&Jws::parse(&document.svid)?.claims()?)?;
        spans.entry(document.instance_id.clone()).and_modify(|span| span.0 = span.0.min(iat)).or_insert_with(
            || {
                order.push((document.instance_id, document.public_jwk));
                (iat, exp)
            },
        );
    }
    let mut all = Vec::new();
    for (kid, jwk) in order {
        let span = spans
            .get(&kid)
            .map(|(from, until)| (*from, retired.get(&kid).map_or(*until, |at| *until.min(at))));
        all.push(record(KeyRole::Instance, kid, Some(jwk), span.unzip(), live_seconds));
    }
    for key in [KeyRole::Operator, KeyRole::Checkpoint, KeyRole::TrustDomain] {
        let mut from = None;
        let grace = if key == KeyRole::Checkpoint { 0 } else { Identity::OVERLAP_SECONDS };
        let mut earlier: Vec<KeyRecord> = Vec::new();
        for change in changes.iter().filter(|change| change.key == key) {
            if earlier.iter().all(|known| known.kid != change.kid) {
                earlier.push(record(
                    key,
                    change.kid.clone(),
                    change.jwk.clone(),
                    (from, Some(change.at.min(now))),
                    grace,
                ));
                from = Some(change.at);
            }
        }
        let current =
            identity.public_half(key).filter(|(kid, _)| earlier.iter().all(|known| known.kid != *kid));
        all.extend(
            current
                .map(|(kid, jwk)| record(key, kid, jwk, (from, None), grace))
                .into_iter()
                .chain(earlier.into_iter().rev()),
        );
    }
    Ok(all)
}
