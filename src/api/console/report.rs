//! The console's report of sales, refunds and tax for a period, by default the current month.

use askama::Template;
use axum::http::header;
use axum::response::{IntoResponse as _, Response};

use super::visit::{Frame, Visit, render};
use crate::api::admin::Period;
use crate::api::common::reply;
use crate::api::common::services::Site;
use crate::model::Refusal;
use crate::orders::ReportRow;

#[derive(Template)]
#[template(path = "desk/report.html")]
struct Report<'a> {
    site: &'a Site,
    frame: &'a Frame,
    period: Period,
    rows: Vec<ReportRow>,
}

pub(super) async fn page(visit: Visit) -> Result<Response, Refusal> {
    let mut period: Period = reply::query(&visit.uri)?;
    let zone = &visit.services.site.seller.timezone;
    let today = zone.to_datetime(visit.services.clock.now()).date();
    if visit.uri.query().is_none() {
        period.from = today.first_of_month().to_string();
        period.to = today.to_string();
    }
    let (from, to) = period.bounds(zone)?;
    let rows = visit.services.orders.report(from, to).await?;
    if period.format == "csv" {
        let headers = [
            (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
            (header::CONTENT_DISPOSITION, "attachment; filename=\"report.csv\""),
            (header::CACHE_CONTROL, "no-store"),
        ];
        return Ok((headers, ReportRow::csv(&rows)).into_response());
    }
    render(&Report {
        site: &visit.services.site,
        frame: &visit.frame,
        period,
        rows: [rows.clone(), ReportRow::totals(&rows)].concat(),
    })
}
