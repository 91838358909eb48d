use serde::Deserialize;
use serde_json::Value;

use super::json::{self, Object};
use super::{Error, PublicKey, decode};

/// A compact JWS that has been taken apart. Nothing in it is believed until [`Jws::verify`] passes.
#[derive(Clone, Debug)]
pub struct Jws<'a> {
    pub text: &'a str,
    /// `header.payload`, as received.
    pub signed: &'a str,
    pub header: Object,
    pub payload: Vec<u8>,
    signature: Vec<u8>,
}

impl<'a> Jws<'a> {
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

    pub fn kid(&self) -> Option<&str> {
        self.header_text("kid")
    }

    pub fn typ(&self) -> Option<&str> {
        self.header_text("typ")
    }

    pub fn claims(&self) -> Result<Object, Error> {
        json::parse_object(&self.payload)
            .map_err(|error| Error(format!("its payload cannot be read: {error}")))
    }

    /// Refuses any algorithm but ES256, and extensions that we would be obliged to understand.
    pub fn check_header(&self) -> Result<(), Error> {
        if self.header_text("alg") != Some("ES256") {
            return Err(Error::new("its alg is not ES256"));
        }
        if self.header.contains_key("crit") {
            return Err(Error::new("its header has crit, and no extension is supported"));
        }
        Ok(())
    }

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

    /// The claims of a token of type `typ` that `key` signed.
    pub fn open(text: &str, typ: &str, key: &PublicKey) -> Result<Object, Error> {
        let jws = Jws::parse(text)?;
        if jws.typ() != Some(typ) {
            return Err(Error(format!("its typ is not {typ}")));
        }
        jws.verify(key)?;
        jws.claims()
    }
}

/// A JWT's `aud` is one name or a list of them.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "expected a string or an array of strings")]
pub enum Audience {
    One(String),
    Many(Vec<String>),
}

impl Audience {
    pub fn any(&self, accept: impl Fn(&str) -> bool) -> bool {
        match self {
            Self::One(name) => accept(name),
            Self::Many(names) => names.iter().any(|name| accept(name)),
        }
    }
}
