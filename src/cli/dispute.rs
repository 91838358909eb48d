//! The `dispute` and `erase` commands, which export, verify, stage or erase a purchase's evidence.

use std::path::PathBuf;

use anyhow::{Context as _, ensure};
use askama::Template as _;
use counterfoil_verify::dispute::{self, DisputeSummary};
use serde_json::{Value, json};

use super::operator::{self, Target};
use super::{Common, Ending, plain};
use crate::app::App;
use crate::orders::Action;
use crate::orders::dispute::DisputePage as Page;
use crate::testkit::{Client, Protocol};
use crate::util::files;

#[derive(clap::Subcommand)]
pub(super) enum Dispute {
    /// Write one purchase's dispute evidence to standard output. Keep it private, as it holds the buyer's signed
    /// authorizations (mandates)
    Export {
        /// An order's number or id, or its quote id or payment intent id
        purchase: String,
        /// Fetch the file from the running seller at this URL, not from the local store
        #[arg(long)]
        url: Option<String>,
        /// An orders:read token, for --url
        #[arg(long, env = "COUNTERFOIL_TOKEN", hide_env_values = true)]
        token: Option<String>,
        /// The output format: json can be verified; html is a page to print, without the buyer's mandates
        #[arg(long, default_value = "json", value_parser = ["json", "html"])]
        format: String,
    },
    /// Save the evidence in the order's open dispute at Stripe, for a person to read and send
    Stage(Target),
    /// Verify a dispute evidence file with no network or database, and print what it proves
    Verify {
        /// The JSON file that `dispute export` wrote
        file: PathBuf,
        /// Trust only the seller's root keys in this file, saved from /.well-known/spiffe-bundle.json
        #[arg(long, value_name = "FILE")]
        bundle: Option<PathBuf>,
        /// Require cosignatures from the witnesses (outside ledger monitors) that this C2SP policy file names
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
        /// The output format: plain text, or an html page to print
        #[arg(long, default_value = "text", value_parser = ["text", "html"])]
        format: String,
    },
}

impl Dispute {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        match self {
            Self::Export { purchase, url, token, format } => {
                let (file, account) = match url {
                    Some(url) => fetch(&url, token, &purchase).await?,
                    None => {
                        let orders = &App::open_existing(&common.config()?).await?.services.orders;
                        orders.dispute_file(orders.find(&purchase).await?.sale).await?
                    }
                };
                if format == "html" { say!("{}", Page { account }.render()?) } else { say!("{file:#}") }
            }
            Self::Stage(target) => {
                return target
                    .act(
                        Action::StageEvidence,
                        "has its evidence saved at Stripe. Read it there, and send it",
                        common,
                    )
                    .await;
            }
            Self::Verify { file: path, bundle, policy, format } => {
                let file: Value = files::read_json(&path)?;
                ensure!(
                    file["format"] == dispute::FORMAT,
                    "{} does not have the format {}; make it with `counterfoil dispute export`",
                    path.display(),
                    dispute::FORMAT
                );
                let policy = policy.as_deref().map(super::ledger::read_policy).transpose()?;
                let pinned = bundle.as_deref().map(super::ledger::read_bundle).transpose()?;
                match dispute::review(&file, pinned.as_ref(), policy.as_ref(), jiff::Timestamp::now()) {
                    Ok(account) if format == "html" => say!("{}", Page { account }.render()?),
                    Ok(account) => {
                        common.report(&json!({"verdict": "valid", "account": account}), tell(&account))
                    }
                    Err(error) => {
                        let message = format!(
                            "The file does not verify: {}.",
                            format!("{error:#}").trim_end_matches('.')
                        );
                        common.report(&json!({"verdict": "invalid", "message": message}), plain(&message));
                        return Ok(Ending::Refused);
                    }
                }
            }
        }
        Ok(Ending::Done)
    }
}

async fn fetch(url: &str, token: Option<String>, purchase: &str) -> anyhow::Result<(Value, DisputeSummary)> {
    let mut client = Client::new(url, Protocol::Rest)?;
    client.ledger_token = token;
    let name: String = url::form_urlencoded::byte_serialize(purchase.trim().as_bytes()).collect();
    let file = client.get(&format!("/admin/orders/{name}/dispute-file")).await?;
    let account = dispute::review(&file, None, None, jiff::Timestamp::now());
    Ok((file, account.context("the seller's file does not verify")?))
}

fn tell(account: &DisputeSummary) -> String {
    plain(&format!("The evidence for the order {} verifies.\n\n{}", account.order_id, account.in_words()))
}

#[derive(clap::Args)]
pub(super) struct Erase {
    /// An order's number or id, its quote id or payment intent id, or a checkout's id
    purchase: String,
    /// Erase even if the order has not reached your own order system yet, or a dispute is open
    #[arg(long)]
    force: bool,
}

impl Erase {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let app = App::open_existing(&common.config()?).await?;
        let (quote, is_sold) = app.services.erasure.find(&self.purchase).await?;
        let order = is_sold.then(|| quote.order());
        let name = order.as_ref().map_or(quote.to_string(), ToString::to_string);
        let outcome =
            app.services.erasure.erase(quote.clone(), self.force, operator::call(&app, "erase")).await?;
        let mut text = match outcome {
            Ok(true) if is_sold => format!(
                "The private data of {name} is erased. Its ledger entries stay, and its mandate stays spent."
            ),
            Ok(true) => format!(
                "The private data of {name} is erased, and the checkout is closed. Its ledger entries stay."
            ),
            Ok(false) => format!("The private data of {name} had been erased already."),
            Err(hold) => format!("Nothing was erased: {hold}."),
        };
        let copies: Vec<_> = app.location.copies().iter().map(|path| path.display().to_string()).collect();
        if outcome.is_ok() && !copies.is_empty() {
            text += &format!(
                "\nThese copies of the store may still hold it, as may your backups: {}.",
                copies.join(", ")
            );
        }
        let erased = outcome == Ok(true);
        common.report(&json!({"order_id": order, "quote_id": quote, "erased": erased, "copies": copies, "message": text}), text);
        Ok(Ending::of(outcome.is_ok()))
    }
}
