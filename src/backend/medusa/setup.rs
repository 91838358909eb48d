//! Generates the configuration for a new shop that uses Medusa as its back end.

use std::time::Duration;

use anyhow::bail;

use super::api::Api;
use crate::config::Environment;
use crate::util::base_url::BaseUrl;

/// Builds the configuration text for a shop that uses Medusa, after checking the API keys. `seller` is the base
/// configuration text, which gets the region's currency and the Medusa settings. `region` is a Medusa region's id or
/// name.
pub(crate) async fn configure(seller: &str, url: &BaseUrl, region: Option<&str>) -> anyhow::Result<String> {
    let regions = Api::new(url, &Environment::read(&[])?, Duration::from_secs(30))?.regions().await?;
    let is_meant =
        |id: &str, name: &str| region.is_none_or(|wanted| wanted == id || wanted.eq_ignore_ascii_case(name));
    let meant: Vec<_> = regions.iter().filter(|region| is_meant(&region.id, &region.name)).collect();
    let [region] = meant.as_slice() else {
        let known = regions.iter().map(|region| {
            format!("\n  {}  {} ({})", region.id, region.name, region.currency_code.to_uppercase())
        });
        bail!(
            "a shop sells in one of Medusa's {} regions, so choose it with --region:{}",
            regions.len(),
            known.collect::<String>()
        );
    };
    let text = |value: &str| toml::Value::from(value).to_string();
    let tables = include_str!("../../../config/shop-medusa.toml")
        .replacen("\"http://127.0.0.1:9000\"", &text(url.as_str()), 1)
        .replacen("\"reg_\"", &text(&region.id), 1);
    Ok(seller.replacen(
        "currency = \"EUR\"",
        &format!("currency = {}", text(&region.currency_code.to_uppercase())),
        1,
    ) + &tables)
}
