//! Loads and validates the configuration file.

mod caps;
mod environment;
mod intents;
mod parties;
mod pricing;
mod reload;
mod shop;
mod tables;
mod values;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use counterfoil_verify::spiffe;
use jiff::tz::TimeZone;
use serde::Deserialize;

use crate::keys::{Identity, KeyFolder};
use crate::util::base_url::{BaseUrl, is_loopback};
use crate::util::files;

pub(crate) use caps::parse_amount;
pub(crate) use environment::Environment;
pub(crate) use parties::*;
pub(crate) use pricing::{Discount, Pickup, Shipping, Tax};
pub(crate) use reload::Changes;
pub(crate) use shop::*;
pub(crate) use tables::*;
pub(crate) use values::{Network, Secret, Zone};

pub(crate) const DEFAULT_FILE: &str = "counterfoil.toml";

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub listen: SocketAddr,
    #[serde(rename = "public_url")]
    stated_url: Option<BaseUrl>,
    pub data_dir: PathBuf,
    pub merchant: Merchant,
    pub quotes: Quotes,
    pub fares: Fares,
    pub rail: Rail,
    pub authorities: Vec<Authority>,
    pub buyers: Vec<Buyer>,
    pub guests: Guests,
    pub policy: Policy,
    pub intents: intents::Intents,
    pub ledger: Ledger,
    pub witnesses: Vec<Witness>,
    pub evidence: Evidence,
    pub limits: Limits,
    pub metrics: Metrics,
    pub admin: Admin,
    pub catalog: Catalog,
    pub backend: Option<BackendSettings>,
    pub checkout: Checkout,
    pub mail: Option<Mail>,
    pub shipping: Vec<Shipping>,
    pub pickup: Vec<Pickup>,
    pub discounts: Vec<Discount>,
    pub taxes: Vec<Tax>,
    /// The path of a table of tax rates in WooCommerce's columns.
    pub tax_rates: Option<PathBuf>,
    pub links: Vec<Link>,
    pub notices: Vec<Notice>,
    pub platforms: Vec<Platform>,
    #[serde(skip)]
    pub public_url: BaseUrl,
    /// The folder that relative paths in the configuration are resolved against.
    #[serde(skip)]
    pub folder: PathBuf,
    #[serde(skip)]
    pub environment: Environment,
    /// The file's raw TOML, without defaults, kept so that a reload can report which settings changed.
    #[serde(skip)]
    written: toml::Table,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 8787).into(),
            stated_url: None,
            data_dir: "data".into(),
            merchant: Merchant::default(),
            quotes: Quotes::default(),
            fares: Fares::default(),
            rail: Rail::default(),
            authorities: Vec::new(),
            buyers: Vec::new(),
            guests: Guests::default(),
            policy: Policy::default(),
            intents: intents::Intents::default(),
            ledger: Ledger::default(),
            witnesses: Vec::new(),
            evidence: Evidence::default(),
            limits: Limits::default(),
            metrics: Metrics::default(),
            admin: Admin::default(),
            catalog: Catalog::default(),
            backend: None,
            checkout: Checkout::default(),
            mail: None,
            shipping: Vec::new(),
            discounts: Vec::new(),
            pickup: Vec::new(),
            taxes: Vec::new(),
            tax_rates: None,
            links: Vec::new(),
            notices: Vec::new(),
            platforms: Vec::new(),
            public_url: BaseUrl::default(),
            folder: PathBuf::new(),
            environment: Environment::default(),
            written: toml::Table::new(),
        }
    }
}

impl Config {
    /// Loads the configuration from `file` and the environment. Without `file`, it reads `counterfoil.toml` if that
    /// exists, and otherwise uses the defaults.
    pub fn load(file: Option<&Path>) -> anyhow::Result<Self> {
        let path = file.unwrap_or(Path::new(DEFAULT_FILE));
        let text = if file.is_some() || path.exists() { files::read_text(path)? } else { String::new() };
        let config =
            Self::parse(&text, path.parent().unwrap_or(path)).with_context(|| path.display().to_string())?;
        Ok(Self { environment: Environment::read(&config.platforms)?, ..config })
    }

    /// Parses and validates configuration text. It does not read environment variables, so that a sandbox can never
    /// reach a real database or payment processor.
    pub fn parse(text: &str, folder: &Path) -> anyhow::Result<Self> {
        let mut config = toml::from_str::<Self>(text).map_err(|error| match error.message() {
            "duplicate key" => anyhow::anyhow!(
                "{error}The file has this already. Keep one, and if it is a [table], move the second's lines under the first"
            ),
            _ => error.into(),
        })?;
        config.folder = folder.into();
        config.written = text.parse()?;
        config.apply_a_shops_defaults();
        config.taxes = pricing::one_for_each_country(std::mem::take(&mut config.taxes))?;
        config.bound_to(config.listen)?;
        config.validate()?;
        Ok(config)
    }

    /// Whether the file sets this key explicitly, rather than leaving it at its default.
    fn states(&self, table: &str, key: &str) -> bool {
        self.written.get(table).is_some_and(|table| table.get(key).is_some())
    }

    /// Gives unset keys the defaults for a shop, if one is configured. The built-in defaults are for the flight demo.
    fn apply_a_shops_defaults(&mut self) {
        if !self.has_shop() {
            return;
        }
        if !self.states("checkout", "pay_page") {
            self.checkout.pay_page =
                self.platforms.is_empty() && self.authorities.is_empty() && !self.hands_over();
        }
        if self.hands_over() && !self.states("checkout", "require") {
            self.checkout.require.clear();
        }
        if !self.states("fares", "source") {
            self.fares.source = FareSource::None;
        }
        if self.sells_flights() {
            return;
        }
        if !self.states("merchant", "name") {
            self.merchant.name = "My Shop".into();
        }
        if !self.states("merchant", "category") {
            self.merchant.category = "retail".into();
        }
        if !self.states("merchant", "refundable") {
            self.merchant.refundable = true;
        }
    }

    /// Records the address that the server actually bound, which differs from `listen` when the port was 0. Also sets
    /// `public_url`, deriving it from a loopback address if the file has none.
    pub fn bound_to(&mut self, address: SocketAddr) -> anyhow::Result<()> {
        self.listen = address;
        self.public_url = match &self.stated_url {
            Some(url) => url.clone(),
            None if address.ip().is_loopback() => format!("http://{address}").parse()?,
            None => {
                bail!("listen is not a loopback address, so set public_url to the URL that buyers will use")
            }
        };
        Ok(())
    }

    /// Whether the shop ships to or taxes a country of the EU. A back end names no countries, so its currency decides.
    pub fn sells_in_the_eu(&self) -> bool {
        let shipped_to = self.shipping.iter().flat_map(|option| &option.countries);
        let shipped_to = shipped_to.chain(self.pickup.iter().map(|pickup| &pickup.country));
        let mut named = self.taxes.iter().flat_map(|tax| &tax.country).chain(shipped_to).peekable();
        match named.peek() {
            Some(_) => named.any(|country| country.is_in_the_eu()),
            None => self.has_shop() && "CZK DKK EUR HUF PLN RON SEK".contains(self.merchant.currency.code()),
        }
    }

    fn validate(&self) -> anyhow::Result<()> {
        ensure!(
            spiffe::is_path_segment(&self.merchant.id),
            "merchant.id is part of a SPIFFE id, so it may hold only letters, digits, '.', '-' and '_'"
        );
        ensure!(
            spiffe::is_trust_domain(&self.trust_domain()),
            "set merchant.trust_domain to a lower-case domain name with no scheme or port; {:?} is not one",
            self.trust_domain()
        );
        ensure!(
            (1..=86_400).contains(&self.quotes.ttl_seconds),
            "quotes.ttl_seconds must be between 1 and 86400"
        );
        ensure!(
            self.has_shop() || !self.checkout.pay_page,
            "checkout.pay_page is for a shop, so set catalog.products"
        );
        for picture in self.merchant.logo.iter().chain(self.notices.iter().flat_map(|notice| &notice.image)) {
            ensure!(
                is_safe(picture),
                "browsers would not show the picture {picture}; give a URL that starts with https://"
            );
        }
        let has_own_terms = self.catalog.products.is_some()
            || self.has_tax_rules()
            || !(self.shipping.is_empty() && self.pickup.is_empty() && self.discounts.is_empty());
        ensure!(
            self.backend.is_none() || !has_own_terms,
            "[backend] takes the place of catalog.products, [[shipping]], [[pickup]], [[discounts]], [[taxes]] and tax_rates, so remove those"
        );
        self.backend.iter().try_for_each(BackendSettings::validate)?;
        ensure!(
            !self.hands_over()
                || !(self.checkout.pay_page || self.sells_flights() || !self.authorities.is_empty()),
            "without WooCommerce's plugin, buyers pay only at the shop's own checkout. Install it and set backend.plugin = true, or remove checkout.pay_page, [[authorities]] and [fares]"
        );
        for (index, authority) in self.authorities.iter().enumerate() {
            let issuer = &authority.issuer;
            authority.validate()?;
            ensure!(
                self.authorities.iter().take(index).all(|other| other.issuer != *issuer),
                "the authority {issuer} is listed twice"
            );
        }
        for Platform { profile_url, webhook_url, webhook_secret_env, .. } in &self.platforms {
            ensure!(
                webhook_url.as_ref().map_or(webhook_secret_env.is_none(), is_safe),
                "the platform {profile_url} needs a webhook_url that starts with https://"
            );
        }
        for (index, Witness { key, .. }) in self.witnesses.iter().enumerate() {
            let is_twin =
                |other: &Witness| other.key.0.is_same_key(&key.0) || other.key.0.name() == key.0.name();
            ensure!(
                !self.witnesses.iter().take(index).any(is_twin),
                "the witness {} is listed twice",
                key.0.name()
            );
        }
        for (index, buyer) in self.buyers.iter().enumerate() {
            let domain = &buyer.domain;
            ensure!(
                spiffe::is_trust_domain(domain),
                "the buyer's domain {domain:?} must be a lower-case domain name with no scheme or port"
            );
            ensure!(
                buyer.jwks_file.is_none() || buyer.jwks_url.is_none(),
                "the buyer {domain} has both jwks_file and jwks_url; keep one"
            );
            ensure!(
                self.buyers.iter().take(index).all(|other| other.domain != *domain),
                "the buyer {domain} is listed twice"
            );
        }
        Ok(())
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.folder.join(relative)
    }

    pub fn keys(&self) -> KeyFolder {
        KeyFolder(self.path(&self.data_dir).join("keys"))
    }

    /// Loads the seller's signing identity from the key folder, creating the keys that its instances
    /// share if they are missing.
    pub fn identity(&self) -> anyhow::Result<Identity> {
        Identity::open(&self.keys(), &self.trust_domain(), &self.merchant.id, self.public_url.as_str())
    }

    pub fn trust_domain(&self) -> String {
        self.merchant.trust_domain.clone().unwrap_or_else(|| self.public_url.host())
    }

    pub fn sells_flights(&self) -> bool {
        self.fares.source != FareSource::None
    }

    /// Returns the interval between polls for refunds and disputes, where zero means never. The defaults are long
    /// because each poll makes two reads, and Stripe's smallest allowance is 10,000 reads a month.
    pub fn poll_seconds(&self) -> u32 {
        let has_events = self.environment.stripe_webhook_secret.is_some();
        self.rail.poll_seconds.unwrap_or(if has_events { 3600 } else { 900 })
    }

    pub fn has_shop(&self) -> bool {
        self.catalog.products.is_some() || self.backend.is_some()
    }

    /// Whether buyers pay at the shop's own checkout, so that nothing is charged here.
    pub fn hands_over(&self) -> bool {
        self.backend
            .as_ref()
            .is_some_and(|backend| backend.kind == BackendKind::WooCommerce && !backend.plugin)
    }

    /// Whether the back end itself emails buyers about their orders, parcels and refunds.
    pub fn backend_mails(&self) -> bool {
        self.backend.as_ref().is_some_and(|backend| backend.kind == BackendKind::WooCommerce)
    }

    /// Whether goods can reach a buyer, by shipping or by pickup.
    pub fn ships(&self) -> bool {
        !self.shipping.is_empty() || !self.pickup.is_empty() || self.backend.is_some()
    }

    pub fn has_tax_rules(&self) -> bool {
        !self.taxes.is_empty() || self.tax_rates.is_some()
    }

    pub fn takes_codes(&self) -> bool {
        !self.discounts.is_empty() || self.backend.is_some()
    }

    pub fn ledger_is_public(&self) -> bool {
        self.ledger.access == Some(Access::Public)
    }

    /// Whether metrics can be read without a token. The default is true only if they have their own listen address,
    /// which keeps them off the public one.
    pub fn metrics_are_public(&self) -> bool {
        self.metrics.access.map_or(self.metrics.listen.is_some(), |access| access == Access::Public)
    }

    pub fn timezone(&self) -> TimeZone {
        self.merchant.timezone.as_ref().map_or(TimeZone::UTC, |Zone(zone)| zone.clone())
    }

    /// Returns the networks of the trusted reverse proxies. If none are configured and the server listens on loopback
    /// with a public URL, loopback is trusted, because only a proxy on the same machine can be forwarding its requests.
    pub fn trusted_proxies(&self) -> Vec<Network> {
        let is_behind_one = self.listen.ip().is_loopback() && !self.public_url.is_loopback();
        let loopback = ["127.0.0.0/8", "::1/128"].into_iter().filter(|_| is_behind_one);
        let loopback = || loopback.filter_map(|range| range.parse().ok().map(Network)).collect();
        self.limits.trusted_proxies.clone().unwrap_or_else(loopback)
    }
}

fn is_safe(url: &url::Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}
