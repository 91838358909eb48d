//! A shop, and a platform that it lists.

use super::*;

pub const PRODUCTS: &str = "id,title,price,quantity\nmug,Blue mug,12.50,10\ntea,Green tea,8.90,\n";

impl Shop {
    /// `tables` comes first, and may go on inside `[catalog]`. The platform's profile offers no AP2.
    pub fn with_catalog(tables: &str) -> (Self, Platform) {
        let (shop, platform) = Self::prepare_with_catalog(tables);
        (shop.started(), platform)
    }

    pub fn prepare_with_catalog(tables: &str) -> (Self, Platform) {
        let mut shop = Self::prepare(&format!("[catalog]\nproducts = 'products.csv'\n{tables}"));
        std::fs::write(shop.path("products.csv"), PRODUCTS).unwrap();
        let (platform, listing) = Platform::create(shop.folder.path(), false).unwrap();
        shop.tables += &(listing + "max_daily_amount = '99999999.00'\n");
        (shop, platform)
    }

    /// One call under `/ucp`, with its status.
    pub async fn ucp(&self, headers: &[(&str, String)], route: &str, body: &Value) -> (u16, Value) {
        let (method, path) = route.split_once(' ').unwrap();
        let request = self.http(method, &format!("/ucp{path}")).json(body);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let reply = request.send().await.unwrap();
        (reply.status().as_u16(), reply.json().await.unwrap())
    }

    pub async fn open_checkout(&self, platform: &Platform, cart: &Value) -> Value {
        platform.post(&self.client, "/checkout-sessions", cart).await.unwrap()
    }

    pub async fn complete(&self, platform: &Platform, checkout: &Value, completion: &Value) -> Value {
        let path = format!("/checkout-sessions/{}/complete", text(&checkout["id"]));
        platform.post(&self.client, &path, completion).await.unwrap()
    }

    /// Lets the platform's profile offer AP2 too.
    pub fn offer_ap2(&mut self) {
        let mut profile = read_json(self.path("sandbox/platform.json"));
        profile["ucp"]["capabilities"]["dev.ucp.common.payment.ap2_mandate"] =
            json!([{"version": "2026-08-25"}]);
        std::fs::write(self.path("sandbox/platform.json"), profile.to_string()).unwrap();
        self.restart();
    }
}

pub fn cart(item: &str, quantity: u32) -> Value {
    json!({"line_items": [{"item": {"id": item}, "quantity": quantity}]})
}

/// A completion on the platform's own word.
pub fn paying_with(token: &str) -> Value {
    let credential = json!({"type": "token", "token": token});
    json!({"payment": {"instruments": [{"id": "1", "handler_id": "simulation", "type": "card", "credential": credential}]}})
}

/// A checkout's first message's code, or else its status.
pub fn outcome(checkout: &Value) -> &str {
    // Advice on the buyer's details stops no sale.
    let is_advice = |message: &Value| {
        message["type"] == "warning" && matches!(text(&message["code"]), "missing" | "invalid")
    };
    let first = checkout["messages"].as_array().into_iter().flatten().find(|message| !is_advice(message));
    text(first.map_or(&checkout["status"], |message| &message["code"]))
}
