//! X.509 certificate chains from a JWS `x5c` header, and the trust anchors that they are verified against.

use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use rustls_pki_types::pem::PemObject as _;
use rustls_pki_types::{CertificateDer, UnixTime};
use serde::{Deserialize, Serialize};
use webpki::{EndEntityCert, ExtendedKeyUsageValidator, KeyPurposeIdIter};
use x509_cert::der::Decode as _;

use super::crypto::CERTIFICATE_ALGORITHMS;
use super::encoding::Error;
use super::jws::Jws;
use super::key::PublicKey;
use crate::text::quoted;

const MAX_CERTIFICATES: usize = 4;
/// The DER bytes that precede the coordinates in the SubjectPublicKeyInfo of an uncompressed P-256 key.
const P256_KEY_PREFIX: &[u8] =
    b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00\x04";

/// The root certificates that are trusted for one issuer's `x5c` chains. The public web PKI roots are not included.
#[derive(Clone, Debug, Default)]
pub struct TrustAnchors {
    anchors: Vec<Anchor>,
    subject: Option<String>,
}

impl TrustAnchors {
    /// Reads every certificate in a PEM text as a trusted root. Fails if there is none.
    pub fn from_pem(pem: &str) -> Result<Self, Error> {
        let anchors = CertificateDer::pem_slice_iter(pem.as_bytes())
            .map(|der| {
                Anchor::new(der.map_err(|_| Error::new("a certificate's PEM is damaged or cut short"))?)
            })
            .collect::<Result<Vec<_>, _>>()?;
        if anchors.is_empty() {
            return Err(Error::new("it has no line -----BEGIN CERTIFICATE-----; give certificates as PEM"));
        }
        Ok(Self { anchors, subject: None })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.anchors.is_empty()
    }

    pub(crate) fn has(&self, root: &Anchor) -> bool {
        self.anchors.iter().any(|anchor| anchor.0 == root.0)
    }

    /// Also requires the leaf certificate to have this subject, in RFC 4514 form. Use it when the CA serves other
    /// issuers too.
    #[must_use]
    pub fn with_subject(self, subject: impl Into<String>) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }

    /// Verifies the certificate chain at `now`, and the leaf's subject if one is required. Returns the trust anchor
    /// that the chain leads to.
    pub fn certify(&self, path: &CertificatePath, now: Timestamp) -> Result<&Anchor, Error> {
        let anchor = path.lead_to(&self.anchors, now)?;
        if let Some(expected) = &self.subject {
            let found = path.subject()?;
            if found != *expected {
                return Err(Error(format!(
                    "its certificate is for {}; expected {expected:?}",
                    quoted(&found)
                )));
            }
        }
        Ok(anchor)
    }
}

/// A trusted root certificate. In JSON it is standard base64, as in `x5c`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Anchor(CertificateDer<'static>);

impl Anchor {
    fn new(der: CertificateDer<'static>) -> Result<Self, Error> {
        webpki::anchor_from_trusted_cert(&der).map_err(|_| Error::new("a certificate is not X.509"))?;
        Ok(Self(der))
    }

    /// Returns the root certificate's SHA-256 fingerprint, in hexadecimal.
    pub fn fingerprint(&self) -> String {
        hex::encode(super::sha256(&self.0))
    }
}

impl TryFrom<String> for Anchor {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        Self::new(decode(&text)?)
    }
}

impl From<Anchor> for String {
    fn from(anchor: Anchor) -> Self {
        STANDARD.encode(anchor.0)
    }
}

fn decode(text: &str) -> Result<CertificateDer<'static>, Error> {
    let der = STANDARD.decode(text);
    der.map(Into::into).map_err(|_| Error::new("a certificate is not standard base64, with its padding"))
}

/// The certificate chain from a JWS `x5c` header, parsed but not yet verified.
#[derive(Clone, Debug)]
pub struct CertificatePath {
    leaf: CertificateDer<'static>,
    intermediates: Vec<CertificateDer<'static>>,
    /// The public key of the leaf certificate.
    pub key: PublicKey,
}

impl CertificatePath {
    fn read(x5c: &serde_json::Value) -> Result<Self, Error> {
        let shape = || Error(format!("it must be an array of 1 to {MAX_CERTIFICATES} strings"));
        let listed = x5c.as_array().filter(|listed| listed.len() <= MAX_CERTIFICATES).ok_or_else(shape)?;
        let mut certificates = listed.iter().map(|text| decode(text.as_str().ok_or_else(shape)?));
        let leaf = certificates.next().ok_or_else(shape)??;
        let key_info = EndEntityCert::try_from(&leaf).map_err(unsound_leaf)?.subject_public_key_info();
        let point = key_info.strip_prefix(P256_KEY_PREFIX).and_then(<[u8]>::split_first_chunk);
        let (x, y) = point
            .and_then(|(x, y)| Some((*x, y.try_into().ok()?)))
            .ok_or_else(|| Error::new("the first certificate's key is not P-256"))?;
        Ok(Self {
            key: PublicKey::from_coordinates(x, y)?,
            intermediates: certificates.collect::<Result<_, _>>()?,
            leaf,
        })
    }

    fn subject(&self) -> Result<String, Error> {
        Ok(x509_cert::Certificate::from_der(&self.leaf)
            .map_err(unsound_leaf)?
            .tbs_certificate()
            .subject()
            .to_string())
    }

    /// Verifies that this certificate chain leads to one of `anchors`, and returns that anchor. Every certificate in
    /// the chain must be valid at `now`, and every intermediate must be a CA.
    pub fn lead_to<'a>(&self, anchors: &'a [Anchor], now: Timestamp) -> Result<&'a Anchor, Error> {
        let leaf = EndEntityCert::try_from(&self.leaf).map_err(unsound_leaf)?;
        let at = UnixTime::since_unix_epoch(Duration::from_secs(now.as_second().try_into().unwrap_or(0)));
        let mut why = "its certificates do not lead to a trusted root";
        for anchor in anchors {
            let trusted = Vec::from_iter(webpki::anchor_from_trusted_cert(&anchor.0));
            match leaf.verify_for_usage(
                CERTIFICATE_ALGORITHMS,
                &trusted,
                &self.intermediates,
                at,
                AnyPurpose,
                None,
                None,
            ) {
                Ok(_) => return Ok(anchor),
                Err(webpki::Error::CertExpired { .. }) => why = "one of its certificates has expired",
                Err(webpki::Error::CertNotValidYet { .. }) => {
                    why = "one of its certificates is not valid yet"
                }
                Err(webpki::Error::CaUsedAsEndEntity) => {
                    why = "its first certificate is a CA's, and must be a leaf"
                }
                Err(_) => {}
            }
        }
        Err(Error::new(why))
    }
}

fn unsound_leaf<E>(_: E) -> Error {
    Error::new("the first certificate is not X.509 version 3, or has an unknown critical extension")
}

/// A certificate validator that accepts any extended key usage. No standard usage exists for signing digital
/// credentials, and issuers mark their own private usages as critical.
struct AnyPurpose;

impl ExtendedKeyUsageValidator for AnyPurpose {
    fn validate(&self, mut purposes: KeyPurposeIdIter<'_, '_>) -> Result<(), webpki::Error> {
        purposes.try_for_each(|purpose| purpose.map(drop))
    }
}

/// How a token names the key that signed it.
#[derive(Clone, Debug)]
pub enum KeyReference {
    /// The header's `kid`, to be looked up among the issuer's keys.
    Kid(String),
    /// The header's `x5c` certificate chain, whose leaf contains the key.
    Certificates(CertificatePath),
}

impl KeyReference {
    /// Reads from a JWS header how the token names its signing key. If the header has `x5c`, its `kid` is ignored.
    pub fn of(jws: &Jws) -> Result<Self, Error> {
        match (jws.header.get("x5c"), jws.kid()) {
            (Some(x5c), _) => CertificatePath::read(x5c)
                .map(Self::Certificates)
                .map_err(|error| Error(format!("x5c: {error}"))),
            (None, Some(kid)) => Ok(Self::Kid(kid.into())),
            (None, None) => Err(Error::new("its header has neither x5c nor kid")),
        }
    }
}
