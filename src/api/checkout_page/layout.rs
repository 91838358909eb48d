//! Rendering shared by the buyer's pages, including their error page.

use askama::Template;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};

use super::visit::{Visit, words_for};
use crate::api::common::services::Site;
use crate::api::common::{page, reply};
use crate::locale::Words;
use crate::model::{Code, Refusal};

/// The Content-Security-Policy of the buyer's pages. It allows HTTPS images and form targets on any host, because
/// images are on the merchant's hosts and the form redirects to the payment processor, which may use a custom domain.
const POLICY: &str = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self'; img-src https:; form-action 'self' https:; base-uri 'none'; frame-ancestors 'none'";
const POLICY_ON_LOOPBACK: &str = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self'; img-src https: http:; form-action 'self' https: http:; base-uri 'none'; frame-ancestors 'none'";

/// A message with a heading, shown prominently at the top of a page.
#[derive(Clone)]
pub(super) struct Notice {
    pub heading: String,
    pub text: String,
}

impl Notice {
    pub fn of(t: &Words, id: &str) -> Self {
        Self { heading: t.say(id).into(), text: t.text_of(id).into() }
    }

    pub fn and(self, sentence: impl std::fmt::Display) -> Self {
        Self { text: format!("{} {sentence}", self.text), ..self }
    }
}

#[derive(Template)]
#[template(path = "checkout_page/notice.html")]
struct NoticePage<'a> {
    site: &'a Site,
    t: &'a Words,
    notice: Notice,
    /// Whether the page is waiting for a result, and so reloads itself every few seconds.
    is_waiting: bool,
}

/// Renders a page that has only a notice.
pub(super) fn alone(visit: &Visit, notice: Notice, is_waiting: bool) -> Result<Response, Refusal> {
    let site = &visit.services.site;
    render(site, &NoticePage { site, t: &visit.words, notice, is_waiting })
}

/// Renders one of the buyer's pages with its security headers. The page's URL is a secret, so the referrer policy is
/// `same-origin`; `no-referrer` would make a form's `Origin` header null.
pub(super) fn render(site: &Site, page: &impl Template) -> Result<Response, Refusal> {
    page::render_under(
        if site.seller.public_url.is_loopback() { POLICY_ON_LOOPBACK } else { POLICY },
        "same-origin",
        page,
    )
}

pub(in crate::api) fn is_page(path: &str) -> bool {
    path.starts_with("/shop/")
}

pub(in crate::api) fn sorry(site: &Site, refusal: &Refusal, headers: &HeaderMap) -> Response {
    let id = match refusal.code {
        Code::NotFound | Code::MethodNotAllowed => "sorry-link",
        Code::ItemUnavailable => "sorry-not-sold",
        Code::AuthorizationDenied => "sorry-other-site",
        Code::RateLimited | Code::Overloaded => "sorry-busy",
        code if code.is_retryable() => "sorry-fault",
        _ => "sorry-form",
    };
    apology(site, &words_for(site, None, headers), id, refusal.code)
}

/// Renders a page that has only the notice `id`, with the status of `code`.
pub(super) fn apology(site: &Site, t: &Words, id: &str, code: Code) -> Response {
    let page = render(site, &NoticePage { site, t, notice: Notice::of(t, id), is_waiting: false });
    reply::with_refusal_headers(code, page.unwrap_or_else(|_| ().into_response()))
}
