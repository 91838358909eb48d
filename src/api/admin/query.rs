//! Query parameters shared by the admin API and the console. An empty parameter does not filter.

use counterfoil_verify::text::{quoted, span_in};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::model::id::QuoteId;
use crate::model::{OrderFilter, Refusal};

fn given(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}

/// The date range and output format of a sales report. Both ends are inclusive, and a date without a time covers the
/// whole day.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(in crate::api) struct Period {
    pub from: String,
    pub to: String,
    pub format: String,
}

fn instants(text: &str, zone: &TimeZone) -> Result<Option<(Timestamp, Timestamp)>, Refusal> {
    let read = |text| {
        span_in(text, zone).ok_or_else(|| {
            Refusal::invalid(format!("{} is not a day such as 2027-01-31, or an RFC 3339 time", quoted(text)))
        })
    };
    given(text).map(read).transpose()
}

impl Period {
    pub fn bounds(&self, zone: &TimeZone) -> Result<(Timestamp, Timestamp), Refusal> {
        let from = instants(&self.from, zone)?;
        let to = instants(&self.to, zone)?;
        Ok((
            from.map_or(Timestamp::UNIX_EPOCH, |(first, _)| first),
            to.map_or(Timestamp::MAX, |(_, last)| last),
        ))
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(in crate::api) struct OrderQuery {
    pub state: String,
    pub from: String,
    pub to: String,
    pub email: String,
    pub id: String,
    pub after: String,
    pub limit: Option<u64>,
}

impl OrderQuery {
    pub fn filter(&self, zone: &TimeZone) -> Result<OrderFilter, Refusal> {
        let state = |text: &str| {
            text.parse().map_err(|_| Refusal::invalid(format!("{} is not an order's state", quoted(text))))
        };
        let after = |text| {
            QuoteId::of_purchase(text)
                .ok_or_else(|| Refusal::invalid("after is not a next that this shop gave out"))
        };
        Ok(OrderFilter {
            state: given(&self.state).map(state).transpose()?,
            from: instants(&self.from, zone)?.map(|(first, _)| first),
            to: instants(&self.to, zone)?.map(|(_, last)| last),
            email: given(&self.email).map(Into::into),
            id: given(&self.id).map(Into::into),
            after: given(&self.after).map(after).transpose()?,
            limit: self.limit.unwrap_or(50),
        })
    }
}
