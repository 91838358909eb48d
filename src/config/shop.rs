//! The configuration tables for a UCP shop. `docs/reference/settings.md` explains each key.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;

use anyhow::{Context as _, ensure};
use counterfoil_verify::id::DocumentHash;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use url::Url;

use super::parties::ReceiptReference;
use crate::model::Country;
use crate::util::base_url::BaseUrl;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Catalog {
    /// The file path or URL of the product catalog.
    pub products: Option<PathBuf>,
    pub columns: BTreeMap<String, String>,
    pub ignore_columns: Vec<String>,
    /// The path of Shopify's inventory export, which has the stock counts of a shop with several locations.
    pub inventory: Option<PathBuf>,
    /// An obsolete setting for what the catalog's `quantity` means. Any value other than `on_hand`
    /// is reported as a fault.
    pub stock: Option<String>,
    pub stock_lag_seconds: u32,
    pub refresh_seconds: NonZeroU32,
    pub prices_include_tax: Option<bool>,
    /// The country whose tax the prices include. If it is set, a buyer elsewhere pays the same net price.
    pub prices_include_tax_of: Option<Country>,
    pub standard_rate_classes: Vec<String>,
    /// The unit of the catalog's weights that name none.
    pub weight_unit: Option<WeightUnit>,
    pub date_order: Option<DateOrder>,
    pub download_days: NonZeroU16,
    pub session_seconds: NonZeroU32,
}

impl Default for Catalog {
    fn default() -> Self {
        let session_seconds = so_many::<{ 6 * 3600 }>();
        Self {
            products: None,
            columns: BTreeMap::new(),
            ignore_columns: Vec::new(),
            inventory: None,
            stock: None,
            stock_lag_seconds: 24 * 3600,
            refresh_seconds: so_many::<300>(),
            prices_include_tax: None,
            prices_include_tax_of: None,
            standard_rate_classes: Vec::new(),
            weight_unit: None,
            date_order: None,
            download_days: NonZeroU16::MIN.saturating_add(29),
            session_seconds,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum WeightUnit {
    #[strum(serialize = "g", serialize = "grams")]
    G,
    #[strum(serialize = "kg", serialize = "kgs")]
    Kg,
    #[serde(alias = "lbs")]
    #[strum(serialize = "lb", serialize = "lbs")]
    Lb,
    Oz,
}

/// How to read a catalog's date such as `3/4/2027`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DateOrder {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct BackendSettings {
    pub kind: BackendKind,
    pub url: BaseUrl,
    /// Medusa's region.
    pub region_id: Option<String>,
    /// Whether WooCommerce has our plugin. Without it, buyers pay at the shop's own checkout.
    #[serde(default)]
    pub plugin: bool,
    #[serde(default = "so_many::<60>")]
    pub refresh_seconds: NonZeroU32,
    #[serde(default = "so_many::<5>")]
    pub poll_seconds: NonZeroU32,
    #[serde(default = "so_many::<15>")]
    pub timeout_seconds: NonZeroU32,
    #[serde(default = "so_many::<60>")]
    pub pricings_per_minute: NonZeroU32,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum BackendKind {
    Medusa,
    WooCommerce,
}

impl BackendSettings {
    pub(super) fn validate(&self) -> anyhow::Result<()> {
        let is_medusa = self.kind == BackendKind::Medusa;
        ensure!(
            self.region_id.is_some() == is_medusa,
            "backend.region_id is needed for Medusa, and only for it"
        );
        ensure!(!(self.plugin && is_medusa), "backend.plugin is for WooCommerce, so remove it");
        Ok(())
    }
}

fn so_many<const N: u32>() -> NonZeroU32 {
    NonZeroU32::MIN.saturating_add(N - 1)
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Checkout {
    pub pay_page: bool,
    pub require: Vec<Detail>,
}

impl Default for Checkout {
    fn default() -> Self {
        Self { pay_page: false, require: vec![Detail::Email, Detail::Recipient, Detail::Address] }
    }
}

/// A buyer detail that a checkout can require before the order is placed.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Detail {
    Email,
    Recipient,
    Address,
}

/// A link that is shown with a checkout, such as the shop's terms or privacy policy.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Link {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(rename = "type")]
    pub kind: String,
    pub url: Url,
}

/// A text or a picture that buyers must be shown before they order.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Notice {
    #[serde(rename = "type")]
    pub kind: Option<NoticeKind>,
    pub text: String,
    pub image: Option<Url>,
    pub url: Option<Url>,
    pub language: Option<super::values::Language>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum NoticeKind {
    /// The EU's harmonized notice on the legal guarantee of conformity.
    LegalGuarantee,
}

/// An agent platform that the merchant has listed, with its credentials, spending caps and webhook.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Platform {
    pub profile_url: Url,
    pub profile_file: Option<PathBuf>,
    #[serde(default, deserialize_with = "hash_in_any_case")]
    pub api_key_sha256: Option<DocumentHash>,
    pub max_amount_without_ap2: Option<Figure>,
    pub max_daily_amount: Option<Figure>,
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

/// The format of the `Webhook-Timestamp` header in order webhooks. The Universal Commerce Protocol (UCP) specifies Unix
/// seconds, but Google's examples use RFC 3339.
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

/// The text of a configuration value, such as a price, percentage or code, that may be written with or without quotes.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "toml::Value")]
pub(crate) struct Figure(pub String);

impl From<toml::Value> for Figure {
    fn from(value: toml::Value) -> Self {
        Self(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    }
}

/// A configured date in the shop's time zone, or an exact time with its UTC offset. Quotes are optional in the file.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Figure")]
pub(crate) struct Day(String);

impl Day {
    /// Returns the first and last instant of this day in `zone`.
    pub fn span(&self, zone: &TimeZone) -> Option<(Timestamp, Timestamp)> {
        counterfoil_verify::text::span_in(&self.0, zone)
    }
}

impl TryFrom<Figure> for Day {
    type Error = anyhow::Error;

    fn try_from(Figure(text): Figure) -> anyhow::Result<Self> {
        let day = Self(text);
        day.span(&TimeZone::UTC)
            .context("write a day as 2027-01-31, or a time with its offset as 2027-01-31T18:00:00+01:00")?;
        Ok(day)
    }
}
