//! The standard UCP payment handlers whose tokens Stripe can charge: Stripe's own handler, and Google Pay.

use anyhow::ensure;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::config::{self, GooglePay};
use crate::model::{RailMode, Seller};

const STRIPE: &str = "stripe_payments";
const GOOGLE_PAY: &str = "google_pay";

/// A way to pay that the seller accepts, such as Google Pay, as advertised to agents in its Universal Commerce Protocol
/// (UCP) profile.
pub(crate) struct Handler {
    pub id: &'static str,
    /// The reverse-domain name that the payment handler is listed under, such as `com.google.pay`.
    pub name: &'static str,
    pub description: Value,
}

/// Returns the ways to pay (payment handlers), such as Google Pay, that the settings offer to agents. An entry in
/// `rail.handler_config` replaces that handler's default configuration.
pub(crate) fn configured(
    settings: &config::Rail,
    seller: &Seller,
    rail: RailMode,
) -> anyhow::Result<Vec<Handler>> {
    let mut handlers = Vec::new();
    if let Some(profile) = &settings.business_profile {
        handlers.push(Handler {
            id: STRIPE,
            name: "com.stripe.payments",
            description: stripe(profile, rail)?,
        });
    }
    if let Some(google) = &settings.google_pay {
        handlers.push(Handler {
            id: GOOGLE_PAY,
            name: "com.google.pay",
            description: google_pay(google, seller, rail),
        });
    }
    for (name, config) in &settings.handler_config {
        let Some(handler) = handlers.iter_mut().find(|handler| handler.name == name) else {
            anyhow::bail!(
                "rail.handler_config has {name:?}; it may have \"com.stripe.payments\" with rail.business_profile, and \"com.google.pay\" with [rail.google_pay]"
            );
        };
        handler.description["config"] = config.clone().into();
    }
    Ok(handlers)
}

/// Whether `id` looks like a Stripe payment method or token, which could be used to pay.
pub(crate) fn is_credential(id: &str) -> bool {
    ["pm_", "spt_", "tok_"].iter().any(|prefix| id.starts_with(prefix))
}

/// Extracts the Stripe id to charge from a `token` that an agent sent for a way to pay (`handler_id`), such as Google
/// Pay. The error describes the token that was expected.
pub(crate) fn chargeable(handler_id: &str, token: &str) -> Result<String, &'static str> {
    #[derive(Deserialize)]
    struct CardToken {
        id: String,
    }
    match handler_id {
        STRIPE if !token.starts_with("spt_") => Err("a shared payment token, spt_…"),
        GOOGLE_PAY => {
            let id = serde_json::from_str(token).map_or_else(|_| token.into(), |CardToken { id }| id);
            Some(id)
                .filter(|id| id.starts_with("tok_"))
                .ok_or("Stripe's token as Google Pay gives it: JSON text whose id is tok_…")
        }
        _ => Ok(token.into()),
    }
}

fn stripe(profile: &str, rail: RailMode) -> anyhow::Result<Value> {
    ensure!(
        profile.starts_with("profile_"),
        "rail.business_profile is the id of your Stripe profile, which starts with profile_"
    );
    Ok(json!({
        "id": STRIPE,
        "version": "2026-06-25",
        "spec": "https://docs.stripe.com/agentic-commerce/protocols/ucp/stripe-payments-handler",
        "schema": "https://ucp.stripe.com/payments/2026-06-25/schema.json",
        "available_instruments": [{"type": "card"}, {"type": "link", "config": {"business_profile": profile}}],
        "config": {"environment": if rail.is_live() { "livemode" } else { "testmode" }, "business_profile": profile},
    }))
}

fn google_pay(
    GooglePay { merchant_id, publishable_key }: &GooglePay,
    seller: &Seller,
    rail: RailMode,
) -> Value {
    let environment = if rail.is_live() { "PRODUCTION" } else { "TEST" };
    let tokenization = json!({"gateway": "stripe", "stripe:version": "2018-10-31", "stripe:publishableKey": publishable_key});
    json!({
        "id": GOOGLE_PAY,
        "version": "2026-01-23",
        "spec": "https://pay.google.com/gp/p/ucp/2026-01-23/",
        "schema": "https://pay.google.com/gp/p/ucp/2026-01-23/schemas/config.json",
        "available_instruments": [{"type": "card"}],
        "config": {
            "api_version": 2,
            "api_version_minor": 0,
            "environment": environment,
            "merchant_info": {"merchant_id": merchant_id, "merchant_name": seller.name, "merchant_origin": seller.public_url.host()},
            "allowed_payment_methods": [{
                "type": "CARD",
                "parameters": {"allowed_auth_methods": ["PAN_ONLY", "CRYPTOGRAM_3DS"], "allowed_card_networks": ["AMEX", "DISCOVER", "MASTERCARD", "VISA"]},
                "tokenization_specification": {"type": "PAYMENT_GATEWAY", "parameters": tokenization},
            }],
        },
    })
}
