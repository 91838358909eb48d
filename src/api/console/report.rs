//! The console's report of sales, refunds and tax for a period, by default the current month.

use askama::Template;
use axum::response::Response;

use super::visit::{Frame, Visit, render};
use crate::api::admin::ReportQuery;
use crate::api::common::services::Site;
use crate::api::common::{download, reply};
use crate::model::Refusal;
use crate::orders::ReportRow;

#[derive(Template)]
#[template(path = "desk/report.html")]
struct Report<'a> {
    site: &'a Site,
    frame: &'a Frame,
    period: ReportQuery,
    rows: Vec<ReportRow>,
}

pub(super) async fn page(visit: Visit) -> Result<Response, Refusal> {
    let mut period: ReportQuery = reply::query(&visit.uri)?;
    let zone = &visit.services.site.seller.timezone;
    let today = zone.to_datetime(visit.services.clock.now()).date();
    if visit.uri.query().is_none() {
        period.from = today.first_of_month().to_string();
        period.to = today.to_string();
    }
    if period.format == "orders" {
        return period.orders_csv(visit.services.clone());
    }
    let rows = visit.services.orders.report(period.period(&visit.services)?).await?;
    if period.format == "csv" {
        return Ok(download::csv("report.csv", ReportRow::csv(&rows)));
    }
    render(&Report {
        site: &visit.services.site,
        frame: &visit.frame,
        period,
        rows: [rows.clone(), ReportRow::totals(&rows)].concat(),
    })
}
