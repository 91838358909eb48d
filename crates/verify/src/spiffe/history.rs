//! What has become of a seller's keys, and following that from a trust bundle that was pinned earlier.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::TrustBundle;
use crate::jose::{Error, Jws, PublicKey, json};

pub const HISTORY_TYPE: &str = "key-history+jwt";
pub const SUCCESSION_TYPE: &str = "key-succession+jwt";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum KeyRole {
    Instance,
    Operator,
    Checkpoint,
    TrustDomain,
}

/// A key has been replaced, or revoked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyChange {
    pub key: KeyRole,
    pub kid: String,
    /// The public half of an operator or trust-domain key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jwk: Option<Value>,
    pub revoked: bool,
    pub at: i64,
    /// The ledger entry that records it.
    pub seq: u64,
}

/// The claims of a bundle's history, which the newest trust-domain key signs.
#[derive(Serialize, Deserialize)]
pub struct Changes {
    pub changes: Vec<KeyChange>,
}

/// The claims in which a trust-domain key names the next.
#[derive(Serialize, Deserialize)]
pub struct Succession {
    pub next: Value,
}

/// What a bundle has beside its keys.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Signed {
    #[serde(rename = "counterfoil_key_history", skip_serializing_if = "Option::is_none")]
    pub history: Option<String>,
    #[serde(rename = "counterfoil_successions", skip_serializing_if = "Vec::is_empty")]
    pub successions: Vec<String>,
}

/// The trust-domain keys that follow from a pinned bundle, and all that they say has changed.
pub struct Lineage {
    pub bundle: TrustBundle,
    pub changes: Vec<KeyChange>,
    /// The newest key, if it was reached by planned changes and not pinned itself.
    pub followed_to: Option<String>,
}

impl KeyRole {
    /// Also its file's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Instance => "instance",
            Self::Operator => "operator",
            Self::Checkpoint => "checkpoint",
            Self::TrustDomain => "trust-domain",
        }
    }
}

pub fn revocation<'a>(changes: &'a [KeyChange], kid: &str) -> Option<&'a KeyChange> {
    changes.iter().filter(|change| change.revoked && change.kid == kid).min_by_key(|change| change.seq)
}

fn open<T: serde::de::DeserializeOwned>(token: &str, typ: &str, keys: &[PublicKey]) -> Option<T> {
    let kid = Jws::parse(token).ok()?.kid()?.to_owned();
    json::typed(&Jws::open(token, typ, keys.iter().find(|key| key.thumbprint().is(&kid))?).ok()?).ok()
}

impl Lineage {
    /// `shown` is the bundle that came with what is being verified. It is believed only as far as `pinned` leads to it.
    pub fn follow(pinned: &Value, shown: &Value) -> Result<Self, Error> {
        let anchors: Vec<_> = TrustBundle::from_json(pinned)?.keys().cloned().collect();
        let [theirs, ours] =
            [shown, pinned].map(|bundle| json::typed::<Signed, _>(bundle).unwrap_or_default());
        let mut keys = anchors.clone();
        let mut changes = Vec::new();
        let mut followed_to = None;
        learn(ours.history.as_deref(), &mut keys, &mut changes);
        // Every SVID is reissued at a change, and an old backup still holds the key that was replaced.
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
            // Its word proves nothing, and is taken only to explain a failure that is certain anyway.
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

/// Takes a history's word, if one of `keys` signed it, and drops those that it revokes.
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
