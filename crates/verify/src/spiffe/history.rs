//! The history of a seller's key rotations and revocations, and verifying it from a trust bundle that was pinned
//! earlier.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::TrustBundle;
use crate::jose::{Error, Jws, PublicKey, json};

/// The `typ` in the header of a signed key history.
pub const HISTORY_TYPE: &str = "key-history+jwt";
/// The `typ` in the header of a token in which a trust-domain key names its successor.
pub const SUCCESSION_TYPE: &str = "key-succession+jwt";

/// What one of a seller's keys is used for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum KeyRole {
    /// Signs one running instance's quotes, receipts and ledger entries.
    Instance,
    /// Signs operator tokens.
    Operator,
    /// Signs ledger checkpoints.
    Checkpoint,
    /// Signs SVIDs and the key history. This is the key that verifiers pin.
    TrustDomain,
}

/// A record that one of the seller's keys was replaced or revoked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyChange {
    /// The role of the key that was replaced or revoked.
    pub key: KeyRole,
    /// The id of the key that was replaced or revoked.
    pub kid: String,
    /// The affected public key as a JWK, if it is an operator or trust-domain key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jwk: Option<Value>,
    /// Whether the key was revoked, as opposed to replaced in a planned rotation.
    pub revoked: bool,
    /// When the key was replaced or revoked, in Unix seconds.
    pub at: i64,
    /// The sequence number of the ledger entry that records this change.
    pub seq: u64,
}

/// The claims of a trust bundle's key history token, which the newest trust-domain key signs.
#[derive(Serialize, Deserialize)]
pub struct Changes {
    /// The seller's key rotations and revocations.
    pub changes: Vec<KeyChange>,
}

/// The claims of a token in which a trust-domain key names its successor.
#[derive(Serialize, Deserialize)]
pub struct Succession {
    /// The next trust-domain key, as a JWK.
    pub next: Value,
}

/// The signed tokens that Counterfoil adds to a SPIFFE trust bundle to record key changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Signed {
    /// The key history token, which lists rotations and revocations.
    #[serde(rename = "counterfoil_key_history", skip_serializing_if = "Option::is_none")]
    pub history: Option<String>,
    /// The tokens in which each trust-domain key names its successor, oldest first.
    #[serde(rename = "counterfoil_successions", skip_serializing_if = "Vec::is_empty")]
    pub successions: Vec<String>,
}

/// The result of following key changes from a pinned trust bundle: the keys that are trusted, and the verified changes.
pub struct Lineage {
    /// The trust-domain keys that are still trusted after the changes.
    pub bundle: TrustBundle,
    /// The rotations and revocations listed in the key histories that verified.
    pub changes: Vec<KeyChange>,
    /// The thumbprint of the newest trust-domain key, if it was reached through planned rotations and is not itself
    /// pinned.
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
    /// Works out which trust-domain keys to trust, by following key changes from the `pinned` bundle. `shown` is the
    /// untrusted bundle that came with the document, and counts only where a chain of signatures links it to `pinned`.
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

/// If one of `keys` signed `history`, adds its changes to `known`, removes the revoked keys from `keys`, and returns
/// true.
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
