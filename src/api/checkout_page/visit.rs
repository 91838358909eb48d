//! A browser's request for one of the buyer's pages.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::Method;
use axum::http::request::Parts;

use crate::api::common::browser;
use crate::api::common::request::{RequestBody, RequestMeta};
use crate::api::common::services::Services;
use crate::model::{Call, Code, Refusal, Session};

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
        Ok(Self { services, meta, token, fields: browser::form_fields(body)? })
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
