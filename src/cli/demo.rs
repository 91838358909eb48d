//! The `demo` command, which starts a temporary seller and narrates purchases and refusals against it.

use std::net::SocketAddr;

use anyhow::{Context as _, bail, ensure};
use serde_json::{Value, json};

use super::describe::{describe_quote, describe_refusal, describe_sale, text};
use super::ledger::{self, Source};
use super::sandbox::Sandbox;
use super::{Common, Ending, init, serve};
use crate::config::Config;
use crate::model::Filter;
use crate::testkit::{Client, Draft, Form, Platform, Protocol, Quote, Request, in_thirty_days};

#[derive(clap::Args)]
pub(super) struct Demo {
    /// Keep the demo's seller running afterwards, until Ctrl-C
    #[arg(long)]
    serve: bool,
    /// The IP address and port to listen on [default: 127.0.0.1:8787 with --serve, else any free port]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
}

/// Runs the demo's steps, and prints each as a numbered paragraph.
struct Story<'a> {
    common: &'a Common,
    client: Client,
    chapter: u32,
}

impl Demo {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let listen =
            self.listen.unwrap_or_else(|| ([127, 0, 0, 1], if self.serve { 8787 } else { 0 }).into());
        let stop = serve::stop_signal()?;
        let mut platform = None;
        let tables = |wallet: &_, folder: &_| {
            let (made, table) = Platform::create(folder, true)?;
            platform = Some(made);
            let open = "[fares]\nsource = \"fixture\"\n\n[ledger]\naccess = \"public\"\n";
            Ok([open, &init::sandbox_tables(wallet), init::shop_tables(folder)?, &table].concat())
        };
        let stage = Sandbox::start(listen, tables).await?;
        let mut story = Story { common, client: Client::new(stage.url(), Protocol::Rest)?, chapter: 0 };
        let id = &stage.app.services.keyring.instance().document.spiffe_id;
        story.tell(
            "A seller starts, with sandbox keys and a rail that moves no money",
            format!("{}\n{id}", stage.url()),
        );
        story.flight(&Draft::new(&stage.wallet)).await?;
        story.escalation(&Draft::new(&stage.wallet)).await?;
        let platform = platform.context("the shop has no platform")?;
        story.shop(&platform, &Draft::new(&stage.wallet)).await?;
        story.audit().await?;

        if self.serve {
            let page = story.checkout_page(&platform).await?;
            let config = stage.config_file.display();
            let token = super::token::for_the_desk(
                &stage.app.services.keyring.shared().operator,
                &Config::load(Some(&stage.config_file))?,
            )?;
            let next = format!(
                "Pay as a person: {page}\nWork the order desk: {}/console/sign-in?token={token}\nBuy as an agent: counterfoil buy --config {config}",
                stage.url()
            );
            story.tell("The seller stays up until Ctrl-C, and is then deleted. Try these", next);
            stop.await;
        }
        stage.finish().await?;
        Ok(Ending::Done)
    }
}

impl Story<'_> {
    fn tell(&mut self, heading: &str, detail: String) {
        self.chapter += 1;
        let told = format!("{}. {heading}\n   {}\n", self.chapter, detail.replace('\n', "\n   "));
        self.common.report(&json!({"step": self.chapter, "title": heading, "detail": detail}), told);
    }

    async fn quote(&self) -> anyhow::Result<Quote> {
        let search = json!({"origin": "MAD", "destination": "LHR", "departure_date": in_thirty_days()});
        self.client
            .search(search)
            .await?
            .ok()
            .and_then(|quotes| quotes.into_iter().next())
            .context("the search was refused")
    }

    async fn buy(&self, request: &Request, quote: &Quote) -> anyhow::Result<String> {
        let reply = self
            .client
            .call(request)
            .await?
            .map_err(|refusal| anyhow::anyhow!(describe_refusal(&refusal)))?;
        self.client.verify_receipts(&reply, request, quote).await?;
        Ok(format!("{}\nThe seller's receipts verify.", describe_sale(&reply, quote)))
    }

    async fn refused(&self, request: &Request, code: &str) -> anyhow::Result<Value> {
        match self.client.call(request).await? {
            Err(refusal) if refusal["error"]["code"] == code => Ok(refusal),
            other => bail!("the seller should have answered {code}, and answered {other:?}"),
        }
    }

    async fn flight(&mut self, draft: &Draft<'_>) -> anyhow::Result<()> {
        let quote = self.quote().await?;
        self.tell(
            "An agent searches, and verifies the signed quote through the seller's SVID",
            describe_quote(&quote),
        );

        let too_low = draft.clone().set("/values/cap", json!("$total-1000"))?.request(Form::Ap2, &quote)?;
        let refusal = self.refused(&too_low, "amount_exceeds_cap").await?;
        self.tell("It tries an AP2 mandate whose cap is too low", describe_refusal(&refusal));

        let held = draft.authorize(Form::Ap2, &quote)?;
        let request = draft.present(&held, &quote)?;
        let sale = self.buy(&request, &quote).await?;
        self.tell("With a mandate that covers the fare, it passes all ten checks", sale);

        let refusal = self.refused(&request, "mandate_consumed").await?;
        ensure!(
            refusal["error"]["original"]["receipt_jws"].is_string(),
            "the repeat did not get its receipt"
        );
        self.tell(
            "It repeats the call, as if the reply had been lost",
            "Nothing is charged, and it gets the first receipt back.".into(),
        );

        let refusal = self.refused(&draft.present(&held, &self.quote().await?)?, "mandate_consumed").await?;
        self.tell("It replays the spent mandate on a new quote", describe_refusal(&refusal));
        Ok(())
    }

    async fn escalation(&mut self, draft: &Draft<'_>) -> anyhow::Result<()> {
        let quote = self.quote().await?;
        let seen = serde_json::Number::from(quote.total().minor() / 100 - 10);
        let intent = json!({
            "intent_id": "london-trip", "purpose": "purchase", "version": 1, "category": "travel", "currency": "EUR",
            "natural_language_source": "Book Madrid to London at the price I saw",
            "price_expectation": {"quoted_price": seen},
        });
        let request =
            |is_confirmed| draft.with_intent("intent", &intent, is_confirmed)?.request(Form::Jws, &quote);
        let refusal = self.refused(&request(false)?, "confirmation_required").await?;
        self.tell(
            "A person leaves an intent and goes away, and the fare is higher than the one they saw",
            describe_refusal(&refusal),
        );
        let sale = self.buy(&request(true)?, &quote).await?;
        self.tell("The agent asks them, and returns with a mandate for this very quote", sale);
        Ok(())
    }

    async fn shop(&mut self, platform: &Platform, draft: &Draft<'_>) -> anyhow::Result<()> {
        let found = platform.post(&self.client, "/catalog/search", &json!({"query": "blue mugs"})).await?;
        let product = &found["products"][0];
        let address = json!({"street_address": "Calle Mayor 1", "postal_code": "28013", "address_locality": "Madrid", "address_country": "ES"});
        let cart = json!({
            "line_items": [{"item": {"id": product["id"]}, "quantity": 1}],
            "buyer": {"email": "buyer@example.com", "last_name": "Buyer"},
            "fulfillment": {"methods": [{"type": "shipping", "destinations": [address]}]},
        });
        let checkout = platform.post(&self.client, "/checkout-sessions", &cart).await?;
        let signed = Platform::verified(&self.client, &checkout).await?;
        let path = format!("/checkout-sessions/{}/complete", text(&checkout["id"]));
        let offer = format!(
            "{}, shipped to Madrid, for {}. The shop's signatures verify.",
            text(&product["title"]),
            signed.total()
        );
        self.tell(
            "The seller is also a UCP shop. A platform searches its catalog, and builds a checkout",
            offer,
        );

        let completion = Platform::completion(draft, &draft.authorize(Form::Ap2, &signed)?, &signed)?;
        let mut bogus = completion.clone();
        bogus["ap2"]["checkout_mandate"] = json!("not.a.mandate");
        let refusal = &platform.post(&self.client, &path, &bogus).await?["messages"][0]["refusal"];
        ensure!(refusal["error"]["code"] == "mandate_invalid", "the shop should have refused the mandate");
        self.tell("It sends the text not.a.mandate as its mandate", describe_refusal(refusal));

        let completed = platform.post(&self.client, &path, &completion).await?;
        ensure!(completed["status"] == "completed", "the shop answered {}", completed["messages"]);
        self.tell(
            "With real mandates, it passes the same checks as the flight",
            format!("The order is {}.", text(&completed["order"]["id"])),
        );
        Ok(())
    }

    async fn checkout_page(&self, platform: &Platform) -> anyhow::Result<String> {
        let found = platform.post(&self.client, "/catalog/search", &json!({"query": "tea"})).await?;
        let cart = json!({"line_items": [{"item": {"id": found["products"][0]["id"]}, "quantity": 1}]});
        let checkout = platform.post(&self.client, "/checkout-sessions", &cart).await?;
        checkout["continue_url"].as_str().map(str::to_owned).context("the shop made no checkout")
    }

    async fn audit(&mut self) -> anyhow::Result<()> {
        let mut lines = Vec::new();
        Source::Url(self.client.clone(), Default::default())
            .each(Filter::default(), |entry, _| lines.push(ledger::headline(entry)))
            .await?;
        let audit =
            ledger::audit(&mut Source::Url(self.client.clone(), Default::default()), &Default::default())
                .await??
                .audit;
        lines.push(format!(
            "All {} entries verify: hashes, links, signatures and the signed checkpoint.",
            audit.entries
        ));
        self.tell("Every call is in the ledger, which anyone can check", lines.join("\n"));
        Ok(())
    }
}
