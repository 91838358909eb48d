//! Queries about the Stripe account itself. Nothing here changes the account.

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;

use super::http::{MAX_REPLY_BYTES, Stripe};
use crate::http::client;
use crate::model::id::AccountId;
use crate::rail::Priority;

#[derive(Deserialize)]
struct Endpoint {
    url: String,
    status: String,
    enabled_events: Vec<String>,
}

impl Stripe {
    /// Returns the id of the Stripe account that the API key belongs to.
    ///
    /// A restricted key may be unable to read the account, but Stripe's error names it. Failing that, the id is derived
    /// from the key, so a new key looks like another account, which is the safe mistake.
    pub(super) async fn read_account_id(&self) -> Result<AccountId, String> {
        let answer =
            self.ask(self.request(Method::GET, "account", &self.api_version), Priority::Background).await?;
        // A 403 that is not Stripe's own error comes from a proxy, and says nothing of the key.
        if answer.status != 200 && (answer.status != 403 || answer.error.kind.is_empty()) {
            return Err(answer.describe());
        }
        let mut words = answer.error.message.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let named = answer.body["id"].as_str().or_else(|| words.find(|word| word.starts_with("acct_")));
        Ok(AccountId(named.map_or_else(|| AccountId::of_key(&self.key.0).0, Into::into)))
    }

    /// Checks that the API key can read and write each kind of object that a sale needs. The writes are invalid on
    /// purpose, so they create nothing: Stripe answers 400 or 404 to a key that may write, and 403 to one that may not.
    pub async fn check_access(&self) -> Result<(), String> {
        for path in ["payment_intents", "checkout/sessions", "refunds", "disputes"] {
            self.get::<Value>(path, &[("limit", "1".into())], Priority::Background).await?;
        }
        let card_tokens = self.takes_card_tokens.then_some("payment_methods");
        for path in ["payment_intents", "checkout/sessions", "refunds", "disputes/dp_none"]
            .into_iter()
            .chain(card_tokens)
        {
            let answer =
                self.ask(self.request(Method::POST, path, &self.api_version), Priority::Background).await?;
            if !matches!(answer.status, 400 | 404) {
                return Err(format!(
                    "the key cannot write to /v1/{}. {}",
                    path.trim_end_matches("/dp_none"),
                    answer.describe()
                ));
            }
        }
        Ok(())
    }

    /// Whether the Stripe account has charges enabled. `None` if that cannot be read, as with some restricted keys.
    pub async fn takes_charges(&self) -> Option<bool> {
        self.get::<Value>("account", &[], Priority::Background).await.ok()?["charges_enabled"].as_bool()
    }

    pub async fn events_sent_to(&self, url: &str) -> Result<Vec<String>, String> {
        let endpoints: Vec<Endpoint> = self.short_list("webhook_endpoints", &[]).await?;
        let ours = endpoints.into_iter().filter(|found| found.url == url && found.status == "enabled");
        Ok(ours.flat_map(|found| found.enabled_events).collect())
    }

    /// Returns Stripe's current time, from the `Date` header of a response. An error response has that header too.
    pub async fn time(&self) -> Option<Timestamp> {
        let reply = client::send(self.request(Method::GET, "account", &self.api_version), MAX_REPLY_BYTES)
            .await
            .ok()?;
        DateTimeParser::new().parse_timestamp(client::field(&reply.headers, "date")?).ok()
    }
}
