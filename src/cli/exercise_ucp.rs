//! `exercise --ucp`, which runs the AP2 vectors against anyone's UCP seller.

use std::path::PathBuf;

use anyhow::{Context as _, ensure};
use axum::Json;
use serde_json::{Value, json};

use super::Common;
use super::exercise_results::Results;
use crate::model::{TestResult, VectorResult};
use crate::testkit::{AnySeller, Hints, SellerProfile, Vector, Wallet};
use crate::util::base_url::BaseUrl;
use crate::util::files;

#[derive(clap::Args)]
#[command(next_help_heading = "Anyone's UCP seller")]
pub(super) struct Ucp {
    /// Run the AP2 vectors against the UCP seller at this URL, and judge only whether each one bought. This makes real
    /// purchases there
    #[arg(long, value_name = "URL", conflicts_with_all = ["url", "shop", "untagged", "protocol"])]
    pub ucp: Option<BaseUrl>,
    /// Allow purchases at a seller that is not on this machine. Use it only on a test seller that is yours to test
    #[arg(long, requires = "ucp")]
    allow_remote_purchases: bool,
    /// Print the test authority's keys for the seller to trust, and buy nothing
    #[arg(long, requires = "ucp")]
    keys_only: bool,
    /// The id of an item with plenty of stock [default: the first that the seller's catalog search finds]
    #[arg(long, value_name = "ID", requires = "ucp")]
    item: Option<String>,
    /// A JSON body that creates a checkout which the seller can complete [default: the item, to a test address]
    #[arg(long, value_name = "FILE", requires = "ucp", conflicts_with = "item")]
    checkout: Option<PathBuf>,
    /// The id of the payment handler [default: the seller's first]
    #[arg(long, value_name = "ID", requires = "ucp")]
    handler: Option<String>,
    /// The id of a test instrument that the seller can charge [default: sandbox-card]
    #[arg(long, value_name = "ID", requires = "ucp")]
    instrument: Option<String>,
    /// The aud that the seller expects in a mandate [default: its URL]
    #[arg(long, requires = "ucp")]
    aud: Option<String>,
    /// Where you serve sandbox/ucp-profile.json, for a seller that cannot reach this machine [default: served on loopback]
    #[arg(long, value_name = "URL", requires = "ucp")]
    profile: Option<url::Url>,
    /// The X-API-Key to send, if the seller needs one
    #[arg(long, env = "COUNTERFOIL_UCP_API_KEY", hide_env_values = true)]
    api_key: Option<String>,
}

impl Ucp {
    /// Returns `None` if only the keys were asked for. `control` is the valid purchase.
    pub async fn run<'a>(
        &self,
        url: &BaseUrl,
        control: &Vector,
        vectors: &[Vector],
        common: &'a Common,
    ) -> anyhow::Result<Option<Results<'a>>> {
        let wallet = Wallet::create(".".as_ref())?;
        let jwks = json!({"keys": [wallet.authority.public().published("sig")]});
        let trust = format!(
            "The seller must trust the issuer {}, with these keys, which are also in sandbox/authority.jwks.json:\n{jwks}",
            wallet.issuer
        );
        if self.keys_only {
            common.report(&jwks, trust);
            return Ok(None);
        }
        self.check_may_buy_at(url)?;
        eprintln!("{trust}\n");
        let profile = SellerProfile::fetch(url).await?;
        let endpoint = profile.endpoint()?;
        self.check_may_buy_at(&endpoint)?;
        let offers_ap2 = profile.offers_ap2();
        let platform_url = self.publish(profile.for_the_platform(&wallet), &endpoint).await?;
        let seller = AnySeller::prepare(profile, platform_url, &wallet, self.hints()?).await?;
        if !offers_ap2 {
            eprintln!("The seller's profile does not offer AP2, so it promises to check no mandate.");
        }
        if !seller.signs_checkouts().await? {
            eprintln!(
                "The seller does not sign its checkouts, so even the valid mandates cite a copy under a throwaway key.\n"
            );
        }
        seller.run(control).await?.map_err(anyhow::Error::msg).context(
            "the seller refused the valid purchase, so its other refusals would prove nothing. Check that it trusts the keys above, \
             and see --handler, --instrument and --aud. It said",
        )?;
        let mut results = Results::new(common, "ucp".into());
        for vector in vectors {
            results.add(judge(&seller, vector).await, json!({}));
        }
        seller.run(control).await?.map_err(anyhow::Error::msg).context(
            "by the end the seller refused the valid purchase too, so the refusals above prove nothing. It said",
        )?;
        Ok(Some(results))
    }

    fn check_may_buy_at(&self, url: &BaseUrl) -> anyhow::Result<()> {
        ensure!(
            url.is_loopback() || self.allow_remote_purchases,
            "{url} is not on this machine, and the vectors make purchases. If it is a test seller that is yours to test, add --allow-remote-purchases"
        );
        Ok(())
    }

    fn hints(&self) -> anyhow::Result<Hints> {
        let checkout: Option<serde_json::Map<_, _>> =
            self.checkout.as_deref().map(files::read_json).transpose()?;
        Ok(Hints {
            item: self.item.clone(),
            checkout: checkout.map(Value::Object),
            handler: self.handler.clone(),
            instrument: self.instrument.clone(),
            audience: self.aud.clone(),
            api_key: self.api_key.clone(),
        })
    }

    /// Saves the test platform's profile, and returns the URL at which the seller can fetch it.
    async fn publish(&self, profile: Value, seller: &BaseUrl) -> anyhow::Result<String> {
        std::fs::write("sandbox/ucp-profile.json", format!("{profile:#}\n"))?;
        if let Some(url) = &self.profile {
            return Ok(url.to_string());
        }
        ensure!(
            seller.is_loopback(),
            "that seller cannot reach this machine; serve sandbox/ucp-profile.json over HTTPS, and give its URL as --profile"
        );
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}/.well-known/ucp", listener.local_addr()?);
        tokio::spawn(
            axum::serve(listener, axum::Router::new().fallback(async || Json(profile))).into_future(),
        );
        Ok(url)
    }
}

async fn judge(seller: &AnySeller<'_>, vector: &Vector) -> VectorResult {
    let must_buy = vector.in_shop.as_ref().unwrap_or(&vector.expect).is_ok();
    let words = |is_bought| if is_bought { "a purchase" } else { "no purchase" }.to_owned();
    let (got, result, reason) = if vector.change_in_a_shop().is_none() {
        (None, TestResult::Skipped, Some("it is not about an AP2 purchase over UCP".into()))
    } else if vector.is_own_rule || vector.needs.is_some() {
        (None, TestResult::Skipped, Some("it tests a rule or a setting of Counterfoil's own".into()))
    } else {
        match seller.run(vector).await {
            Ok(outcome) if outcome.is_ok() == must_buy => (Some(must_buy), TestResult::Passed, None),
            Ok(Ok(())) => (Some(true), TestResult::Failed, Some("the seller accepted it".into())),
            Ok(Err(why)) => (Some(false), TestResult::Failed, Some(format!("the seller refused it: {why}"))),
            Err(error) => (None, TestResult::Failed, Some(format!("{error:#}"))),
        }
    };
    let (id, title) = (vector.id.clone(), vector.title.clone());
    VectorResult {
        id,
        title,
        form: "ap2".into(),
        expected: words(must_buy),
        got: got.map(words),
        result,
        reason,
    }
}
