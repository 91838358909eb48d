//! Rotates a shared key, and passes the new key to the other instances through the store.

use anyhow::{Context as _, anyhow};
use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use counterfoil_verify::jose::{self, Digest, Jws};
use counterfoil_verify::spiffe::history::{
    Changes, HISTORY_TYPE, KeyChange, KeyRole, SUCCESSION_TYPE, Succession,
};
use counterfoil_verify::spiffe::{SignerDocument, TrustBundle};
use serde::{Deserialize, Serialize};

use super::folder::KeyFolder;
use super::identity::{Identity, KeyHistory};
use super::{NoteKey, SigningKey};

/// A rotated private key, encrypted so that the seller's other server instances can fetch it from the database, where
/// it stays for a day. Decrypting it needs the three keys that the instances shared before the rotation.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Handover {
    pub key: KeyRole,
    pub at: i64,
    sealed: String,
}

/// A newly generated replacement for one of the keys that all server instances share. It is not yet written to disk.
pub(crate) struct Successor {
    pub handover: Handover,
    pub kid: String,
    pub trust_domain_key: Option<SigningKey>,
}

impl Identity {
    fn sealing_key(&self) -> anyhow::Result<LessSafeKey> {
        let keys =
            [self.trust_domain_key.to_pkcs8()?, self.operator.to_pkcs8()?, self.checkpoints.to_pkcs8()?];
        let secret = Digest::of([b"counterfoil handover".as_slice(), &keys.concat()].concat());
        Ok(LessSafeKey::new(UnboundKey::new(&AES_256_GCM, secret.bytes()).map_err(|_| anyhow!("no cipher"))?))
    }

    pub fn successor(&self, key: KeyRole, at: i64) -> anyhow::Result<Successor> {
        let (mut der, kid, trust_domain_key) = if key == KeyRole::Checkpoint {
            let new = NoteKey::generate()?;
            (new.to_pkcs8()?, jose::encode(new.public()), None)
        } else {
            let new = SigningKey::generate()?;
            (new.to_pkcs8()?, new.kid().to_owned(), (key == KeyRole::TrustDomain).then_some(new))
        };
        let mut nonce = [0; NONCE_LEN];
        aws_lc_rs::rand::fill(&mut nonce).map_err(|_| anyhow!("the machine gives no randomness"))?;
        let sealed = self.sealing_key()?.seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::from(key.name()),
            &mut der,
        );
        sealed.map_err(|_| anyhow!("the new key cannot be sealed"))?;
        Ok(Successor {
            handover: Handover { key, at, sealed: jose::encode([&nonce[..], &der].concat()) },
            kid,
            trust_domain_key,
        })
    }

    /// Decrypts the new private key from a rotation and installs it in `folder`, archiving the old key. Returns the
    /// seller's keys, reloaded from that folder.
    pub fn take_over(
        &self,
        Handover { key, sealed, at }: &Handover,
        folder: &KeyFolder,
    ) -> anyhow::Result<Self> {
        let mut bytes = jose::decode(sealed).ok().context("a handed-over key is damaged")?;
        let (nonce, rest) =
            bytes.split_first_chunk_mut::<NONCE_LEN>().context("a handed-over key is cut short")?;
        let der = self.sealing_key()?.open_in_place(
            Nonce::assume_unique_for_key(*nonce),
            Aad::from(key.name()),
            rest,
        );
        let new = der.map_err(|_| anyhow!("a handed-over key does not open"))?.to_vec();
        // Keep the old key, because a database restored to before this change opens only with it.
        let old = match key {
            KeyRole::Checkpoint => self.checkpoints.to_pkcs8(),
            KeyRole::TrustDomain => self.trust_domain_key.to_pkcs8(),
            _ => self.operator.to_pkcs8(),
        };
        folder.retired().replace(&format!("{}-{at}", key.name()), old?)?;
        folder.replace(key.name(), new)?;
        self.read_again(folder)
    }

    /// Appends a key rotation or revocation to `history`, and returns the re-signed history. The signer is the seller's
    /// root (trust-domain) key, or its replacement `next` if that is the key being changed.
    pub fn record(
        &self,
        history: &KeyHistory,
        change: KeyChange,
        next: Option<&SigningKey>,
    ) -> Result<KeyHistory, jose::Error> {
        let mut history = history.clone();
        let signer = next.unwrap_or(&self.trust_domain_key);
        if let Some(next) = next.filter(|_| !change.revoked) {
            let succession = Succession { next: next.public().published("jwt-svid") };
            history.signed.successions.push(self.trust_domain_key.token(SUCCESSION_TYPE, &succession)?);
        }
        history.changes.push(change);
        history.signed.history =
            Some(signer.token(HISTORY_TYPE, &Changes { changes: history.changes.clone() })?);
        history.anchor = Some(signer.public().published("jwt-svid"));
        Ok(history)
    }

    /// Re-signs a server instance's identity token (SVID) with the seller's new root key `next`, so that it still
    /// verifies once the old root key is retired.
    pub fn reissue(
        &self,
        document: &SignerDocument,
        next: &SigningKey,
    ) -> Result<SignerDocument, jose::Error> {
        document.verify(&TrustBundle::of(vec![self.trust_domain_key.public().clone()]))?;
        Ok(SignerDocument {
            svid: next.token("JWT", &Jws::parse(&document.svid)?.claims()?)?,
            ..document.clone()
        })
    }
}
