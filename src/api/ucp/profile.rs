//! Parses a platform's UCP profile. Parsing is lenient, because real profiles omit fields that the schema requires.

use counterfoil_verify::jose::{KeySet, PublicKey};
use counterfoil_verify::text::clipped;
use serde_json::Value;
use sfv::{Dictionary, ListEntry, Parser};
use url::Url;

use super::release::{Capability, Release};

const MAX_KEYS: usize = 32;
const MAX_CAPABILITIES: usize = 128;
const MAX_TEXT_BYTES: usize = 256;
const MAX_URL_BYTES: usize = 2048;

/// The parts that the shop uses of an agent platform's UCP profile, the document in which it publishes its features,
/// keys and webhook URL. Their size is bounded, because the profiles of untrusted callers are cached.
pub(crate) struct Profile {
    pub version: String,
    pub webhook: Option<Url>,
    /// The agent platform's public keys, as (key id, key). The key is `None` if its type is not supported.
    pub keys: Vec<(String, Option<PublicKey>)>,
    /// The names of the protocol features (capabilities), such as `dev.ucp.shopping.checkout`, that the agent platform
    /// supports in the UCP version that it declares.
    capabilities: Vec<String>,
}

impl Profile {
    pub fn read(document: &Value) -> Result<Self, &'static str> {
        let version = document["ucp"]["version"].as_str().ok_or("it has no ucp.version")?;
        let listed = &document["ucp"]["capabilities"];
        if Release::parse(version).is_some()
            && !listed.is_null()
            && !listed.as_object().is_some_and(|all| all.values().all(Value::is_array))
        {
            return Err("ucp.capabilities must map each name to an array");
        }
        let current =
            |entries: &Value| entries.as_array()?.iter().find(|entry| entry["version"] == version).cloned();
        let names = listed
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, entries)| name.len() <= MAX_TEXT_BYTES && current(entries).is_some());
        let order = current(&listed[Release::LATEST.name(Capability::Order)]).unwrap_or_default();
        let webhook = order["config"]["webhook_url"]
            .as_str()
            .map(|url| parse_url(url).ok_or("its webhook_url is not a URL"));
        let keys =
            Release::ALL.iter().filter_map(|release| document[release.keys_member()].as_array()).flatten();
        Ok(Self {
            version: clipped(version, 32),
            webhook: webhook.transpose()?,
            keys: keys.filter_map(verifying_key).take(MAX_KEYS).collect(),
            capabilities: names.map(|(name, _)| name.clone()).take(MAX_CAPABILITIES).collect(),
        })
    }

    pub(super) fn signing_keys(&self) -> KeySet {
        KeySet::named(self.keys.iter().filter_map(|(kid, key)| Some((kid.clone(), key.clone()?))))
    }

    pub(super) fn lists(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|name| name == capability)
    }
}

fn verifying_key(jwk: &Value) -> Option<(String, Option<PublicKey>)> {
    let may_verify = jwk["use"] != "enc"
        && jwk["key_ops"].as_array().is_none_or(|operations| operations.contains(&"verify".into()));
    let kid = jwk["kid"].as_str().filter(|kid| may_verify && kid.len() <= MAX_TEXT_BYTES)?;
    Some((kid.into(), PublicKey::from_jwk(jwk).ok()))
}

fn parse_url(text: &str) -> Option<Url> {
    Url::parse(text)
        .ok()
        .filter(|url| text.len() <= MAX_URL_BYTES && matches!(url.scheme(), "http" | "https"))
}

/// Returns the profile URL by which the calling agent platform identifies itself, from the `UCP-Agent` header or the
/// MCP `meta` argument. If both give a URL, they must match.
pub(crate) fn profile_url(header: Option<&str>, meta: Option<&str>) -> Result<Url, &'static str> {
    let in_header = |header| match Parser::new(header).parse::<Dictionary>().ok()?.get("profile")? {
        ListEntry::Item(item) => parse_url(item.bare_item.as_string()?.as_str()),
        ListEntry::InnerList(_) => None,
    };
    let header = header
        .map(|header| in_header(header).ok_or(r#"The UCP-Agent header is not profile="https://…"."#))
        .transpose()?;
    let meta = meta.map(|url| parse_url(url).ok_or("meta.ucp-agent.profile is not a URL.")).transpose()?;
    match (header, meta) {
        (Some(header), Some(meta)) if header != meta => {
            Err("The UCP-Agent header and meta name different profiles.")
        }
        (header, meta) => header.or(meta).ok_or("The call names no profile."),
    }
}
