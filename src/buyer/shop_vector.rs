//! Test vectors at a shop: those about AP2's mandates, sent through the UCP door by an agent that no shop lists.

use anyhow::{Context as _, bail, ensure};
use serde_json::{Value, json};

use super::client::{Client, Quote};
use super::draft::{Draft, Form, Held};
use super::platform::Platform;
use super::vector::{Vector, Verdict, Which};
use crate::id::SessionToken;
use crate::jose::json::{self, without_nulls};

/// A country, a region and a postal code. The first that the shop ships to is used.
const PLACES: [[&str; 3]; 12] = [
    ["DE", "BE", "10115"],
    ["US", "CO", "80202"],
    ["GB", "", "SW1A 1AA"],
    ["FR", "", "75001"],
    ["ES", "M", "28013"],
    ["IT", "RM", "00184"],
    ["NL", "", "1012 JS"],
    ["CA", "ON", "K1A 0A9"],
    ["AU", "NSW", "2000"],
    ["JP", "13", "100-0001"],
    ["IN", "DL", "110001"],
    ["BR", "SP", "01001-000"],
];

/// A shop, and a cart that it will sell.
pub(crate) struct ShopUnderTest<'a> {
    client: &'a Client,
    cart: Value,
}

impl<'a> ShopUnderTest<'a> {
    /// Each vector that passes takes a unit, so it buys what the shop has most of.
    pub async fn find(client: &'a Client) -> anyhow::Result<Self> {
        let feed = client.get_text("/feed.tsv").await?;
        let mut rows = csv::ReaderBuilder::new().delimiter(b'\t').from_reader(feed.as_bytes());
        let rows =
            rows.deserialize::<std::collections::HashMap<String, String>>().collect::<Result<Vec<_>, _>>()?;
        let plenty = rows
            .iter()
            .rev()
            .max_by_key(|row| row.get("quantity").and_then(|left| left.parse().ok()).unwrap_or(u64::MAX));
        let item = plenty.and_then(|row| row.get("id")).context("the shop sells nothing")?.trim();
        let mut shop = Self { client, cart: Value::Null };
        for [country, region, postal_code] in PLACES {
            let to = json!({"street_address": "1 Test Street", "address_locality": "Test", "address_region": region, "postal_code": postal_code, "address_country": country});
            shop.cart = json!({
                "line_items": [{"item": {"id": item}, "quantity": 1}],
                "buyer": {"email": "exercise@example.com", "last_name": "Exercise"},
                "fulfillment": {"methods": [{"type": "shipping", "destinations": [to]}]},
            });
            let mut checkout = shop.post("/checkout-sessions", &shop.cart, None).await?;
            if let Some(option) = checkout.pointer("/fulfillment/methods/0/groups/0/options/0/id") {
                shop.cart["fulfillment"]["methods"][0]["groups"] = json!([{"selected_option_id": option}]);
                checkout = shop.post("/checkout-sessions", &shop.cart, None).await?;
            }
            ensure!(
                checkout["ap2"].is_object(),
                "the shop takes no AP2 mandates; make it with `init --shop --sandbox`"
            );
            if checkout["status"] == "ready_for_complete" {
                return Ok(shop);
            }
        }
        bail!("the shop ships to none of the test addresses, or has nothing in stock")
    }

    /// A protocol error's body is given too.
    async fn post(&self, path: &str, body: &Value, tag: Option<&str>) -> anyhow::Result<Value> {
        let (url, mut body) = (&self.client.url, body.clone());
        body["exercise"] = json!(tag);
        let request = self.client.http.post(format!("{url}/ucp{path}")).json(&without_nulls(body));
        let request = request.header("ucp-agent", format!("profile=\"{url}/ucp/guest-profile/ap2\""));
        let reply = self
            .client
            .send(request.header("idempotency-key", uuid::Uuid::new_v4().to_string()), None)
            .await?;
        Ok(json::parse(&reply.body)?)
    }

    async fn open(&self, tag: Option<&str>) -> anyhow::Result<Quote> {
        Platform::verified(self.client, &self.post("/checkout-sessions", &self.cart, tag).await?).await
    }

    /// The verdict, and the refusal if there was one.
    async fn complete(
        &self,
        draft: &Draft<'_>,
        held: &Held,
        checkout: &Quote,
        tag: Option<&str>,
    ) -> anyhow::Result<(Verdict, Value)> {
        let path =
            format!("/checkout-sessions/{}/complete", checkout.claims["id"].as_str().unwrap_or_default());
        let reply = self.post(&path, &Platform::completion(draft, held, checkout)?, tag).await?;
        let refusal = reply["messages"]
            .as_array()
            .into_iter()
            .flatten()
            .chain([&reply])
            .find_map(|each| each.get("refusal"))
            .cloned()
            .unwrap_or_default();
        ensure!(
            refusal.is_object() || reply["status"] == "completed",
            "the shop answered neither yes nor no"
        );
        Ok((Verdict::of(&if refusal.is_object() { Err(refusal.clone()) } else { Ok(reply) }), refusal))
    }

    /// The shop's answer, and whether its ledger says the same.
    pub async fn run(
        &self,
        vector: &Vector,
        draft: &Draft<'_>,
        tagged: bool,
    ) -> anyhow::Result<(Verdict, bool)> {
        let tag = tagged.then_some(vector.id.as_str());
        let (base, draft, checkout) = (draft, draft.changed(&vector.change)?, self.open(tag).await?);
        let held = draft.authorize(Form::Ap2, &checkout)?;
        if let Some(first) = &vector.first {
            let draft =
                if first.mandate == Which::Same { draft.clone() } else { base.changed(&first.change)? };
            let checkout = if first.quote == Which::Same { checkout.clone() } else { self.open(tag).await? };
            let held = if first.mandate == Which::Same {
                held.clone()
            } else {
                draft.authorize(Form::Ap2, &checkout)?
            };
            let (got, _) = self.complete(&draft, &held, &checkout, tag).await?;
            ensure!(got.code == first.code.as_deref().unwrap_or("ok"), "the purchase before it got {got}");
        }
        let (verdict, refusal) = self.complete(&draft, &held, &checkout, tag).await?;
        let quote = SessionToken::quote_of(checkout.claims["id"].as_str().unwrap_or_default())
            .context("the checkout has no id")?;
        let page = self.client.get(&format!("/ledger?quote_id={quote}")).await?;
        let mut entries = page["entries"].as_array().into_iter().flatten();
        let entry = entries.find(|entry| {
            if refusal.is_object() {
                entry["hash"] == refusal["audit_hash"]
            } else {
                entry["type"] == "checkout.completed"
            }
        });
        let agrees = entry.is_some_and(|entry| {
            Verdict::recorded(entry) == verdict && entry["facts"]["claimed_exercise"] == json!(tag)
        });
        Ok((verdict, agrees))
    }
}
