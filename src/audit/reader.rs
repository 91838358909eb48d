//! What an auditor asks for. A read sees only what is on disk, and everything that a reply has cited.

use std::collections::HashSet;
use std::sync::Arc;

use crate::id::EntryHash;
use crate::identity::{Keyring, SignerDocument};
use crate::jose::Digest;
use crate::ledger::Preamble;
use crate::ledger::merkle::Node;
use crate::model::{Code, Filter, Refusal};
use crate::store::{self, Store};

pub(crate) struct LedgerReader {
    pub store: Arc<Store>,
    pub keyring: Arc<Keyring>,
}

pub(crate) struct LedgerPage {
    /// Entries as the text that was stored.
    pub lines: Vec<String>,
    /// The `after` of the next page.
    pub next: Option<u64>,
    pub head: (u64, Option<EntryHash>),
    pub signers: Vec<SignerDocument>,
}

impl LedgerReader {
    /// Each entry's position and text.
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
            // One more than was asked for shows whether another page follows.
            let mut lines = db.entry_lines(&Filter { limit: Some(limit + 1), ..filter })?;
            let has_more = lines.len() as u64 > limit;
            lines.truncate(limit as usize);
            let (next, head) = (lines.last().filter(|_| has_more).map(|(seq, _)| *seq), db.head()?);
            let lines = lines.into_iter().map(|(_, line)| line).collect();
            Ok(LedgerPage { lines, next, head: (head.seq(), head.hash), signers: db.signers()? })
        });
        Ok(page.await?)
    }

    pub async fn checkpoint(&self) -> store::Result<String> {
        Ok(self.store.read(|db| db.head()).await?.checkpoint().signed(&self.keyring.shared.checkpoints))
    }

    /// What an auditor needs beside the entries, with the size that its checkpoint covers.
    pub async fn preamble(&self) -> store::Result<(Preamble, u64)> {
        let ((head, signers), identity) =
            (self.store.read(|db| Ok((db.head()?, db.signers()?))).await?, &self.keyring.shared);
        Ok((
            Preamble {
                bundle: identity.bundle(),
                signers,
                checkpoint: head.checkpoint().signed(&identity.checkpoints),
            },
            head.seq(),
        ))
    }

    pub async fn inclusion_proof(&self, seq: u64) -> store::Result<Option<String>> {
        let keyring = self.keyring.clone();
        self.store.read(move |db| db.signed_proof(seq, &keyring.shared.checkpoints)).await
    }

    /// Also gives the later size, which is the whole ledger's unless `to` says otherwise.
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

    /// Every SVID ever issued, oldest first.
    pub async fn signers(&self) -> store::Result<Vec<SignerDocument>> {
        self.store.read(|db| db.signers()).await
    }

    pub async fn signer(&self, kid: Digest) -> store::Result<Option<SignerDocument>> {
        self.store.read(move |db| db.signer(kid)).await
    }

    /// The JWK of every instance key, past and present, newest first.
    pub async fn instance_keys(&self) -> store::Result<Vec<serde_json::Value>> {
        let (signers, mut seen) = (self.signers().await?.into_iter().rev(), HashSet::new());
        Ok(signers
            .filter(|signer| seen.insert(signer.instance_id.clone()))
            .map(|signer| signer.public_jwk)
            .collect())
    }
}
