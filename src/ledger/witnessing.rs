//! Gets ledger checkpoints cosigned by witnesses, and stops sales when a witness proves that the store was rolled back.

use std::sync::Arc;

use counterfoil_verify::ledger::Signers;
use counterfoil_verify::ledger::checkpoint::Checkpoint;
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde::Serialize;

use super::witness_client::{Answer, Witness};
use crate::keys::Keyring;
use crate::store::{self, AddCosignature, Db, MarkRolledBack, Store};

/// The most times that one ledger checkpoint is sent to a witness server for cosigning. A retry is needed when another
/// instance has sent it a checkpoint in between, since the proof must start from that one.
const TRIES: usize = 4;

/// Sends ledger checkpoints (signed size and Merkle root) to the configured witnesses, which are outside servers that
/// cosign them, and tracks the state of each witness.
pub(crate) struct Witnessing {
    store: Arc<Store>,
    keyring: Arc<Keyring>,
    witnesses: Vec<(Witness, Mutex<Standing>)>,
}

/// What this server instance knows about one witness (an outside server that cosigns the ledger): how many entries it
/// has cosigned, and its last error.
#[derive(Clone, Default)]
struct Standing {
    /// The ledger's name, and the number of entries that the witness server last reported having seen under that name.
    knows: (String, u64),
    /// The number of ledger entries in the newest checkpoint that this witness server cosigned at this instance's
    /// request.
    cosigned: Option<u64>,
    fault: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct WitnessHealth {
    /// The number of ledger entries that the witness has not cosigned yet.
    pub behind: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    pub name: String,
}

impl Witnessing {
    pub fn new(store: Arc<Store>, keyring: Arc<Keyring>, witnesses: Vec<Witness>) -> Self {
        Self {
            store,
            keyring,
            witnesses: witnesses.into_iter().map(|witness| (witness, Mutex::default())).collect(),
        }
    }

    pub fn has_witnesses(&self) -> bool {
        !self.witnesses.is_empty()
    }

    /// Fails if any witness (an outside server that cosigns the ledger) can prove that the database was rolled back.
    /// This runs at startup, and ignores witnesses that cannot be reached.
    pub async fn check(&self) -> store::Result<()> {
        join_all(self.witnesses.iter().map(|(witness, _)| self.stop_if_rolled_back(witness)))
            .await
            .into_iter()
            .collect()
    }

    /// Sends the ledger's current checkpoint (signed size and Merkle root) to every witness server for cosigning. All
    /// get the same one, because a verifier may require several cosignatures on a single checkpoint.
    pub async fn submit(&self) -> store::Result<()> {
        if self.witnesses.is_empty() {
            return Ok(());
        }
        let identity = self.keyring.shared();
        let checkpoint = self.store.read(|db| db.head()).await?.checkpoint();
        let note = identity.checkpoints.sign(checkpoint);
        let origin = identity.checkpoints.name();
        let turn = async |(witness, standing): &(Witness, Mutex<Standing>)| {
            let before = standing.lock().clone();
            let mut knows = if before.knows.0 == origin { before.knows.1 } else { 0 };
            if checkpoint.size == 0 || (before.cosigned == Some(checkpoint.size) && before.fault.is_none()) {
                return Ok(());
            }
            let outcome = self.submit_to(witness, &mut knows, checkpoint.size, &note).await?;
            if let Some(fault) = outcome.as_ref().err().filter(|fault| before.fault.as_ref() != Some(fault)) {
                tracing::warn!(witness = witness.key.name(), fault, "a witness has not cosigned");
            }
            let cosigned = if outcome == Ok(true) { Some(checkpoint.size) } else { before.cosigned };
            *standing.lock() = Standing { knows: (origin.into(), knows), cosigned, fault: outcome.err() };
            Ok(())
        };
        join_all(self.witnesses.iter().map(turn)).await.into_iter().collect()
    }

    /// Sends a signed ledger checkpoint to one witness server, and stores its cosignature. The inner result is
    /// `Ok(true)` if it cosigned, `Ok(false)` if another instance already sent it a later checkpoint, and otherwise the
    /// reason why it did not cosign.
    async fn submit_to(
        &self,
        witness: &Witness,
        knows: &mut u64,
        size: u64,
        note: &str,
    ) -> store::Result<Result<bool, String>> {
        for _ in 0..TRIES {
            let old = *knows;
            if old > size {
                if old <= self.store.read(|db| db.last_seq()).await? {
                    return Ok(Ok(false));
                }
                break;
            }
            let prove = move |db: &mut Db| {
                if old == 0 || old == size { Ok(Vec::new()) } else { db.consistency_proof(old, size) }
            };
            match witness.submit(old, &self.store.read(prove).await?, note).await {
                Ok(Answer::Cosigned(line)) => {
                    *knows = size;
                    return self
                        .store
                        .run(AddCosignature { size, note: note.into(), line })
                        .await
                        .map(|()| Ok(true));
                }
                Ok(Answer::Knows(other)) if other != old => *knows = other,
                Ok(_) => break,
                Err(why) => return Ok(Err(why)),
            }
        }
        *knows = 0;
        self.stop_if_rolled_back(witness).await?;
        Ok(Err("it says that this ledger does not extend the one that it knows, and shows no proof of that; if this store is a copy from before the checkpoint key was replaced, stop selling"
            .into()))
    }

    /// Marks the database as rolled back, and fails, if the witness server holds a checkpoint (ledger size and Merkle
    /// root) that the seller signed and the stored ledger does not extend. The witness is asked before the database is
    /// read, so that a concurrent append cannot cause a false alarm.
    async fn stop_if_rolled_back(&self, witness: &Witness) -> store::Result<()> {
        let identity = self.keyring.shared();
        let Some(note) = witness.held(identity.checkpoints.name()).await else { return Ok(()) };
        let now = jiff::Timestamp::UNIX_EPOCH;
        let name = witness.key.name().to_owned();
        let evidence = move |db: &mut Db| {
            let bundle = identity.bundle_of(&db.key_history()?, now);
            let mut keys =
                Signers::verify(&bundle, None, &db.signers()?).map_err(store::failed)?.checkpoint_keys;
            keys.retain(|key| key.name == identity.checkpoints.name());
            Ok(match Checkpoint::open(&note, &keys) {
                Ok(held) if !db.extends(&held)? => {
                    Some(MarkRolledBack { witness: name, size: held.size, epoch: identity.history.epoch })
                }
                _ => None,
            })
        };
        if let Some(mark) = self.store.read(evidence).await? {
            self.store.run(mark).await?;
        }
        self.store.refresh_restore_mark().await
    }

    pub async fn health(&self) -> store::Result<Vec<WitnessHealth>> {
        let mut all = Vec::new();
        for (witness, standing) in &self.witnesses {
            let Standing { cosigned, fault, .. } = standing.lock().clone();
            let name = witness.key.name().to_owned();
            let known = name.clone();
            let (size, stored) =
                self.store.read(move |db| Ok((db.last_seq()?, db.cosigned_by(&known)?))).await?;
            all.push(WitnessHealth {
                behind: size.saturating_sub(stored.max(cosigned.unwrap_or(0))),
                fault,
                name,
            });
        }
        Ok(all)
    }
}
