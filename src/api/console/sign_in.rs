//! Signing in to the console with an operator token, and signing out.

use askama::Template;
use axum::http::{HeaderValue, Method, Uri, header};
use axum::response::Response;

use super::visit::{COOKIE, Frame, Visit, render};
use crate::api::common::reply;
use crate::api::common::services::Site;
use crate::model::{Code, Refusal};

#[derive(Template)]
#[template(path = "desk/sign_in.html")]
struct SignIn<'a> {
    site: &'a Site,
    frame: &'a Frame,
    problem: Option<&'a str>,
    /// The page to open after signing in, as what follows `/console` in its address.
    next: &'a str,
}

/// Shows the sign-in form, or signs in with a `token` query parameter. The parameter works only when the public URL is
/// on loopback, because a token in a URL ends up in logs and browser history.
pub(super) async fn page(visit: Visit) -> Result<Response, Refusal> {
    let site = &visit.services.site;
    let query = url::form_urlencoded::parse(visit.uri.query().unwrap_or_default().as_bytes());
    match query
        .into_owned()
        .find(|(name, _)| name == "token")
        .filter(|_| site.seller.public_url.is_loopback())
    {
        Some((_, token)) => start(&visit, &token).await,
        None => render(&SignIn { site, frame: &visit.frame, problem: None, next: "" }),
    }
}

pub(super) async fn submit(visit: Visit) -> Result<Response, Refusal> {
    start(&visit, visit.field("token")).await
}

async fn start(visit: &Visit, token: &str) -> Result<Response, Refusal> {
    match visit.services.authorizer.load_full().sign_in(token).await {
        Ok(secret) => {
            let is_a_page = |next: &&str| {
                next.starts_with(['/', '?']) && next.bytes().all(|byte| byte.is_ascii_graphic())
            };
            with_cookie(visit, Some(visit.field("next")).filter(is_a_page).unwrap_or_default(), &secret, "")
        }
        Err(refusal) if refusal.code.is_retryable() => Err(refusal),
        Err(refusal) => {
            let page = render(&SignIn {
                site: &visit.services.site,
                frame: &visit.frame,
                problem: Some(&refusal.message),
                next: visit.field("next"),
            })?;
            Ok(reply::with_refusal_headers(refusal.code, page))
        }
    }
}

pub(super) async fn sign_out(visit: Visit) -> Result<Response, Refusal> {
    if let Some(secret) = visit.cookie.as_ref().filter(|_| visit.frame.has_session) {
        visit.services.authorizer.load_full().sign_out(secret).await?;
    }
    with_cookie(&visit, "/sign-in", "", "; Max-Age=0")
}

/// Renders the sign-in form, with the refusal's HTTP status, in place of a page that requires signing in.
pub(super) fn instead(site: &Site, refusal: &Refusal, method: &Method, uri: &Uri) -> Response {
    let address = uri
        .path_and_query()
        .and_then(|address| address.as_str().strip_prefix("/console"))
        .unwrap_or_default();
    let (problem, next) = match *method {
        Method::GET => (None, address),
        // Of the addresses that take forms, only an order's is also a page.
        _ => (
            Some("You were signed out, so nothing was changed. Sign in, and then do it again."),
            if address.starts_with("/orders/") { address } else { "" },
        ),
    };
    let page = SignIn { site, frame: &Frame::of_a_stranger(site), problem, next };
    reply::with_refusal_headers(refusal.code, render(&page).unwrap_or_default())
}

fn with_cookie(visit: &Visit, path: &str, secret: &str, more: &str) -> Result<Response, Refusal> {
    let site = &visit.services.site;
    let is_behind_tls = site.seller.public_url.is_https() && !site.has_admin_address;
    let secure = if is_behind_tls { "; Secure" } else { "" };
    let cookie =
        format!("{COOKIE}={secret}; Path={}/console; HttpOnly; SameSite=Lax{secure}{more}", visit.frame.base);
    let mut response = visit.go_to(path);
    let cookie = HeaderValue::try_from(cookie)
        .map_err(|_| Code::InternalError.because("The cookie could not be written."))?;
    response.headers_mut().extend([
        (header::SET_COOKIE, cookie),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
    ]);
    Ok(response)
}
