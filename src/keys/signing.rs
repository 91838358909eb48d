//! The seller's private keys: ES256 for tokens, and Ed25519 for ledger checkpoints.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, Ed25519KeyPair, KeyPair};
use counterfoil_verify::jose::json::to_json;
use counterfoil_verify::jose::{Error, PublicKey, VerifierKey, encode_into};
use counterfoil_verify::ledger::checkpoint::Checkpoint;
use serde::Serialize;

fn library_failure<E>(_: E) -> Error {
    Error::new("the signature library failed; check the machine's source of randomness")
}

/// An ES256 (ECDSA P-256) private key. Its signatures are randomized, as the AP2 payment protocol asks, so that nobody
/// can recover a signed checkout from its hash by guessing the contents.
pub struct SigningKey {
    pair: EcdsaKeyPair,
    public: PublicKey,
    kid: String,
}

impl SigningKey {
    /// Generates a random key.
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

    /// Returns the public key.
    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    /// Returns the key id, which is the public key's thumbprint.
    pub fn kid(&self) -> &str {
        &self.kid
    }

    /// Signs `message`, and returns the raw ECDSA signature `r‖s`.
    pub fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        Ok(self.pair.sign(&SystemRandom::new(), message).map_err(library_failure)?.as_ref().to_vec())
    }

    /// Signs `claims`, and returns a compact JWS with the header `{alg, typ, kid}`.
    pub fn token(&self, typ: &str, claims: &impl Serialize) -> Result<String, Error> {
        self.token_of_json(typ, &to_json(claims)?)
    }

    /// Signs claims that are already JSON text, and returns a compact JWS. `typ` is not escaped, so it must be a
    /// constant.
    pub(crate) fn token_of_json(&self, typ: &str, claims: &[u8]) -> Result<String, Error> {
        self.compact(format!(r#"{{"alg":"ES256","kid":"{}","typ":"{typ}"}}"#, self.kid).as_bytes(), claims)
    }

    /// Signs `payload`, and returns a detached JWS, which leaves the payload out (RFC 7515, appendix F).
    pub(crate) fn detached(&self, payload: &[u8]) -> Result<String, Error> {
        let whole = self.compact(format!(r#"{{"alg":"ES256","kid":"{}"}}"#, self.kid).as_bytes(), payload)?;
        let header = whole.split('.').next();
        let signature = whole.rsplit('.').next();
        Ok(format!("{}..{}", header.unwrap_or_default(), signature.unwrap_or_default()))
    }

    /// Signs `claims` under the given header, and returns a compact JWS.
    pub fn jws(&self, header: &impl Serialize, claims: &impl Serialize) -> Result<String, Error> {
        self.compact(&to_json(header)?, &to_json(claims)?)
    }

    pub(crate) fn compact(&self, header: &[u8], payload: &[u8]) -> Result<String, Error> {
        let mut token = String::with_capacity((header.len() + payload.len()) * 4 / 3 + 96);
        encode_into(header, &mut token);
        token.push('.');
        encode_into(payload, &mut token);
        let signature = self.sign(token.as_bytes())?;
        token.push('.');
        encode_into(signature, &mut token);
        Ok(token)
    }
}

/// An Ed25519 private key that signs ledger checkpoints (the ledger's size and Merkle root), in the "signed note" text
/// format of transparency logs.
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
}

/// Signs ledger checkpoints (the ledger's size and Merkle root) with an Ed25519 key, under the ledger's public name.
pub(crate) struct NoteSigner {
    key: NoteKey,
    verifier: VerifierKey,
}

impl NoteSigner {
    pub fn new(name: String, key: NoteKey) -> Self {
        Self { verifier: VerifierKey::ed25519(name, key.public()), key }
    }

    pub fn fingerprint(&self) -> String {
        self.verifier.fingerprint()
    }

    pub fn verifier_key(&self) -> String {
        self.verifier.to_string()
    }

    pub fn renamed(self, name: String) -> Self {
        Self::new(name, self.key)
    }

    pub fn to_pkcs8(&self) -> Result<Vec<u8>, Error> {
        self.key.to_pkcs8()
    }

    pub fn name(&self) -> &str {
        &self.verifier.name
    }

    /// Signs a checkpoint (the ledger's size and Merkle root), and returns its text followed by the signature line.
    pub fn sign(&self, checkpoint: Checkpoint) -> String {
        let text = checkpoint.text(self.name());
        self.verifier.note(&text, &self.key.sign(text.as_bytes()))
    }
}
