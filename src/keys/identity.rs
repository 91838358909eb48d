//! The seller's identity: its keys in memory, and the SVIDs that vouch for them.

use counterfoil_verify::jose::{CLOCK_SKEW_SECONDS, PublicKey};
use counterfoil_verify::spiffe::SignerDocument;
use counterfoil_verify::spiffe::history::{KeyChange, KeyRole, Signed, revocation};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{KeyFolder, NoteKey, NoteSigner, SigningKey};
use crate::model::id::SellerId;

const SVID_LIFE_SECONDS: i64 = 30 * 24 * 3600;

/// The seller's three private keys that all its server instances share, with the history of key changes. The operator
/// key signs access tokens for staff and buyers, the checkpoint key signs the ledger's root hash, and the trust-domain
/// key certifies each instance's own key.
pub(crate) struct Identity {
    pub operator: SigningKey,
    pub checkpoints: NoteSigner,
    pub history: KeyHistory,
    pub(super) trust_domain_key: SigningKey,
    /// The seller's name, `<trust domain>/merchant/<id>`. It is the prefix of each server instance's SPIFFE id, and the
    /// name under which the ledger's checkpoints are signed (a restore may add a suffix).
    name: String,
    audience: String,
}

/// The signed record of the seller's key rotations and revocations, as kept in the store.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeyHistory {
    pub changes: Vec<KeyChange>,
    pub signed: Signed,
    /// The public JWK of the seller's root (trust-domain) key that signed this key history.
    pub anchor: Option<Value>,
    /// The Unix time of the last restore from backup that renamed the ledger, which is appended to the ledger's name.
    /// The outside servers that cosign the ledger (witnesses) would reject the restored ledger under its old name.
    pub epoch: Option<i64>,
}

/// One server instance's signing key, with the SVID (SPIFFE identity token) that certifies it.
pub(crate) struct Instance {
    pub key: SigningKey,
    pub document: SignerDocument,
    pub issued_at: i64,
}

impl Identity {
    /// How long after a planned rotation the old key is still published, and its tokens are still accepted.
    pub const OVERLAP_SECONDS: i64 = 24 * 3600;
    pub const SHARED_KEYS: [&str; 3] = ["trust-domain", "operator", "checkpoint"];

    pub fn open(
        folder: &KeyFolder,
        trust_domain: &str,
        merchant_id: &str,
        public_url: &str,
    ) -> anyhow::Result<Self> {
        folder.create_if_missing("checkpoint", || NoteKey::generate()?.to_pkcs8())?;
        folder.read_or_create("operator").and(folder.read_or_create("trust-domain"))?;
        Self::read(folder, format!("{trust_domain}/merchant/{merchant_id}"), format!("{public_url}/ledger"))
    }

    fn read(folder: &KeyFolder, name: String, audience: String) -> anyhow::Result<Self> {
        Ok(Self {
            operator: folder.read("operator")?,
            trust_domain_key: folder.read("trust-domain")?,
            checkpoints: NoteSigner::new(name.clone(), folder.parse("checkpoint", NoteKey::from_pkcs8)?),
            history: KeyHistory::default(),
            name,
            audience,
        })
    }

    /// Reloads the seller's private keys from `folder`, and returns them as an `Identity` with an empty key history.
    pub fn read_again(&self, folder: &KeyFolder) -> anyhow::Result<Self> {
        Self::read(folder, self.name.clone(), self.audience.clone())
    }

    pub fn with_history(self, history: KeyHistory) -> Self {
        Self { checkpoints: self.checkpoints.renamed(origin(&self.name, history.epoch)), history, ..self }
    }

    pub fn origin_in(&self, epoch: Option<i64>) -> String {
        origin(&self.name, epoch)
    }

    /// Returns `(key id, public JWK)` for the seller's current key with this role; the ledger checkpoint key has no
    /// JWK. Returns `None` for the instance role, since each server instance has its own key.
    pub fn public_half(&self, key: KeyRole) -> Option<(String, Option<Value>)> {
        let of = |key: &SigningKey, usage| Some((key.kid().into(), Some(key.public().published(usage))));
        match key {
            KeyRole::Instance => None,
            KeyRole::Operator => of(&self.operator, "sig"),
            KeyRole::TrustDomain => of(&self.trust_domain_key, "jwt-svid"),
            KeyRole::Checkpoint => Some((self.checkpoints.fingerprint(), None)),
        }
    }

    /// Returns the seller's permanent id, which is the id of its first root (trust-domain) key. It survives key
    /// rotation, a change of URL and a restore.
    pub fn seller_id(&self) -> SellerId {
        let first = self.history.changes.iter().find(|change| change.key == KeyRole::TrustDomain);
        SellerId(first.map_or(self.trust_domain_key.kid(), |change| &change.kid).into())
    }

    pub fn is_revoked(&self, kid: &str) -> bool {
        revocation(&self.history.changes, kid).is_some()
    }

    /// Returns the public key that verifies the seller's own access tokens (operator tokens) with this `kid`: the
    /// current key, or a recently rotated one. Returns `None` if the key is unknown, revoked or too old.
    pub fn operator_key(&self, kid: Option<&str>, now: Timestamp) -> Option<PublicKey> {
        if kid.is_none_or(|kid| kid == self.operator.kid()) && !self.is_revoked(self.operator.kid()) {
            return Some(self.operator.public().clone());
        }
        let earlier = self.history.overlapping(KeyRole::Operator, now).find(|jwk| jwk["kid"].as_str() == kid);
        PublicKey::from_jwk(earlier?).ok()
    }

    /// Returns the fingerprints of the seller's keys as `[trust-domain, operator, checkpoint]`. The database records
    /// them, to detect a start with the wrong key files.
    pub fn fingerprints(&self) -> [String; 3] {
        [self.trust_domain_key.kid().into(), self.operator.kid().into(), self.checkpoints.fingerprint()]
    }

    /// Builds the seller's SPIFFE trust bundle: the JSON document that publishes its root public keys and its signed
    /// key changes. `history` may be newer than `self.history`.
    pub fn bundle_of(&self, history: &KeyHistory, now: Timestamp) -> Value {
        let current = history.anchor.clone().unwrap_or(self.trust_domain_key.public().published("jwt-svid"));
        let mut bundle = json!(history.signed);
        bundle["keys"] =
            [&current].into_iter().chain(history.overlapping(KeyRole::TrustDomain, now)).cloned().collect();
        bundle["spiffe_sequence"] = json!(1 + history.changes.len());
        bundle["spiffe_refresh_hint"] = json!(3600);
        bundle
    }

    /// Certifies a server instance's `key` with an identity token (SPIFFE SVID) signed by the seller's root key. The
    /// `earlier` token is reused if its claims still match and it is in the first half of its life.
    pub fn vouch(
        &self,
        key: SigningKey,
        earlier: Option<SignerDocument>,
        now: Timestamp,
    ) -> anyhow::Result<Instance> {
        let spiffe_id = format!("spiffe://{}/{}", self.name, key.kid());
        let bundle =
            counterfoil_verify::spiffe::TrustBundle::of(vec![self.trust_domain_key.public().clone()]);
        if let Some(document) = earlier
            && let Ok(signer) = document.verify(&bundle)
            && (signer.spiffe_id == spiffe_id && signer.aud == [self.audience.as_str()])
            && signer.checkpoint_vkey == Some(self.checkpoints.verifier_key())
            && is_fresh(signer.iat, now)
        {
            return Ok(Instance { key, document, issued_at: signer.iat });
        }
        // Backdate the SVID, so that a verifier whose clock is a little behind accepts it at once.
        let issued_at = now.as_second() - CLOCK_SKEW_SECONDS;
        let public_jwk = key.public().published("sig");
        let claims = json!({
            "sub": spiffe_id,
            "aud": [self.audience],
            "iat": issued_at,
            "exp": issued_at + SVID_LIFE_SECONDS,
            "cnf": {"jwk": public_jwk},
            "checkpoint_vkey": self.checkpoints.verifier_key(),
        });
        let svid = self.trust_domain_key.token("JWT", &claims)?;
        let document = SignerDocument { spiffe_id, instance_id: key.kid().into(), public_jwk, svid };
        Ok(Instance { key, document, issued_at })
    }
}

fn origin(name: &str, epoch: Option<i64>) -> String {
    epoch.map_or(name.into(), |epoch| format!("{name}/{epoch}"))
}

impl KeyHistory {
    fn overlapping(&self, key: KeyRole, now: Timestamp) -> impl Iterator<Item = &Value> {
        let holds = move |change: &&KeyChange| {
            change.key == key
                && now.as_second() < change.at + Identity::OVERLAP_SECONDS
                && revocation(&self.changes, &change.kid).is_none()
        };
        self.changes.iter().filter(holds).filter_map(|change| change.jwk.as_ref())
    }
}

fn is_fresh(issued_at: i64, now: Timestamp) -> bool {
    (0..SVID_LIFE_SECONDS / 2).contains(&(now.as_second() - issued_at))
}

impl Instance {
    pub fn needs_renewal(&self, now: Timestamp) -> bool {
        !is_fresh(self.issued_at, now)
    }

    pub fn is_vouched_at(&self, at: Timestamp) -> bool {
        (0..SVID_LIFE_SECONDS).contains(&(at.as_second() - self.issued_at))
    }
}
