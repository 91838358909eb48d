//! The query string that selects ledger entries, at `/ledger` and in the console.

use std::sync::Arc;

use axum::http::Uri;
use axum::response::Response;
use url::form_urlencoded;

use super::services::Services;
use super::{download, reply};
use crate::ledger::CSV_HEADER;
use crate::model::{Filter, GroupBy, Range, Refusal};

pub(in crate::api) struct LedgerQuery {
    pub filter: Filter,
    pub range: Range,
    /// The URL's query parameters, trimmed. Links to other pages of the result repeat them.
    given: Vec<(String, String)>,
}

impl LedgerQuery {
    /// Reads the filter and the period. `extras` names the other parameters that the route takes.
    pub fn read(services: &Services, uri: &Uri, extras: &[&str]) -> Result<Self, Refusal> {
        let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let given = pairs.map(|(name, value)| (name.into_owned(), value.trim().to_owned()));
        let mut query = Self { filter: Filter::default(), range: Range::default(), given: given.collect() };
        let [from, to, until] = ["from", "to", "until"].map(|name| query.extra(name).to_owned());
        query.range = Range { from, to, until };
        let conditions = query.without(&[extras, &["from", "to", "until"]].concat());
        let filter: Filter = reply::query(&format!("/?{conditions}").parse().map_err(Refusal::invalid)?)?;
        query.filter = filter.normalized().during(services.period(&query.range)?);
        Ok(query)
    }

    /// Returns a parameter as it was given, or an empty string.
    pub fn extra(&self, wanted: &str) -> &str {
        self.given.iter().find(|(name, _)| name == wanted).map_or("", |(_, value)| value)
    }

    /// Returns the query parameters that have a value, except those named in `unwanted`.
    pub fn pairs(&self, unwanted: &[&str]) -> Vec<(String, String)> {
        let kept =
            self.given.iter().filter(|(name, value)| !value.is_empty() && !unwanted.contains(&name.as_str()));
        kept.cloned().collect()
    }

    /// Returns the query string without these parameters, and without those that are empty.
    pub fn without(&self, unwanted: &[&str]) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(self.pairs(unwanted)).finish()
    }

    pub fn group_by(&self, default: GroupBy) -> Result<GroupBy, Refusal> {
        let names = || GroupBy::ALL.map(GroupBy::name).join(", ");
        match self.extra("by") {
            "" => Ok(default),
            name => name.parse().map_err(|_| Refusal::invalid(format!("by must be one of {}", names()))),
        }
    }

    pub fn csv(self, services: Arc<Services>) -> Response {
        download::paged_csv("ledger.csv", CSV_HEADER, self.filter, move |filter| {
            let services = services.clone();
            async move { services.ledger.csv_page(filter).await }
        })
    }
}
