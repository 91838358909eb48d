//! The `buy` command, which makes a purchase as the reference buyer. Shop purchases are in `buy_in_shop.rs`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Context as _;
use counterfoil_verify::jose::json::without_nulls;
use jiff::civil::Date;
use serde_json::{Value, json};

use super::buy_in_shop::InShop;
use super::buy_terms::{Terms, needs_a_new_offer, outcome_of};
use super::describe::{describe_quote, describe_refusal, describe_sale, text};
use super::{Common, Ending};
use crate::config::Config;
use crate::testkit::{
    Answer, Client, Draft, Form, Held, Journey, Outcome, Protocol, Quote, Request, Task, Wallet,
    in_thirty_days, until_final,
};
use crate::util::files;

#[derive(clap::Args)]
pub(super) struct Buy {
    /// The URL of the seller to buy from [default: the configuration's public_url]
    #[arg(long)]
    url: Option<String>,
    /// The departure airport's IATA code
    #[arg(long, default_value = "MAD")]
    origin: String,
    /// The arrival airport's IATA code
    #[arg(long, default_value = "LHR")]
    destination: String,
    /// The departure date, as YYYY-MM-DD [default: in 30 days]
    #[arg(long)]
    date: Option<Date>,
    /// The number of adult passengers
    #[arg(long, default_value_t = 1)]
    adults: u32,
    /// Buy the fastest flight, not the cheapest
    #[arg(long)]
    fastest: bool,
    /// The most that the buyer authorizes, in minor units, so 30000 is EUR 300.00 [default: the price]
    #[arg(long, value_name = "N", value_parser = super::common::minor_units)]
    max_amount: Option<u64>,
    /// The id of the payment method to charge. With simulated payments, ids such as sim_decline act out failures (docs/reference/test-payments.md)
    #[arg(long, value_name = "ID")]
    instrument: Option<String>,
    /// The protocol to call the flight API over
    #[arg(long = "door", value_name = "DOOR", value_enum, default_value_t = Protocol::Rest)]
    protocol: Protocol,
    /// How the buyer proves that it may spend [default: ap2, or jws with --intent]
    #[arg(long, value_enum)]
    mandate: Option<Form>,
    /// Buy for an absent person, within the spending rules in this file: a KATA intent or an AP2 v0.1 Intent Mandate.
    /// Repeat the flag to give one of each
    #[arg(long, value_name = "FILE")]
    intent: Vec<PathBuf>,
    /// If the seller asks for the person's confirmation, approve the quote for them and retry with a mandate for that
    /// exact quote (cart stage)
    #[arg(long, requires = "intent")]
    confirm: bool,
    /// The operator token for `--mandate token` [default: one made with this seller's operator key]
    #[arg(long, env = "COUNTERFOIL_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Save the signed AP2 checkout and payment mandates to a file for `counterfoil verify` (flights only)
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Do the task in this file, as `test-agent` writes it, in place of what the other flags ask for
    #[arg(long, value_name = "FILE", env = "COUNTERFOIL_TASK")]
    task: Option<PathBuf>,
    #[command(flatten)]
    in_shop: InShop,
}

impl Buy {
    pub async fn run(mut self, common: &Common) -> anyhow::Result<Ending> {
        let task: Option<Task> = self.task.as_deref().map(files::read_json).transpose()?;
        let config = if task.is_some() { Config::default() } else { common.config()? };
        if let Some(task) = &task {
            (self.url, self.max_amount, self.instrument) =
                (Some(task.url.clone()), Some(task.limit.minor()), Some(task.instrument.clone()));
        }
        let client = Client::new(self.url.as_deref().unwrap_or(config.public_url.as_str()), self.protocol)?;
        let terms = Terms {
            max_amount: self.max_amount,
            instrument: self.instrument.as_deref(),
            wants_ap2: self.mandate.is_some() || task.is_some(),
            task: task.as_ref(),
        };
        let is_in_a_shop = match &task {
            Some(task) => task.shop.is_some(),
            None => {
                let is_ours = self.url.as_ref().is_none_or(|url| config.public_url.is(url.as_str()));
                self.in_shop.is_asked_for() || (is_ours && !config.sells_flights())
            }
        };
        let outcome = if is_in_a_shop {
            self.check_suits_a_shop(&config)?;
            self.in_shop.run(common, &config, &client, &terms).await?
        } else {
            self.buy_a_flight(common, &config, &client, &terms).await?
        };
        if let Some(task) = &task {
            task.report(&client, &outcome).await?;
        }
        let hands_over = is_in_a_shop && self.in_shop.hands_over(&config, &terms);
        Ok(Ending::of(if hands_over { outcome != Outcome::NotBought } else { outcome == Outcome::Bought }))
    }

    async fn buy_a_flight(
        &self,
        common: &Common,
        config: &Config,
        client: &Client,
        terms: &Terms<'_>,
    ) -> anyhow::Result<Outcome> {
        let intents = self.intents()?;
        let wallet = match terms.task {
            Some(task) => task.wallet()?,
            None if self.form() == Form::Token => Wallet::unknown()?.with_operator(&config.keys().0),
            None => Wallet::open(&config.folder)?,
        };
        let refused = |refusal: Value| {
            common.report(&refusal, describe_refusal(&refusal));
            Ok(outcome_of(&refusal))
        };
        let journey = terms.task.and_then(|task| task.flight.clone()).unwrap_or_else(|| self.journey());
        // Build the allowed item from the request. Taking it from the quote would allow whatever the seller offers.
        let item = journey.item_id();
        let correlation_id = uuid::Uuid::new_v4();
        let mut search = json!(journey);
        search["correlation_id"] = json!(correlation_id);
        let draft = Draft::new(&wallet)
            .set("/input/correlation_id", json!(correlation_id))?
            .set("/values/item_id", json!({"$verbatim": item}))?;

        let mut offers_left = terms.offers();
        let (reply, request, quote) = loop {
            let mut quotes = match client.search(search.clone()).await? {
                Ok(quotes) => quotes.into_iter(),
                Err(refusal) => return refused(refusal),
            };
            let quote = if self.fastest { quotes.next_back() } else { quotes.next() }
                .context("the seller offered nothing")?;
            if let Err(mismatch) = terms.wanted(&item, 1).check(&quote.claims) {
                return refused(mismatch);
            }
            if !common.json {
                say!("Quote, verified through the seller's SVID: {}", describe_quote(&quote));
            }
            let request_under = |form, is_confirmed| {
                let draft = intents.iter().try_fold(draft.clone(), |draft, (claim, intent)| {
                    draft.with_intent(claim, intent, is_confirmed)
                });
                self.request(draft?, form, &quote)
            };
            let mut request = request_under(self.form(), false)?;
            if let Some(path) = &self.save {
                let mut case = case_file(client, &wallet, &request, &quote).await?;
                case["merchant_category"] = json!(config.merchant.category);
                case["merchant_refundable"] = json!(config.merchant.refundable);
                crate::keys::write_new_secret(path, format!("{case:#}\n").as_bytes())?;
            }
            let mut answer = call_until_final(client, &request, common).await?;
            if let Err(refusal) = &answer
                && self.confirm
                && refusal["error"]["code"] == "confirmation_required"
            {
                if !common.json {
                    say!("{}\nConfirming it for the person.", describe_refusal(refusal));
                }
                request = request_under(Form::Jws, true)?;
                answer = call_until_final(client, &request, common).await?;
            }
            offers_left -= 1;
            match answer {
                Ok(reply) => break (reply, request, quote),
                Err(refusal) if offers_left > 0 && needs_a_new_offer(&refusal) => {}
                Err(refusal) => return refused(refusal),
            }
        };
        if let Err(error) = client.verify_receipts(&reply, &request, &quote).await {
            eprintln!("counterfoil: {}", super::plain(&format!("{error:#}")));
            return Ok(Outcome::NeedsPerson { continue_url: None });
        }
        let sale = describe_sale(&reply, &quote);
        common.report(
            &reply,
            format!("{sale}\nThe receipts verify. See it all with: counterfoil ledger show {correlation_id}"),
        );
        Ok(Outcome::Bought)
    }

    fn journey(&self) -> Journey {
        Journey {
            origin: self.origin.to_uppercase(),
            destination: self.destination.to_uppercase(),
            departure_date: self.date.unwrap_or_else(in_thirty_days),
            adults: self.adults,
        }
    }

    fn check_suits_a_shop(&self, config: &Config) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.url.is_some() || config.has_shop(),
            "this seller has no shop; set catalog.products"
        );
        anyhow::ensure!(
            self.form() == Form::Ap2
                && self.protocol == Protocol::Rest
                && self.intent.is_empty()
                && self.save.is_none(),
            "--door, --intent, --save and --mandate jws or token are for flights; in a shop, choose with --pay"
        );
        Ok(())
    }

    fn form(&self) -> Form {
        self.mandate.unwrap_or(if self.intent.is_empty() { Form::Ap2 } else { Form::Jws })
    }

    /// Reads the buyer's spending rules from the `--intent` files. Returns each document keyed by the name of the JWT
    /// claim that will carry it in the mandate.
    fn intents(&self) -> anyhow::Result<BTreeMap<&'static str, Value>> {
        let mut intents = BTreeMap::new();
        for path in &self.intent {
            let (intent, document) = super::intent::read(path)?;
            let claim = match (self.form(), intent.is_kata()) {
                (Form::Jws | Form::Ap2, true) => "intent",
                (Form::Jws | Form::Ap2, false) => "intent_mandate",
                _ => anyhow::bail!("that kind of authorization cannot carry this intent; use --mandate jws"),
            };
            anyhow::ensure!(
                intents.insert(claim, document).is_none(),
                "give at most one intent of each kind"
            );
        }
        Ok(intents)
    }

    fn request(&self, mut draft: Draft, form: Form, quote: &Quote) -> anyhow::Result<Request> {
        for (name, value) in counterfoil_verify::jose::json::members(without_nulls(
            json!({"cap": self.max_amount, "instrument": self.instrument}),
        )) {
            draft = draft.set(&format!("/values/{name}"), value)?;
        }
        match (&self.token, form) {
            (Some(token), Form::Token) => draft.present(&Held::Token(token.clone()), quote),
            _ => draft.request(form, quote),
        }
    }
}

async fn call_until_final(client: &Client, request: &Request, common: &Common) -> anyhow::Result<Answer> {
    let is_pending = |answer: &Answer| {
        let pending = answer.as_ref().err().filter(|refusal| refusal["error"]["retryable"] == true);
        if let Some(refusal) = pending
            && !common.json
        {
            say!("{} Repeating the call.", text(&refusal["error"]["message"]));
        }
        pending.is_some()
    };
    Ok(match until_final(async || client.call(request).await, is_pending).await? {
        Err(refusal) if refusal["error"]["original"].is_object() => Ok(refusal["error"]["original"].clone()),
        answer => answer,
    })
}

async fn case_file(
    client: &Client,
    wallet: &Wallet,
    request: &Request,
    quote: &Quote,
) -> anyhow::Result<Value> {
    let pair = request.input.get("mandate_ap2").context("--save is for --mandate ap2")?;
    Ok(json!({
        "now": jiff::Timestamp::now().as_second(),
        "issuer_jwks": {"keys": [wallet.authority.public().published("sig")]},
        "expected_aud": quote.seller,
        "expected_nonce": quote.claims["id"],
        "seller_jwk": client.get("/.well-known/spiffe-svid.json").await?["public_jwk"],
        "checkout_jwt": quote.jws,
        "checkout_chain": pair["checkout"],
        "payment_chain": pair["payment"],
    }))
}
