//! HTML pages. They have no script, and escape every value.

use askama::Template;
use axum::http::header;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;

use super::Routes;
use crate::model::{Code, Refusal};

const POLICY: &str =
    "default-src 'none'; style-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(super) fn routes() -> Routes {
    let style = ([(header::CONTENT_TYPE, "text/css; charset=utf-8")], include_str!("templates/style.css"));
    Routes::new().route("/style.css", get(async move || style))
}

pub(super) fn render(page: &impl Template) -> Result<Response, Refusal> {
    render_under(POLICY, "no-referrer", page)
}

pub(super) fn render_under(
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
