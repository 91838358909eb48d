//! The console's front page.

use std::collections::BTreeMap;

use askama::Template;
use axum::response::Response;
use counterfoil_verify::ledger::EntryType;
use counterfoil_verify::money::Currency;
use rust_decimal::Decimal;
use serde::Deserialize;

use super::chart::{Chart, Range};
use super::line::Line;
use super::today::Today;
use super::visit::{Frame, Visit, render};
use crate::api::Site;
use crate::api::common::reply;
use crate::model::{Code, Filter, Refusal, Tally, TallyKind};

const LINES: usize = 25;

/// The query parameters of the front page, mostly ledger filters. An empty field does not filter.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Form {
    range: Range,
    #[serde(rename = "type")]
    kind: String,
    reason: String,
    exercise: String,
    id: String,
    before: Option<u64>,
    done: String,
}

impl Form {
    fn search(&self) -> (Filter, Option<String>) {
        let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let filter = Filter {
            kind: given(&self.kind),
            reason: given(&self.reason),
            exercise: given(&self.exercise),
            before: self.before,
            limit: Some(LINES as u64 + 1),
            newest_first: true,
            ..Filter::default()
        };
        (filter, given(&self.id))
    }

    fn query_before(&self, seq: u64) -> String {
        let fields =
            [("type", &self.kind), ("reason", &self.reason), ("exercise", &self.exercise), ("id", &self.id)];
        url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(fields.into_iter().filter(|(_, value)| !value.is_empty()))
            .extend_pairs([("range", self.range.names().0), ("before", &seq.to_string())])
            .finish()
    }
}

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview<'a> {
    site: &'a Site,
    frame: &'a Frame,
    /// The front page's summary of orders and alerts that need attention. `None` if the viewer lacks permission to read
    /// orders.
    today: Option<Today>,
    form: Form,
    chart: Chart,
    tallies: Vec<Tally>,
    size: u64,
    lines: Vec<Line>,
    /// The query string of the next page of older ledger entries, if there is one.
    older: Option<String>,
}

impl Overview<'_> {
    /// Returns the confirmation to show after the operator has resolved a stuck payment or dismissed an alert.
    fn done(&self) -> Option<&'static str> {
        match self.form.done.as_str() {
            "paid" => Some("That payment was made, and is now an order."),
            "dismissed" => Some("The alert is dismissed."),
            "released" => Some("Nothing was charged, and its stock is released."),
            "refunded" => Some("What it took is refunded, and its stock is released."),
            _ => None,
        }
    }

    fn count(&self, kind: TallyKind) -> u64 {
        self.tallies.iter().filter(|tally| tally.kind == kind).map(|tally| tally.entries).sum()
    }

    /// Returns the formatted net revenue in each currency: sales minus refunds and lost chargebacks.
    fn revenue(&self) -> Vec<String> {
        let mut sums = BTreeMap::from([(self.site.seller.currency.code(), 0)]);
        for tally in self
            .tallies
            .iter()
            .filter(|tally| matches!(tally.kind, TallyKind::Sale | TallyKind::Return | TallyKind::Recovery))
        {
            *sums.entry(&tally.label).or_default() +=
                i128::from(tally.amount) * if tally.kind == TallyKind::Return { -1 } else { 1 };
        }
        let written = |(code, minor): (&str, i128)| {
            let exponent = code.parse::<Currency>().ok()?.exponent();
            Some(format!("{code} {}", Decimal::try_from_i128_with_scale(minor, exponent).ok()?))
        };
        sums.into_iter().filter_map(written).collect()
    }

    /// Returns the counts of refused requests, as (number of the authorization check that failed, reason code, count),
    /// most frequent first.
    fn refusals(&self) -> Vec<(u64, &str, u64)> {
        let mut counts = BTreeMap::new();
        for tally in self.tallies.iter().filter(|tally| tally.kind == TallyKind::Refusal) {
            *counts.entry((tally.step, tally.label.as_str())).or_default() += tally.entries;
        }
        let mut rows: Vec<_> =
            counts.into_iter().map(|((step, reason), count)| (step, reason, count)).collect();
        rows.sort_by_key(|(.., count)| std::cmp::Reverse(*count));
        rows
    }
}

pub(super) async fn page(Visit { services, uri, frame, .. }: Visit) -> Result<Response, Refusal> {
    let form: Form = reply::query(&uri)?;
    let start = form.range.start(services.clock.now());
    let (mut filter, id) = form.search();
    // Anyone can tag a call, so a seller that takes real money hides nothing for it.
    let sets_tests_apart = !services.site.rail.is_live();
    filter.is_untagged = sets_tests_apart && filter.exercise.is_none() && id.is_none();
    let ((mut tallies, size), entries) = match frame.sees_ledger {
        true => (services.ledger.tallies(start).await?, services.ledger.search(filter, id).await?),
        false => Default::default(),
    };
    for tally in tallies.iter_mut().filter(|tally| tally.kind == TallyKind::TestRefusal && !sets_tests_apart)
    {
        tally.kind = TallyKind::Refusal;
    }
    let today = if frame.reads() { Some(Today::read(&services, start).await?) } else { None };
    render(&Overview {
        site: &services.site,
        frame: &frame,
        chart: Chart::new(form.range, start, &tallies),
        older: entries.get(LINES).map(|entry| form.query_before(entry.seq + 1)),
        lines: entries.into_iter().take(LINES).map(Line).collect(),
        today,
        form,
        tallies,
        size,
    })
}
