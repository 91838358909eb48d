//! The console's front page.

use askama::Template;
use axum::response::Response;
use counterfoil_verify::ledger::EntryType;

use super::chart::Chart;
use super::line::Line;
use super::period::Chosen;
use super::today::Today;
use super::visit::{Frame, Visit, render};
use crate::api::Site;
use crate::api::common::ledger_query::LedgerQuery;
use crate::api::common::services::Services;
use crate::model::{Code, Filter, GroupBy, Refusal, Summary};

const LINES: usize = 25;

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview<'a> {
    site: &'a Site,
    frame: &'a Frame,
    query: &'a LedgerQuery,
    chosen: &'a Chosen,
    /// The orders and alerts that need attention, if the viewer may read orders.
    today: Option<Today>,
    /// The ledger's figures and entries, if the viewer may read the ledger.
    ledger: Option<LedgerView>,
}

struct LedgerView {
    reasons: Summary,
    chart: Chart,
    size: u64,
    lines: Vec<Line>,
    /// The query string of the next page of older ledger entries, if there is one.
    older: Option<String>,
}

impl Overview<'_> {
    fn is_chosen(&self, field: &str, option: &str) -> bool {
        self.query.extra(field) == option
    }

    /// Whether the entries are one caller's. The whole seller's figures are then left out, lest they be taken for theirs.
    fn is_about_one_caller(&self) -> bool {
        self.query.filter.conditions().any(|(name, _)| matches!(name, "buyer" | "agent_key" | "issuer"))
    }

    /// Returns the confirmation to show after the operator has resolved a stuck payment or dismissed an alert.
    fn done(&self) -> Option<&'static str> {
        match self.query.extra("done") {
            "paid" => Some("That payment was made, and is now an order."),
            "dismissed" => Some("The alert is dismissed."),
            "released" => Some("Nothing was charged, and its stock is released."),
            "refunded" => Some("What it took is refunded, and its stock is released."),
            _ => None,
        }
    }
}

impl LedgerView {
    async fn read(services: &Services, query: &LedgerQuery, chosen: &Chosen) -> Result<Self, Refusal> {
        let ledger = &services.ledger;
        let now = services.clock.now();
        let everything = Filter::default().during(chosen.period);
        let over_time = ledger.summary(everything.clone(), Chart::unit(chosen.period, now)).await?;
        let id = Some(query.extra("id").to_owned()).filter(|id| !id.is_empty());
        let filter = Filter {
            limit: Some(LINES as u64 + 1),
            newest_first: true,
            // Anyone can tag a call, so a seller that takes real money hides nothing for it.
            is_untagged: !ledger.is_live
                && id.is_none()
                && query
                    .filter
                    .conditions()
                    .all(|(name, _)| matches!(name, "type" | "reason" | "buyer" | "issuer")),
            ..query.filter.clone().during(if chosen.is_given && id.is_none() {
                chosen.period
            } else {
                Default::default()
            })
        };
        let entries = ledger.search(filter, id).await?;
        Ok(Self {
            reasons: ledger.summary(everything, GroupBy::Reason).await?,
            chart: Chart::new(&over_time, chosen.period, &ledger.zone, now),
            size: ledger.size().await?,
            older: entries
                .get(LINES)
                .map(|entry| format!("before={}&{}", entry.seq + 1, query.without(&["before", "done"]))),
            lines: entries.into_iter().take(LINES).map(Line).collect(),
        })
    }
}

pub(super) async fn page(Visit { services, uri, frame, .. }: Visit) -> Result<Response, Refusal> {
    let query = LedgerQuery::read(&services, &uri, &["id", "range", "done"])?;
    let chosen = Chosen::read(&services, &query, "24h")?;
    let ledger =
        if frame.sees_ledger { Some(LedgerView::read(&services, &query, &chosen).await?) } else { None };
    let today = if frame.reads() { Some(Today::read(&services, chosen.period).await?) } else { None };
    render(&Overview { site: &services.site, frame: &frame, query: &query, chosen: &chosen, today, ledger })
}

pub(super) async fn csv(Visit { services, uri, .. }: Visit) -> Result<Response, Refusal> {
    Ok(LedgerQuery::read(&services, &uri, &[])?.csv(services))
}
