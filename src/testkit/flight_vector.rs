//! Runs a test vector against a seller of flights.

use anyhow::Context as _;
use counterfoil_verify::jose::json::without_nulls;
use serde_json::{Value, json};

use super::vector::{Counter, Vector, Verdict};
use super::{Answer, Client, Draft, Form, Held, Quote};

struct Flights<'a> {
    client: &'a Client,
    tag: Option<&'a str>,
}

impl Counter for Flights<'_> {
    async fn offer(&self) -> anyhow::Result<Quote> {
        let input = json!({"origin": "MAD", "destination": "LHR", "departure_date": super::in_thirty_days(), "exercise": self.tag});
        let quotes = self.client.search(without_nulls(input)).await?;
        let quotes =
            quotes.map_err(|refusal| anyhow::anyhow!("the search got {}", refusal["error"]["code"]))?;
        quotes.into_iter().next().context("the search found nothing")
    }

    async fn pay(&self, draft: &Draft<'_>, held: &Held, offer: &Quote) -> anyhow::Result<Answer> {
        self.client.call(&draft.present(held, offer)?).await
    }
}

impl Vector {
    /// Runs this vector against a flight seller. Returns the seller's verdict, and whether its ledger recorded the
    /// same.
    pub async fn run(
        &self,
        client: &Client,
        draft: &Draft<'_>,
        form: Form,
        tagged: bool,
    ) -> anyhow::Result<(Verdict, bool)> {
        let tag = tagged.then_some(self.id.as_str());
        let base = draft.clone().set("/input/exercise", json!(tag))?;
        let (_, answer) = self.play(&Flights { client, tag }, &base, &self.change, form).await?;
        let (Ok(reply) | Err(reply)) = &answer;
        let verdict = Verdict::of(&answer);
        let page = client
            .get(&format!("/ledger?request_id={}", reply["request_id"].as_str().unwrap_or_default()))
            .await?;
        let entry = page["entries"].as_array().and_then(|entries| entries.last()).unwrap_or(&Value::Null);
        let cited = reply.get("audit_hash").unwrap_or(&reply["evidence"]["completion_hash"]);
        let agrees = Verdict::recorded(entry) == verdict
            && entry["hash"] == *cited
            && entry["facts"]["claimed_exercise"] == json!(tag);
        Ok((verdict, agrees))
    }
}
