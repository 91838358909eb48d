//! Looking up the keys of guests (buyers that the merchant has not listed) in DNSSEC-signed TXT records.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use counterfoil_verify::jose::{KeySet, PublicKey};
use hickory_resolver::config::{NameServerConfig, ResolveHosts, ResolverConfig};
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::net::{DnsError, NetError};
use hickory_resolver::proto::dnssec::TrustAnchors;
use hickory_resolver::proto::rr::{Name, RData, Record};
use hickory_resolver::{Resolver, TokioResolver};
use serde::Deserialize;
use serde_json::Value;

use crate::config;
use crate::http::{TIME_LIMIT, Unavailable};
use crate::util::files;

/// The longest that an unregistered buyer's keys from DNS are cached, whatever their TTL. A withdrawn key can stay
/// trusted for this long.
const KEEP: Duration = Duration::from_secs(300);
const MAX_ALIASES: usize = 8;

/// The DNS resolver that looks up the public keys of unregistered buyers (guests). It validates DNSSEC itself, so the
/// upstream resolver need not be trusted.
pub(crate) struct Guests(TokioResolver);

impl Guests {
    pub(super) fn new(settings: &config::Guests, folder: &Path) -> anyhow::Result<Self> {
        let mut builder = match settings.resolver {
            None => Resolver::builder_tokio().context("the system has no resolver; set guests.resolver")?,
            Some(address) => {
                let mut server = NameServerConfig::udp_and_tcp(address.ip());
                server.connections.iter_mut().for_each(|connection| connection.port = address.port());
                Resolver::builder_with_config(
                    ResolverConfig::from_name_servers(vec![server]),
                    TokioRuntimeProvider::default(),
                )
            }
        };
        if let Some(file) = &settings.trust_anchor_file {
            let anchors = files::read_text(&folder.join(file))?
                .parse::<TrustAnchors>()
                .ok()
                .filter(|anchors| !anchors.is_empty());
            let anchors = anchors
                .with_context(|| format!("{} must hold DNSKEY records in zone-file form", file.display()))?;
            builder = builder.with_trust_anchor(Arc::new(anchors));
        }
        let options = builder.options_mut();
        options.validate = true;
        options.use_hosts_file = ResolveHosts::Never;
        options.positive_max_ttl = Some(KEEP);
        options.negative_max_ttl = Some(KEEP / 10);
        Ok(Self(builder.build()?))
    }

    /// Returns the keys in the TXT records at `_agent-keys.<domain>`. Records that DNSSEC does not validate are
    /// ignored.
    pub async fn keys(&self, domain: &str) -> Result<KeySet, Unavailable> {
        let Ok(name) = Name::from_ascii(format!("_agent-keys.{domain}.")) else {
            return Ok(KeySet::default());
        };
        let silent = || Unavailable("the DNS resolver gave no answer".into());
        let asked = tokio::time::timeout(TIME_LIMIT, self.0.txt_lookup(name.clone()));
        let lookup = match asked.await.map_err(|_| silent())? {
            Ok(lookup) => lookup,
            Err(NetError::Timeout | NetError::Busy | NetError::NoConnections | NetError::Io(_)) => {
                return Err(silent());
            }
            Err(NetError::Dns(DnsError::ResponseCode(code))) => {
                return Err(Unavailable(format!("the DNS resolver said {code}")));
            }
            Err(_) => return Ok(KeySet::default()),
        };
        // A DNSSEC signature does not tie a record to the query, so check the name too. Another name's signed record
        // could have been inserted.
        let proven = |owner: Name| {
            lookup.answers().iter().filter(move |record| record.name == owner && record.proof.is_secure())
        };
        let alias = |owner: &Name| {
            proven(owner.clone()).find_map(|record| match &record.data {
                RData::CNAME(target) => Some(target.0.clone()),
                _ => None,
            })
        };
        let owner = std::iter::successors(Some(name), alias).take(MAX_ALIASES).last().unwrap_or_default();
        let key = |record: &Record| match &record.data {
            RData::TXT(txt) => read_key(&String::from_utf8(txt.txt_data.concat()).ok()?),
            _ => None,
        };
        Ok(proven(owner).filter_map(key).collect())
    }
}

#[derive(Deserialize)]
struct Version<'a> {
    v: &'a str,
}

/// Parses a public key from a TXT record of the form `v=agentkey1; kty=EC; crv=P-256; x=…; y=…`.
fn read_key(record: &str) -> Option<PublicKey> {
    let tags: Value = record
        .split(';')
        .filter_map(|tag| tag.split_once('='))
        .map(|(name, value)| (name.trim(), value.trim()))
        .collect();
    let Version { v } = Version::deserialize(&tags).ok()?;
    PublicKey::from_jwk(&tags).ok().filter(|_| v == "agentkey1")
}
