//! Generates the configuration for a new shop that stands in front of WooCommerce.

use std::time::Duration;

use super::api::Api;
use super::orders::has_plugin;
use super::settings::Settings;
use crate::config::Environment;
use crate::util::base_url::BaseUrl;

/// Checks the key, and returns `seller`, the text of a configuration, with the shop's currency and `[backend]`.
pub(crate) async fn configure(seller: &str, url: &BaseUrl) -> anyhow::Result<String> {
    let api = Api::new(url, &Environment::read(&[])?, Duration::from_secs(30))?;
    let currency = Settings::read(&api).await?.currency()?;
    let has_plugin = has_plugin(&api).await?;
    let tables = include_str!("../../../config/shop-woocommerce.toml")
        .replacen("\"https://shop.example\"", &toml::Value::from(url.as_str()).to_string(), 1)
        .replacen("plugin = false", if has_plugin { "plugin = true " } else { "plugin = false" }, 1);
    let pay_page = if has_plugin {
        "\n[checkout]\npay_page = true                    # a person can pay at any checkout's continue_url\n"
    } else {
        ""
    };
    Ok(seller.replacen("currency = \"EUR\"", &format!("currency = \"{currency}\""), 1) + &tables + pay_page)
}
