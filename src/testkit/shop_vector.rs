//! Runs the AP2 mandate test vectors against a shop's UCP API, as a guest agent that the shop does not list.

use anyhow::{Context as _, ensure};
use counterfoil_verify::jose::json::without_nulls;
use serde_json::{Value, json};

use super::client::{Client, Quote};
use super::draft::{Draft, Form, Held};
use super::platform::Platform;
use super::shopping::{Agent, Caller, Wish};
use super::vector::{Vector, Verdict, Which};
use crate::model::id::SessionToken;

/// A shop to run test vectors against, with a cart that it is ready to sell.
pub(crate) struct ShopUnderTest<'a> {
    agent: Agent<'a>,
    cart: Value,
}

impl<'a> ShopUnderTest<'a> {
    /// Finds an item and an address with which the shop will complete a checkout. It prefers an item with plenty of
    /// stock, because each successful purchase takes a unit.
    pub async fn find(client: &'a Client) -> anyhow::Result<Self> {
        let agent = Agent { client, caller: Caller::GuestWithAp2 };
        let items: Vec<_> = agent.in_stock().await?.into_iter().take(50).collect();
        let lines: Vec<_> = items.iter().map(|id| json!({"item": {"id": id}, "quantity": 100})).collect();
        let trial = agent.post("/checkout-sessions", &json!({"line_items": lines})).await?;
        let has_plenty = |(index, _): &(usize, &String)| {
            let mut messages = trial["messages"].as_array().into_iter().flatten();
            !messages.any(|message| {
                message["type"] == "error" && message["path"] == format!("$.line_items[{index}]")
            })
        };
        let item = items.iter().enumerate().find(has_plenty).map(|(_, id)| id.as_str());
        let mut cart =
            agent.cart(&Wish { item, quantity: 1, code: None, email: "exercise@example.com" }).await?;
        let checkout = agent.check_out(&mut cart, &[]).await?;
        ensure!(
            checkout["ap2"].is_object(),
            "the shop takes no AP2 mandates; make it with `init --shop --sandbox`"
        );
        ensure!(
            checkout["status"] == "ready_for_complete",
            "the shop ships to none of the test addresses, or has nothing in stock"
        );
        Ok(Self { agent, cart })
    }

    async fn post(&self, path: &str, body: &Value, tag: Option<&str>) -> anyhow::Result<Value> {
        let mut body = body.clone();
        body["exercise"] = json!(tag);
        self.agent.post(path, &without_nulls(body)).await
    }

    async fn open(&self, tag: Option<&str>) -> anyhow::Result<Quote> {
        Platform::verified(self.agent.client, &self.post("/checkout-sessions", &self.cart, tag).await?).await
    }

    /// Tries to pay for the checkout with the AP2 mandates in `held`. Returns the shop's verdict, then the refusal's
    /// JSON, which is null on success.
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
            .find_map(|each| each.get("refusal"))
            .or(reply.get("error").and(Some(&reply)))
            .cloned()
            .unwrap_or_default();
        ensure!(
            refusal.is_object() || reply["status"] == "completed",
            "the shop answered neither yes nor no"
        );
        Ok((Verdict::of(&if refusal.is_object() { Err(refusal.clone()) } else { Ok(reply) }), refusal))
    }

    /// Runs one test vector against the shop. Returns the shop's verdict, and whether its ledger recorded the same.
    pub async fn run(
        &self,
        vector: &Vector,
        draft: &Draft<'_>,
        tagged: bool,
    ) -> anyhow::Result<(Verdict, bool)> {
        let tag = tagged.then_some(vector.id.as_str());
        let base = draft;
        let draft = draft.changed(&vector.change)?;
        let checkout = self.open(tag).await?;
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
        let page = self.agent.client.get(&format!("/ledger?quote_id={quote}")).await?;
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
