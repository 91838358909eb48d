//! The `exercise` command, which runs the test vectors against a seller.

use anyhow::ensure;
use axum::Json;
use axum::http::{StatusCode, Uri};
use serde_json::{Value, json};

use super::sandbox::Sandbox;
use super::{Common, Ending, init, plain};
use crate::testkit::{Client, Draft, Form, Need, Protocol, ShopUnderTest, Vector, Wallet};

#[derive(clap::Args)]
pub(super) struct Exercise {
    /// The ids of the test vectors to run, such as R-06 [default: all]
    id: Vec<String>,
    /// The URL of a running seller that trusts this folder's `init --sandbox` keys [default: a temporary seller]
    #[arg(long)]
    url: Option<String>,
    /// The protocol to call the flight API over. A seller with no flights is called over UCP, the shop protocol
    #[arg(long = "door", value_name = "DOOR", value_enum, default_value_t = Protocol::Rest)]
    protocol: Protocol,
    /// Do not tag the purchases as tests, to show that the tag changes no verdict
    #[arg(long)]
    untagged: bool,
    /// A ledger:read token, if the ledger is not public [default: one made with this seller's operator key]
    #[arg(long, env = "COUNTERFOIL_TOKEN", hide_env_values = true)]
    token: Option<String>,
}

/// The seller that the test vectors run against, with the keys to sign for it.
struct Target<'a> {
    client: Client,
    wallet: &'a Wallet,
    /// The URL of the mock server that says whether a mandate is revoked. `None` with `--url`, since only the temporary
    /// seller is set up to ask it.
    authority: Option<&'a str>,
}

impl Exercise {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        if let Some(url) = &self.url {
            let config = common.config()?;
            let mut wallet = Wallet::open(&config.folder)?.with_operator(&config.keys().0);
            let mut client = Client::new(url, self.protocol)?;
            let published = client.get("/.well-known/jwks.json").await?.to_string();
            wallet.operator = wallet.operator.filter(|key| published.contains(key.kid()));
            let minted =
                wallet.operator.as_ref().map(|key| super::token::for_reading(key, &config)).transpose()?;
            client.ledger_token = self.token.clone().or(minted);
            client.get("/ledger?limit=1").await?;
            return self.against(&Target { client, wallet: &wallet, authority: None }, common).await;
        }
        let authority = stand_in_authority().await?;
        let tables = |wallet: &Wallet, _: &_| {
            Ok(include_str!("../../fixtures/exercise.toml").replace("{{authority}}", &authority)
                + &init::sandbox_tables(wallet))
        };
        let stage = Sandbox::start(([127, 0, 0, 1], 0).into(), tables).await?;
        let target = Target {
            client: Client::new(stage.url(), self.protocol)?,
            wallet: &stage.wallet,
            authority: Some(&authority),
        };
        let ending = self.against(&target, common).await;
        stage.finish().await.and(ending)
    }

    async fn against(&self, target: &Target<'_>, common: &Common) -> anyhow::Result<Ending> {
        let mut vectors = Vector::all(target.authority.unwrap_or_default())?;
        for id in &self.id {
            ensure!(
                vectors.iter().any(|vector| vector.id.eq_ignore_ascii_case(id)),
                "there is no vector {id}; run with no id to see them all"
            );
        }
        vectors.retain(|vector| {
            self.id.is_empty() || self.id.iter().any(|id| vector.id.eq_ignore_ascii_case(id))
        });

        let health = target.client.get("/health").await?;
        let draft = Draft::new(target.wallet);
        let sells_flights =
            target.client.get("/openapi.json").await?["paths"].get("/v1/search_flights").is_some();
        let shop = if sells_flights { None } else { Some(ShopUnderTest::find(&target.client).await?) };
        let mut passed = 0;
        let mut failed = 0;
        let mut skipped = 0;
        for (vector, form) in
            vectors.iter().flat_map(|vector| vector.forms.iter().map(move |form| (vector, *form)))
        {
            let mut got = None;
            let expect = vector.in_shop.as_ref().filter(|_| shop.is_some()).unwrap_or(&vector.expect);
            let run = async {
                match &shop {
                    Some(shop) => shop.run(vector, &draft, !self.untagged).await,
                    None => vector.run(&target.client, &draft, form, !self.untagged).await,
                }
            };
            let elsewhere =
                (shop.is_some() && !vector.applies_to_a_shop(form)).then_some("a shop has no such call");
            let (count, result, why) = match elsewhere.or(target.obstacle(vector, form, &health)) {
                Some(why) => (&mut skipped, "skipped", Some(why.to_owned())),
                None => match run.await.inspect(|ran| got = Some(ran.0.clone())) {
                    Ok((verdict, _)) if verdict != *expect => {
                        (&mut failed, "failed", Some(format!("got {verdict}")))
                    }
                    Ok((_, false)) => {
                        (&mut failed, "failed", Some("the ledger does not say what the reply said".into()))
                    }
                    Ok(_) => (&mut passed, "passed", None),
                    Err(error) => (&mut failed, "failed", Some(format!("{error:#}"))),
                },
            };
            *count += 1;
            let line = json!({"id": vector.id, "title": vector.title, "form": form, "door": if shop.is_some() { json!("ucp") } else { json!(self.protocol) }, "expected": expect, "got": got, "result": result, "reason": why});
            let form = super::describe::text(&json!(form));
            let why = why.map(|why| format!(": {why}")).unwrap_or_default();
            common.report(
                &line,
                plain(&format!(
                    "{}  {form:<5}  {:<38}  {expect:<28}  {result}{why}",
                    vector.id, vector.title
                )),
            );
        }
        if !common.json {
            say!("\n{passed} passed, {failed} failed and {skipped} skipped.");
        }
        ensure!(passed + failed > 0, "every vector was skipped, so nothing was shown");
        Ok(Ending::of(failed == 0))
    }
}

impl Target<'_> {
    fn obstacle(&self, vector: &Vector, form: Form, health: &Value) -> Option<&'static str> {
        match vector.needs {
            _ if form == Form::Token && self.wallet.operator.is_none() => {
                Some("this seller's operator key is not here")
            }
            Some(Need::OwnSeller) if self.authority.is_none() => {
                Some("it needs a seller that is configured for it")
            }
            Some(Need::Simulation) if health["rail"] != "simulation" => Some("it needs the simulation rail"),
            Some(Need::EnvelopeRequired) if health["require_envelope"] != true => {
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
