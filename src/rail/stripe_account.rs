//! What Stripe says of the account itself. Nothing here writes.

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::Method;
use serde::Deserialize;

use super::stripe_http::{MAX_REPLY_BYTES, Stripe};
use crate::outbound::http;

#[derive(Deserialize)]
struct Endpoint {
    url: String,
    status: String,
    enabled_events: Vec<String>,
}

impl Stripe {
    /// Whether the key can read each kind of object that a sale needs.
    pub async fn check_access(&self) -> Result<(), String> {
        for path in ["payment_intents", "checkout/sessions", "refunds", "disputes"] {
            self.get(path, &[("limit", "1".into())]).await?;
        }
        Ok(())
    }

    /// A restricted key may not be told.
    pub async fn takes_charges(&self) -> Option<bool> {
        self.get("account", &[]).await.ok()?["charges_enabled"].as_bool()
    }

    pub async fn events_sent_to(&self, url: &str) -> Result<Vec<String>, String> {
        let ours =
            |found: Endpoint| (found.url == url && found.status == "enabled").then_some(found.enabled_events);
        Ok(self.list("webhook_endpoints", Vec::new(), usize::MAX, ours).await?.concat())
    }

    /// From the `Date` of a reply, which a refusal has too.
    pub async fn time(&self) -> Option<Timestamp> {
        let reply = http::send(self.request(Method::GET, "account", &self.api_version), MAX_REPLY_BYTES)
            .await
            .ok()?;
        DateTimeParser::new().parse_timestamp(http::field(&reply.headers, "date")?).ok()
    }
}
