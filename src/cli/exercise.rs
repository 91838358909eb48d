//! The `exercise` command, which runs the test vectors against a seller.

use std::path::PathBuf;

use anyhow::{Context as _, ensure};
use axum::Json;
use axum::http::{StatusCode, Uri};
use serde_json::{Value, json};

use super::describe::text;
use super::exercise_results::Results;
use super::exercise_ucp::Ucp;
use super::sandbox::Sandbox;
use super::{Common, Ending, init};
use crate::app::App;
use crate::model::{TestResult, VectorResult};
use crate::testkit::{Client, Draft, Form, Need, Platform, Protocol, ShopUnderTest, Vector, Verdict, Wallet};
use crate::util::files;

#[derive(clap::Args)]
pub(super) struct Exercise {
    /// The ids of the test vectors to run, such as R-06 [default: all]
    id: Vec<String>,
    /// The URL of a running Counterfoil that trusts this folder's `init --sandbox` keys [default: a temporary seller]
    #[arg(long)]
    url: Option<String>,
    /// Test the shop, over UCP, and not the flights. This is the default for a seller with no flights
    #[arg(long, conflicts_with = "protocol")]
    shop: bool,
    /// The protocol to call the flight API over
    #[arg(long = "door", value_name = "DOOR", value_enum, default_value_t = Protocol::Rest)]
    protocol: Protocol,
    /// Run the vectors in this file, written like fixtures/exercise-vectors.json, in place of the built-in ones
    #[arg(long, value_name = "FILE")]
    vectors: Option<PathBuf>,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Do not tag the purchases as tests, to show that the tag changes no verdict
    #[arg(long)]
    untagged: bool,
    /// A ledger:read token, if the ledger is not public [default: one made with this seller's operator key]
    #[arg(long, env = "COUNTERFOIL_TOKEN", hide_env_values = true)]
    token: Option<String>,
    #[command(flatten)]
    any_seller: Ucp,
}

/// The Counterfoil that the test vectors run against, with the keys to sign for it.
struct Target<'a> {
    client: Client,
    wallet: &'a Wallet,
    platform: Option<Platform>,
    /// The URL of the mock server that says whether a mandate is revoked. `None` with `--url`, since only the temporary
    /// seller is set up to ask it.
    authority: Option<&'a str>,
}

/// How a vector's purchase is authorized.
#[derive(Clone, Copy)]
enum Way {
    Flight(Form),
    ShopWithAp2,
    ShopAsPlatform,
}

impl Exercise {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let results = match (&self.any_seller.ucp, &self.url) {
            (Some(url), _) => {
                let control =
                    Vector::read(Vector::BUILT_IN, "")?.into_iter().next().context("there are no vectors")?;
                let Some(results) = self.any_seller.run(url, &control, &self.chosen("")?, common).await?
                else {
                    return Ok(Ending::Done);
                };
                results
            }
            (None, Some(url)) => self.at_a_running_seller(url, common).await?,
            (None, None) => self.at_a_temporary_seller(common).await?,
        };
        results.finish(self.junit.as_deref())
    }

    fn chosen(&self, authority: &str) -> anyhow::Result<Vec<Vector>> {
        let mut vectors = match &self.vectors {
            Some(path) => Vector::read(&files::read_text(path)?, authority)
                .with_context(|| path.display().to_string())?,
            None => Vector::read(Vector::BUILT_IN, authority)?,
        };
        for id in &self.id {
            ensure!(
                vectors.iter().any(|vector| vector.id.eq_ignore_ascii_case(id)),
                "there is no vector {id}; run with no id to see them all"
            );
        }
        vectors.retain(|vector| {
            self.id.is_empty() || self.id.iter().any(|id| vector.id.eq_ignore_ascii_case(id))
        });
        Ok(vectors)
    }

    async fn at_a_running_seller<'a>(&self, url: &str, common: &'a Common) -> anyhow::Result<Results<'a>> {
        let config = common.config()?;
        let mut wallet = Wallet::open(&config.folder)?.with_operator(&config.keys().0);
        let mut client = Client::new(url, self.protocol)?;
        let published = client.get("/.well-known/jwks.json").await?.to_string();
        wallet.operator = wallet.operator.filter(|key| published.contains(key.kid()));
        let minted =
            wallet.operator.as_ref().map(|key| super::token::for_reading(key, &config)).transpose()?;
        client.ledger_token = self.token.clone().or(minted);
        client
            .get("/ledger?limit=1")
            .await
            .context("for a seller that is not Counterfoil, use --ucp in place of --url")?;
        let is_listed =
            config.platforms.iter().any(|listed| listed.profile_url.as_str() == Platform::PROFILE_URL);
        let platform = Platform::open(&config.folder).ok().filter(|_| is_listed);
        let results =
            self.against(&Target { client, wallet: &wallet, platform, authority: None }, common).await?;
        // The seller's operator key is here, so this is the seller's own folder.
        if wallet.operator.is_some() {
            let save = async {
                anyhow::Ok(
                    App::open_existing(&config)
                        .await?
                        .services
                        .ledger
                        .save_exercise_run(results.run.clone())
                        .await?,
                )
            };
            save.await.unwrap_or_else(|error| {
                eprintln!("counterfoil: the console will not show this run: {error:#}")
            });
        }
        Ok(results)
    }

    async fn at_a_temporary_seller<'a>(&self, common: &'a Common) -> anyhow::Result<Results<'a>> {
        let authority = stand_in_authority().await?;
        let mut platform = None;
        let tables = |wallet: &Wallet, folder: &_| {
            let mut text = include_str!("../../fixtures/exercise.toml").replace("{{authority}}", &authority);
            text += &init::sandbox_tables(wallet);
            if self.shop {
                let (created, table) = Platform::create(folder, false)?;
                platform = Some(created);
                text += &[init::shop_tables(folder)?, &table].concat();
            }
            Ok(text)
        };
        let stage = Sandbox::start(([127, 0, 0, 1], 0).into(), tables).await?;
        let client = Client::new(stage.url(), self.protocol)?;
        let results = self
            .against(&Target { client, wallet: &stage.wallet, platform, authority: Some(&authority) }, common)
            .await;
        stage.finish().await.and(results)
    }

    async fn against<'a>(&self, target: &Target<'_>, common: &'a Common) -> anyhow::Result<Results<'a>> {
        let vectors = self.chosen(target.authority.unwrap_or_default())?;
        let Target { client, wallet, platform, .. } = target;
        let health = client.get("/health").await?;
        let draft = Draft::new(wallet);
        let is_shop =
            self.shop || client.get("/openapi.json").await?["paths"].get("/v1/search_flights").is_none();
        ensure!(
            !(is_shop && self.untagged && self.url.is_some()),
            "without their tag, the purchases would take the shop's stock; leave out --url, and add --shop"
        );
        let shop = if is_shop { Some(ShopUnderTest::find(client).await?) } else { None };
        let mut results =
            Results::new(common, if is_shop { "ucp".into() } else { text(&json!(self.protocol)) });
        for vector in &vectors {
            for (way, expected) in ways(vector, is_shop) {
                let run = async {
                    match (way, &shop) {
                        (Way::Flight(form), _) => vector.run(client, &draft, form, !self.untagged).await,
                        (_, shop) => {
                            let platform = platform.as_ref().filter(|_| matches!(way, Way::ShopAsPlatform));
                            shop.as_ref()
                                .context("there is no shop")?
                                .run(vector, &draft, platform, !self.untagged)
                                .await
                        }
                    }
                };
                let (got, result, reason) = match target.obstacle(vector, way, &health) {
                    Some(why) => (None, TestResult::Skipped, Some(why.to_owned())),
                    None => judge(expected, run.await),
                };
                let form = match way {
                    Way::Flight(form) => text(&json!(form)),
                    Way::ShopWithAp2 => "ap2".into(),
                    Way::ShopAsPlatform => "platform".into(),
                };
                let exact = json!({"expected": expected, "got": got});
                let (id, title, got) =
                    (vector.id.clone(), vector.title.clone(), got.map(|got| got.to_string()));
                results.add(
                    VectorResult { id, title, form, expected: expected.to_string(), got, result, reason },
                    exact,
                );
            }
        }
        Ok(results)
    }
}

/// Returns each way to run a vector, with the verdict that it must get.
fn ways(vector: &Vector, is_shop: bool) -> Vec<(Way, &Verdict)> {
    if !is_shop {
        return vector.forms.iter().map(|form| (Way::Flight(*form), &vector.expect)).collect();
    }
    // A vector with no meaning in a shop is listed once, as skipped.
    let has_ap2 = vector.change_in_a_shop().is_some() || vector.as_platform.is_none();
    let ap2 = has_ap2.then(|| (Way::ShopWithAp2, vector.in_shop.as_ref().unwrap_or(&vector.expect)));
    ap2.into_iter().chain(vector.as_platform.iter().map(|expected| (Way::ShopAsPlatform, expected))).collect()
}

/// Returns what the seller answered, the result, and the reason for a failure.
fn judge(
    expected: &Verdict,
    ran: anyhow::Result<(Verdict, bool)>,
) -> (Option<Verdict>, TestResult, Option<String>) {
    let (got, why) = match ran {
        Ok((got, _)) if got != *expected => (Some(got.clone()), Some(format!("got {got}"))),
        Ok((got, is_recorded)) => {
            (Some(got), (!is_recorded).then(|| "the ledger does not say what the reply said".into()))
        }
        Err(error) => (None, Some(format!("{error:#}"))),
    };
    (got, if why.is_some() { TestResult::Failed } else { TestResult::Passed }, why)
}

impl Target<'_> {
    fn obstacle(&self, vector: &Vector, way: Way, health: &Value) -> Option<&'static str> {
        match (way, vector.needs) {
            (Way::ShopWithAp2, _) if vector.change_in_a_shop().is_none() => Some("a shop has no such call"),
            (Way::ShopAsPlatform, _) if self.platform.is_none() => {
                Some("the shop does not list the sandbox platform")
            }
            (Way::Flight(Form::Token), _) if self.wallet.operator.is_none() => {
                Some("this seller's operator key is not here")
            }
            (_, Some(Need::OwnSeller)) if self.authority.is_none() => {
                Some("it needs a seller that is configured for it")
            }
            (_, Some(Need::Simulation)) if health["rail"] != "simulation" => {
                Some("it needs the simulation rail")
            }
            (_, Some(Need::EnvelopeRequired)) if health["require_envelope"] != true => {
                Some("this seller requires no envelope")
            }
            _ => None,
        }
    }
}

/// Starts a mock server that says whether a mandate is revoked, and returns its URL. The mandate's id decides whether
/// the answer is active, revoked or an error. Every path under `/down/` fails.
async fn stand_in_authority() -> anyhow::Result<String> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let answer = async |uri: Uri| match uri.path() {
        path if path.starts_with("/down/") || path.ends_with("/the-authority-is-down") => {
            Err(StatusCode::SERVICE_UNAVAILABLE)
        }
        path => Ok(Json(
            json!({"status": if path.ends_with("/revoked-by-its-authority") { "revoked" } else { "active" }}),
        )),
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    Ok(url)
}
