//! The general tables of the configuration file, and their defaults. `docs/reference/settings.md` explains each key.

use std::net::SocketAddr;

use counterfoil_verify::jose::WitnessKey;
use counterfoil_verify::money::Currency;
use serde::Deserialize;
use url::Url;

use super::values::{Mailbox, Network, Zone};
use crate::util::base_url::BaseUrl;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Merchant {
    pub id: String,
    pub name: String,
    pub currency: Currency,
    pub timezone: Option<Zone>,
    pub category: String,
    pub refundable: bool,
    pub trust_domain: Option<String>,
    pub order_webhook: Option<Url>,
    pub language: super::values::Language,
    pub legal_name: Option<String>,
    pub address: Option<String>,
    pub email: Option<super::values::Mailbox>,
    pub phone: Option<String>,
    pub vat_id: Option<String>,
    pub logo: Option<Url>,
    pub withdrawal_days: Option<std::num::NonZeroU16>,
}

impl Default for Merchant {
    fn default() -> Self {
        Self {
            id: "demo-travel-seller".into(),
            name: "Demo Travel Seller".into(),
            currency: Currency::EUR,
            timezone: None,
            category: "travel".into(),
            refundable: false,
            trust_domain: None,
            order_webhook: None,
            language: super::values::Language(icu_locale_core::langid!("en")),
            legal_name: None,
            address: None,
            email: None,
            phone: None,
            vat_id: None,
            logo: None,
            withdrawal_days: None,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Quotes {
    pub ttl_seconds: u32,
}

impl Default for Quotes {
    fn default() -> Self {
        Self { ttl_seconds: 600 }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Fares {
    pub source: FareSource,
    pub base_url: Option<BaseUrl>,
    pub fixture_fallback: bool,
    pub searches_per_day: u64,
    pub searches_per_month: u64,
}

impl Default for Fares {
    fn default() -> Self {
        Self {
            source: FareSource::Fixture,
            base_url: None,
            fixture_fallback: true,
            searches_per_day: 40,
            searches_per_month: 120,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum FareSource {
    Fixture,
    Serpapi,
    None,
}

/// The payment processor's settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Rail {
    pub kind: RailKind,
    pub base_url: Option<BaseUrl>,
    pub api_version: Option<String>,
    pub timeout_seconds: std::num::NonZeroU8,
    pub poll_seconds: Option<u32>,
    pub public_test_payments: bool,
    pub business_profile: Option<String>,
    pub google_pay: Option<GooglePay>,
    /// Overrides for the `config` object that is advertised to agents with each accepted way to pay (payment handler),
    /// keyed by the handler's name.
    pub handler_config: std::collections::BTreeMap<String, counterfoil_verify::jose::json::Object>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct GooglePay {
    pub merchant_id: String,
    pub publishable_key: String,
}

impl Default for Rail {
    fn default() -> Self {
        let timeout_seconds = std::num::NonZeroU8::MIN.saturating_add(19);
        Self {
            kind: RailKind::Simulation,
            base_url: None,
            api_version: None,
            timeout_seconds,
            poll_seconds: None,
            public_test_payments: false,
            business_profile: None,
            google_pay: None,
            handler_config: Default::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RailKind {
    Simulation,
    Stripe,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Ledger {
    pub access: Option<Access>,
    pub witness_seconds: Option<std::num::NonZeroU32>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Witness {
    pub url: BaseUrl,
    pub monitoring_url: Option<BaseUrl>,
    pub key: TypedWitnessKey,
}

/// The public key of a witness (an outside service that cosigns the ledger), parsed from its text in
/// the configuration file.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct TypedWitnessKey(pub WitnessKey);

impl TryFrom<String> for TypedWitnessKey {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        WitnessKey::parse(&text).map(Self)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Evidence {
    pub retain_days: Option<std::num::NonZeroU16>,
}

/// Who may read an endpoint: anyone, or only the merchant's authenticated staff and tools (operators).
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Access {
    Public,
    Operator,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Limits {
    pub requests_per_second: u32,
    pub anonymous_per_minute: u32,
    pub trusted_proxies: Option<Vec<Network>>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { requests_per_second: 200, anonymous_per_minute: 1200, trusted_proxies: None }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Metrics {
    pub listen: Option<SocketAddr>,
    pub access: Option<Access>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Admin {
    pub listen: Option<SocketAddr>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Mail {
    pub from: Mailbox,
    pub notify: Option<Mailbox>,
}
