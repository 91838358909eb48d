//! The `doctor` checks that call the running seller at its public URL, as a buyer would.

use std::time::Duration;

use anyhow::{Context as _, ensure};
use counterfoil_verify::jose::json;
use counterfoil_verify::spiffe::TrustBundle;
use jiff::Timestamp;
use reqwest::tls::TlsInfo;
use serde::Deserialize;
use x509_cert::der::Decode as _;

use crate::app::reload::are_in_force;
use crate::config::Config;
use crate::http::client;
use crate::model::RailMode;
use crate::model::diagnosis::{Check, Finding};

const TIME_LIMIT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 4 << 20;
const RENEW_WITHIN_DAYS: i64 = 7;

/// The fields of the seller's `/health` reply that `doctor` checks.
#[derive(Deserialize)]
pub(super) struct Health {
    rail: RailMode,
    #[serde(default)]
    rail_refusing: bool,
    #[serde(default)]
    alerts: u64,
    pub backend: Option<BackendHealth>,
    #[serde(default)]
    pub witnesses: Vec<WitnessHealth>,
    pub ledger_entries: u64,
}

#[derive(Deserialize)]
pub(super) struct BackendHealth {
    pub orders_out_of_step: u64,
}

#[derive(Deserialize)]
pub(super) struct WitnessHealth {
    pub name: String,
    pub behind: u64,
    pub fault: Option<String>,
}

/// An HTTP client that calls the running seller at its public URL.
pub(super) struct Visitor<'a> {
    config: &'a Config,
    client: reqwest::Client,
}

pub(super) async fn visit(config: &Config) -> anyhow::Result<(Vec<Finding>, Option<Health>)> {
    let visitor = Visitor::new(config)?;
    let url = &config.public_url;
    let mut findings = Vec::from_iter(address(config));
    let certificate = match visitor.knock().await {
        Ok(certificate) => certificate,
        Err(error) => {
            let remedy = "start `counterfoil serve`, and check DNS, the proxy and its certificate";
            findings.push(Check::Url.fault(format!("{url} cannot be used: {error:#}"), remedy));
            return Ok((findings, None));
        }
    };
    findings.push(Check::Url.ok(format!("this seller answers at {url}")));
    findings.extend(certificate.map(|der| expiry(&der)));
    if config.has_shop() {
        findings.push(match visitor.browse().await {
            Ok(()) => {
                Check::Profile.ok("an agent can read the UCP profile, and search the shop that it names")
            }
            Err(error) => Check::Profile.fault(
                error,
                "have the proxy pass on every path, method and header, and restart after changing public_url",
            ),
        });
    }
    let health =
        visitor.get(&format!("{url}/health")).await.and_then(|body| Ok(json::typed::<Health, _>(&body)?));
    findings.push(match &health {
        Ok(health) => judge(config, health),
        Err(error) => Check::Health.fault(error, "read the seller's log, which says what to do"),
    });
    Ok((findings, health.ok()))
}

fn address(config: &Config) -> Option<Finding> {
    let url = &config.public_url;
    let remedy = "set public_url to an https:// URL, and put TLS in front";
    if url.is_loopback() {
        let what = "public_url is on loopback, so only this machine can buy";
        let is_live = crate::rail::doctor::configured_mode(config).is_some_and(RailMode::is_live);
        return Some(if is_live { Check::Url.fault(what, remedy) } else { Check::Url.warning(what, remedy) });
    }
    if !url.is_https() {
        return Some(Check::Tls.fault("public_url is plain HTTP, which agents refuse", remedy));
    }
    config.trusted_proxies().is_empty().then(|| {
        Check::Url
            .fault("all buyers share the proxy's one rate limit", "list the proxy in limits.trusted_proxies")
    })
}

fn expiry(der: &[u8]) -> Finding {
    let end = x509_cert::Certificate::from_der(der)
        .map(|read| read.tbs_certificate().validity().not_after.to_system_time());
    match end.ok().and_then(|end| Timestamp::try_from(end).ok()) {
        Some(end) if end.duration_since(Timestamp::now()).as_hours() < 24 * RENEW_WITHIN_DAYS => {
            Check::Tls.warning(format!("the certificate expires at {end}"), "renew it")
        }
        _ => Check::Tls.ok("the certificate is trusted, and is for this name"),
    }
}

fn judge(config: &Config, health: &Health) -> Finding {
    if let Some(ours) = crate::rail::doctor::configured_mode(config).filter(|ours| *ours != health.rail) {
        let what =
            format!("the running seller is on the rail {}, and these settings give {ours}", health.rail);
        Check::Health.fault(what, "restart it, and give this command the same environment")
    } else if !are_in_force(config) {
        Check::Health.fault("the running seller has other settings than this file", "restart it")
    } else if health.rail_refusing {
        Check::Health.fault(
            "Stripe refused the seller's last payment request",
            "run `counterfoil alerts`, which has Stripe's reason",
        )
    } else if health.alerts > 0 {
        Check::Health.warning(format!("{} alert(s) need a person", health.alerts), "run `counterfoil alerts`")
    } else {
        Check::Health.ok("the store works, and there are no alerts")
    }
}

impl<'a> Visitor<'a> {
    pub fn new(config: &'a Config) -> anyhow::Result<Self> {
        let client = client::builder(TIME_LIMIT).tls_info(true);
        Ok(Self {
            config,
            client: if config.public_url.is_loopback() { client.no_proxy() } else { client }.build()?,
        })
    }

    pub fn post(&self, url: &str) -> reqwest::RequestBuilder {
        self.client.post(url).header("content-type", "application/json")
    }

    /// Sends a request and returns the reply's body. A status other than success is an error.
    pub async fn send(request: reqwest::RequestBuilder, url: &str) -> anyhow::Result<Vec<u8>> {
        let reply = client::send(request, MAX_REPLY_BYTES).await.with_context(|| url.to_owned())?;
        let refusal = json::parse(&reply.body).unwrap_or_default();
        let why = refusal["error"]["message"].as_str().map(|why| format!(": {why}")).unwrap_or_default();
        ensure!(reply.status.is_success(), "{url} answered {}{why}", reply.status);
        Ok(reply.body)
    }

    async fn get(&self, url: &str) -> anyhow::Result<serde_json::Value> {
        json::parse(&Self::send(self.client.get(url), url).await?)
            .with_context(|| format!("{url} gave no JSON"))
    }

    /// Checks that the server at the public URL is this seller, and returns its TLS certificate if it has one.
    async fn knock(&self) -> anyhow::Result<Option<Vec<u8>>> {
        let url = format!("{}/.well-known/spiffe-bundle.json", self.config.public_url);
        // Report the root cause, which distinguishes a bad certificate from a closed port.
        let first = self.client.head(&url).send().await;
        let first = first.map_err(|error| anyhow::anyhow!("{}", anyhow::Error::from(error).root_cause()))?;
        let theirs = TrustBundle::from_json(&self.get(&url).await?)?;
        let ours = self.config.keys().read("trust-domain")?;
        ensure!(theirs.thumbprints().iter().any(|kid| kid == ours.kid()), "another seller answers there");
        Ok(first.extensions().get().and_then(TlsInfo::peer_certificate).map(Into::into))
    }

    async fn browse(&self) -> anyhow::Result<()> {
        // UCP puts the profile at the root, whatever path the shop is under.
        let url = &self.config.public_url;
        let profile = self.get(&format!("{}/.well-known/ucp", url.origin())).await?;
        let endpoint =
            profile["ucp"]["services"]["dev.ucp.shopping"][0]["endpoint"].as_str().unwrap_or("nothing");
        ensure!(endpoint == format!("{url}/ucp"), "the profile sends agents to {endpoint}");
        let search = format!("{endpoint}/catalog/search");
        let request = self.post(&search).header("ucp-agent", format!("profile=\"{endpoint}/guest-profile\""));
        let found = json::parse(&Self::send(request.body(r#"{"query": "a"}"#), &search).await?)?;
        ensure!(found["products"].is_array(), "{search} gave no products");
        Ok(())
    }
}
