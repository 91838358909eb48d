//! SPIFFE identity documents (SVIDs): tokens in which a trust domain certifies the signing key of one seller instance.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::jose::{Error, Jws, KeySet, PublicKey, json};

/// A seller's root public keys (its SPIFFE trust bundle). They verify the certificates (SVIDs) of its signing keys.
#[derive(Clone, Debug)]
pub struct TrustBundle(KeySet);

impl TrustBundle {
    /// Reads a seller's root keys: those whose `use` is `jwt-svid` in a SPIFFE trust bundle (a JWKS). Fails unless at
    /// least one is a P-256 key.
    pub fn from_json(bundle: &Value) -> Result<Self, Error> {
        let keys = bundle["keys"].as_array().into_iter().flatten().filter(|key| key["use"] == "jwt-svid");
        let keys = KeySet::from_jwks(&json!({"keys": keys.collect::<Vec<_>>()}))?;
        if keys.keys().next().is_none() {
            return Err(Error("the trust bundle has no P-256 key whose use is jwt-svid".into()));
        }
        Ok(Self(keys))
    }

    /// Builds a set of trusted root keys, using each key's thumbprint as its `kid`.
    pub fn of(keys: Vec<PublicKey>) -> Self {
        Self(keys.into_iter().collect())
    }

    /// Returns the seller's root public keys that are in this bundle.
    pub fn keys(&self) -> impl Iterator<Item = &PublicKey> {
        self.0.keys()
    }

    /// Returns the RFC 7638 thumbprint of each key in the bundle.
    pub fn thumbprints(&self) -> Vec<String> {
        self.0.keys().map(|key| key.thumbprint().to_string()).collect()
    }
}

/// The public key of one of a seller's server instances and its certificate (SVID), as served at
/// `/.well-known/spiffe-svid.json`. Not yet verified.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignerDocument {
    /// The SPIFFE id (an identity URI) of the seller's server instance.
    pub spiffe_id: String,
    /// The id of the seller's server instance, which is the thumbprint of its public key.
    pub instance_id: String,
    /// The public signing key of the seller's server instance, as a JWK.
    pub public_jwk: Value,
    /// The certificate (SVID): a JWT in which the seller's root key certifies the server instance's id and key.
    pub svid: String,
}

/// The claims of an SVID, the JWT that certifies the signing key of one of a seller's server instances from `iat` until
/// `exp`.
#[derive(Clone, Debug, Deserialize)]
pub struct Signer {
    /// The SPIFFE id (an identity URI) of the server instance whose key is certified.
    #[serde(rename = "sub")]
    pub spiffe_id: String,
    /// The audiences of the key certificate (SVID), which include the seller's public URL followed by `/ledger`.
    pub aud: Vec<String>,
    /// When the key certificate (SVID) becomes valid, in Unix seconds.
    pub iat: i64,
    /// When the key certificate (SVID) expires, in Unix seconds.
    pub exp: i64,
    cnf: Confirmation,
    /// The public key that verifies the seller's signed ledger snapshots (checkpoints), as `name+id+base64`.
    pub checkpoint_vkey: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
struct Confirmation {
    jwk: PublicKey,
}

/// A seller's signing key and public URL, taken from a verified key certificate (SVID).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Seller {
    /// The public key that verifies the quotes and receipts of this server instance of the seller.
    pub key: PublicKey,
    /// The seller's public URL, which is the `iss` of its quotes.
    pub url: String,
}

impl SignerDocument {
    /// Verifies the key certificate (SVID) under the root keys in `bundle`, checks that it is valid at `now`, and
    /// returns the seller's signing key and URL.
    pub fn seller(&self, bundle: &TrustBundle, now: Timestamp) -> Result<Seller, Error> {
        let signer = self.verify(bundle)?;
        if !signer.covers(now.as_second()) {
            return Err(Error::new(
                "the seller's SVID is not valid now; judge an old token as of the time of its sale",
            ));
        }
        let url = signer.seller_url().ok_or_else(|| Error::new("the SVID names no seller"))?;
        Ok(Seller { key: signer.key().clone(), url: url.into() })
    }

    /// Verifies the key certificate (SVID) under the root keys in `bundle`, checks that it matches this document's ids
    /// and key, and returns its claims. The validity period is not checked.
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
    /// Returns the seller's public URL, taken from the certificate's audience that ends in `/ledger`.
    pub fn seller_url(&self) -> Option<&str> {
        self.aud.iter().find_map(|aud| aud.strip_suffix("/ledger"))
    }

    /// Returns the server instance's public signing key, which this certificate (SVID) certifies.
    pub fn key(&self) -> &PublicKey {
        &self.cnf.jwk
    }

    /// Whether the key certificate (SVID) is valid at the Unix time `seconds`.
    pub fn covers(&self, seconds: i64) -> bool {
        (self.iat..self.exp).contains(&seconds)
    }
}
