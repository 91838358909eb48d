//! Payment handlers: how a platform learns to pay, and what each one's token gives the rail.

use anyhow::{Context as _, ensure};
use counterfoil_verify::jose::json::{self, Object};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Release;
use crate::config::{self, GooglePay};
use crate::model::{RailMode, Seller};
use crate::shop::AP2_CREDENTIAL;

const STRIPE: &str = "stripe_payments";
const GOOGLE_PAY: &str = "google_pay";

pub(crate) struct Handlers {
    /// Ours is first.
    pub(super) ids: Vec<&'static str>,
    /// The `payment_handlers` of each release, in the RFC 8785 form that is signed.
    august: Box<RawValue>,
    april: Box<RawValue>,
}

impl Handlers {
    pub fn new(settings: &config::Rail, seller: &Seller, rail: RailMode) -> anyhow::Result<Self> {
        let own = if rail == RailMode::Simulation { "simulation" } else { "stripe" };
        let (mut ids, mut standard) = (vec![own], Object::new());
        if let Some(profile) = &settings.business_profile {
            ids.push(STRIPE);
            standard.insert("com.stripe.payments".into(), stripe(profile, rail)?);
        }
        if let Some(google) = &settings.google_pay {
            ids.push(GOOGLE_PAY);
            standard.insert("com.google.pay".into(), google_pay(google, seller, rail));
        }
        for (name, config) in &settings.handler_config {
            let why = || {
                format!(
                    "rail.handler_config has {name:?}; it may have \"com.stripe.payments\" with rail.business_profile, and \"com.google.pay\" with [rail.google_pay]"
                )
            };
            standard.get_mut(name).with_context(why)?["config"] = config.clone().into();
        }
        let advertise = |release: Release| -> anyhow::Result<_> {
            let ours = json!({
                "id": own,
                "version": release.version(),
                "available_instruments": [{"type": "card"}],
                "config": {"credential_types": ["token", AP2_CREDENTIAL], "livemode": rail.is_live()},
            });
            let name = format!("{}.counterfoil.{own}", namespace(&seller.trust_domain, release));
            let all: Value = standard
                .clone()
                .into_iter()
                .chain([(name, ours)])
                .map(|(name, handler)| (name, json!([handler])))
                .collect();
            Ok(RawValue::from_string(String::from_utf8(json::canonical(&all)?)?)?)
        };
        Ok(Self { august: advertise(Release::August)?, april: advertise(Release::April)?, ids })
    }

    pub(super) fn of(&self, release: Release) -> &RawValue {
        if release == Release::August { &self.august } else { &self.april }
    }

    /// What the rail is to charge for a credential's token, or what that token should have been.
    pub(super) fn chargeable(handler_id: &str, token: &str) -> Result<String, &'static str> {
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
}

/// Our own handler is named under the merchant's domain.
fn namespace(domain: &str, release: Release) -> String {
    let mut labels = domain.rsplit('.').filter(|label| !label.is_empty());
    let Some(top) = labels.next().filter(|top| top.starts_with(|c: char| c.is_ascii_lowercase())) else {
        return "localhost".into();
    };
    let top = if release == Release::April { top.replace(['-', '_'], "") } else { top.replace('_', "") };
    labels.fold(top, |name, label| format!("{name}.{}", release.name_segment(label)))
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
