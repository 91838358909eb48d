//! One request from a browser.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, header};

use crate::doors::request::{RequestBody, RequestMeta};
use crate::doors::services::Services;
use crate::model::{Call, Code, Refusal};

/// A checkout's 500 lines, and the rest of its form.
const MAX_FIELDS: usize = 600;

pub(super) struct Visit {
    pub services: Arc<Services>,
    pub meta: RequestMeta,
    /// The secret in the page's address.
    pub token: String,
    pub fields: HashMap<String, String>,
}

impl Visit {
    pub fn read(
        services: Arc<Services>,
        meta: RequestMeta,
        parts: &Parts,
        RequestBody(body): RequestBody,
    ) -> Result<Self, Refusal> {
        if parts.method == Method::POST
            && !is_from_our_own_page(&parts.headers, &services.site.seller.public_url.origin())
        {
            return Err(Code::AuthorizationDenied.because("The form was sent from another site."));
        }
        let body = body?;
        let fields: Vec<_> = url::form_urlencoded::parse(&body).into_owned().take(MAX_FIELDS + 1).collect();
        if fields.len() > MAX_FIELDS {
            return Err(Code::RequestTooLarge.because(format!("A form may have {MAX_FIELDS} fields.")));
        }
        let token = parts.uri.path().split('/').nth(3).unwrap_or_default().into();
        Ok(Self { services, meta, token, fields: fields.into_iter().collect() })
    }

    pub fn call(&self) -> Call {
        Call::new(&self.services.clock, self.meta.request_id.clone(), "pay", "page")
    }
}

/// A browser sends one of these headers with every form. Any other client holds the link itself, and is nobody's dupe.
fn is_from_our_own_page(headers: &HeaderMap, origin: &str) -> bool {
    match headers.get("sec-fetch-site") {
        Some(site) => site == "same-origin" || site == "none",
        None => headers.get(header::ORIGIN).is_none_or(|sender| sender == origin),
    }
}

pub(super) fn no_such_page() -> Refusal {
    Code::NotFound.because("There is no such page.")
}
