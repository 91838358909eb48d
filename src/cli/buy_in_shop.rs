//! The part of the `buy` command that buys from a UCP shop.

use anyhow::{Context as _, ensure};
use counterfoil_verify::jose::json::{members, without_nulls};
use counterfoil_verify::money::Money;
use serde_json::{Value, json};

use super::buy_terms::{Terms, needs_a_new_offer};
use super::describe::{describe_refusal, list, text};
use super::{Common, plain};
use crate::config::Config;
use crate::model::Country;
use crate::testkit::{
    Agent, Caller, Client, Draft, Form, Outcome, Platform, Wallet, Wanted, Wish, is_about_shipping,
    until_final,
};

#[derive(clap::Args)]
#[command(next_help_heading = "In a shop")]
pub(super) struct InShop {
    /// The id of a product or variant [default: the cheapest in stock, and if possible one that is shipped]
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

impl InShop {
    pub fn is_asked_for(&self) -> bool {
        let Self { item, quantity, code, email, pay } = self;
        item.is_some() || quantity.is_some() || code.is_some() || email.is_some() || pay.is_some()
    }

    fn payer(&self, config: &Config, terms: &Terms) -> Payer {
        self.pay.unwrap_or_else(|| if terms.wants_ap2 { Payer::Ap2 } else { usual_payer(config) })
    }

    /// Whether the command is only to build the checkout, for a person to pay.
    pub fn hands_over(&self, config: &Config, terms: &Terms) -> bool {
        self.payer(config, terms) == Payer::Person
    }

    pub async fn run(
        &self,
        common: &Common,
        config: &Config,
        client: &Client,
        terms: &Terms<'_>,
    ) -> anyhow::Result<Outcome> {
        let payer = self.payer(config, terms);
        ensure!(
            (terms.max_amount.is_none() && !terms.wants_ap2) || payer == Payer::Ap2,
            "--max-amount and --mandate are for --pay ap2"
        );
        ensure!(
            terms.instrument.is_none() || payer != Payer::Person,
            "a person chooses their own card, so leave --instrument out"
        );
        let open_wallet = || terms.task.map_or_else(|| Wallet::open(&config.folder), |task| task.wallet());
        let wallet = (payer == Payer::Ap2).then(open_wallet).transpose()?;
        let caller = match payer {
            Payer::Ap2 => Caller::GuestWithAp2,
            Payer::Platform => Caller::Platform(Platform::open(&config.folder)?),
            Payer::Person => Caller::Guest,
        };
        let agent = Agent { client, caller };
        let mut offers_left = terms.offers();
        let (sold, total) = loop {
            let (cart, checkout) = self.check_out(&agent, config, terms).await?;
            if !can_go_on(&checkout, payer) {
                return Ok(stopped(&checkout, common));
            }
            let line = &cart["line_items"][0];
            let quantity = line["quantity"].as_u64().unwrap_or_default().try_into()?;
            let wanted = terms.wanted(line["item"]["id"].as_str().unwrap_or_default(), quantity);
            if let Err(refusal) = wanted.check(&checkout) {
                common.report(&refusal, describe_refusal(&refusal));
                return Ok(Outcome::NotBought);
            }
            let total = total(&checkout)?;
            if !common.json {
                let line = &checkout["line_items"][0];
                say!(
                    "Checkout: {} × {}, for {total} in all.",
                    line["quantity"],
                    text(&line["item"]["title"])
                );
                list(&checkout["messages"])
                    .filter(|message| message["type"] == "warning")
                    .for_each(|message| say!("{}", text(&message["content"])));
            }
            let body = match &wallet {
                Some(wallet) => under_mandates(client, wallet, &checkout, terms, &wanted).await?,
                None if payer == Payer::Platform => {
                    Platform::paying(&checkout, "token", terms.instrument.unwrap_or("sandbox-card"))
                }
                None => {
                    common.report(
                        &checkout,
                        format!("The person goes on at {}", text(&checkout["continue_url"])),
                    );
                    return Ok(for_the_person(&checkout));
                }
            };
            let path = format!("/checkout-sessions/{}/complete", text(&checkout["id"]));
            let is_pending = |reply: &Value| reply["status"] == "complete_in_progress";
            let reply = until_final(async || agent.post(&path, &body).await, is_pending).await?;
            offers_left -= 1;
            let is_outdated = list(&reply["messages"])
                .map(|message| &message["refusal"])
                .chain([&reply])
                .any(needs_a_new_offer);
            match reply["status"].as_str() {
                Some("completed") => break (reply, total),
                _ if is_outdated && offers_left > 0 => {}
                _ => return Ok(stopped(&reply, common)),
            }
        };
        if let Err(error) = Platform::verify_receipt(client, &sold, total).await {
            eprintln!("counterfoil: {}", plain(&format!("{error:#}")));
            return Ok(for_the_person(&sold));
        }
        let how = if wallet.is_some() { "under AP2 mandates" } else { "without a mandate" };
        let order = text(&sold["order"]["id"]);
        common.report(
            &sold,
            format!("Bought {how}. The receipt verifies. See it with: counterfoil orders show {order}"),
        );
        Ok(Outcome::Bought)
    }

    /// Creates a checkout. Returns the cart that was sent, then the shop's reply.
    async fn check_out(
        &self,
        agent: &Agent<'_>,
        config: &Config,
        terms: &Terms<'_>,
    ) -> anyhow::Result<(Value, Value)> {
        if let Some(order) = terms.task.and_then(|task| task.shop.as_ref()) {
            return Ok((order.checkout.clone(), agent.post("/checkout-sessions", &order.checkout).await?));
        }
        let wish = Wish {
            item: self.item.as_deref(),
            quantity: self.quantity.unwrap_or(1),
            code: self.code.as_deref(),
            email: self.email.as_deref().unwrap_or("buyer@example.com"),
        };
        let shipped_to = config.shipping.iter().flat_map(|option| &option.countries);
        let countries: Vec<_> =
            shipped_to.chain(config.taxes.iter().flat_map(|tax| &tax.country)).map(Country::as_str).collect();
        let mut cart = agent.cart(&wish).await?;
        let checkout = agent.check_out(&mut cart, &countries).await?;
        Ok((cart, checkout))
    }
}

/// Whether `payer` can pay for the checkout. A person can also supply what it lacks.
fn can_go_on(checkout: &Value, payer: Payer) -> bool {
    let is_for_a_person = |message: &Value| {
        is_about_shipping(message)
            || message["severity"].as_str().is_some_and(|how| how.starts_with("requires_buyer"))
    };
    let is_stuck =
        list(&checkout["messages"]).any(|message| message["type"] == "error" && !is_for_a_person(message));
    !is_stuck
        && checkout["totals"].is_array()
        && (payer == Payer::Person || checkout["status"] == "ready_for_complete")
}

fn for_the_person(checkout: &Value) -> Outcome {
    Outcome::NeedsPerson { continue_url: checkout["continue_url"].as_str().map(Into::into) }
}

/// Prints why the shop did not go ahead, and returns what to tell the person.
fn stopped(reply: &Value, common: &Common) -> Outcome {
    let link = reply["continue_url"].as_str().filter(|_| reply["status"] == "requires_escalation");
    common.report(
        reply,
        why_not(reply) + &link.map(|url| format!("\nThe person goes on at {url}")).unwrap_or_default(),
    );
    let needs_person = reply["status"] == "requires_escalation" || reply["status"] == "complete_in_progress";
    if needs_person { for_the_person(reply) } else { Outcome::NotBought }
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
    wanted: &Wanted<'_>,
) -> anyhow::Result<Value> {
    ensure!(
        checkout["ap2"].is_object(),
        "the shop takes no AP2 mandates; make it with `init --shop --sandbox`"
    );
    let signed = Platform::verified(client, checkout).await?;
    wanted.check(&signed.claims).map_err(|refusal| anyhow::anyhow!(describe_refusal(&refusal)))?;
    let draft = Draft::new(wallet).changed(&members(without_nulls(json!({
        "/values/item_id": {"$verbatim": wanted.item},
        "/checkout_root/content/constraints/0/items/0/acceptable_items/0/title": {"$verbatim": checkout["line_items"][0]["item"]["title"]},
        "/values/cap": terms.max_amount,
        "/values/instrument": terms.instrument,
        "/checkout_root/content/constraints/0/items/0/quantity": wanted.quantity,
    }))))?;
    Platform::completion(&draft, &draft.authorize(Form::Ap2, &signed)?, &signed)
}

fn why_not(reply: &Value) -> String {
    let errors = list(&reply["messages"])
        .filter(|message| message["type"] == "error")
        .chain(reply.get("code").map(|_| reply));
    // A refusal repeats the checkout's own error, so it is enough alone.
    let has_refusal = list(&reply["messages"]).any(|message| message.get("refusal").is_some());
    let errors = errors.filter(|error| !has_refusal || error.get("refusal").is_some());
    let lines = errors.map(|error| match error.get("refusal") {
        Some(refusal) => describe_refusal(refusal),
        None => format!("Refused: {}\n{}", text(&error["code"]), text(&error["content"])),
    });
    let lines = lines.reduce(|all, line| all + "\n" + &line);
    lines.unwrap_or_else(|| format!("The checkout is {}.", text(&reply["status"])))
}
