//! Browser request handling shared by the console and the buyer's pages: form parsing, cross-site checks, and running a
//! handler to completion.

use std::collections::HashMap;

use axum::http::{HeaderMap, header};
use axum::response::Response;

use super::request::RequestBody;
use crate::api::Services;
use crate::model::id::RequestId;
use crate::model::{Code, Refusal};

/// The most fields that a form may have: enough for an order's 500 lines and the rest of its form.
const MAX_FIELDS: usize = 600;

/// Parses a URL-encoded form body. Blank `count:` fields are dropped before the limit on fields applies, because the
/// merchant console's stock form sends one for every product variant on the page.
pub(in crate::api) fn form_fields(
    RequestBody(body): RequestBody,
) -> Result<HashMap<String, String>, Refusal> {
    let body = body?;
    let sent = url::form_urlencoded::parse(&body)
        .filter(|(name, value)| !(value.is_empty() && name.starts_with("count:")));
    let fields: Vec<_> =
        sent.map(|(name, value)| (name.into_owned(), value.into_owned())).take(MAX_FIELDS + 1).collect();
    if fields.len() > MAX_FIELDS {
        return Err(Code::RequestTooLarge.because(format!("A form may have {MAX_FIELDS} fields.")));
    }
    Ok(fields.into_iter().collect())
}

/// Whether a request is same-origin according to `Sec-Fetch-Site`, or else `Origin`, as a guard against cross-site
/// request forgery. A request with neither header passes: browsers send at least one with every form (without TLS, only
/// `Origin`), and only a browser can be tricked into sending its credential.
pub(in crate::api) fn is_from_our_own_page(
    headers: &HeaderMap,
    is_our_origin: impl Fn(&str) -> bool,
) -> bool {
    match headers.get("sec-fetch-site") {
        Some(site) => site == "same-origin" || site == "none",
        None => headers.get(header::ORIGIN).is_none_or(|origin| origin.to_str().is_ok_and(is_our_origin)),
    }
}

impl Services {
    /// Runs a page handler as its own task, so that closing the browser tab cannot stop a capture or a refund halfway.
    pub(in crate::api) async fn detach_visit(
        &self,
        request_id: RequestId,
        visit: impl Future<Output = Result<Response, Refusal>> + Send + 'static,
    ) -> Result<Response, Refusal> {
        let outcome = self.detach(request_id, async move { Ok(visit.await) }).await;
        outcome.unwrap_or_else(|crashed| Err(crashed.refusal))
    }
}

pub(in crate::api) fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let lines = headers.get_all(header::COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(';')).find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}
