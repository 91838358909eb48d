use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED_SIGNING, ED25519, EcdsaKeyPair, Ed25519KeyPair, KeyPair, UnparsedPublicKey,
};
use serde::Serialize;
use serde_json::json;

use super::{Error, PublicKey, encode};

fn library_failure<E>(_: E) -> Error {
    Error::new("the signature library failed; check the machine's source of randomness")
}

/// An ES256 key. Its nonces are random, which keeps a checkout unguessable from its hash, as AP2 asks.
pub struct SigningKey {
    pair: EcdsaKeyPair,
    public: PublicKey,
    kid: String,
}

impl SigningKey {
    /// A new random key.
    pub fn generate() -> Result<Self, Error> {
        Self::new(EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).map_err(library_failure)?)
    }

    pub(crate) fn from_pkcs8(der: &[u8]) -> Result<Self, Error> {
        let pair = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, der);
        Self::new(pair.map_err(|_| Error::new("it is not a PKCS #8 P-256 private key"))?)
    }

    fn new(pair: EcdsaKeyPair) -> Result<Self, Error> {
        let point = pair.public_key().as_ref();
        let (x, y) = point
            .get(1..)
            .and_then(|xy| xy.first_chunk().zip(xy.last_chunk()))
            .ok_or_else(|| library_failure(()))?;
        let public = PublicKey::from_coordinates(*x, *y)?;
        Ok(Self { kid: public.thumbprint().to_string(), pair, public })
    }

    pub(crate) fn to_pkcs8(&self) -> Result<Vec<u8>, Error> {
        Ok(self.pair.to_pkcs8v1().map_err(library_failure)?.as_ref().to_vec())
    }

    /// The public half.
    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    /// The public key's thumbprint.
    pub fn kid(&self) -> &str {
        &self.kid
    }

    /// `r‖s` over `message`.
    pub fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        Ok(self.pair.sign(&SystemRandom::new(), message).map_err(library_failure)?.as_ref().to_vec())
    }

    /// A compact JWS with the header `{alg, typ, kid}`.
    pub fn token(&self, typ: &str, claims: &impl Serialize) -> Result<String, Error> {
        self.jws(&json!({"alg": "ES256", "typ": typ, "kid": self.kid}), claims)
    }

    /// A JWS with its payload left out (RFC 7515, appendix F).
    pub(crate) fn detached(&self, payload: &[u8]) -> Result<String, Error> {
        let header = encode(json!({"alg": "ES256", "kid": self.kid}).to_string());
        Ok(format!("{header}..{}", encode(self.sign(format!("{header}.{}", encode(payload)).as_bytes())?)))
    }

    /// A compact JWS with any header.
    pub fn jws(&self, header: &impl Serialize, claims: &impl Serialize) -> Result<String, Error> {
        let unwritable = |error: serde_json::Error| Error(error.to_string());
        let header = encode(serde_json::to_vec(header).map_err(unwritable)?);
        let signed = format!("{header}.{}", encode(serde_json::to_vec(claims).map_err(unwritable)?));
        Ok(format!("{signed}.{}", encode(self.sign(signed.as_bytes())?)))
    }
}

/// An Ed25519 key, the kind that signed notes use.
pub(crate) struct NoteKey(Ed25519KeyPair);

impl NoteKey {
    pub fn generate() -> Result<Self, Error> {
        Ed25519KeyPair::generate().map(Self).map_err(library_failure)
    }

    pub fn from_pkcs8(der: &[u8]) -> Result<Self, Error> {
        Ed25519KeyPair::from_pkcs8(der)
            .map(Self)
            .map_err(|_| Error::new("it is not a PKCS #8 Ed25519 private key"))
    }

    pub fn to_pkcs8(&self) -> Result<Vec<u8>, Error> {
        Ok(self.0.to_pkcs8v1().map_err(library_failure)?.as_ref().to_vec())
    }

    pub fn public(&self) -> &[u8] {
        self.0.public_key().as_ref()
    }

    pub fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.0.sign(message).as_ref().to_vec()
    }

    pub fn verifies(public: &[u8], message: &[u8], signature: &[u8]) -> bool {
        UnparsedPublicKey::new(&ED25519, public).verify(message, signature).is_ok()
    }
}
