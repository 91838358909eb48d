//! The Stripe checks of `counterfoil doctor`: the API key, webhooks, the clock, and test payments.

use std::time::Duration;

use anyhow::ensure;
use counterfoil_verify::jose::CLOCK_SKEW_SECONDS;
use jiff::Timestamp;
use url::Url;

use super::rehearsal::Rehearsal;
use super::{Stripe, StripeEvents};
use crate::config::{Config, RailKind};
use crate::model::Seller;
use crate::model::diagnosis::{Check, Finding};
use crate::rail::Rail as _;

/// Checks Stripe's API key, the webhook setup and this machine's clock. `post` sends a JSON body with one header to the
/// running server.
pub(crate) async fn examine(
    config: &Config,
    post: impl AsyncFn(&str, (&str, String), &'static str) -> anyhow::Result<()>,
) -> Vec<Finding> {
    let unchecked = || {
        Check::Clock.warning("it was not checked, since Stripe gives the time", "mend Stripe's finding first")
    };
    if config.hands_over() {
        return vec![Check::Stripe.ok("it is not needed, since buyers pay at the shop's own checkout")];
    } else if config.rail.kind == RailKind::Simulation {
        let remedy = "set rail.kind = \"stripe\", and STRIPE_SECRET_KEY";
        return vec![
            Check::Stripe.fault("the rail is the simulation, so orders are taken and no money moves", remedy),
            unchecked(),
        ];
    }
    let stripe = match client(config) {
        Ok(stripe) => stripe,
        Err(error) => {
            return vec![
                Check::Stripe.fault(error, "give this command the seller's environment"),
                unchecked(),
            ];
        }
    };
    let (key, events, time) = tokio::join!(key(&stripe), events(config, &stripe, post), stripe.time());
    let elsewhere = config.rail.base_url.iter().filter(|url| url.host() != "api.stripe.com").map(|url| {
        Check::Stripe.warning(
            format!("rail.base_url sends Stripe's calls to {url}"),
            "remove it, unless that is a stand-in or a proxy that you mean",
        )
    });
    elsewhere.chain([key, events, time.map_or_else(unchecked, clock)]).collect()
}

/// Returns the mode of the configured payment processor. `None` if Stripe's API key is missing or malformed.
pub(crate) fn configured_mode(config: &Config) -> Option<crate::model::RailMode> {
    match config.rail.kind {
        RailKind::Simulation => Some(crate::model::RailMode::Simulation),
        RailKind::Stripe => Stripe::mode_of(config.environment.stripe_secret_key.as_ref()?),
    }
}

fn client(config: &Config) -> anyhow::Result<Stripe> {
    Stripe::new(&config.rail, config.environment.stripe_secret_key.clone())
}

async fn key(stripe: &Stripe) -> Finding {
    if let Err(why) = stripe.check_access().await {
        let remedy = "set STRIPE_SECRET_KEY to a key that may write PaymentIntents, Checkout Sessions, refunds and disputes";
        return Check::Stripe.fault(why, remedy);
    }
    match (stripe.mode().is_live(), stripe.takes_charges().await) {
        (false, _) => Check::Stripe.warning(
            "the key works, and is a test key, so no real money moves",
            "set the live key, once `counterfoil doctor --rehearse` has passed",
        ),
        (true, Some(false)) => Check::Stripe
            .fault("the account cannot take charges yet", "finish activating it in Stripe's dashboard"),
        (true, _) => Check::Stripe.ok("the live key works"),
    }
}

async fn events(
    config: &Config,
    stripe: &Stripe,
    post: impl AsyncFn(&str, (&str, String), &'static str) -> anyhow::Result<()>,
) -> Finding {
    let url = format!("{}{}", config.public_url, StripeEvents::PATH);
    let add = format!(
        "add the endpoint {url} in Stripe's dashboard, with the events {}",
        StripeEvents::NEEDED.join(", ")
    );
    let Some(secret) = &config.environment.stripe_webhook_secret else {
        let remedy = format!("{add}. Then set STRIPE_WEBHOOK_SECRET");
        return match config.poll_seconds() {
            0 => Check::Events.fault("with no events and no polling, a dispute would go unnoticed", remedy),
            _ => Check::Events.warning("there are none, so refunds and disputes are only polled for", remedy),
        };
    };
    let delivered = async {
        let body = r#"{"type": "doctor"}"#;
        let signature = StripeEvents::new(secret)?.sign(body.as_bytes(), Timestamp::now());
        post(&url, (StripeEvents::SIGNATURE_HEADER, signature), body).await
    };
    if let Err(error) = delivered.await {
        return Check::Events.fault(error, "start the seller with this STRIPE_WEBHOOK_SECRET");
    }
    match stripe.events_sent_to(&url).await.map(|sent| StripeEvents::missing(&sent)) {
        Ok(missing) if missing.is_empty() => Check::Events
            .ok("Stripe has the endpoint. Only its first event can prove that the secret is the right one"),
        Ok(missing) => Check::Events.warning(
            format!("no snapshot endpoint sends {} here", missing.join(", ")),
            format!("{add}. A destination for thin events works too, and is not checked"),
        ),
        Err(why) => Check::Events.warning(format!("Stripe's endpoints could not be listed: {why}"), add),
    }
}

/// Checks this machine's clock against Stripe's time. The limit is half the clock skew allowed when verifying signed
/// tokens, which leaves the other half for the token issuer's clock.
fn clock(stripes: Timestamp) -> Finding {
    let off = Timestamp::now().as_second().abs_diff(stripes.as_second());
    let what = format!("this machine is {off} s from Stripe's time");
    if off > CLOCK_SKEW_SECONDS.unsigned_abs() / 2 {
        Check::Clock.fault(what, "turn on NTP, as with `timedatectl set-ntp true`")
    } else {
        Check::Clock.ok(what)
    }
}

/// Makes and refunds test payments at Stripe, and returns a finding for each way of paying. `show` receives the URL of
/// a hosted payment page, which a person then has `time_limit` to pay.
pub(crate) async fn rehearse(
    config: &Config,
    seller: Seller,
    time_limit: Duration,
    show: impl Fn(&Url),
) -> anyhow::Result<Vec<Finding>> {
    ensure!(
        config.rail.kind == RailKind::Stripe,
        "--rehearse pays through Stripe, so set rail.kind = \"stripe\""
    );
    let rehearsal = Rehearsal::new(client(config)?, seller)?;
    let judge = |path: &str, outcome: Result<(), String>| {
        match outcome {
        Ok(()) => Check::Rehearsal.ok(path),
        Err(why) => Check::Rehearsal.fault(
            format!("{path}: {why}"),
            "read that request in the log of Stripe's dashboard. If it names the API's version, set rail.api_version",
        ),
    }
    };
    let mut found = vec![
        judge("a card is charged, found and refunded", rehearsal.card().await),
        judge("a declined card is known as declined", rehearsal.declined_card().await),
    ];
    if config.rail.google_pay.is_some() {
        found.push(judge(
            "a card token, as from Google Pay, is charged and refunded",
            rehearsal.card_token().await,
        ));
    }
    // Stripe offers shared payment tokens only in some countries, and most shops can do without them.
    let shared_token = rehearsal.shared_token().await;
    let has_shared_tokens = shared_token.is_ok();
    found.push(match (shared_token, &config.rail.business_profile) {
        (Err(why), None) => Check::Rehearsal.warning(
            format!("a shared payment token cannot be charged: {why}"),
            "ask Stripe for access, if agents are to pay with them",
        ),
        (outcome, _) => judge("a shared payment token is charged and refunded", outcome),
    });
    if has_shared_tokens {
        found.push(judge(
            "a spent token and one that is too small are known as declined",
            rehearsal.unusable_tokens().await,
        ));
    }
    if config.checkout.pay_page {
        found.push(judge(
            "an authorization is captured and refunded, and another is released",
            rehearsal.capture().await,
        ));
        found.push(judge("Stripe's page opens, and can be closed", rehearsal.unpaid_page().await));
        found.push(match time_limit.is_zero() {
            true => Check::Rehearsal.warning(
                "only a person can pay on Stripe's page",
                "add --wait 300, and pay there with the card 4242 4242 4242 4242",
            ),
            false => judge(
                "a payment on Stripe's page is captured and refunded",
                rehearsal.paid_page(time_limit, show).await,
            ),
        });
    }
    Ok(found)
}
