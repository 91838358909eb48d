//! The tables of a UCP shop. `config/shop.toml` explains each key.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::Context as _;
use serde::{Deserialize, Serialize};
use url::Url;

use super::parties::ReceiptReference;
use crate::base_url::BaseUrl;
use crate::id::DocumentHash;
use crate::model::Country;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Catalog {
    /// A path or a URL.
    pub products: Option<PathBuf>,
    pub columns: BTreeMap<String, String>,
    pub stock: StockMeaning,
    pub stock_lag_seconds: u32,
    pub refresh_seconds: NonZeroU32,
    pub prices_include_tax: bool,
    pub session_seconds: NonZeroU32,
}

impl Default for Catalog {
    fn default() -> Self {
        let session_seconds = so_many::<{ 6 * 3600 }>();
        Self {
            products: None,
            columns: BTreeMap::new(),
            stock: StockMeaning::EverOffered,
            stock_lag_seconds: 0,
            refresh_seconds: so_many::<300>(),
            prices_include_tax: false,
            session_seconds,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Backend {
    pub kind: BackendKind,
    pub url: BaseUrl,
    pub region_id: String,
    #[serde(default = "so_many::<60>")]
    pub refresh_seconds: NonZeroU32,
    #[serde(default = "so_many::<5>")]
    pub poll_seconds: NonZeroU32,
    #[serde(default = "so_many::<15>")]
    pub timeout_seconds: NonZeroU32,
    #[serde(default = "so_many::<60>")]
    pub pricings_per_minute: NonZeroU32,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum BackendKind {
    Medusa,
}

fn so_many<const N: u32>() -> NonZeroU32 {
    NonZeroU32::MIN.saturating_add(N - 1)
}

/// What the catalog's `quantity` counts.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StockMeaning {
    EverOffered,
    OnHand,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Checkout {
    pub pay_page: bool,
    pub require: Vec<Detail>,
}

/// What an order needs in order to arrive.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Detail {
    Email,
    Recipient,
    Address,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Shipping {
    pub id: String,
    pub title: String,
    pub price: Figure,
    pub free_over: Option<Figure>,
    #[serde(default)]
    pub countries: Vec<Country>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Discount {
    pub code: String,
    pub percent: Option<Figure>,
    pub amount: Option<Figure>,
    pub minimum: Option<Figure>,
    pub products: Option<Vec<Figure>>,
    pub first_day: Option<Day>,
    pub last_day: Option<Day>,
    pub max_uses: Option<u64>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tax {
    pub country: Option<Country>,
    pub region: Option<String>,
    #[serde(default)]
    pub postal_codes: Vec<Figure>,
    pub class: Option<String>,
    pub percent: Figure,
    pub on_shipping: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Link {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(rename = "type")]
    pub kind: String,
    pub url: Url,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Platform {
    pub profile_url: Url,
    pub profile_file: Option<PathBuf>,
    #[serde(default, deserialize_with = "hash_in_any_case")]
    pub api_key_sha256: Option<DocumentHash>,
    pub max_amount_without_ap2: Option<u64>,
    #[serde(default)]
    pub signs_mandates: bool,
    #[serde(default)]
    pub receipt_reference: ReceiptReference,
    #[serde(default)]
    pub payment_audiences: Vec<String>,
    pub webhook_url: Option<Url>,
    pub webhook_secret_env: Option<String>,
    #[serde(default)]
    pub webhook_timestamp: TimestampForm,
}

/// How `Webhook-Timestamp` is written. UCP has Unix seconds, and Google's examples have RFC 3339.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TimestampForm {
    #[default]
    Unix,
    Rfc3339,
}

fn hash_in_any_case<'de, D: serde::Deserializer<'de>>(source: D) -> Result<Option<DocumentHash>, D::Error> {
    String::deserialize(source)?.trim().to_lowercase().try_into().map(Some).map_err(serde::de::Error::custom)
}

/// A price, a percentage or a code, with or without quotation marks.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "toml::Value")]
pub(crate) struct Figure(pub String);

impl From<toml::Value> for Figure {
    fn from(value: toml::Value) -> Self {
        Self(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    }
}

/// A day, with or without quotation marks.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Figure")]
pub(crate) struct Day(pub jiff::civil::Date);

impl TryFrom<Figure> for Day {
    type Error = anyhow::Error;

    fn try_from(Figure(text): Figure) -> anyhow::Result<Self> {
        text.parse().ok().map(Self).context("write a day as 2027-01-31")
    }
}
