//! The history of a seller's key rotations and revocations, and verifying it from a trust bundle that was pinned
//! earlier.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::TrustBundle;
use crate::jose::{Error, Jws, PublicKey, json};

/// The `typ` in the header of the JWT that lists a seller's key rotations and revocations.
pub const HISTORY_TYPE: &str = "key-history+jwt";
/// The `typ` in the header of the JWT in which a seller's root (trust-domain) key names its successor.
pub const SUCCESSION_TYPE: &str = "key-succession+jwt";

/// What one of a seller's keys is used for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum KeyRole {
    /// The key with which one running server instance signs quotes, receipts and ledger entries.
    Instance,
    /// The key that signs the access tokens which the merchant issues (operator tokens).
    Operator,
    /// The key that signs snapshots of the ledger's size and Merkle root (checkpoints).
    Checkpoint,
    /// The seller's root key, which verifiers pin. It signs the certificates of instance keys (SVIDs) and the list of
    /// key changes.
    TrustDomain,
}

/// A record that one of the seller's keys was replaced or revoked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyChange {
    /// The role of the key that was replaced or revoked.
    pub key: KeyRole,
    /// The id of the key that was replaced or revoked.
    pub kid: String,
    /// The replaced or revoked public key as a JWK. Present only for the key that signs access tokens (operator) and
    /// the seller's root key (trust-domain).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jwk: Option<Value>,
    /// Whether the key was revoked, as opposed to replaced in a planned rotation.
    pub revoked: bool,
    /// When the key was replaced or revoked, in Unix seconds.
    pub at: i64,
    /// The sequence number of the ledger entry that records this change.
    pub seq: u64,
}

/// The claims of the JWT that lists a seller's key rotations and revocations. The seller's newest root key signs it.
#[derive(Serialize, Deserialize)]
pub struct Changes {
    /// The seller's key rotations and revocations.
    pub changes: Vec<KeyChange>,
}

/// The claims of the JWT in which a seller's root (trust-domain) key names its successor.
#[derive(Serialize, Deserialize)]
pub struct Succession {
    /// The seller's next root (trust-domain) public key, as a JWK.
    pub next: Value,
}

/// The signed records of key changes that Counterfoil publishes with a seller's root keys (its SPIFFE trust bundle).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Signed {
    /// The signed JWT that lists the seller's key rotations and revocations.
    #[serde(rename = "counterfoil_key_history", skip_serializing_if = "Option::is_none")]
    pub history: Option<String>,
    /// The JWTs in which each of the seller's root (trust-domain) keys names its successor, oldest first.
    #[serde(rename = "counterfoil_successions", skip_serializing_if = "Vec::is_empty")]
    pub successions: Vec<String>,
}

/// The seller's root keys that are trusted now, and the verified key changes since the keys that the verifier saved
/// earlier (pinned).
pub struct Lineage {
    /// The seller's root (trust-domain) keys that are still trusted after its rotations and revocations.
    pub bundle: TrustBundle,
    /// The seller's key rotations and revocations, taken only from lists whose signature verified.
    pub changes: Vec<KeyChange>,
    /// The thumbprint of the seller's newest root key, if planned rotations led to it from an older key that the
    /// verifier had saved (pinned).
    pub followed_to: Option<String>,
}

impl KeyRole {
    /// Returns the role's name, which is also the name of its key file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Instance => "instance",
            Self::Operator => "operator",
            Self::Checkpoint => "checkpoint",
            Self::TrustDomain => "trust-domain",
        }
    }
}

/// Returns the earliest revocation of the key `kid` in `changes`, if there is one.
pub fn revocation<'a>(changes: &'a [KeyChange], kid: &str) -> Option<&'a KeyChange> {
    changes.iter().filter(|change| change.revoked && change.kid == kid).min_by_key(|change| change.seq)
}

fn open<T: serde::de::DeserializeOwned>(token: &str, typ: &str, keys: &[PublicKey]) -> Option<T> {
    let kid = Jws::parse(token).ok()?.kid()?.to_owned();
    json::typed(&Jws::open(token, typ, keys.iter().find(|key| key.thumbprint().is(&kid))?).ok()?).ok()
}

impl Lineage {
    /// Works out which of the seller's root keys to trust, by following signed key changes from `pinned`, the key
    /// bundle that the verifier saved earlier. `shown` is the untrusted bundle that the seller presents, and counts
    /// only where a chain of signatures links it to `pinned`.
    pub fn follow(pinned: &Value, shown: &Value) -> Result<Self, Error> {
        let anchors: Vec<_> = TrustBundle::from_json(pinned)?.keys().cloned().collect();
        let [theirs, ours] =
            [shown, pinned].map(|bundle| json::typed::<Signed, _>(bundle).unwrap_or_default());
        let mut keys = anchors.clone();
        let mut changes = Vec::new();
        let mut followed_to = None;
        learn(ours.history.as_deref(), &mut keys, &mut changes);
        // Stop trusting replaced keys. Every SVID is reissued at a rotation, and an old backup still contains the old
        // key.
        keys.retain(|key| changes.iter().all(|change| change.kid != kid(key)));
        for token in &theirs.successions {
            let next = open(token, SUCCESSION_TYPE, &keys)
                .and_then(|Succession { next }| PublicKey::from_jwk(&next).ok());
            if let Some(next) =
                next.filter(|next| !keys.contains(next) && revocation(&changes, &kid(next)).is_none())
            {
                followed_to = Some(kid(&next));
                keys.push(next);
            }
        }
        let was_trusted = keys.clone();
        let lost = match learn(theirs.history.as_deref(), &mut keys, &mut changes) {
            true => anchors.first().filter(|_| !anchors.iter().any(|anchor| keys.contains(anchor))),
            // The history did not verify. Its claim of a revocation is used only to explain a failure that is certain
            // anyway.
            false => was_trusted.iter().find(|key| claims_revocation(theirs.history.as_deref(), &kid(key))),
        };
        match lost {
            Some(key) => Err(Error(format!(
                "the seller says that its trust-domain key {} was stolen, so your pinned bundle proves nothing now; confirm that with the seller by other means, and pin its new bundle",
                kid(key)
            ))),
            None => Ok(Self { bundle: TrustBundle::of(keys), changes, followed_to }),
        }
    }
}

fn kid(key: &PublicKey) -> String {
    key.thumbprint().to_string()
}

/// If one of `keys` signed the key history token `history`, adds its key changes to `known`, removes the revoked keys
/// from `keys`, and returns true.
fn learn(history: Option<&str>, keys: &mut Vec<PublicKey>, known: &mut Vec<KeyChange>) -> bool {
    let Some(Changes { changes }) = history.and_then(|token| open(token, HISTORY_TYPE, keys)) else {
        return false;
    };
    known.extend(changes);
    keys.retain(|key| revocation(known, &kid(key)).is_none());
    true
}

fn claims_revocation(history: Option<&str>, kid: &str) -> bool {
    let claimed =
        history.and_then(|token| json::typed::<Changes, _>(&Jws::parse(token).ok()?.claims().ok()?).ok());
    claimed.is_some_and(|claimed| revocation(&claimed.changes, kid).is_some())
}
