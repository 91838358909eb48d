//! The test vectors of `exercise`. Each is a valid purchase with one thing changed, and the answer that it must get.

use anyhow::{Context as _, ensure};
use counterfoil_verify::jose::json::{self, Object};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Answer, Draft, Form, Held, Quote};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Vector {
    pub id: String,
    pub title: String,
    /// The kinds of authorization to send it with, to a seller of flights.
    pub forms: Vec<Form>,
    pub needs: Option<Need>,
    pub expect: Verdict,
    /// The verdict expected from a shop, where it differs from `expect`, the flight seller's.
    pub in_shop: Option<Verdict>,
    /// The change to make in a shop, where `change` has no meaning there.
    pub(super) shop_change: Option<Object>,
    /// The verdict expected from a shop when a listed platform pays with its API key, and no mandate.
    pub as_platform: Option<Verdict>,
    /// Whether the answer rests on a rule of Counterfoil's own, which another seller need not have.
    #[serde(default)]
    pub is_own_rule: bool,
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
    quote: Which,
    mandate: Which,
    #[serde(default)]
    change: Object,
    code: Option<String>,
}

/// Whether the earlier purchase uses the same quote or mandate as the purchase under test.
#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Which {
    Same,
    Other,
}

/// One way to buy from the seller under test.
pub(super) trait Counter {
    /// Gets a new quote or checkout.
    async fn offer(&self) -> anyhow::Result<Quote>;

    async fn pay(&self, draft: &Draft<'_>, held: &Held, offer: &Quote) -> anyhow::Result<Answer>;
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

    pub fn is_ok(&self) -> bool {
        self.code == "ok"
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.step.map_or_else(|| self.code.clone(), |step| format!("{} ({step})", self.code)))
    }
}

impl Vector {
    pub const BUILT_IN: &str = include_str!("../../fixtures/exercise-vectors.json");

    /// Reads a list of vectors. `authority` is the URL of the mock server that says whether a mandate is revoked.
    pub fn read(text: &str, authority: &str) -> anyhow::Result<Vec<Self>> {
        let vectors: Vec<Self> =
            json::typed(&json::parse(text.replace("{{authority}}", authority).as_bytes())?)?;
        let tag = regex::Regex::new("^[A-Z]{1,2}-[0-9]{2,3}[a-z]?$")?;
        let mut ids = std::collections::HashSet::new();
        for Self { id, forms, .. } in &vectors {
            ensure!(tag.is_match(id), "the id {id:?} is sent as the exercise tag, so it must look like X-01");
            ensure!(ids.insert(id), "two vectors have the id {id}");
            ensure!(!forms.is_empty(), "{id} has no forms; list ap2, jws or token");
        }
        Ok(vectors)
    }

    /// Returns the change that this vector makes to a shop's AP2 purchase. `None` if it has no meaning there, since it
    /// is about another kind of mandate, or about the envelope, the bearer or the input of the flight API.
    pub fn change_in_a_shop(&self) -> Option<&Object> {
        let is_about_the_call =
            |part: &String| ["/envelope", "/bearer", "/input"].iter().any(|call| part.starts_with(call));
        let carries_over = self.forms.contains(&Form::Ap2) && !self.change.keys().any(is_about_the_call);
        self.shop_change.as_ref().or(carries_over.then_some(&self.change))
    }

    /// Makes any earlier purchase, then the one under test. Returns its offer, and the seller's answer.
    pub(super) async fn play(
        &self,
        counter: &impl Counter,
        base: &Draft<'_>,
        change: &Object,
        form: Form,
    ) -> anyhow::Result<(Quote, Answer)> {
        let draft = base.changed(change)?;
        let offer = counter.offer().await?;
        let held = draft.authorize(form, &offer)?;
        if let Some(first) = &self.first {
            let is_same = first.mandate == Which::Same;
            let draft = if is_same { draft.clone() } else { base.changed(&first.change)? };
            let offer = if first.quote == Which::Same { offer.clone() } else { counter.offer().await? };
            let held = if is_same { held.clone() } else { draft.authorize(form, &offer)? };
            let got =
                Verdict::of(&counter.pay(&draft, &held, &offer).await.context("the purchase before it")?);
            ensure!(got.code == first.code.as_deref().unwrap_or("ok"), "the purchase before it got {got}");
        }
        let answer = counter.pay(&draft, &held, &offer).await?;
        Ok((offer, answer))
    }
}
