//! Generates the configuration for a new shop that stands in front of WooCommerce.

use std::time::Duration;

use serde::Deserialize;

use super::api::Api;
use super::orders::has_plugin;
use super::settings::Settings;
use super::wire::label;
use crate::config::Environment;
use crate::util::base_url::BaseUrl;

/// What `init` learns from a WooCommerce shop.
pub(crate) struct Found {
    /// Values for `[merchant]`, by their keys.
    pub merchant: Vec<(&'static str, String)>,
    /// The tables that follow the general settings.
    pub tables: String,
}

#[derive(Default, Deserialize)]
struct Site {
    name: String,
    timezone_string: String,
}

/// Checks the key, and reads what the configuration needs.
pub(crate) async fn examine(url: &BaseUrl) -> anyhow::Result<Found> {
    let api = Api::new(url, &Environment::read(&[])?, Duration::from_secs(30))?;
    let currency = Settings::read(&api).await?.currency()?;
    // Security plugins often hide the site's index, and `doctor` then asks for both values.
    let site: Site = api.get("", &[("_fields", "name,timezone_string")]).await.unwrap_or_default();
    let merchant =
        [("currency", currency.to_string()), ("name", label(&site.name)), ("timezone", site.timezone_string)];
    let mut tables = include_str!("../../../config/shop-woocommerce.toml").replacen(
        "\"https://shop.example\"",
        &toml::Value::from(url.as_str()).to_string(),
        1,
    );
    if has_plugin(&api).await? {
        tables = tables.replacen("plugin = false", "plugin = true ", 1)
            + "\n[checkout]\npay_page = true                    # a person can pay at any checkout's continue_url\n";
    }
    Ok(Found { merchant: merchant.into_iter().filter(|(_, value)| !value.is_empty()).collect(), tables })
}
