//! Rendering shared by the buyer's pages, including their error page.

use askama::Template;
use axum::response::{IntoResponse, Response};

use crate::api::common::services::Site;
use crate::api::common::{page, reply};
use crate::config::Link;
use crate::model::{Code, Refusal};

/// The Content-Security-Policy of the buyer's pages. It allows HTTPS images and form targets on any host, because
/// images are on the merchant's hosts and the form redirects to the payment processor, which may use a custom domain.
const POLICY: &str = "default-src 'none'; style-src 'self'; img-src https:; form-action 'self' https:; base-uri 'none'; frame-ancestors 'none'";
const POLICY_ON_LOOPBACK: &str = "default-src 'none'; style-src 'self'; img-src https: http:; form-action 'self' https: http:; base-uri 'none'; frame-ancestors 'none'";

/// A message with a heading, shown prominently at the top of a page.
#[derive(Clone)]
pub(super) struct Notice {
    pub heading: &'static str,
    pub text: String,
}

impl Notice {
    pub fn new(heading: &'static str, text: impl Into<String>) -> Self {
        Self { heading, text: text.into() }
    }
}

#[derive(Template)]
#[template(path = "checkout_page/notice.html")]
pub(super) struct NoticePage<'a> {
    pub site: &'a Site,
    pub notice: Notice,
    /// Whether the page is waiting for a result, and so reloads itself every few seconds.
    pub is_waiting: bool,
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

pub(in crate::api) fn sorry(site: &Site, refusal: &Refusal) -> Response {
    let notice = match refusal.code {
        Code::NotFound | Code::MethodNotAllowed => Notice::new(
            "This link does not work",
            "It may have expired, or been cut short when it was copied. Ask your agent for a new link.",
        ),
        Code::ItemUnavailable => {
            Notice::new("That is no longer sold", "Nothing that this link names is in the shop now.")
        }
        Code::AuthorizationDenied => Notice::new(
            "Nothing was changed",
            "That form came from another site. To pay, open the link that your agent gave you.",
        ),
        Code::RateLimited | Code::Overloaded => {
            Notice::new("The shop is busy", "Wait a minute, and then load this page again.")
        }
        code if code.is_retryable() => Notice::new(
            "Something went wrong on our side",
            "Load this page again in a moment. If you have just paid, do not pay again: your payment is not lost.",
        ),
        _ => Notice::new(
            "That form could not be read",
            "Nothing was changed. Go back, load the page again, and try once more.",
        ),
    };
    let page = render(site, &NoticePage { site, notice, is_waiting: false });
    reply::with_refusal_headers(refusal.code, page.unwrap_or_else(|_| ().into_response()))
}

impl Link {
    pub(super) fn label(&self) -> String {
        let usual = match self.kind.as_str() {
            "terms_of_service" => "Terms of service",
            "privacy_policy" => "Privacy policy",
            "refund_policy" => "Refund policy",
            "shipping_policy" => "Shipping policy",
            "faq" => "Questions and answers",
            other => other,
        };
        self.title.clone().unwrap_or_else(|| usual.replace('_', " "))
    }
}
