//! A test UCP platform, which buys from a shop with an API key.

use std::path::Path;

use anyhow::{Context as _, ensure};
use counterfoil_verify::id::DocumentHash;
use counterfoil_verify::jose::{Jws, KeySet, json};
use counterfoil_verify::money::Money;
use serde_json::{Value, json};

use super::{Client, Draft, Held, Quote};
use crate::keys::write_new_secret;
use crate::model::id::SessionToken;

/// A test agent platform, which buys from a shop over UCP (Universal Commerce Protocol). The shop's configuration lists
/// it with a local copy of its profile and an API key.
pub struct Platform {
    /// The API key that the platform sends as `X-API-Key`.
    pub api_key: String,
}

impl Platform {
    pub(crate) const PROFILE_URL: &str = "https://platform.sandbox.test/.well-known/ucp";
    /// Creates a test agent platform, and writes its profile and API key under `folder/sandbox`. Returns the platform,
    /// then the TOML table that makes a shop trust it.
    pub fn create(folder: &Path, with_ap2: bool) -> anyhow::Result<(Self, String)> {
        let api_key = uuid::Uuid::new_v4().simple().to_string();
        write_new_secret(&folder.join("sandbox/platform.key"), api_key.as_bytes())?;
        let mut profile = json::parse(include_bytes!("../../fixtures/platform.json"))?;
        if with_ap2 {
            profile["ucp"]["capabilities"]["dev.ucp.common.payment.ap2_mandate"] =
                json!([{"version": profile["ucp"]["version"]}]);
        }
        write_new_secret(&folder.join("sandbox/platform.json"), format!("{profile:#}\n").as_bytes())?;
        let table = include_str!("../../config/sandbox-platform.toml")
            .replace("{{api_key_sha256}}", &DocumentHash::of(&api_key).to_string());
        Ok((Self { api_key }, table))
    }

    /// Loads the platform whose API key [`Platform::create`] wrote under `folder/sandbox`.
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let key = crate::util::files::read_text(&folder.join("sandbox/platform.key"));
        let key = key.context(
            "the sandbox platform's key is needed; run this in a folder made by `counterfoil init --shop`",
        )?;
        Ok(Self { api_key: key.trim().into() })
    }

    /// Returns the agent platform's HTTP headers for one request, as (name, value): its profile URL, its API key and a
    /// fresh idempotency key.
    pub fn headers(&self) -> [(&'static str, String); 3] {
        [
            ("ucp-agent", format!("profile=\"{}\"", Self::PROFILE_URL)),
            ("x-api-key", self.api_key.clone()),
            ("idempotency-key", uuid::Uuid::new_v4().to_string()),
        ]
    }

    /// Posts to `path` under `/ucp` as this platform, and returns the reply. A non-2xx status is an error, while a
    /// business failure is in the reply's `messages`.
    pub async fn post(&self, client: &Client, path: &str, body: &Value) -> anyhow::Result<Value> {
        let request = client.http.post(format!("{}/ucp{path}", client.url)).json(body);
        let reply = client
            .send(
                self.headers()
                    .into_iter()
                    .fold(request, |request, (name, value)| request.header(name, value)),
                None,
            )
            .await?;
        let body = json::parse(&reply.body)?;
        ensure!(reply.status.is_success(), "the shop answered {}: {}", reply.status, body["content"]);
        Ok(body)
    }

    /// Verifies the shop's signature of a checkout (`ap2.checkout_jwt`) against the shop's published keys, and returns
    /// the signed checkout as a quote.
    pub async fn verified(client: &Client, checkout: &Value) -> anyhow::Result<Quote> {
        let jwt = checkout["ap2"]["checkout_jwt"].as_str().context("the checkout is not signed")?;
        let keys = KeySet::from_jwks(&client.get("/.well-known/ucp").await?)?;
        ensure!(
            keys.keys().any(|key| counterfoil_verify::ap2::Checkout::from_ucp(jwt, key).is_ok()),
            "the checkout's signatures do not verify"
        );
        let signed = Quote::unchecked(&client.url, jwt)?;
        let terms = ["id", "currency", "line_items", "totals"];
        ensure!(
            terms.iter().all(|name| signed.claims[name] == checkout[name]),
            "the checkout is not the one that is signed"
        );
        Ok(signed)
    }

    /// Builds the request body that pays for a checkout, by binding the AP2 checkout and payment mandates in `held` to
    /// it.
    pub fn completion(draft: &Draft, held: &Held, checkout: &Quote) -> anyhow::Result<Value> {
        draft.completion(held, checkout, own_handler(&checkout.claims))
    }

    /// Builds the request body that pays for a checkout with this card token, through Counterfoil's own payment
    /// handler (one of the payment methods that the checkout lists).
    pub(crate) fn paying(checkout: &Value, credential_type: &str, token: &str) -> Value {
        let credential = json!({"type": credential_type, "token": token});
        json!({"payment": {"instruments": [{"id": "1", "handler_id": own_handler(checkout), "type": "card", "credential": credential}]}})
    }

    /// Verifies that one of the shop's published keys signed the order's receipt, and that the receipt is for this
    /// checkout and total.
    pub(crate) async fn verify_receipt(client: &Client, sold: &Value, total: Money) -> anyhow::Result<()> {
        let keys = KeySet::from_jwks(&client.get("/.well-known/ucp").await?)?;
        let receipt = sold["order"]["receipt_jws"].as_str().unwrap_or_default();
        let receipt =
            keys.keys().find_map(|key| Jws::open(receipt, counterfoil_verify::receipt::TYPE, key).ok());
        let receipt = Value::from(receipt.context("the receipt does not verify")?);
        let quote = SessionToken::quote_of(sold["id"].as_str().unwrap_or_default());
        ensure!(
            json!([receipt["quote_id"], receipt["amount"], receipt["currency"]])
                == json!([quote, total.minor(), total.currency()]),
            "the receipt is for another purchase"
        );
        Ok(())
    }
}

fn own_handler(checkout: &Value) -> Value {
    let mut handlers = checkout["ucp"]["payment_handlers"].as_object().into_iter().flatten();
    json!(handlers.find(|(name, _)| name.contains(".counterfoil.")).map(|(_, versions)| &versions[0]["id"]))
}
