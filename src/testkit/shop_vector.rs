//! Runs a test vector against a Counterfoil shop: as a guest with AP2 mandates, or as a listed platform with none.

use anyhow::{Context as _, ensure};
use counterfoil_verify::jose::json::without_nulls;
use serde_json::{Value, json};

use super::client::{Answer, Client, Quote};
use super::draft::{Draft, Form, Held};
use super::platform::Platform;
use super::shopping::{Agent, Caller, Wish};
use super::vector::{Counter, Vector, Verdict};
use crate::model::id::SessionToken;

/// A shop to run test vectors against, with a cart that it is ready to sell.
pub(crate) struct ShopUnderTest<'a> {
    agent: Agent<'a>,
    cart: Value,
}

impl<'a> ShopUnderTest<'a> {
    /// Finds an item and an address with which the shop will complete a checkout. It prefers an item with plenty of
    /// stock, because a payment holds a unit until its outcome is known.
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

    /// Runs one test vector against the shop, as `platform` if there is one. Returns the shop's verdict, and whether its
    /// ledger recorded the same.
    pub async fn run(
        &self,
        vector: &Vector,
        draft: &Draft<'_>,
        platform: Option<&Platform>,
        tagged: bool,
    ) -> anyhow::Result<(Verdict, bool)> {
        let tag = tagged.then_some(vector.id.as_str());
        let till = Till { shop: self, platform, tag };
        let change = vector.change_in_a_shop().filter(|_| platform.is_none()).unwrap_or(&vector.change);
        let (checkout, answer) = vector.play(&till, draft, change, Form::Ap2).await?;
        let verdict = Verdict::of(&answer);
        let quote = SessionToken::quote_of(checkout.claims["id"].as_str().unwrap_or_default())
            .context("the checkout has no id")?;
        let filter = match &answer {
            Ok(_) => format!("quote_id={quote}&type=checkout.completed"),
            Err(refusal) => format!("request_id={}", refusal["request_id"].as_str().unwrap_or_default()),
        };
        let page = self.agent.client.get(&format!("/ledger?{filter}")).await?;
        let is_cited = |entry: &&Value| {
            answer.as_ref().err().is_none_or(|refusal| entry["hash"] == refusal["audit_hash"])
        };
        let entry = page["entries"].as_array().into_iter().flatten().find(is_cited);
        let agrees = entry.is_some_and(|entry| {
            Verdict::recorded(entry) == verdict && entry["facts"]["claimed_exercise"] == json!(tag)
        });
        Ok((verdict, agrees))
    }
}

/// The shop, as one vector's buyer calls it.
struct Till<'a> {
    shop: &'a ShopUnderTest<'a>,
    platform: Option<&'a Platform>,
    tag: Option<&'a str>,
}

impl Till<'_> {
    /// `api_key` replaces the platform's own, and an empty one is not sent.
    async fn post(&self, path: &str, mut body: Value, api_key: Option<&str>) -> anyhow::Result<Value> {
        let as_platform = |platform: &Platform| {
            Caller::Platform(Platform { api_key: api_key.unwrap_or(&platform.api_key).into() })
        };
        let caller = self.platform.map_or(Caller::GuestWithAp2, as_platform);
        body["exercise"] = json!(self.tag);
        Agent { client: self.shop.agent.client, caller }.post(path, &without_nulls(body)).await
    }
}

impl Counter for Till<'_> {
    async fn offer(&self) -> anyhow::Result<Quote> {
        let client = self.shop.agent.client;
        let checkout = self.post("/checkout-sessions", self.shop.cart.clone(), None).await?;
        match self.platform {
            None => Platform::verified(client, &checkout).await,
            // A checkout without AP2 is not signed, and this copy's mandates are never sent.
            Some(_) => {
                Quote::unchecked(&client.url, &crate::keys::SigningKey::generate()?.token("JWT", &checkout)?)
            }
        }
    }

    async fn pay(&self, draft: &Draft<'_>, held: &Held, checkout: &Quote) -> anyhow::Result<Answer> {
        let body = match self.platform {
            None => Platform::completion(draft, held, checkout)?,
            Some(_) => Platform::paying(
                &checkout.claims,
                "token",
                draft.text("/values/instrument").unwrap_or_default(),
            ),
        };
        let id = draft.text("/checkout_id").or(checkout.claims["id"].as_str()).unwrap_or_default();
        let reply =
            self.post(&format!("/checkout-sessions/{id}/complete"), body, draft.text("/api_key")).await?;
        let refusal = reply["messages"].as_array().into_iter().flatten().find_map(|each| each.get("refusal"));
        if let Some(refusal) = refusal.or(reply.get("error").and(Some(&reply))) {
            return Ok(Err(refusal.clone()));
        }
        ensure!(reply["status"] == "completed", "the shop answered neither yes nor no");
        Ok(Ok(reply))
    }
}
