//! The console's error page.

use askama::Template;
use axum::response::Response;

use super::visit::{Frame, render};
use crate::api::common::reply;
use crate::api::common::services::Site;
use crate::model::{Code, Refusal};

#[derive(Template)]
#[template(path = "desk/sorry.html")]
struct Sorry<'a> {
    site: &'a Site,
    frame: &'a Frame,
    title: &'static str,
    message: &'a str,
    advice: &'a str,
}

/// Renders a refusal with the console's menu. A reason code's usual remedy is written for developers, so it is not shown.
pub(super) fn page(site: &Site, frame: &Frame, refusal: &Refusal) -> Response {
    let usual = match refusal.code {
        Code::ScopeMissing => "Ask for a token that allows this, and sign in with it.",
        code if code.is_retryable() => "Try again in a moment.",
        _ => "",
    };
    let title = if refusal.code == Code::NotFound { "Not found" } else { "That did not work" };
    let advice = refusal.details.remedy.as_deref().unwrap_or(usual);
    let page = render(&Sorry { site, frame, title, message: &refusal.message, advice });
    reply::with_refusal_headers(refusal.code, page.unwrap_or_default())
}
