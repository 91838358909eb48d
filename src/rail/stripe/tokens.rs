//! Working out why Stripe refused a shared payment token. Stripe's error has no code when the token is expired, spent
//! or limited to a smaller amount.

use jiff::Timestamp;
use reqwest::Method;
use serde::Deserialize;
use url::form_urlencoded;

use super::amount::to_stripe;
use super::errors::{SHARED_TOKEN, StripeError};
use super::http::Stripe;
use crate::model::{Charge, Decline};
use crate::rail::Priority;

/// Phrases in a Stripe error message that put the blame on the shared payment token, the limited-use card token with
/// which an agent pays.
const TOKEN_STATES: [&str; 11] = [
    "expired",
    "deactivated",
    "revoked",
    "consumed",
    "been used",
    "in use",
    "another payment",
    "exceed",
    "greater than",
    "limit",
    "currency",
];

#[derive(Deserialize)]
struct GrantedToken {
    deactivated_reason: Option<String>,
    usage_limits: Option<UsageLimits>,
}

#[derive(Deserialize)]
struct UsageLimits {
    currency: String,
    max_amount: u64,
    expires_at: Option<i64>,
}

impl GrantedToken {
    fn fault(&self, charge: &Charge) -> Option<&'static str> {
        let limits = self.usage_limits.as_ref();
        match self.deactivated_reason.as_deref() {
            Some("expired") => Some("expired"),
            Some("revoked") => Some("revoked"),
            Some(_) => Some("spent"),
            None if limits?.expires_at.is_some_and(|at| at <= Timestamp::now().as_second()) => {
                Some("expired")
            }
            None if !limits?.currency.eq_ignore_ascii_case(charge.amount.currency().code()) => {
                Some("wrong_currency")
            }
            None => (to_stripe(charge.amount).ok()? > limits?.max_amount).then_some("over_limit"),
        }
    }
}

impl Stripe {
    /// Returns the decline code, if Stripe refused the charge because of its shared payment token (the limited-use card
    /// token with which an agent pays).
    pub(super) async fn token_decline(&self, charge: &Charge, error: &StripeError) -> Option<String> {
        let mut fields = form_urlencoded::parse(charge.request.as_bytes());
        let (_, token) = fields.find(|(name, _)| name == SHARED_TOKEN).filter(|_| error.code.is_none())?;
        let token: String = form_urlencoded::byte_serialize(token.as_bytes()).collect();
        let request = self.request(
            Method::GET,
            &format!("shared_payment/granted_tokens/{token}"),
            self.preview_version(),
        );
        let answer = self.ask(request, Priority::Charge).await.ok();
        let granted = answer.and_then(|answer| GrantedToken::deserialize(answer.body).ok());

        // Fall back on the error message: a token that another payment is using still looks usable, and a restricted
        // key may be unable to read tokens.
        let message = error.message.to_lowercase();
        let names_token = message.contains("token") || message.contains("spt_");
        let is_blamed = names_token && TOKEN_STATES.iter().any(|state| message.contains(state));
        let fault = granted.and_then(|granted| granted.fault(charge)).or(is_blamed.then_some("unusable"))?;
        Some(format!("{}{fault}", Decline::SHARED_TOKEN))
    }
}
