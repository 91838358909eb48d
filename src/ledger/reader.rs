//! Reads ledger entries, checkpoints and proofs for auditors. A read sees only committed data, which includes every
//! entry that a reply has cited.

use std::sync::Arc;

use counterfoil_verify::id::{DocumentHash, EntryHash};
use counterfoil_verify::jose::{Digest, Jws};
use counterfoil_verify::ledger::merkle::Node;
use counterfoil_verify::ledger::{EntryType, Preamble, ReceiptProof};
use counterfoil_verify::spiffe::SignerDocument;
use jiff::Timestamp;

use crate::keys::{Identity, Keyring};
use crate::model::id::QuoteId;
use crate::model::{Code, Filter, Refusal};
use crate::store::{self, Db, Store};

pub(crate) struct LedgerReader {
    pub store: Arc<Store>,
    pub keyring: Arc<Keyring>,
    /// The longest time, in seconds, that a signed quote or checkout stays usable. A server instance's replaced signing
    /// key stays published for this long.
    pub live_seconds: i64,
    /// The shop's time zone, whose days and months the summaries use.
    pub zone: jiff::tz::TimeZone,
    /// Whether this seller takes real money.
    pub is_live: bool,
}

pub(crate) struct LedgerPage {
    /// The page's ledger entries, each as the JSON text that was stored.
    pub lines: Vec<String>,
    /// The `after` value that fetches the next page, or `None` on the last page.
    pub next: Option<u64>,
    pub head: (u64, Option<EntryHash>),
    pub signers: Vec<SignerDocument>,
}

impl LedgerReader {
    /// Returns the sequence number and stored JSON text of each ledger entry that matches `filter`.
    pub async fn lines(&self, filter: Filter) -> store::Result<Vec<(u64, String)>> {
        self.store.read(move |db| db.entry_lines(&filter)).await
    }

    pub async fn page(&self, filter: Filter) -> Result<LedgerPage, Refusal> {
        let limit = filter.limit();
        if !(1..=Filter::MAX_LIMIT).contains(&limit) {
            return Err(
                Code::RequestInvalid.because(format!("limit must be between 1 and {}.", Filter::MAX_LIMIT))
            );
        }
        let page = self.store.read(move |db| {
            // Fetch one extra entry to learn whether another page follows.
            let mut lines = db.entry_lines(&Filter { limit: Some(limit + 1), ..filter })?;
            let has_more = lines.len() as u64 > limit;
            lines.truncate(limit as usize);
            let next = lines.last().filter(|_| has_more).map(|(seq, _)| *seq);
            let head = db.head()?;
            let lines = lines.into_iter().map(|(_, line)| line).collect();
            Ok(LedgerPage { lines, next, head: (head.seq(), head.hash), signers: db.signers()? })
        });
        Ok(page.await?)
    }

    pub async fn checkpoint(&self) -> store::Result<String> {
        let identity = self.keyring.shared();
        self.store.read(move |db| checkpoint(db, &identity)).await
    }

    /// Returns the signed text of the newest checkpoint (ledger size and Merkle root) that an outside witness server
    /// has cosigned.
    pub async fn witnessed_checkpoint(&self) -> store::Result<Option<String>> {
        Ok(self.store.read(|db| db.newest_witnessed()).await?.map(|(_, note)| note))
    }

    /// Returns what an auditor needs to verify the ledger's entries: the seller's root public keys, the tokens that
    /// certify each signing key, and a signed checkpoint (ledger size and Merkle root).
    pub async fn preamble(&self, now: Timestamp) -> store::Result<Preamble> {
        let identity = self.keyring.shared();
        let read = move |db: &mut Db| {
            Ok(Preamble {
                bundle: identity.bundle_of(&db.key_history()?, now),
                signers: db.signers()?,
                checkpoint: checkpoint(db, &identity)?,
            })
        };
        self.store.read(read).await
    }

    pub async fn inclusion_proof(&self, seq: u64) -> store::Result<Option<String>> {
        let identity = self.keyring.shared();
        self.store.read(move |db| db.signed_proof(seq, &identity.checkpoints)).await
    }

    /// Returns a sale's ledger entry and inclusion proof, given its receipt. The receipt must match exactly, so that
    /// its holder learns nothing about other sales.
    pub async fn receipt_proof(&self, receipt_jws: String) -> store::Result<Option<ReceiptProof>> {
        #[derive(serde::Deserialize)]
        struct Named {
            quote_id: String,
        }
        let named =
            Jws::parse(&receipt_jws).ok().and_then(|jws| serde_json::from_slice::<Named>(&jws.payload).ok());
        let Some(quote) = named.and_then(|named| QuoteId::parse(&named.quote_id)) else { return Ok(None) };
        let identity = self.keyring.shared();
        let read = move |db: &mut Db| {
            let filter = Filter {
                kind: Some(EntryType::CheckoutCompleted.as_str().into()),
                quote_id: Some(quote.to_string()),
                ..Filter::default()
            };
            let hash = DocumentHash::of(&receipt_jws).to_string();
            let Some(entry) =
                db.entries(&filter)?.pop().filter(|entry| entry.fact("receipt_hash") == Some(&hash))
            else {
                return Ok(None);
            };
            Ok(db.signed_proof(entry.seq, &identity.checkpoints)?.map(|proof| ReceiptProof { entry, proof }))
        };
        self.store.read(read).await
    }

    /// Returns `(to, proof)`, where the Merkle proof shows that the ledger of `to` entries extends the ledger of `from`
    /// entries. `to` defaults to the current size.
    pub async fn consistency_proof(&self, from: u64, to: Option<u64>) -> Result<(u64, Vec<Node>), Refusal> {
        let size = self.store.read(|db| db.last_seq()).await?;
        let to = to.unwrap_or(size);
        if from == 0 || from > to || to > size {
            return Err(
                Code::RequestInvalid.because(format!("The sizes must satisfy 1 ≤ from ≤ to ≤ {size}."))
            );
        }
        Ok((to, self.store.read(move |db| db.consistency_proof(from, to)).await?))
    }

    /// Returns every identity token (SVID) ever issued to a server instance, each with its public key, oldest first.
    pub async fn signers(&self) -> store::Result<Vec<SignerDocument>> {
        self.store.read(|db| db.signers()).await
    }

    pub async fn signer(&self, kid: Digest) -> store::Result<Option<SignerDocument>> {
        self.store.read(move |db| db.signer(kid)).await
    }

    /// Returns the server instance's public key `kid` with its newest identity token (SVID), or `None` if the key is
    /// unknown or revoked.
    pub async fn unrevoked_signer(&self, kid: Digest) -> store::Result<Option<SignerDocument>> {
        self.store.read(move |db| db.unrevoked_signer(kid)).await
    }
}

/// Returns a signed checkpoint (the ledger's current size and Merkle root), with any cosignatures that outside witness
/// servers have added to it.
fn checkpoint(db: &mut Db, identity: &Identity) -> store::Result<String> {
    let note = identity.checkpoints.sign(db.head()?.checkpoint());
    Ok(db
        .newest_witnessed()?
        .map(|(_, cosigned)| cosigned)
        .filter(|cosigned| cosigned.starts_with(&note))
        .unwrap_or(note))
}
