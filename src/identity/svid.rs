use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::jose::{Error, Jws, KeySet, PublicKey, json};

/// The keys that a trust domain signs SVIDs with.
#[derive(Clone, Debug)]
pub(crate) struct TrustBundle(KeySet);

impl TrustBundle {
    pub fn from_json(bundle: &Value) -> Result<Self, Error> {
        let keys = bundle["keys"].as_array().into_iter().flatten().filter(|key| key["use"] == "jwt-svid");
        let keys = KeySet::from_jwks(&json!({"keys": keys.collect::<Vec<_>>()}))?;
        if keys.keys().next().is_none() {
            return Err(Error("the trust bundle has no P-256 key whose use is jwt-svid".into()));
        }
        Ok(Self(keys))
    }

    pub(super) fn of(keys: Vec<PublicKey>) -> Self {
        Self(keys.into_iter().collect())
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &PublicKey> {
        self.0.keys()
    }

    pub fn thumbprints(&self) -> Vec<String> {
        self.0.keys().map(|key| key.thumbprint().to_string()).collect()
    }
}

/// What `/.well-known/spiffe-svid.json` serves.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SignerDocument {
    pub spiffe_id: String,
    pub instance_id: String,
    pub public_jwk: Value,
    pub svid: String,
}

/// An instance key that the trust domain vouched for, between two times.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Signer {
    #[serde(rename = "sub")]
    pub spiffe_id: String,
    pub aud: Vec<String>,
    pub iat: i64,
    pub exp: i64,
    cnf: Confirmation,
    pub checkpoint_vkey: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
struct Confirmation {
    jwk: PublicKey,
}

impl SignerDocument {
    pub fn verify(&self, bundle: &TrustBundle) -> Result<Signer, Error> {
        let wrong = |why: &dyn std::fmt::Display| {
            Error(format!("the SVID of {}: {why}", self.spiffe_id.escape_debug()))
        };
        let jws = Jws::parse(&self.svid).map_err(|error| wrong(&error))?;
        let key = jws
            .kid()
            .and_then(|kid| bundle.0.get(kid))
            .ok_or_else(|| wrong(&"its key is not in the trust bundle"))?;
        let claims = Jws::open(&self.svid, "JWT", key).map_err(|error| wrong(&error))?;
        let signer: Signer = json::typed(&claims).map_err(|error| wrong(&error))?;
        if signer.spiffe_id != self.spiffe_id
            || PublicKey::from_jwk(&self.public_jwk).ok().as_ref() != Some(signer.key())
            || !signer.key().thumbprint().is(&self.instance_id)
        {
            return Err(wrong(&"it vouches for another id or key than its document shows"));
        }
        Ok(signer)
    }
}

impl Signer {
    pub fn key(&self) -> &PublicKey {
        &self.cnf.jwk
    }

    pub fn covers(&self, seconds: i64) -> bool {
        (self.iat..self.exp).contains(&seconds)
    }
}
