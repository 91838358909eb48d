//! Renders HTML pages. Their templates escape every value.

use askama::Template;
use axum::http::{HeaderMap, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;

use super::reply;
use crate::api::{Routes, Site};
use crate::model::{Code, Refusal};

pub(in crate::api) const POLICY: &str =
    "default-src 'none'; style-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(in crate::api) fn routes() -> Routes {
    let style = ([(header::CONTENT_TYPE, "text/css; charset=utf-8")], include_str!("../templates/style.css"));
    Routes::new().route("/style.css", get(async move || style))
}

pub(in crate::api) fn render(page: &impl Template) -> Result<Response, Refusal> {
    render_under(POLICY, "no-referrer", page)
}

/// Whether the request prefers an HTML page, as a browser's does, judging by its `Accept` header.
pub(in crate::api) fn is_wanted(headers: &HeaderMap) -> bool {
    headers
        .get(header::ACCEPT)
        .and_then(|accept| accept.to_str().ok())
        .is_some_and(|accept| accept.starts_with("text/html"))
}

/// The error page for a refused request.
#[derive(Template)]
#[template(path = "sorry.html")]
struct Sorry<'a> {
    site: &'a Site,
    refusal: &'a Refusal,
}

pub(in crate::api) fn sorry(site: &Site, refusal: &Refusal) -> Response {
    reply::with_refusal_headers(refusal.code, render(&Sorry { site, refusal }).unwrap_or_default())
}

pub(in crate::api) fn render_under(
    policy: &'static str,
    referrer: &'static str,
    page: &impl Template,
) -> Result<Response, Refusal> {
    let html = page.render().map_err(|_| Code::InternalError.because("The page could not be drawn."))?;
    let headers = [
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::REFERRER_POLICY, referrer),
        (header::CACHE_CONTROL, "no-store"),
    ];
    Ok((headers, Html(html)).into_response())
}
