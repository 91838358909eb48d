//! The secrets and settings that are read from environment variables.

use anyhow::Context as _;

use super::shop::Platform;
use super::values::Secret;
use crate::util::base_url::BaseUrl;

#[derive(Clone, Debug, Default)]
pub(crate) struct Environment {
    pub stripe_secret_key: Option<Secret>,
    pub stripe_webhook_secret: Option<Secret>,
    pub smtp_url: Option<Secret>,
    pub serpapi_api_key: Option<Secret>,
    pub database_url: Option<Secret>,
    pub medusa_secret_key: Option<Secret>,
    pub medusa_publishable_key: Option<Secret>,
    pub woocommerce_key: Option<Secret>,
    pub woocommerce_secret: Option<Secret>,
    pub mandate_issuers: Vec<BaseUrl>,
    /// The secrets for webhooks to agent platforms, keyed by the environment variable name in each platform's
    /// `webhook_secret_env` setting. Unset variables are left out.
    pub webhook_secrets: std::collections::HashMap<String, Secret>,
}

impl Environment {
    pub fn read(platforms: &[Platform]) -> anyhow::Result<Self> {
        let variable = |name: &str| {
            std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
        };
        let issuers = variable("MANDATE_ISSUERS").unwrap_or_default();
        let issuers = issuers.split(',').map(str::trim).filter(|issuer| !issuer.is_empty());
        let named = platforms.iter().filter_map(|platform| platform.webhook_secret_env.as_ref());
        Ok(Self {
            webhook_secrets: named.filter_map(|name| Some((name.clone(), Secret(variable(name)?)))).collect(),
            stripe_secret_key: variable("STRIPE_SECRET_KEY").map(Secret),
            stripe_webhook_secret: variable("STRIPE_WEBHOOK_SECRET").map(Secret),
            smtp_url: variable("SMTP_URL").map(Secret),
            serpapi_api_key: variable("SERPAPI_API_KEY").map(Secret),
            database_url: variable("DATABASE_URL").map(Secret),
            medusa_secret_key: variable("MEDUSA_SECRET_KEY").map(Secret),
            medusa_publishable_key: variable("MEDUSA_PUBLISHABLE_KEY").map(Secret),
            woocommerce_key: variable("WOOCOMMERCE_KEY").map(Secret),
            woocommerce_secret: variable("WOOCOMMERCE_SECRET").map(Secret),
            mandate_issuers: issuers.map(str::parse).collect::<Result<_, _>>().context("MANDATE_ISSUERS")?,
        })
    }
}
