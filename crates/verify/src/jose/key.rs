//! P-256 public keys, and sets of them read from a JWKS.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::crypto::Es256Key;
use super::{Digest, Error, decode, encode};

/// A P-256 public key, parsed once and known to be on the curve. In JSON it is a JWK.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct PublicKey(Arc<Point>);

struct Point {
    x: [u8; 32],
    y: [u8; 32],
    parsed: Es256Key,
    thumbprint: OnceLock<Digest>,
}

impl PublicKey {
    /// Reads a public EC P-256 JWK.
    pub fn from_jwk(jwk: &Value) -> Result<Self, Error> {
        if jwk["kty"] != "EC" || jwk["crv"] != "P-256" {
            return Err(Error::new("the key is not a JWK with kty EC and crv P-256"));
        }
        if jwk.get("d").is_some() {
            return Err(Error::new("the JWK holds a private key; give only its public part"));
        }
        let coordinate = |name: &str| {
            let bytes = jwk[name].as_str().and_then(|text| decode(text).ok()?.try_into().ok());
            bytes.ok_or_else(|| Error(format!("the key's {name} is not 32 bytes of base64url")))
        };
        Self::from_coordinates(coordinate("x")?, coordinate("y")?)
    }

    /// Makes a key from its affine coordinates, and fails if they are not on the curve.
    pub fn from_coordinates(x: [u8; 32], y: [u8; 32]) -> Result<Self, Error> {
        let parsed = Es256Key::new(&[&[4][..], &x, &y].concat())
            .ok_or_else(|| Error::new("the key is not a point on P-256"))?;
        Ok(Self(Arc::new(Point { x, y, parsed, thumbprint: OnceLock::new() })))
    }

    /// Returns the key's RFC 7638 thumbprint: the SHA-256 hash of its canonical JWK.
    pub fn thumbprint(&self) -> Digest {
        *self.0.thumbprint.get_or_init(|| {
            let x = encode(self.0.x);
            let y = encode(self.0.y);
            Digest::of(format!(r#"{{"crv":"P-256","kty":"EC","x":"{x}","y":"{y}"}}"#))
        })
    }

    /// Returns the key as a JWK with only `kty`, `crv`, `x` and `y`.
    pub fn jwk(&self) -> Value {
        json!({"kty": "EC", "crv": "P-256", "x": encode(self.0.x), "y": encode(self.0.y)})
    }

    /// Returns the JWK to publish in a JWKS, with the thumbprint as its `kid`, ES256 as its `alg` and `usage` as its
    /// `use`.
    pub fn published(&self, usage: &str) -> Value {
        let mut jwk = self.jwk();
        jwk["kid"] = json!(self.thumbprint());
        jwk["alg"] = json!("ES256");
        jwk["use"] = json!(usage);
        jwk
    }

    /// Whether `signature` is this key's ES256 signature of `message`. Both the low and the high form of `s` are
    /// accepted, because about half of real signers emit the high one.
    pub fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        self.0.parsed.verifies(message, signature)
    }
}

impl PartialEq for PublicKey {
    fn eq(&self, other: &Self) -> bool {
        (self.0.x, self.0.y) == (other.0.x, other.0.y)
    }
}

impl Eq for PublicKey {}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey({})", self.thumbprint())
    }
}

impl TryFrom<Value> for PublicKey {
    type Error = Error;

    fn try_from(jwk: Value) -> Result<Self, Error> {
        Self::from_jwk(&jwk)
    }
}

impl From<PublicKey> for Value {
    fn from(key: PublicKey) -> Self {
        key.jwk()
    }
}

/// The P-256 signing keys of a JWKS, looked up by `kid`. A key without a `kid` is looked up by its thumbprint.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Value")]
pub struct KeySet(Vec<(String, PublicKey)>);

impl KeySet {
    /// Reads a JWKS, `{"keys": [...]}`. Encryption keys and keys that are not P-256 are skipped.
    pub fn from_jwks(jwks: &Value) -> Result<Self, Error> {
        let keys =
            jwks["keys"].as_array().ok_or_else(|| Error::new(r#"a key set looks like {"keys": [...]}"#))?;
        let mut set = Self::default();
        for jwk in
            keys.iter().filter(|jwk| jwk["kty"] == "EC" && jwk["crv"] == "P-256" && jwk["use"] != "enc")
        {
            let key = PublicKey::from_jwk(jwk)?;
            let kid = jwk["kid"].as_str().map_or_else(|| key.thumbprint().to_string(), str::to_owned);
            if set.get(&kid).is_some_and(|other| *other != key) {
                return Err(Error(format!("two different keys have the kid {}", crate::text::quoted(&kid))));
            }
            set.0.push((kid, key));
        }
        Ok(set)
    }

    /// Builds a key set from pairs of `kid` and key. If two keys share a `kid`, lookups return the first.
    pub fn named(keys: impl IntoIterator<Item = (String, PublicKey)>) -> Self {
        Self(keys.into_iter().collect())
    }

    /// Returns the public key whose key id is `kid`, if the set has one.
    pub fn get(&self, kid: &str) -> Option<&PublicKey> {
        self.0.iter().find(|(name, _)| name == kid).map(|(_, key)| key)
    }

    /// Returns every key in the set.
    pub fn keys(&self) -> impl Iterator<Item = &PublicKey> {
        self.0.iter().map(|(_, key)| key)
    }
}

impl TryFrom<Value> for KeySet {
    type Error = Error;

    fn try_from(jwks: Value) -> Result<Self, Error> {
        Self::from_jwks(&jwks)
    }
}

impl FromIterator<PublicKey> for KeySet {
    fn from_iter<I: IntoIterator<Item = PublicKey>>(keys: I) -> Self {
        Self(keys.into_iter().map(|key| (key.thumbprint().to_string(), key)).collect())
    }
}
