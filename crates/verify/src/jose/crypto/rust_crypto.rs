//! Cryptography for WebAssembly builds.

use ml_dsa::{MlDsa44, MlDsa65, MlDsa87, MlDsaParams};
use p256::ecdsa::signature::Verifier as _;
use p256::ecdsa::signature::hazmat::PrehashVerifier as _;
use rsa::pkcs1::DecodeRsaPublicKey as _;
use rsa::pkcs8::AssociatedOid;
use rsa::traits::{PublicKeyParts as _, SignatureScheme};
use rsa::{Pkcs1v15Sign, Pss};
use rustls_pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id};
use sha2::digest::FixedOutputReset;
use sha2::{Digest, Sha256, Sha384, Sha512};

pub fn sha256(bytes: &[u8]) -> [u8; 32] {
    Sha256::digest(bytes).into()
}

pub struct Es256Key(p256::ecdsa::VerifyingKey);

impl Es256Key {
    /// Reads an uncompressed SEC 1 point. `None` if it is not on the curve.
    pub fn new(point: &[u8]) -> Option<Self> {
        p256::ecdsa::VerifyingKey::from_sec1_bytes(point).ok().map(Self)
    }

    pub fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        p256::ecdsa::Signature::from_slice(signature)
            .is_ok_and(|signature| self.0.verify(message, &signature).is_ok())
    }
}

pub fn ed25519_verifies(key: &[u8; 32], message: &[u8], signature: &[u8]) -> bool {
    ed25519(key, message, signature).is_some()
}

/// The algorithms that webpki offers with aws-lc.
pub static CERTIFICATE_ALGORITHMS: &[&dyn SignatureVerificationAlgorithm] = &[
    &Algorithm(alg_id::ECDSA_P256, alg_id::ECDSA_SHA256, on_p256::<Sha256>),
    &Algorithm(alg_id::ECDSA_P256, alg_id::ECDSA_SHA384, on_p256::<Sha384>),
    &Algorithm(alg_id::ECDSA_P256, alg_id::ECDSA_SHA512, on_p256::<Sha512>),
    &Algorithm(alg_id::ECDSA_P384, alg_id::ECDSA_SHA256, on_p384::<Sha256>),
    &Algorithm(alg_id::ECDSA_P384, alg_id::ECDSA_SHA384, on_p384::<Sha384>),
    &Algorithm(alg_id::ECDSA_P384, alg_id::ECDSA_SHA512, on_p384::<Sha512>),
    &Algorithm(alg_id::ECDSA_P521, alg_id::ECDSA_SHA256, on_p521::<Sha256>),
    &Algorithm(alg_id::ECDSA_P521, alg_id::ECDSA_SHA384, on_p521::<Sha384>),
    &Algorithm(alg_id::ECDSA_P521, alg_id::ECDSA_SHA512, on_p521::<Sha512>),
    &Algorithm(alg_id::ED25519, alg_id::ED25519, ed25519),
    &Algorithm(alg_id::RSA_ENCRYPTION, alg_id::RSA_PKCS1_SHA256, pkcs1::<Sha256>),
    &Algorithm(alg_id::RSA_ENCRYPTION, alg_id::RSA_PKCS1_SHA384, pkcs1::<Sha384>),
    &Algorithm(alg_id::RSA_ENCRYPTION, alg_id::RSA_PKCS1_SHA512, pkcs1::<Sha512>),
    // The same three without the NULL parameter, which RFC 4055 requires verifiers to accept.
    &Algorithm(alg_id::RSA_ENCRYPTION, oid(b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x0b"), pkcs1::<Sha256>),
    &Algorithm(alg_id::RSA_ENCRYPTION, oid(b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x0c"), pkcs1::<Sha384>),
    &Algorithm(alg_id::RSA_ENCRYPTION, oid(b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x0d"), pkcs1::<Sha512>),
    &Algorithm(alg_id::RSA_ENCRYPTION, alg_id::RSA_PSS_SHA256, pss::<Sha256>),
    &Algorithm(alg_id::RSA_ENCRYPTION, alg_id::RSA_PSS_SHA384, pss::<Sha384>),
    &Algorithm(alg_id::RSA_ENCRYPTION, alg_id::RSA_PSS_SHA512, pss::<Sha512>),
    &Algorithm(alg_id::ML_DSA_44, alg_id::ML_DSA_44, ml_dsa::<MlDsa44>),
    &Algorithm(alg_id::ML_DSA_65, alg_id::ML_DSA_65, ml_dsa::<MlDsa65>),
    &Algorithm(alg_id::ML_DSA_87, alg_id::ML_DSA_87, ml_dsa::<MlDsa87>),
];

const fn oid(der: &'static [u8]) -> AlgorithmIdentifier {
    AlgorithmIdentifier::from_slice(der)
}

/// Returns `Some` if the signature is the key's.
type Verify = fn(key: &[u8], message: &[u8], signature: &[u8]) -> Option<()>;

/// A key's algorithm, a signature's algorithm, and the function that verifies that combination.
#[derive(Debug)]
struct Algorithm(AlgorithmIdentifier, AlgorithmIdentifier, Verify);

impl SignatureVerificationAlgorithm for Algorithm {
    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.0
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.1
    }

    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        self.2(key, message, signature).ok_or(InvalidSignature)
    }
}

macro_rules! ecdsa {
    ($name:ident, $curve:ident, $field_bytes:literal) => {
        fn $name<D: Digest>(key: &[u8], message: &[u8], signature: &[u8]) -> Option<()> {
            // RFC 5480 allows only the compressed and uncompressed forms of a point.
            key.first().filter(|form| matches!(form, 2..=4))?;
            let key = $curve::ecdsa::VerifyingKey::from_sec1_bytes(key).ok()?;
            // The library refuses a hash that is much shorter than the field. Leading zeros keep its value.
            let hash = D::digest(message);
            let hash = [&vec![0; usize::saturating_sub($field_bytes, hash.len())][..], &hash].concat();
            key.verify_prehash(&hash, &$curve::ecdsa::Signature::from_der(signature).ok()?).ok()
        }
    };
}

ecdsa!(on_p256, p256, 32);
ecdsa!(on_p384, p384, 48);
ecdsa!(on_p521, p521, 65);

fn ed25519(key: &[u8], message: &[u8], signature: &[u8]) -> Option<()> {
    let key = ed25519_dalek::VerifyingKey::try_from(key).ok()?;
    key.verify(message, &ed25519_dalek::Signature::from_slice(signature).ok()?).ok()
}

fn pkcs1<D: Digest + AssociatedOid>(key: &[u8], message: &[u8], signature: &[u8]) -> Option<()> {
    rsa(key, Pkcs1v15Sign::new::<D>(), &D::digest(message), signature)
}

fn pss<D: Digest + FixedOutputReset>(key: &[u8], message: &[u8], signature: &[u8]) -> Option<()> {
    rsa(key, Pss::<D>::new(), &D::digest(message), signature)
}

fn rsa(key: &[u8], scheme: impl SignatureScheme, hash: &[u8], signature: &[u8]) -> Option<()> {
    let key = rsa::PublicKey::from_pkcs1_der(key).ok()?;
    let is_usual = (2048..=8192).contains(&key.n().bit_width()) && signature.len() == key.size();
    key.verify(scheme, hash, signature).ok().filter(|()| is_usual)
}

fn ml_dsa<P: MlDsaParams>(key: &[u8], message: &[u8], signature: &[u8]) -> Option<()> {
    let key = ml_dsa::VerifyingKey::<P>::decode(key.try_into().ok()?);
    key.verify(message, &ml_dsa::Signature::try_from(signature).ok()?).ok()
}
