//! The console page that counts calls, sales, refusals and money, by buyer, issuer, reason, check or day.

use askama::Template;
use axum::response::Response;

use super::period::Chosen;
use super::visit::{Frame, Visit, render};
use crate::api::Site;
use crate::api::common::download;
use crate::api::common::ledger_query::LedgerQuery;
use crate::authorize::QUESTIONS;
use crate::model::{GroupBy, Refusal, Summary, SummaryRow};
use crate::util::spreadsheet::major;

const MAX_ROWS: usize = 400;

#[derive(Template)]
#[template(path = "summary.html")]
struct SummaryPage<'a> {
    site: &'a Site,
    frame: &'a Frame,
    query: &'a LedgerQuery,
    chosen: Chosen,
    summary: Summary,
    /// The most sales and refusals that any row has, which sets the scale of the bars.
    top: u64,
}

impl SummaryRow {
    /// Returns the revenue in each currency, after refunds and lost chargebacks.
    pub(super) fn revenue(&self, site: &Site) -> String {
        let sums: Vec<_> = self
            .money
            .iter()
            .map(|sum| format!("{} {}", sum.currency, major(sum.net, sum.currency)))
            .collect();
        let currency = site.seller.currency;
        if sums.is_empty() { format!("{currency} {}", major(0, currency)) } else { sums.join(", ") }
    }
}

impl SummaryPage<'_> {
    fn label(&self, row: &SummaryRow) -> String {
        let question = row.group.parse::<usize>().ok().and_then(|check| QUESTIONS.get(check.wrapping_sub(1)));
        match (self.summary.by, question) {
            (by, _) if row.group.is_empty() => by.without_a_value().into(),
            (GroupBy::Check, Some(question)) => format!("{}. {question}", row.group),
            _ => row.group.clone(),
        }
    }

    /// Returns the front page's query string that lists a row's entries.
    fn entries_of(&self, SummaryRow { group, .. }: &SummaryRow) -> Option<String> {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        match self.summary.by {
            _ if group.is_empty() => return None,
            GroupBy::Check | GroupBy::Hour => return None,
            GroupBy::Day => query.extend_pairs([("from", group), ("to", group)]),
            by => query.extend_pairs(self.chosen.range.pairs()).append_pair(by.name(), group),
        };
        let others = self.query.pairs(&["by", "range", "from", "to", "until", self.summary.by.name()]);
        Some(query.extend_pairs(others).finish())
    }
}

pub(super) async fn page(Visit { services, uri, frame, .. }: Visit) -> Result<Response, Refusal> {
    let query = LedgerQuery::read(&services, &uri, &["by", "range", "format"])?;
    let chosen = Chosen::read(&services, &query, "7d")?;
    let filter = query.filter.clone().during(chosen.period);
    let summary = services.ledger.summary(filter, query.group_by(GroupBy::Buyer)?).await?;
    if query.extra("format") == "csv" {
        return Ok(download::csv("summary.csv", summary.csv()));
    }
    let top = summary.rows.iter().map(|row| row.sales + row.refusals).max().unwrap_or(0).max(1);
    render(&SummaryPage { site: &services.site, frame: &frame, query: &query, chosen, summary, top })
}
