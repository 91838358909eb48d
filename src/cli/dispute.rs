//! The `dispute` command, which exports, verifies or stages a purchase's evidence.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use askama::Template as _;
use counterfoil_verify::dispute::{self, DisputeSummary};
use counterfoil_verify::jose::{KeySet, TrustAnchors};
use serde_json::{Value, json};

use super::operator::Target;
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
        #[arg(long, visible_alias = "seller-keys", value_name = "FILE")]
        bundle: Option<PathBuf>,
        /// Require that the mandates were signed with these keys of their issuer: a JWKS, or PEM root certificates
        #[arg(long, value_name = "FILE")]
        issuer_keys: Option<PathBuf>,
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
            Self::Verify { file: path, bundle, issuer_keys, policy, format } => {
                let file: Value = files::read_json(&path)?;
                ensure!(
                    file["format"] == dispute::FORMAT,
                    "{} does not have the format {}; make it with `counterfoil dispute export`",
                    path.display(),
                    dispute::FORMAT
                );
                let policy = policy.as_deref().map(super::ledger::read_policy).transpose()?;
                let pinned = bundle.as_deref().map(super::ledger::read_bundle).transpose()?;
                let issuer = issuer_keys.as_deref().map(read_issuer).transpose()?;
                let review = || {
                    let mut account =
                        dispute::review(&file, pinned.as_ref(), policy.as_ref(), jiff::Timestamp::now())?;
                    if let Some(((keys, roots), rests_on)) = issuer.as_ref().zip(account.sections.last_mut())
                    {
                        dispute::check_issuer(&file, keys, roots)?;
                        rests_on.sentences.push(
                            "The issuer's keys that you gave confirm that it signed the mandates.".into(),
                        );
                    }
                    Ok::<_, dispute::Error>(account)
                };
                match review() {
                    Ok(account) if format == "html" => say!("{}", Page { account }.render()?),
                    Ok(account) => common.report(
                        &json!({"verdict": "valid", "account": account}),
                        tell(&account, pinned.is_some()),
                    ),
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

fn read_issuer(path: &Path) -> anyhow::Result<(KeySet, TrustAnchors)> {
    let text = files::read_text(path)?;
    let issuer = match text.contains("-----BEGIN") {
        true => TrustAnchors::from_pem(&text).map(|roots| (KeySet::default(), roots)),
        false => KeySet::from_jwks(&files::read_json(path)?).map(|keys| (keys, TrustAnchors::default())),
    };
    issuer.with_context(|| path.display().to_string())
}

async fn fetch(url: &str, token: Option<String>, purchase: &str) -> anyhow::Result<(Value, DisputeSummary)> {
    let mut client = Client::new(url, Protocol::Rest)?;
    client.ledger_token = token;
    let name: String = url::form_urlencoded::byte_serialize(purchase.trim().as_bytes()).collect();
    let file = client.get(&format!("/admin/orders/{name}/dispute-file")).await?;
    let account = dispute::review(&file, None, None, jiff::Timestamp::now());
    Ok((file, account.context("the seller's file does not verify")?))
}

fn tell(account: &DisputeSummary, is_pinned: bool) -> String {
    let caveat = if is_pinned {
        ""
    } else {
        " The seller's keys came from the file itself; check them with --bundle."
    };
    plain(&format!(
        "The evidence for the order {} verifies.{caveat}\n\n{}",
        account.order_id,
        account.in_words()
    ))
}
