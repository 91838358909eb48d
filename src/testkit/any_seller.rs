//! Runs the AP2 test vectors against anyone's UCP seller, over REST. It uses only what UCP publishes, and judges only
//! whether a purchase was made.

use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use counterfoil_verify::jose::encode;
use counterfoil_verify::jose::json::{self, canonical, members};
use reqwest::Method;
use serde_json::{Value, json};
use uuid::Uuid;

use super::vector::{Counter, Vector};
use super::{Answer, Client, Draft, Form, Held, Protocol, Quote, Wallet};
use crate::util::base_url::BaseUrl;

/// The capabilities that the test platform claims. The last two are the AP2 extension's name since 2026-08-25, and before.
const CAPABILITIES: [&str; 6] = [
    "dev.ucp.shopping.checkout",
    "dev.ucp.shopping.fulfillment",
    "dev.ucp.shopping.catalog.search",
    "dev.ucp.shopping.order",
    "dev.ucp.common.payment.ap2_mandate",
    "dev.ucp.shopping.ap2_mandate",
];

/// Test addresses, each a country, a region, a city and a postal code. The first that the seller ships to is used.
const PLACES: [[&str; 4]; 4] = [
    ["US", "CO", "Denver", "80202"],
    ["DE", "BE", "Berlin", "10115"],
    ["GB", "", "London", "SW1A 1AA"],
    ["CA", "ON", "Ottawa", "K1A 0A9"],
];

/// What the tester knows of the seller that its profile does not say.
#[derive(Default)]
pub(crate) struct Hints {
    pub item: Option<String>,
    /// A body that creates a checkout which is ready to complete.
    pub checkout: Option<Value>,
    pub handler: Option<String>,
    pub instrument: Option<String>,
    pub audience: Option<String>,
    pub api_key: Option<String>,
}

/// What a seller publishes at `/.well-known/ucp`.
pub(crate) struct SellerProfile {
    url: String,
    ucp: Value,
}

impl SellerProfile {
    pub async fn fetch(url: &BaseUrl) -> anyhow::Result<Self> {
        let mut profile = Client::new(url.as_str(), Protocol::Rest)?.get("/.well-known/ucp").await?;
        // The official sample seller leaves out the outer object.
        let ucp = profile.get_mut("ucp").map(Value::take).unwrap_or(profile);
        ensure!(ucp["version"].is_string(), "{url}/.well-known/ucp is not a UCP profile");
        Ok(Self { url: url.to_string(), ucp })
    }

    /// The base URL of the seller's REST API, which may be on another host than its profile.
    pub fn endpoint(&self) -> anyhow::Result<BaseUrl> {
        let mut services = self.ucp["services"]["dev.ucp.shopping"].as_array().into_iter().flatten();
        let rest = services
            .find(|service| service["transport"] == "rest")
            .and_then(|service| service["endpoint"].as_str());
        rest.context(
            "the seller's profile has no REST endpoint for dev.ucp.shopping, as UCP has had since 2026-01-23",
        )?
        .parse()
    }

    pub fn offers_ap2(&self) -> bool {
        self.ucp["capabilities"]
            .as_object()
            .is_some_and(|all| all.keys().any(|name| name.ends_with(".ap2_mandate")))
    }

    /// Returns the test platform's profile, in the seller's release. It has the test authority's key, because UCP lets a
    /// seller look for a mandate's issuer there.
    pub fn for_the_platform(&self, wallet: &Wallet) -> Value {
        let version = &self.ucp["version"];
        let capabilities: json::Object =
            CAPABILITIES.iter().map(|name| ((*name).into(), json!([{"version": version}]))).collect();
        let keys = json!([wallet.authority.public().published("sig")]);
        json!({"ucp": {"version": version, "services": {}, "capabilities": capabilities, "payment_handlers": {}}, "keys": keys, "signing_keys": keys})
    }
}

pub(crate) struct AnySeller<'a> {
    profile: SellerProfile,
    client: Client,
    platform_url: String,
    wallet: &'a Wallet,
    hints: Hints,
    /// A body that makes a checkout ready to complete.
    cart: Value,
}

/// Says in a few words why a seller did not go ahead.
fn why_not(reply: &Value) -> String {
    let message = reply["messages"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|message| message["type"] == "error")
        .unwrap_or(reply);
    let words = [&message["content"], &message["detail"], &message["code"], &reply["status"]]
        .into_iter()
        .find(|words| !words.is_null());
    let words = words.unwrap_or(reply);
    counterfoil_verify::text::clipped(&words.as_str().map_or_else(|| words.to_string(), String::from), 300)
}

impl<'a> AnySeller<'a> {
    /// Finds a cart that the seller is ready to sell. `platform_url` is where the test platform's profile is served.
    pub async fn prepare(
        profile: SellerProfile,
        platform_url: String,
        wallet: &'a Wallet,
        mut hints: Hints,
    ) -> anyhow::Result<Self> {
        let client = Client::new(profile.endpoint()?.as_str(), Protocol::Rest)?;
        let cart = hints.checkout.take().unwrap_or_default();
        let mut seller = Self { profile, client, platform_url, wallet, hints, cart };
        if seller.cart.is_null() {
            seller.find_a_cart().await?;
        }
        Ok(seller)
    }

    async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> anyhow::Result<(u16, Value)> {
        let mut request = self.client.http.request(method, format!("{}{path}", self.client.url));
        let headers = [
            ("ucp-agent", Some(format!("profile=\"{}\"", self.platform_url))),
            ("idempotency-key", Some(Uuid::new_v4().to_string())),
            ("request-id", Some(Uuid::new_v4().to_string())),
            ("x-api-key", self.hints.api_key.clone()),
            // Releases before April 2026 require this header, and leave its contents open.
            ("request-signature", self.is_early().then(|| "test".into())),
        ];
        for (name, value) in headers.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            request = request.header(name, value);
        }
        let reply = self
            .client
            .send(body.into_iter().fold(request, |request, body| request.json(body)), None)
            .await?;
        let text = || json!({"detail": String::from_utf8_lossy(&reply.body)});
        Ok((
            reply.status.as_u16(),
            json::parse(&reply.body).ok().filter(Value::is_object).unwrap_or_else(text),
        ))
    }

    fn is_early(&self) -> bool {
        self.profile.ucp["version"].as_str() < Some("2026-04")
    }

    async fn find_an_item(&self) -> anyhow::Result<String> {
        let (_, found) = self
            .send(Method::POST, "/catalog/search", Some(&json!({"filters": {"price": {"min": 1}}})))
            .await?;
        let products = found["products"].as_array().into_iter().flatten();
        let mut variants = products.flat_map(|product| product["variants"].as_array().into_iter().flatten());
        let id = variants
            .find(|variant| variant["availability"]["available"] != false)
            .and_then(|variant| variant["id"].as_str());
        Ok(id.context("the seller's catalog search names no item; give the id of one with plenty of stock, as --item ID")?.into())
    }

    async fn find_a_cart(&mut self) -> anyhow::Result<()> {
        let item = match self.hints.item.clone() {
            Some(item) => item,
            None => self.find_an_item().await?,
        };
        let mut last_error = None;
        for [country, region, city, postal_code] in PLACES {
            let address = json!({
                "id": "home", "first_name": "Test", "last_name": "Buyer", "street_address": "1 Test Street", "address_locality": city,
                "address_region": region, "postal_code": postal_code, "address_country": country,
            });
            self.cart = json!({
                "line_items": [{"item": {"id": item}, "quantity": 1}],
                "buyer": {"email": "exercise@example.com", "first_name": "Test", "last_name": "Buyer"},
                "fulfillment": {"methods": [{"type": "shipping", "destinations": [address], "selected_destination_id": "home"}]},
            });
            match self.open().await {
                Ok(_) => return Ok(()),
                Err(error) => last_error = Some(error),
            }
        }
        last_error.map_or(Ok(()), |error| {
            Err(error
                .context("no test address made a checkout ready; give a body that does, as --checkout FILE"))
        })
    }

    /// Creates a checkout, and chooses its first shipping option if none is chosen.
    async fn open(&self) -> anyhow::Result<Value> {
        let mut cart = self.cart.clone();
        if self.is_early() {
            members(json!({"currency": "USD", "payment": {"instruments": []}})).into_iter().for_each(
                |(name, value)| {
                    cart.as_object_mut().map(|cart| cart.entry(name).or_insert(value));
                },
            );
            // The official sample of that release wants these two even before it has given out any ids.
            if let Some(Value::Object(method)) = cart.pointer_mut("/fulfillment/methods/0") {
                method.entry("id").or_insert("shipping".into());
                method.entry("line_item_ids").or_insert(json!([]));
            }
        }
        let (_, mut checkout) = self.send(Method::POST, "/checkout-sessions", Some(&cart)).await?;
        let id = checkout["id"]
            .as_str()
            .with_context(|| format!("the seller made no checkout: {}", why_not(&checkout)))?;
        let path = format!("/checkout-sessions/{id}");
        // Some sellers list the options only once the checkout has been updated.
        for _ in 0..2 {
            let Some(method) = checkout.pointer("/fulfillment/methods/0") else { break };
            let group = &method["groups"][0];
            let has_method =
                cart.pointer("/fulfillment/methods").and_then(|all| all.get(0)).is_some_and(Value::is_object);
            if group["selected_option_id"].is_string() || !has_method {
                break;
            }
            let lines = &method["line_item_ids"];
            let chosen = json!({"id": group["id"], "line_item_ids": lines, "selected_option_id": group["options"][0]["id"]});
            let ours = &mut cart["fulfillment"]["methods"][0];
            (ours["id"], ours["line_item_ids"]) = (method["id"].clone(), lines.clone());
            if group["options"][0]["id"].is_string() {
                ours["groups"] = json!([chosen]);
            }
            cart["id"] = checkout["id"].clone();
            if let Some(line) = cart.pointer_mut("/line_items/0").filter(|line| line.is_object()) {
                line["id"] = checkout["line_items"][0]["id"].clone();
            }
            checkout = self.send(Method::PUT, &path, Some(&cart)).await?.1;
        }
        ensure!(
            checkout["status"] == "ready_for_complete",
            "the checkout is not ready to complete: {}",
            why_not(&checkout)
        );
        Ok(checkout)
    }

    /// Returns the checkout as the JWT that a mandate cites. A seller that does not sign its checkouts is sent one
    /// under a throwaway key.
    fn checkout_jwt(&self, checkout: Value) -> anyhow::Result<String> {
        let mut checkout = members(checkout);
        let ap2 = checkout.remove("ap2").unwrap_or_default();
        if let Some(jwt) = ap2["checkout_jwt"].as_str() {
            return Ok(jwt.into());
        }
        Ok(match ap2["merchant_authorization"].as_str().and_then(|detached| detached.split_once("..")) {
            Some((header, signature)) => {
                format!("{header}.{}.{signature}", encode(canonical(&checkout.into())?))
            }
            None => self.wallet.stranger.token("JWT", &checkout)?,
        })
    }

    /// Whether the seller signs its checkouts, as UCP's AP2 extension requires.
    pub async fn signs_checkouts(&self) -> anyhow::Result<bool> {
        Ok(self.open().await?["ap2"]["merchant_authorization"].is_string())
    }

    fn handler(&self, checkout: &Value) -> Value {
        let listed = [&checkout["ucp"], &self.profile.ucp].map(|ucp| ucp["payment_handlers"].as_object());
        let first = listed
            .into_iter()
            .flatten()
            .flat_map(|handlers| handlers.values())
            .find_map(|versions| versions[0].get("id"));
        self.hints.handler.as_deref().map(Value::from).or(first.cloned()).unwrap_or_default()
    }

    /// Runs one vector. `Ok` inside means that a purchase was made, and `Err` says why none was.
    pub async fn run(&self, vector: &Vector) -> anyhow::Result<Result<(), String>> {
        let mut draft = Draft::new(self.wallet);
        if let Some(instrument) = &self.hints.instrument {
            draft = draft.set("/values/instrument", json!({"$verbatim": instrument}))?;
        }
        let change = vector.change_in_a_shop().context("it has no meaning in a shop")?;
        let (_, answer) = vector.play(self, &draft, change, Form::Ap2).await?;
        Ok(answer.map(drop).map_err(|refusal| refusal["error"]["code"].as_str().unwrap_or_default().into()))
    }
}

impl Counter for AnySeller<'_> {
    async fn offer(&self) -> anyhow::Result<Quote> {
        let audience = self.hints.audience.as_ref().unwrap_or(&self.profile.url);
        let mut offer = Quote::unchecked(audience, &self.checkout_jwt(self.open().await?)?)?;
        // UCP's checkout has no `merchant`, and AP2 needs a payee.
        if offer.claims["merchant"].is_null() {
            offer.claims["merchant"] = json!({"id": audience, "name": audience, "website": self.profile.url});
        }
        Ok(offer)
    }

    async fn pay(&self, draft: &Draft<'_>, held: &Held, offer: &Quote) -> anyhow::Result<Answer> {
        let mut body = draft.completion(held, offer, self.handler(&offer.claims))?;
        if self.is_early() {
            body["risk_signals"] = json!({});
        }
        let path = format!("/checkout-sessions/{}", offer.claims["id"].as_str().unwrap_or_default());
        let (status, reply) = self.send(Method::POST, &format!("{path}/complete"), Some(&body)).await?;
        // An error does not prove that nothing was bought, so ask the checkout itself.
        for _ in 0..30 {
            let (read_status, checkout) = self.send(Method::GET, &path, None).await?;
            match checkout["status"].as_str() {
                Some("completed") => return Ok(Ok(checkout)),
                Some("complete_in_progress") => tokio::time::sleep(Duration::from_secs(1)).await,
                _ if reply["status"] == "completed" => return Ok(Ok(reply)),
                // A seller that is failing or busy has not judged the mandate.
                _ if status == 429 || status >= 500 || read_status >= 500 => {
                    bail!("the seller gave no verdict: it answered {status}, and then {read_status}")
                }
                _ => return Ok(Err(json!({"error": {"code": why_not(&reply)}}))),
            }
        }
        bail!("the checkout was still complete_in_progress after 30 s")
    }
}
