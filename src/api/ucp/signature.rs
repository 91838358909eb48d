//! Creates and verifies HTTP message signatures (RFC 9421) over the components that UCP requires.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use counterfoil_verify::jose::{self, Digest, PublicKey, Validity};
use jiff::Timestamp;
use reqwest::header::HeaderMap;
use sfv::{BareItem, Dictionary, FieldType as _, InnerList, Item, ListEntry, Parser};
use url::{Position, Url};

use crate::http::client::field;
use crate::keys::SigningKey;

const MAX_SIGNATURES: usize = 4;
const MAX_COMPONENTS: usize = 32;

/// An incoming HTTP request whose signature is to be verified. `url` is based on the seller's public URL.
pub(crate) struct Request<'a> {
    pub method: &'a str,
    pub url: &'a Url,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
}

/// Why a request's signature was rejected. Variants are ordered from least to most specific, and when several
/// signatures fail, the most specific fault is reported.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fault {
    Missing(String),
    KeyNotFound,
    AlgorithmUnsupported,
    DigestMismatch,
    Invalid(&'static str),
}

fn bytes(entry: Option<&ListEntry>) -> Option<&[u8]> {
    match entry? {
        ListEntry::Item(item) => item.bare_item.as_byte_sequence(),
        ListEntry::InnerList(_) => None,
    }
}

fn serialized(entry: impl Into<ListEntry>) -> String {
    vec![entry.into()].serialize().unwrap_or_default()
}

impl Request<'_> {
    /// Verifies the request's signature against `keys`, and returns the key that signed. One valid signature among
    /// several is enough.
    pub fn verify(&self, keys: &[(String, Option<PublicKey>)], now: Timestamp) -> Result<PublicKey, Fault> {
        let mut fault = Fault::Missing("it has no signature".into());
        if !self.headers.contains_key("signature-input") {
            return Err(fault);
        }
        let unreadable =
            || Fault::Invalid("Signature-Input and Signature must both be RFC 8941 dictionaries");
        let (inputs, signatures) =
            self.dictionary("signature-input").zip(self.dictionary("signature")).ok_or_else(unreadable)?;
        for (index, (label, input)) in inputs.iter().take(MAX_SIGNATURES).enumerate() {
            let (ListEntry::InnerList(input), Some(signature)) = (input, bytes(signatures.get(label))) else {
                return Err(unreadable());
            };
            match self.verify_one(input, signature, keys, now) {
                Ok(key) => return Ok(key),
                Err(found) if index == 0 || found > fault => fault = found,
                Err(_) => {}
            }
        }
        Err(fault)
    }

    fn dictionary(&self, name: &str) -> Option<Dictionary> {
        Parser::new(&field(self.headers, name)?).parse().ok()
    }

    fn verify_one(
        &self,
        input: &InnerList,
        signature: &[u8],
        keys: &[(String, Option<PublicKey>)],
        now: Timestamp,
    ) -> Result<PublicKey, Fault> {
        let text =
            |name: &str| input.params.get(name).and_then(BareItem::as_string).map(|text| text.as_str());
        let time = |name: &str| input.params.get(name).and_then(BareItem::as_integer).map(i64::from);
        if text("tag").is_some_and(|tag| tag != "web-bot-auth") {
            return Err(Fault::Missing("its signature has a tag for some other purpose".into()));
        }
        let covers = |name: &str| {
            let is_it = |item: &Item| item.bare_item.as_string().is_some_and(|text| text.as_str() == name);
            input
                .items
                .iter()
                .any(|item| is_it(item) && (item.params.is_empty() || name == "signature-agent"))
        };
        if let Some(name) = self.required().find(|name| !covers(name)) {
            return Err(Fault::Missing(format!("its signature does not cover {name}")));
        }
        let kid = text("keyid").unwrap_or_default();
        let found = keys
            .iter()
            .find(|(name, key)| name == kid || key.as_ref().is_some_and(|key| key.thumbprint().is(kid)));
        let key = found.ok_or(Fault::KeyNotFound)?.1.as_ref().ok_or(Fault::AlgorithmUnsupported)?;
        if text("alg").is_some_and(|alg| alg != "ecdsa-p256-sha256") {
            return Err(Fault::AlgorithmUnsupported);
        }
        let claimed = self.dictionary("content-digest");
        if covers("content-digest")
            && claimed.as_ref().and_then(|all| bytes(all.get("sha-256")))
                != Some(Digest::of(self.body).bytes())
        {
            return Err(Fault::DigestMismatch);
        }
        let validity = Validity { iat: time("created"), nbf: None, exp: time("expires") };
        validity.check(now).map_err(|_| Fault::Invalid("it has expired, or was created in the future"))?;
        let base = self
            .base(input)
            .ok_or(Fault::Invalid("it covers a component that is absent, repeated or not supported"))?;
        key.verifies(base.as_bytes(), signature)
            .then(|| key.clone())
            .ok_or(Fault::Invalid("it does not verify"))
    }

    fn required(&self) -> impl Iterator<Item = &'static str> {
        let present = ["ucp-agent", "idempotency-key", "signature-agent"]
            .into_iter()
            .filter(|name| self.headers.contains_key(*name));
        let of_body = ["content-digest", "content-type"].into_iter().filter(|_| !self.body.is_empty());
        ["@method", "@authority", "@path"]
            .into_iter()
            .chain(self.url.query().map(|_| "@query"))
            .chain(of_body)
            .chain(present)
    }

    fn base(&self, input: &InnerList) -> Option<String> {
        let mut base = String::new();
        for (index, item) in input.items.iter().enumerate() {
            let name = item.bare_item.as_string().filter(|_| {
                index < MAX_COMPONENTS && !input.items.iter().take(index).any(|other| other == item)
            })?;
            let value = match (item.params.len(), item.params.get("key").and_then(BareItem::as_string)) {
                (0, _) => derived(self.method, self.url, name.as_str())
                    .or_else(|| field(self.headers, name.as_str()))?,
                (1, Some(key)) => serialized(self.dictionary(name.as_str())?.get(key.as_str())?.clone()),
                _ => return None,
            };
            base += &format!("{}: {value}\n", serialized(item.clone()));
        }
        Some(base + &format!("\"@signature-params\": {}", serialized(input.clone())))
    }
}

fn derived(method: &str, url: &Url, name: &str) -> Option<String> {
    Some(match name {
        "@method" => method.into(),
        "@authority" => url[Position::BeforeHost..Position::AfterPort].into(),
        "@path" => url.path().into(),
        "@query" => format!("?{}", url.query().unwrap_or_default()),
        "@scheme" => url.scheme().into(),
        "@target-uri" => url.as_str().into(),
        _ => return None,
    })
}

/// The (name, value) pairs that a signature covers: HTTP headers, and derived components such as `@method`.
pub(crate) type Fields = Vec<(&'static str, String)>;

/// Returns the derived signature components (`@method`, `@authority`, `@path` and any `@query`) of a POST to `url`.
pub(crate) fn post_to(url: &Url) -> Fields {
    let names = ["@method", "@authority", "@path"].into_iter().chain(url.query().map(|_| "@query"));
    names.filter_map(|name| Some((name, derived("POST", url, name)?))).collect()
}

/// Signs `fields` and a JSON body, and returns all the HTTP headers to send, including the signature.
pub(crate) fn sign(
    mut fields: Fields,
    body: &[u8],
    key: &SigningKey,
    now: Timestamp,
) -> Result<Fields, jose::Error> {
    fields.push(("content-digest", format!("sha-256=:{}:", STANDARD.encode(Digest::of(body).bytes()))));
    fields.push(("content-type", "application/json".into()));
    let names: Vec<_> = fields.iter().map(|(name, _)| format!("\"{name}\"")).collect();
    let input = format!("({});created={};keyid=\"{}\"", names.join(" "), now.as_second(), key.kid());
    let base: String = fields.iter().map(|(name, value)| format!("\"{name}\": {value}\n")).collect();
    let signature = STANDARD.encode(key.sign(format!("{base}\"@signature-params\": {input}").as_bytes())?);
    fields.retain(|(name, _)| !name.starts_with('@'));
    fields
        .extend([("signature-input", format!("sig1={input}")), ("signature", format!("sig1=:{signature}:"))]);
    Ok(fields)
}
