//! The filter for querying ledger entries.

use jiff::Timestamp;
use serde::Deserialize;

/// A filter that selects ledger entries. An entry must match every condition that is set.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Filter {
    pub after: u64,
    pub before: Option<u64>,
    pub limit: Option<u64>,
    pub request_id: Option<String>,
    pub quote_id: Option<String>,
    pub correlation_id: Option<String>,
    pub exercise: Option<String>,
    pub reason: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub from: Option<Timestamp>,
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

    /// Returns the text conditions that are set, as name and value, most selective first. Each name is both a database
    /// column and a query parameter.
    pub fn conditions(&self) -> impl Iterator<Item = (&'static str, &String)> {
        [
            ("request_id", &self.request_id),
            ("quote_id", &self.quote_id),
            ("correlation_id", &self.correlation_id),
            ("exercise", &self.exercise),
            ("reason", &self.reason),
            ("type", &self.kind),
        ]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value.as_ref()?)))
    }

    /// Returns the filter encoded as the query string of `GET /ledger`.
    pub fn query(&self) -> String {
        let numbers = [
            ("after", Some(self.after).filter(|after| *after > 0)),
            ("before", self.before),
            ("limit", self.limit),
        ];
        let times = [("from", self.from), ("until", self.until)];
        url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(self.conditions())
            .extend_pairs(numbers.into_iter().filter_map(|(name, number)| Some((name, number?.to_string()))))
            .extend_pairs(times.into_iter().filter_map(|(name, at)| Some((name, at?.to_string()))))
            .finish()
    }
}
