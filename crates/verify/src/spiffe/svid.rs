//! SPIFFE identity documents (SVIDs): tokens in which a trust domain certifies the signing key of one seller instance.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::jose::{Error, Jws, KeySet, PublicKey, json};

/// The keys that a trust domain signs SVIDs with.
#[derive(Clone, Debug)]
pub struct TrustBundle(KeySet);

impl TrustBundle {
    /// Reads the `jwt-svid` keys of a SPIFFE trust bundle. Fails if none of them is a P-256 key.
    pub fn from_json(bundle: &Value) -> Result<Self, Error> {
        let keys = bundle["keys"].as_array().into_iter().flatten().filter(|key| key["use"] == "jwt-svid");
        let keys = KeySet::from_jwks(&json!({"keys": keys.collect::<Vec<_>>()}))?;
        if keys.keys().next().is_none() {
            return Err(Error("the trust bundle has no P-256 key whose use is jwt-svid".into()));
        }
        Ok(Self(keys))
    }

    /// Builds a trust bundle from keys, using each key's thumbprint as its `kid`.
    pub fn of(keys: Vec<PublicKey>) -> Self {
        Self(keys.into_iter().collect())
    }

    /// Returns the trust domain's keys.
    pub fn keys(&self) -> impl Iterator<Item = &PublicKey> {
        self.0.keys()
    }

    /// Returns the RFC 7638 thumbprint of each key in the bundle.
    pub fn thumbprints(&self) -> Vec<String> {
        self.0.keys().map(|key| key.thumbprint().to_string()).collect()
    }
}

/// A seller instance's SVID and public key, as served at `/.well-known/spiffe-svid.json`. Not yet verified.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignerDocument {
    /// The instance's SPIFFE id.
    pub spiffe_id: String,
    /// The instance's id, which is the thumbprint of its public key.
    pub instance_id: String,
    /// The instance's public signing key, as a JWK.
    pub public_jwk: Value,
    /// The SVID: a JWT in which the trust domain certifies the instance's id and key.
    pub svid: String,
}

/// The claims of an SVID, which certify one seller instance's signing key from `iat` until `exp`.
#[derive(Clone, Debug, Deserialize)]
pub struct Signer {
    /// The instance's SPIFFE id.
    #[serde(rename = "sub")]
    pub spiffe_id: String,
    /// The SVID's audiences, which include the seller's public URL followed by `/ledger`.
    pub aud: Vec<String>,
    /// The start of the SVID's validity, in Unix seconds.
    pub iat: i64,
    /// When the SVID expires, in Unix seconds.
    pub exp: i64,
    cnf: Confirmation,
    /// The public key that verifies the seller's ledger checkpoints, as `name+id+base64`.
    pub checkpoint_vkey: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
struct Confirmation {
    jwk: PublicKey,
}

/// A seller instance whose SVID has been verified.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Seller {
    /// The key that signs the instance's quotes and receipts.
    pub key: PublicKey,
    /// The seller's public URL, which is the `iss` of its quotes.
    pub url: String,
}

impl SignerDocument {
    /// Verifies the SVID under `bundle`, checks that it is valid at `now`, and returns the seller that it names.
    pub fn seller(&self, bundle: &TrustBundle, now: Timestamp) -> Result<Seller, Error> {
        let signer = self.verify(bundle)?;
        if !signer.covers(now.as_second()) {
            return Err(Error::new("the seller's SVID is not valid now"));
        }
        let url = signer.seller_url().ok_or_else(|| Error::new("the SVID names no seller"))?;
        Ok(Seller { key: signer.key().clone(), url: url.into() })
    }

    /// Verifies the SVID against `bundle`, checks that it matches this document's ids and key, and returns its claims.
    /// The validity period is not checked.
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
    /// The seller's public URL, taken from the SVID's audience.
    pub fn seller_url(&self) -> Option<&str> {
        self.aud.iter().find_map(|aud| aud.strip_suffix("/ledger"))
    }

    /// Returns the instance's signing key, which the SVID certifies.
    pub fn key(&self) -> &PublicKey {
        &self.cnf.jwk
    }

    /// Whether the SVID is valid at this Unix time.
    pub fn covers(&self, seconds: i64) -> bool {
        (self.iat..self.exp).contains(&seconds)
    }
}
