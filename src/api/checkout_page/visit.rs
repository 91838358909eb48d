//! A browser's request for one of the buyer's pages.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, header};
use axum::response::Response;

use super::memory;
use crate::api::common::browser;
use crate::api::common::request::{RequestBody, RequestMeta};
use crate::api::common::services::{Services, Site};
use crate::locale::Words;
use crate::model::{Call, Cart, Code, Refusal, Session};

const BYTES_A_LINE: usize = 4096;
/// The number of line items that a checkout page may show without reserving memory from the server's shared budget. The
/// limit on connections already bounds the memory of pages this short.
const FREE_LINES: usize = 16;

/// A browser's request for a checkout, payment or order page, with its form fields parsed.
pub(super) struct Visit {
    pub services: Arc<Services>,
    pub meta: RequestMeta,
    /// The secret token in the page's URL.
    pub token: String,
    pub fields: HashMap<String, String>,
    pub headers: HeaderMap,
    pub words: Words,
    query: String,
}

/// Returns the checkout's own language if the shop speaks it, or else the browser's, or else the merchant's.
pub(super) fn words_for(site: &Site, own: Option<&str>, headers: &HeaderMap) -> Words {
    let header = headers.get(header::ACCEPT_LANGUAGE).and_then(|value| value.to_str().ok());
    let browsers = accept_language::parse(header.filter(|text| text.len() <= 512).unwrap_or_default());
    site.languages.choose(own.into_iter().chain(browsers.iter().map(String::as_str)))
}

impl Visit {
    pub fn read(
        services: Arc<Services>,
        meta: RequestMeta,
        parts: &Parts,
        body: RequestBody,
    ) -> Result<Self, Refusal> {
        let is_ours = |origin: &str| origin == services.site.seller.public_url.origin();
        if parts.method == Method::POST && !browser::is_from_our_own_page(&parts.headers, is_ours) {
            return Err(Code::AuthorizationDenied.because("The form was sent from another site."));
        }
        let token = parts.uri.path().split('/').nth(3).unwrap_or_default().into();
        let (headers, query) = (parts.headers.clone(), parts.uri.query().unwrap_or_default().into());
        let words = words_for(&services.site, None, &headers);
        Ok(Self { services, meta, token, fields: browser::form_fields(body)?, headers, words, query })
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        url::form_urlencoded::parse(self.query.as_bytes())
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into())
    }

    /// Switches to the language of this cart, if it has one.
    pub fn speak_to(&mut self, cart: &Cart) {
        self.words = words_for(&self.services.site, cart.language(), &self.headers);
    }

    pub fn remember(&self, response: Response, draft: Option<&str>, session: &Session) -> Response {
        memory::remember(response, draft, &self.services.site, session, self.services.clock.now())
    }

    /// Reserves memory from the server's shared budget for the page of a checkout with many line items, before that
    /// page is priced and built.
    pub fn reserve_memory_for(&self, session: &Session) -> Result<(), Refusal> {
        let bytes = BYTES_A_LINE * session.cart.lines.len().saturating_sub(FREE_LINES);
        self.services.admission.reserve_memory(&self.meta.memory, bytes)
    }

    pub fn call(&self) -> Call {
        Call::new(&self.services.clock, self.meta.request_id.clone(), "pay", "page")
    }
}

pub(super) fn no_such_page() -> Refusal {
    Code::NotFound.because("There is no such page.")
}
