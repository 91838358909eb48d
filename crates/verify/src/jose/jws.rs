//! Parsing and verifying a compact JWS signed with ES256.

use serde::Deserialize;
use serde_json::Value;

use super::json::{self, Object};
use super::{Error, PublicKey, decode};

/// A parsed compact JWS. Nothing in it can be trusted until [`Jws::verify`] succeeds.
#[derive(Clone, Debug)]
pub struct Jws<'a> {
    /// The whole token, as received.
    pub text: &'a str,
    /// The text that the signature covers: `header.payload`, as received.
    pub signed: &'a str,
    /// The decoded JOSE header.
    pub header: Object,
    /// The payload, decoded from base64url.
    pub payload: Vec<u8>,
    signature: Vec<u8>,
}

impl<'a> Jws<'a> {
    /// Splits a compact JWS and decodes its three parts. The signature is not verified.
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        let shape = || Error::new("it is not three parts joined by dots; it may have been cut short");
        let (signed, signature) = text.rsplit_once('.').ok_or_else(shape)?;
        let (header, payload) =
            signed.split_once('.').filter(|(_, rest)| !rest.contains('.')).ok_or_else(shape)?;
        let unreadable = |part: &str, error: Error| Error(format!("its {part} cannot be read: {error}"));
        Ok(Self {
            text,
            signed,
            header: decode(header)
                .and_then(|bytes| json::parse_object(&bytes))
                .map_err(|e| unreadable("header", e))?,
            payload: decode(payload).map_err(|error| unreadable("payload", error))?,
            signature: decode(signature).map_err(|error| unreadable("signature", error))?,
        })
    }

    pub(crate) fn header_text(&self, name: &str) -> Option<&str> {
        self.header.get(name).and_then(Value::as_str)
    }

    /// Returns the header's `kid`, which names the signing key.
    pub fn kid(&self) -> Option<&str> {
        self.header_text("kid")
    }

    /// Returns the header's `typ`, which names the token's type.
    pub fn typ(&self) -> Option<&str> {
        self.header_text("typ")
    }

    /// Parses the payload as a JSON object of claims. The signature is not verified.
    pub fn claims(&self) -> Result<Object, Error> {
        json::parse_object(&self.payload)
            .map_err(|error| Error(format!("its payload cannot be read: {error}")))
    }

    /// Checks that the header's `alg` is ES256 and that it has no `crit` member, since no extension is supported.
    pub fn check_header(&self) -> Result<(), Error> {
        if self.header_text("alg") != Some("ES256") {
            return Err(Error::new("its alg is not ES256"));
        }
        if self.header.contains_key("crit") {
            return Err(Error::new("its header has crit, and no extension is supported"));
        }
        Ok(())
    }

    /// Checks the header, and verifies the ES256 signature with `key`.
    pub fn verify(&self, key: &PublicKey) -> Result<(), Error> {
        self.check_header()?;
        if self.signature.len() != 64 {
            let length = self.signature.len();
            return Err(Error(format!(
                "its signature is {length} bytes, and ES256 needs 64 (r then s, not DER)"
            )));
        }
        if !key.verifies(self.signed.as_bytes(), &self.signature) {
            return Err(Error(format!("its signature does not verify under the key {}", key.thumbprint())));
        }
        Ok(())
    }

    /// Parses a token, checks that its type is `typ` and that `key` signed it, and returns its claims.
    pub fn open(text: &str, typ: &str, key: &PublicKey) -> Result<Object, Error> {
        let jws = Jws::parse(text)?;
        if jws.typ() != Some(typ) {
            return Err(Error(format!("its typ is not {typ}")));
        }
        jws.verify(key)?;
        jws.claims()
    }
}

/// A JWT's `aud` claim, which is either one name or a list of names.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "expected a string or an array of strings")]
pub enum Audience {
    /// The `aud` claim is a single string.
    One(String),
    /// The `aud` claim is an array of strings.
    Many(Vec<String>),
}

impl Audience {
    /// Whether `accept` returns true for at least one of the audience's names.
    pub fn any(&self, accept: impl Fn(&str) -> bool) -> bool {
        match self {
            Self::One(name) => accept(name),
            Self::Many(names) => names.iter().any(|name| accept(name)),
        }
    }
}
