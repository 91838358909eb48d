//! Carries a `SavedDraft` in the checkout form, and in a cookie so that it outlives the page.

use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::Response;
use counterfoil_verify::jose;
use jiff::Timestamp;

use crate::api::common::services::Site;
use crate::model::Session;
use crate::shop::SavedDraft;

const COOKIE: &str = "counterfoil_draft";
/// Browsers drop a cookie whose name and value pass 4,096 bytes.
const MAX_COOKIE_BYTES: usize = 4000;

pub(super) fn encode(saved: &SavedDraft) -> String {
    jose::encode(miniz_oxide::deflate::compress_to_vec(&serde_json::to_vec(saved).unwrap_or_default(), 6))
}

pub(super) fn decode(text: &str, session: &Session) -> Option<SavedDraft> {
    let limit = 32 * 1024 + 2048 * session.cart.lines.len();
    let json = miniz_oxide::inflate::decompress_to_vec_with_limit(&jose::decode(text).ok()?, limit).ok()?;
    serde_json::from_slice(&json).ok()
}

pub(super) fn cookie(headers: &HeaderMap) -> Option<&str> {
    crate::api::common::browser::cookie(headers, COOKIE)
}

pub(super) fn fits_a_cookie(encoded: &str) -> bool {
    encoded.len() <= MAX_COOKIE_BYTES
}

/// Has the browser keep a draft until the checkout expires, and send it only to that checkout's page. With no draft, or
/// one that is too large, it forgets the last.
pub(super) fn remember(
    mut response: Response,
    encoded: Option<&str>,
    site: &Site,
    session: &Session,
    now: Timestamp,
) -> Response {
    let value = encoded.filter(|text| fits_a_cookie(text));
    let seconds = value.map_or(0, |_| session.expires_at.duration_since(now).as_secs());
    let secure = if site.seller.public_url.is_https() { "; Secure" } else { "" };
    let (value, path) = (value.unwrap_or_default(), path_of(site, session));
    let cookie = format!("{COOKIE}={value}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    response
        .headers_mut()
        .extend(HeaderValue::try_from(cookie).ok().map(|cookie| (header::SET_COOKIE, cookie)));
    response
}

pub(super) fn path_of(site: &Site, session: &Session) -> String {
    format!("{}/shop/checkout/{}", site.seller.public_url.path(), session.checkout_page.reveal())
}
