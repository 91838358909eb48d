use jiff::Timestamp;
use serde::Deserialize;

use crate::ledger::Entry;

/// Which entries to read. All conditions must hold.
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
}

impl Filter {
    pub const MAX_LIMIT: u64 = 1000;

    pub fn limit(&self) -> u64 {
        self.limit.unwrap_or(100)
    }

    /// The conditions on text, by their name as a column and as a parameter, most selective first.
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

    /// The same test as the store makes, for entries that are not in one.
    pub fn matches(&self, entry: &Entry) -> bool {
        let value = |name| match name {
            "type" => Some(entry.kind.as_str()),
            "correlation_id" => Some(entry.correlation_id.as_str()),
            "exercise" => entry.fact("claimed_exercise"),
            fact => entry.fact(fact),
        };
        let at = || entry.at.parse::<Timestamp>().ok();
        (self.after < entry.seq && self.before.is_none_or(|before| entry.seq < before))
            && self.conditions().all(|(name, wanted)| value(name) == Some(wanted))
            && (self.from.is_none() || self.from <= at())
            && (self.until.is_none() || at() < self.until)
    }

    /// As the query of `GET /ledger`.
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
