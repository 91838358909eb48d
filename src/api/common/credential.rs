//! Reads and verifies the operator token in a request's `Authorization` header.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use counterfoil_verify::jose::Jws;

use super::request::RequestMeta;
use super::services::Services;
use crate::model::{Code, Operator, Refusal};

fn under<'a>(meta: &'a RequestMeta, scheme: &str) -> Option<&'a str> {
    let (given, value) = meta.authorization.as_deref()?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then_some(value)
}

pub(in crate::api) fn bearer_token(meta: &RequestMeta) -> Option<&str> {
    under(meta, "bearer")
}

/// Returns the request's token, sent either as a bearer token or as the Basic auth password, which programs such as
/// Prometheus use.
fn token(meta: &RequestMeta) -> Option<String> {
    let password = || {
        let pair = String::from_utf8(STANDARD.decode(under(meta, "basic")?).ok()?).ok()?;
        Some(pair.split_once(':')?.1.trim().to_owned())
    };
    under(meta, "bearer").map(Into::into).or_else(password)
}

/// Verifies the request's bearer token and returns the operator (the merchant's staff member or system) that it
/// identifies. Basic auth is refused, because a browser would attach it to requests that other sites trigger.
pub(in crate::api) fn bearer(services: &Services, meta: &RequestMeta) -> Result<Operator, Refusal> {
    let token = under(meta, "bearer")
        .ok_or_else(|| Code::OperatorRequired.because("This is open only to the seller's operator."))?;
    services.authorizer.load_full().operator(token)
}

pub(in crate::api) fn check_ledger_reader(services: &Services, meta: &RequestMeta) -> Result<(), Refusal> {
    let token = token(meta);
    let jws = token.as_deref().and_then(|token| Jws::parse(token).ok());
    let jws = jws.ok_or_else(|| {
        Code::OperatorRequired
            .because("This is open only to the seller's operator, with the scope ledger:read.")
    })?;
    services
        .authorizer
        .load_full()
        .check_token(&jws, "ledger:read")
        .map(drop)
        .map_err(|refusal| Code::OperatorRequired.because(refusal.message))
}
