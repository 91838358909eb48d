//! The `token` command, which signs and prints an operator token.

use anyhow::Context as _;
use counterfoil_verify::jose::json::{members, without_nulls};
use counterfoil_verify::money::Money;
use serde_json::{Value, json};

use super::{Common, Ending};
use crate::config::Config;
use crate::keys::SigningKey;

#[derive(clap::Args)]
pub(super) struct Token {
    /// The name of the token's holder (its sub claim)
    #[arg(long, value_name = "S")]
    subject: String,
    /// The most that all the token's purchases may total, in minor units, so 30000 is EUR 300.00
    #[arg(long, value_name = "N", value_parser = super::common::minor_units)]
    max_amount: Option<u64>,
    /// How long the token stays valid
    #[arg(long, default_value_t = 3600, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    ttl: u32,
    /// What the token allows. Repeat the flag for more. desk means every scope except commerce:purchase
    #[arg(long, default_value = "commerce:purchase", value_parser = ["commerce:purchase", "ledger:read", "orders:read", "orders:write", "stock:write", "desk"])]
    scope: Vec<String>,
    /// The payment instrument to charge, such as a Stripe pm_… id
    #[arg(long, value_name = "ID")]
    instrument: Option<String>,
}

const DESK: &str = "ledger:read orders:read orders:write stock:write";

fn claims(config: &Config, subject: &str, scope: &str, ttl: u32) -> Value {
    let url = &config.public_url;
    let now = jiff::Timestamp::now().as_second();
    json!({"iss": url, "aud": url, "sub": subject, "jti": uuid::Uuid::new_v4(), "iat": now, "exp": now + i64::from(ttl), "scope": scope})
}

pub(super) fn for_reading(operator: &SigningKey, config: &Config) -> anyhow::Result<String> {
    Ok(operator.token("JWT", &claims(config, "operator", "ledger:read", 3600))?)
}

pub(super) fn for_the_desk(operator: &SigningKey, config: &Config) -> anyhow::Result<String> {
    Ok(operator.token("JWT", &claims(config, "demo", DESK, 24 * 3600))?)
}

impl Token {
    pub fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let config = common.config()?;
        let key = config
            .keys()
            .read("operator")
            .context("run this in the seller's folder, after `counterfoil init`")?;
        let mut claims =
            members(claims(&config, &self.subject, &self.scope.join(" ").replace("desk", DESK), self.ttl));
        if self.scope.iter().any(|scope| scope == "commerce:purchase") {
            let cap = Money::new(
                self.max_amount.context("a token that buys needs --max-amount")?,
                config.merchant.currency,
            )?;
            let instrument = self.instrument.map(|id| json!({"type": "card", "id": id}));
            let terms = json!({"currency": cap.currency(), "max_amount": cap.minor(), "payment_instrument": instrument});
            claims.extend(members(without_nulls(terms)));
        }
        let token = key.token("JWT", &claims)?;
        let claims = Value::from(claims);
        common.report(&json!({"token": token, "jti": claims["jti"], "exp": claims["exp"]}), &token);
        if !common.json {
            eprintln!(
                "To revoke it, add {} to policy.revoked_tokens and send the seller SIGHUP.",
                claims["jti"]
            );
        }
        Ok(Ending::Done)
    }
}
