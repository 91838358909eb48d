//! The `verify` command, which verifies mandates, envelopes, quotes and receipts without buying anything.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, anyhow, ensure};
use counterfoil_verify::jose::json::{self, Object};
use counterfoil_verify::report::Missing;
use counterfoil_verify::request::{self, Outcome, Verdict};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Common, Ending, plain};
use crate::app::App;
use crate::testkit::{Client, Protocol};
use crate::util::files;

#[derive(clap::Args)]
pub(super) struct Verify {
    /// What to verify: a file, a token, or - for standard input. A file may hold a create_checkout body, a mandate
    /// pair, a mandate_jws, an envelope, a quote, a receipt or a test vector. Each gets its own verdict
    #[arg(required = true)]
    file: Vec<PathBuf>,
    /// Another part of the same purchase: the quote or the search's reply, the envelope, or the call's body. Repeatable
    #[arg(long, visible_alias = "quote", value_name = "FILE")]
    with: Vec<PathBuf>,
    /// Show each token, disclosure and check, and not only the first failure
    #[arg(long)]
    explain: bool,
    /// The keys that sign mandates, as a JWKS or as PEM root certificates [default: this folder's sandbox authority]
    #[arg(long, value_name = "FILE")]
    issuer_keys: Option<PathBuf>,
    /// Trust the issuer's keys for wallet credentials with this vct, and not for mandates. Repeatable
    #[arg(long, value_name = "VCT", requires = "issuer_keys")]
    credential_type: Vec<String>,
    /// The keys that sign envelopes, as a JWKS [default: this folder's sandbox buyer]
    #[arg(long, value_name = "FILE")]
    buyer_keys: Option<PathBuf>,
    /// The seller's /.well-known/key-history.json, or a JWK or JWKS [default: this folder's seller]
    #[arg(long, visible_alias = "bundle", value_name = "FILE")]
    seller_keys: Option<PathBuf>,
    /// Fetch the seller's keys from the seller at this URL
    #[arg(long, conflicts_with = "seller_keys")]
    url: Option<String>,
    /// The aud to expect [default: the seller's URL or merchant id]
    #[arg(long)]
    aud: Option<String>,
    /// The nonce to expect [default: the quote's id]
    #[arg(long, allow_hyphen_values = true)]
    nonce: Option<String>,
    /// Judge as of this time, in RFC 3339 or Unix seconds [default: now, or a test vector's own time]
    #[arg(long, value_name = "TIME", value_parser = unix_seconds)]
    at: Option<i64>,
}

#[derive(Serialize)]
struct Line<'a> {
    file: &'a str,
    #[serde(flatten)]
    verdict: &'a Verdict,
}

fn unix_seconds(text: &str) -> Result<i64, &'static str> {
    let seconds = text.parse().ok().or_else(|| Some(text.parse::<Timestamp>().ok()?.as_second()));
    seconds.ok_or("give a time such as 2027-01-20T09:00:00Z, or Unix seconds")
}

impl Verify {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let from_stdin = self.file.iter().chain(&self.with).filter(|path| *path == "-").count();
        ensure!(from_stdin <= 1, "standard input can be read only once; put the rest in files");
        let given = self.given().await?;
        let others = self.with.iter().map(|path| read(path)).collect::<anyhow::Result<Vec<_>>>()?;
        let mut accepted = true;
        let mut unusable = 0;
        for path in &self.file {
            match verify(path, &others, given.clone(), common).await {
                Ok(outcome) => accepted &= outcome == Outcome::Accept,
                Err(error) if self.file.len() == 1 => return Err(error),
                Err(error) => {
                    eprintln!("counterfoil: {}", plain(&format!("{error:#}")));
                    unusable += 1;
                }
            }
        }
        ensure!(unusable == 0, "{unusable} of the files could not be verified");
        Ok(Ending::of(accepted))
    }

    /// Returns the members of the request that the flags give.
    async fn given(&self) -> anyhow::Result<Object> {
        let read_json = |path: &Option<PathBuf>| path.as_deref().map(files::read_json::<Value>).transpose();
        let seller_keys = match &self.url {
            Some(url) => Some(Client::new(url, Protocol::Rest)?.get("/.well-known/key-history.json").await?),
            None => read_json(&self.seller_keys)?,
        };
        let roots = self.issuer_keys.as_deref().map(files::read_text).transpose()?;
        let roots = roots.filter(|text| text.contains("-----BEGIN"));
        Ok(json::members(json::without_nulls(json!({
            "verify": "any",
            "explain": self.explain,
            "issuer_jwks": if roots.is_some() { Some(json!({"keys": []})) } else { read_json(&self.issuer_keys)? },
            "issuer_roots": roots.map(|pem| [pem]),
            "credential_types": Some(&self.credential_type).filter(|types| !types.is_empty()),
            "buyer_jwks": read_json(&self.buyer_keys)?,
            "seller_keys": seller_keys,
            "expected_aud": self.aud,
            "expected_nonce": self.nonce,
            "now": self.at,
        }))))
    }
}

/// Returns the argument itself, if it is a token and not a path.
fn as_token(argument: &Path) -> Option<&str> {
    argument.to_str().filter(|text| text.starts_with("eyJ") && !argument.exists())
}

fn read(argument: &Path) -> anyhow::Result<String> {
    match as_token(argument) {
        Some(token) => Ok(token.into()),
        None if argument == "-" => files::read_stdin(),
        None => files::read_text(argument),
    }
}

/// Verifies one argument, and prints its verdict.
async fn verify(
    path: &Path,
    others: &[String],
    mut request: Object,
    common: &Common,
) -> anyhow::Result<Outcome> {
    let name = if as_token(path).is_some() { "the token".into() } else { path.to_string_lossy() };
    request.insert("texts".into(), [read(path)?].iter().chain(others).map(String::as_str).collect());
    let ask = |request: &Object| {
        request::verify(&request.clone().into(), Timestamp::now()).map_err(|error| anyhow!("{name}: {error}"))
    };
    let mut verdict = ask(&request)?;
    if !verdict.missing.is_empty() && add_local_keys(&mut request, &verdict, common).await? {
        verdict = ask(&request)?;
    }
    let explanation = verdict.explanation.as_deref().unwrap_or_default();
    let outcome = match (verdict.verdict, verdict.ap2_error) {
        (Outcome::Accept, _) => "accept".to_owned(),
        _ if verdict.is_incomplete => "not verified".to_owned(),
        (Outcome::Refuse, Some(code)) => format!("refuse ({code})"),
        (Outcome::Refuse, None) => "refuse".to_owned(),
    };
    let text = format!("{explanation}{name}: {outcome}: {}", verdict.message);
    common.report(&json!(Line { file: &name, verdict: &verdict }), plain(&text));
    let flags: Vec<_> = verdict.missing.iter().map(|missing| flag_for(*missing)).collect();
    ensure!(!verdict.is_incomplete, "to verify {name}, add {}", flags.join(", and "));
    Ok(verdict.verdict)
}

fn flag_for(missing: Missing) -> &'static str {
    match missing {
        Missing::Quote => "--quote FILE",
        Missing::Body => "--with FILE for the body",
        Missing::IssuerKeys => "--issuer-keys FILE",
        Missing::BuyerKeys => "--buyer-keys FILE",
        Missing::SellerKeys => "--url URL or --seller-keys FILE",
        Missing::Audience => "--aud URL",
    }
}

/// Adds to `request` what it lacks and this folder's seller has, and says so. Returns false if there is no such seller.
async fn add_local_keys(request: &mut Object, verdict: &Verdict, common: &Common) -> anyhow::Result<bool> {
    if common.config.is_none() && !Path::new(crate::config::DEFAULT_FILE).exists() {
        return Ok(false);
    }
    let config = common.config()?;
    let mut trusted = Vec::new();
    for (missing, member, party) in
        [(Missing::IssuerKeys, "issuer_jwks", "authority"), (Missing::BuyerKeys, "buyer_jwks", "buyer")]
    {
        let path = config.folder.join(format!("sandbox/{party}.jwks.json"));
        if verdict.missing.contains(&missing) && !request.contains_key(member) && path.exists() {
            let mut jwks: Value = files::read_json(&path)?;
            let is_revoked = |kid: &str| {
                config.buyers.iter().flat_map(|buyer| &buyer.revoked_kids).any(|revoked| revoked.is(kid))
            };
            if let Some(Value::Array(keys)) = jwks.get_mut("keys") {
                keys.retain(|key| !key["kid"].as_str().is_some_and(is_revoked));
            }
            request.insert(member.into(), jwks);
            trusted.push(format!("sandbox {party}"));
        }
    }
    if verdict.missing.contains(&Missing::SellerKeys) {
        let app = App::open_existing(&config)
            .await
            .context("give the seller's keys with --url or --seller-keys")?;
        let ledger = &app.services.ledger;
        let keys =
            json!({"bundle": ledger.bundle(Timestamp::now()).await?, "signers": ledger.signers().await?});
        request.insert("seller_keys".into(), keys);
        request.insert("merchant_category".into(), json!(config.merchant.category));
        request.insert("merchant_refundable".into(), json!(config.merchant.refundable));
        trusted.push("seller".into());
    } else if verdict.missing.contains(&Missing::Audience) && !request.contains_key("seller_keys") {
        // An envelope without its quote does not say which seller it should be for.
        request.insert("expected_aud".into(), json!(config.public_url.as_str()));
    }
    if !trusted.is_empty() {
        eprintln!("Trusting the keys of this folder's {}.", trusted.join(" and "));
    }
    Ok(true)
}
