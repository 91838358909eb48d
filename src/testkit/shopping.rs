//! A test agent for UCP shops, which chooses an item and fills in a checkout until it is ready to pay.

use anyhow::Context as _;
use counterfoil_verify::jose::json;
use reqwest::Method;
use serde_json::{Value, json};

use super::client::Client;
use super::platform::Platform;

/// Test addresses, each a country, a region and a postal code. The agent uses the first that the shop ships to.
const PLACES: [[&str; 3]; 12] = [
    ["DE", "BE", "10115"],
    ["US", "CO", "80202"],
    ["GB", "", "SW1A 1AA"],
    ["FR", "", "75001"],
    ["ES", "M", "28013"],
    ["IT", "RM", "00184"],
    ["NL", "", "1012 JS"],
    ["CA", "ON", "K1A 0A9"],
    ["AU", "NSW", "2000"],
    ["JP", "13", "100-0001"],
    ["IN", "DL", "110001"],
    ["BR", "SP", "01001-000"],
];

/// Who the test agent claims to be when it calls a shop: a registered agent platform, or an unregistered buyer (guest).
pub(crate) enum Caller {
    Guest,
    GuestWithAp2,
    Platform(Platform),
}

pub(crate) struct Agent<'a> {
    pub client: &'a Client,
    pub caller: Caller,
}

/// What the agent should buy. With no `item`, it buys the cheapest item in stock.
pub(crate) struct Wish<'a> {
    pub item: Option<&'a str>,
    pub quantity: u32,
    pub code: Option<&'a str>,
    pub email: &'a str,
}

impl Agent<'_> {
    pub async fn post(&self, path: &str, body: &Value) -> anyhow::Result<Value> {
        self.send(Method::POST, path, body).await
    }

    /// Sends a UCP request as this agent, and returns the JSON body even if the status is an error.
    async fn send(&self, method: Method, path: &str, body: &Value) -> anyhow::Result<Value> {
        let url = &self.client.url;
        let guest = |profile| {
            let agent = ("ucp-agent", format!("profile=\"{url}/ucp/guest-profile{profile}\""));
            vec![agent, ("idempotency-key", uuid::Uuid::new_v4().to_string())]
        };
        let headers = match &self.caller {
            Caller::Guest => guest(""),
            Caller::GuestWithAp2 => guest("/ap2"),
            Caller::Platform(platform) => platform.headers().into(),
        };
        let request = self.client.http.request(method, format!("{url}/ucp{path}")).json(body);
        let request = headers
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .fold(request, |request, (name, value)| request.header(name, value));
        let reply = self.client.send(request, None).await?;
        json::parse(&reply.body).with_context(|| format!("the shop answered {} with no JSON", reply.status))
    }

    /// Builds the cart JSON for `wish`, with no shipping address yet.
    pub async fn cart(&self, wish: &Wish<'_>) -> anyhow::Result<Value> {
        let item = match wish.item {
            Some(item) => item.into(),
            None => self.in_stock().await?.into_iter().next().context("the shop has nothing in stock")?,
        };
        Ok(json::without_nulls(json!({
            "line_items": [{"item": {"id": item}, "quantity": wish.quantity}],
            "buyer": {"email": wish.email, "last_name": "Test"},
            "discounts": wish.code.map(|code| json!({"codes": [code]})),
        })))
    }

    /// Creates a checkout with a test address that the shop accepts and its first shipping option, and adds both to
    /// `cart`. If `countries` is not empty, only addresses there are tried. If none works, the checkout has no address.
    pub async fn check_out(&self, cart: &mut Value, countries: &[&str]) -> anyhow::Result<Value> {
        let opened = self.post("/checkout-sessions", cart).await?;
        let Some(id) = opened["id"]
            .as_str()
            .filter(|_| asks(&opened, is_about_shipping) || asks(&opened, is_about_billing))
        else {
            return Ok(opened);
        };
        let path = format!("/checkout-sessions/{id}");
        let usual =
            PLACES.into_iter().filter(|[country, ..]| countries.is_empty() || countries.contains(country));
        for [country, region, postal_code] in
            usual.chain(countries.iter().map(|country| [*country, "", "1000"]))
        {
            let to = json!({"street_address": "1 Test Street", "address_locality": "Test", "address_region": region, "postal_code": postal_code, "address_country": country});
            if !asks(&opened, is_about_shipping) {
                let card = json!({"id": "card", "handler_id": "card", "type": "card", "billing_address": to});
                cart["payment"] = json!({"instruments": [card]});
                match self.send(Method::PUT, &path, cart).await? {
                    checkout if asks(&checkout, is_about_billing) => continue,
                    checkout => return Ok(checkout),
                }
            }
            cart["fulfillment"] = json!({"methods": [{"type": "shipping", "destinations": [to]}]});
            let checkout = self.send(Method::PUT, &path, cart).await?;
            if let Some(option) = checkout.pointer("/fulfillment/methods/0/groups/0/options/0/id") {
                cart["fulfillment"]["methods"][0]["groups"] = json!([{"selected_option_id": option}]);
                return self.send(Method::PUT, &path, cart).await;
            }
        }
        cart["fulfillment"] = json!({"methods": []});
        self.send(Method::PUT, &path, cart).await
    }

    /// Reads the shop's product feed, and returns the ids of the items in stock, cheapest first.
    pub async fn in_stock(&self) -> anyhow::Result<Vec<String>> {
        #[derive(serde::Deserialize)]
        struct Row {
            id: String,
            price: String,
            availability: String,
            /// False for goods that are not shipped, among others.
            native_commerce: bool,
        }
        let feed = self.client.get_text("/feed.tsv").await?;
        let mut rows = csv::ReaderBuilder::new().delimiter(b'\t').from_reader(feed.as_bytes());
        let mut rows = rows.deserialize().collect::<Result<Vec<Row>, _>>()?;
        rows.retain(|row| row.availability != "out_of_stock");
        // All prices have the same format, so a shorter string is a lower price.
        rows.sort_by_cached_key(|row| (!row.native_commerce, row.price.len(), row.price.clone()));
        Ok(rows.into_iter().map(|row| row.id.trim().into()).collect())
    }
}

fn asks(checkout: &Value, is_about: fn(&Value) -> bool) -> bool {
    checkout["messages"].as_array().into_iter().flatten().any(is_about)
}

fn is_about_billing(message: &Value) -> bool {
    message["path"].as_str().is_some_and(|path| path.contains(".billing_address"))
}

pub(crate) fn is_about_shipping(message: &Value) -> bool {
    message["path"].as_str().is_some_and(|path| path.starts_with("$.fulfillment"))
}
