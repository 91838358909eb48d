//! The test vectors of `exercise`. Each is a valid purchase with one thing changed, and the answer that it must get.

use anyhow::{Context as _, ensure};
use counterfoil_verify::jose::json::{Object, without_nulls};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Answer, Client, Draft, Form, Quote};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Vector {
    pub id: String,
    pub title: String,
    pub forms: Vec<Form>,
    pub needs: Option<Need>,
    pub expect: Verdict,
    /// The verdict expected from a shop, where it differs from `expect`, the flight seller's. A shop takes no bearer
    /// token, and answers a repeated request to pay with the completed checkout.
    pub in_shop: Option<Verdict>,
    pub(super) first: Option<Earlier>,
    #[serde(default)]
    pub(super) change: Object,
}

/// What a test vector requires of the seller's setup, besides trusting the sandbox keys.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Need {
    OwnSeller,
    Simulation,
    EnvelopeRequired,
}

/// A seller's decision on a purchase: `ok`, or a refusal's reason code and the number of the check that failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Verdict {
    pub code: String,
    pub step: Option<u64>,
}

/// A purchase that a test vector makes before the one under test, such as to spend a mandate.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Earlier {
    pub quote: Which,
    pub mandate: Which,
    #[serde(default)]
    pub change: Object,
    pub code: Option<String>,
}

/// Whether the earlier purchase uses the same quote or mandate as the purchase under test.
#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Which {
    Same,
    Other,
}

impl Verdict {
    pub(super) fn recorded(entry: &Value) -> Self {
        let code =
            entry["facts"]["reason"].as_str().or((entry["type"] == "checkout.completed").then_some("ok"));
        Self { code: code.unwrap_or_default().into(), step: entry["facts"]["step"].as_u64() }
    }

    pub(super) fn of(answer: &Answer) -> Self {
        let error = answer.as_ref().err().map(|refusal| &refusal["error"]);
        let code = error.map_or("ok", |error| error["code"].as_str().unwrap_or_default());
        Self { code: code.into(), step: error.and_then(|error| error["step"].as_u64()) }
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.step.map_or_else(|| self.code.clone(), |step| format!("{} ({step})", self.code)))
    }
}

impl Vector {
    /// Loads all the test vectors. `authority` is the URL of the mock server that says whether a mandate is revoked.
    pub fn all(authority: &str) -> anyhow::Result<Vec<Self>> {
        Ok(serde_json::from_str(
            &include_str!("../../fixtures/exercise-vectors.json").replace("{{authority}}", authority),
        )?)
    }

    /// Whether this test vector can run against a shop. It must test AP2 mandates, and not what only the flight API
    /// has: the buyer's request signature (envelope), the bearer token or the input.
    pub fn applies_to_a_shop(&self, form: Form) -> bool {
        let is_about_the_call =
            |part: &String| ["/envelope", "/bearer", "/input"].iter().any(|call| part.starts_with(call));
        form == Form::Ap2 && !self.change.keys().any(is_about_the_call)
    }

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
        let draft = base.changed(&self.change)?;
        let quote = search(client, tag).await?;
        let held = draft.authorize(form, &quote)?;
        if let Some(first) = &self.first {
            let draft =
                if first.mandate == Which::Same { draft.clone() } else { base.changed(&first.change)? };
            let quote = if first.quote == Which::Same { quote.clone() } else { search(client, tag).await? };
            let held =
                if first.mandate == Which::Same { held.clone() } else { draft.authorize(form, &quote)? };
            let got = Verdict::of(&client.call(&draft.present(&held, &quote)?).await?);
            ensure!(got.code == first.code.as_deref().unwrap_or("ok"), "the purchase before it got {got}");
        }

        let answer = client.call(&draft.present(&held, &quote)?).await?;
        let (Ok(reply) | Err(reply)) = &answer;
        let verdict = Verdict::of(&answer);
        let page = client
            .get(&format!("/ledger?request_id={}", reply["request_id"].as_str().unwrap_or_default()))
            .await?;
        let entry = page["entries"].as_array().and_then(|entries| entries.last()).unwrap_or(&Value::Null);
        let cited = reply.get("audit_hash").unwrap_or(&reply["evidence"]["completion_hash"]);
        let facts = &entry["facts"];
        let agrees = Verdict::recorded(entry) == verdict
            && entry["hash"] == *cited
            && facts["claimed_exercise"] == json!(tag);
        Ok((verdict, agrees))
    }
}

async fn search(client: &Client, tag: Option<&str>) -> anyhow::Result<Quote> {
    let input = json!({"origin": "MAD", "destination": "LHR", "departure_date": super::in_thirty_days(), "exercise": tag});
    let quotes = client
        .search(without_nulls(input))
        .await?
        .map_err(|refusal| anyhow::anyhow!("the search got {}", refusal["error"]["code"]))?;
    quotes.into_iter().next().context("the search found nothing")
}
