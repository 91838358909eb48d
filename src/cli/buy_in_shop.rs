//! The part of the `buy` command that buys from a UCP shop.

use anyhow::{Context as _, ensure};
use counterfoil_verify::jose::json::{members, without_nulls};
use counterfoil_verify::money::Money;
use serde_json::{Value, json};

use super::describe::{describe_refusal, list, text};
use super::{Common, Ending, plain};
use crate::config::Config;
use crate::model::Country;
use crate::testkit::{
    Agent, Caller, Client, Draft, Form, Platform, Wallet, Wish, check_lines, is_about_shipping, until_final,
};

#[derive(clap::Args)]
#[command(next_help_heading = "In a shop")]
pub(super) struct InShop {
    /// The id of a product or variant [default: the cheapest in stock]
    #[arg(long, value_name = "ID")]
    item: Option<String>,
    /// The number of units to buy [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    quantity: Option<u32>,
    /// A discount code
    #[arg(long)]
    code: Option<String>,
    /// The buyer's email address [default: buyer@example.com]
    #[arg(long)]
    email: Option<String>,
    /// Who pays for the checkout [default: the first of these that the configuration allows]
    #[arg(long, value_enum)]
    pay: Option<Payer>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Payer {
    /// An agent pays, with AP2 mandates signed by the test authority that `init --shop --sandbox` made
    Ap2,
    /// The test agent platform pays, with its API key and no mandate
    Platform,
    /// A person pays in a browser. The command builds the checkout and prints its link
    Person,
}

/// The payment flags of `buy` that apply to shops as well as to flights.
pub(super) struct Terms<'a> {
    pub max_amount: Option<u64>,
    pub instrument: Option<&'a str>,
    pub wants_ap2: bool,
}

impl InShop {
    pub fn is_asked_for(&self) -> bool {
        let Self { item, quantity, code, email, pay } = self;
        item.is_some() || quantity.is_some() || code.is_some() || email.is_some() || pay.is_some()
    }

    pub async fn run(
        &self,
        common: &Common,
        config: &Config,
        client: &Client,
        terms: Terms<'_>,
    ) -> anyhow::Result<Ending> {
        let payer =
            self.pay.unwrap_or_else(|| if terms.wants_ap2 { Payer::Ap2 } else { usual_payer(config) });
        ensure!(
            (terms.max_amount.is_none() && !terms.wants_ap2) || payer == Payer::Ap2,
            "--max-amount and --mandate are for --pay ap2"
        );
        ensure!(
            terms.instrument.is_none() || payer != Payer::Person,
            "a person chooses their own card, so leave --instrument out"
        );
        let wallet = (payer == Payer::Ap2).then(|| Wallet::open(&config.folder)).transpose()?;
        let caller = match payer {
            Payer::Ap2 => Caller::GuestWithAp2,
            Payer::Platform => Caller::Platform(Platform::open(&config.folder)?),
            Payer::Person => Caller::Guest,
        };
        let agent = Agent { client, caller };
        let email = self.email.as_deref().unwrap_or("buyer@example.com");
        let wish = Wish {
            item: self.item.as_deref(),
            quantity: self.quantity.unwrap_or(1),
            code: self.code.as_deref(),
            email,
        };
        let countries: Vec<_> = config
            .shipping
            .iter()
            .flat_map(|option| &option.countries)
            .chain(config.taxes.iter().flat_map(|tax| &tax.country))
            .map(Country::as_str)
            .collect();
        let mut cart = agent.cart(&wish).await?;
        let item = text(&cart["line_items"][0]["item"]["id"]).to_string();
        let checkout = agent.check_out(&mut cart, &countries).await?;
        let is_for_a_person = |message: &Value| {
            is_about_shipping(message)
                || message["severity"].as_str().is_some_and(|how| how.starts_with("requires_buyer"))
        };
        let is_stuck = list(&checkout["messages"])
            .any(|message| message["type"] == "error" && !is_for_a_person(message));
        if is_stuck
            || !checkout["totals"].is_array()
            || (payer != Payer::Person && checkout["status"] != "ready_for_complete")
        {
            common.report(&checkout, why_not(&checkout));
            return Ok(Ending::Refused);
        }
        if let Err(refusal) = check_lines(&checkout["line_items"], &item, wish.quantity) {
            common.report(&refusal, describe_refusal(&refusal));
            return Ok(Ending::Refused);
        }
        let total = total(&checkout)?;
        if !common.json {
            let line = &checkout["line_items"][0];
            say!("Checkout: {} × {}, for {total} in all.", line["quantity"], text(&line["item"]["title"]));
            list(&checkout["messages"])
                .filter(|message| message["type"] == "warning")
                .for_each(|message| say!("{}", text(&message["content"])));
        }
        let body = match &wallet {
            Some(wallet) => under_mandates(client, wallet, &checkout, &terms, (&item, wish.quantity)).await?,
            None if payer == Payer::Platform => {
                Platform::paying(&checkout, "token", terms.instrument.unwrap_or("sandbox-card"))
            }
            None => {
                common
                    .report(&checkout, format!("The person goes on at {}", text(&checkout["continue_url"])));
                return Ok(Ending::Done);
            }
        };
        let path = format!("/checkout-sessions/{}/complete", text(&checkout["id"]));
        let is_pending = |reply: &Value| reply["status"] == "complete_in_progress";
        let sold = until_final(async || agent.post(&path, &body).await, is_pending).await?;
        if sold["status"] != "completed" {
            common.report(&sold, why_not(&sold));
            return Ok(Ending::Refused);
        }
        if let Err(error) = Platform::verify_receipt(client, &sold, total).await {
            eprintln!("counterfoil: {}", plain(&format!("{error:#}")));
            return Ok(Ending::Refused);
        }
        let how = if wallet.is_some() { "under AP2 mandates" } else { "on the platform's word" };
        let order = text(&sold["order"]["id"]);
        common.report(
            &sold,
            format!("Bought {how}. The receipt verifies. See it with: counterfoil orders show {order}"),
        );
        Ok(Ending::Done)
    }
}

fn usual_payer(config: &Config) -> Payer {
    if config.path("sandbox/authority.pem").exists() && !config.authorities.is_empty() {
        Payer::Ap2
    } else if config.platforms.iter().any(|listed| listed.profile_url.as_str() == Platform::PROFILE_URL) {
        Payer::Platform
    } else {
        Payer::Person
    }
}

fn total(checkout: &Value) -> anyhow::Result<Money> {
    let minor = list(&checkout["totals"])
        .find(|total| total["type"] == "total")
        .and_then(|total| total["amount"].as_u64());
    Ok(Money::new(minor.context("the checkout has no total")?, text(&checkout["currency"]).parse()?)?)
}

async fn under_mandates(
    client: &Client,
    wallet: &Wallet,
    checkout: &Value,
    terms: &Terms<'_>,
    (item, quantity): (&str, u32),
) -> anyhow::Result<Value> {
    ensure!(
        checkout["ap2"].is_object(),
        "the shop takes no AP2 mandates; make it with `init --shop --sandbox`"
    );
    let signed = Platform::verified(client, checkout).await?;
    signed.check_is_for(item, quantity).map_err(|refusal| anyhow::anyhow!(describe_refusal(&refusal)))?;
    let draft = Draft::new(wallet).changed(&members(without_nulls(json!({
        "/values/item_id": {"$verbatim": item},
        "/values/cap": terms.max_amount,
        "/values/instrument": terms.instrument,
        "/checkout_root/content/constraints/0/items/0/quantity": quantity,
    }))))?;
    Platform::completion(&draft, &draft.authorize(Form::Ap2, &signed)?, &signed)
}

fn why_not(reply: &Value) -> String {
    let errors = list(&reply["messages"])
        .filter(|message| message["type"] == "error")
        .chain(reply.get("code").map(|_| reply));
    let lines = errors.map(|error| match error.get("refusal") {
        Some(refusal) => describe_refusal(refusal),
        None => format!("Refused: {}\n{}", text(&error["code"]), text(&error["content"])),
    });
    let lines = lines.reduce(|all, line| all + "\n" + &line);
    lines.unwrap_or_else(|| format!("The checkout is {}.", text(&reply["status"])))
}
