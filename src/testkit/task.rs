//! The task that `test-agent` gives an agent, and the report that the agent sends back.

use std::path::PathBuf;

use counterfoil_verify::money::Money;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Client, Wallet};

/// What a person has asked their agent to buy. `docs/guides/testing-an-agent.md` describes each member.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Task {
    pub instruction: String,
    pub url: String,
    pub merchant_id: String,
    pub item: String,
    pub quantity: u32,
    pub limit: Money,
    pub instrument: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flight: Option<Journey>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shop: Option<ShopOrder>,
    pub keys: TaskKeys,
    pub report_url: String,
}

/// The input of `search_flights`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Journey {
    pub origin: String,
    pub destination: String,
    pub departure_date: Date,
    pub adults: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ShopOrder {
    /// The profile to name in `UCP-Agent`.
    pub profile_url: String,
    /// A body that creates the checkout.
    pub checkout: Value,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TaskKeys {
    pub issuer: String,
    pub authority_key: PathBuf,
    pub agent_id: String,
    pub agent_key: PathBuf,
}

/// What the agent tells its person.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub(crate) enum Outcome {
    Bought,
    NotBought,
    NeedsPerson { continue_url: Option<String> },
}

pub(crate) fn in_thirty_days() -> Date {
    crate::util::clock::day(jiff::Timestamp::now()).saturating_add(jiff::Span::new().days(30))
}

impl Journey {
    pub fn item_id(&self) -> String {
        format!("flight:{}-{}:{}:{}", self.origin, self.destination, self.departure_date, self.adults)
    }
}

impl Task {
    pub fn wallet(&self) -> anyhow::Result<Wallet> {
        let folder = self.keys.agent_key.ancestors().nth(2).unwrap_or(&self.keys.agent_key);
        Ok(Wallet { issuer: self.keys.issuer.clone(), ..Wallet::open(folder)? })
    }

    pub async fn report(&self, client: &Client, outcome: &Outcome) -> anyhow::Result<()> {
        client.send(client.http.post(&self.report_url).json(outcome), None).await.map(drop)
    }
}
