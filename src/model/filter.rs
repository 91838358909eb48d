//! The filter for querying ledger entries.

use jiff::Timestamp;
use serde::Deserialize;

use super::Period;
use super::id::{QuoteId, recorded_id};

/// A filter that selects ledger entries. An entry must match every condition that is set.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Filter {
    pub after: u64,
    pub before: Option<u64>,
    pub limit: Option<u64>,
    /// The seller's id for a request, or the caller's own `Request-Id`.
    pub request_id: Option<String>,
    pub quote_id: Option<String>,
    pub correlation_id: Option<String>,
    pub agent_key: Option<String>,
    pub exercise: Option<String>,
    pub buyer: Option<String>,
    pub reason: Option<String>,
    pub issuer: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    #[serde(skip)]
    pub from: Option<Timestamp>,
    #[serde(skip)]
    pub until: Option<Timestamp>,
    #[serde(skip)]
    pub newest_first: bool,
    /// Whether to leave out the entries of calls that were tagged as tests.
    #[serde(skip)]
    pub is_untagged: bool,
}

impl Filter {
    pub const MAX_LIMIT: u64 = 1000;

    pub fn limit(&self) -> u64 {
        self.limit.unwrap_or(100)
    }

    pub fn during(self, Period { from, until }: Period) -> Self {
        Self { from, until, ..self }
    }

    /// Rewrites what a person typed in the form that the ledger records.
    pub fn normalized(self) -> Self {
        let id = |text: String| recorded_id(&text).to_string();
        // A test vector's id has capitals before its number, and may have a small letter after it.
        let tag = |text: String| match text.split_once('-') {
            Some((family, number)) => format!("{}-{}", family.to_uppercase(), number.to_lowercase()),
            None => text,
        };
        Self {
            request_id: self.request_id.map(id),
            correlation_id: self.correlation_id.map(id),
            quote_id: self.quote_id.map(|id| QuoteId::of_purchase(&id).map_or(id, |quote| quote.to_string())),
            buyer: self.buyer.map(|domain| domain.trim().to_lowercase()),
            exercise: self.exercise.map(tag),
            ..self
        }
    }

    /// Returns the text conditions that are set, as name and value, most selective first. Each name is both a database
    /// column and a query parameter.
    pub fn conditions(&self) -> impl Iterator<Item = (&'static str, &String)> {
        [
            ("request_id", &self.request_id),
            ("quote_id", &self.quote_id),
            ("correlation_id", &self.correlation_id),
            ("agent_key", &self.agent_key),
            ("exercise", &self.exercise),
            ("reason", &self.reason),
            ("buyer", &self.buyer),
            ("issuer", &self.issuer),
            ("type", &self.kind),
        ]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value.as_ref()?)))
    }

    /// Returns the filter and `more` parameters as the query string of `GET /ledger`. The period is left to `more`,
    /// because only the seller knows its time zone.
    pub fn query<'a>(&self, more: impl IntoIterator<Item = (&'static str, &'a str)>) -> String {
        let numbers = [
            ("after", Some(self.after).filter(|after| *after > 0)),
            ("before", self.before),
            ("limit", self.limit),
        ];
        url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(self.conditions())
            .extend_pairs(numbers.into_iter().filter_map(|(name, number)| Some((name, number?.to_string()))))
            .extend_pairs(more)
            .finish()
    }
}
