//! Fills a cart in WooCommerce's Store API, to learn its prices.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::{Api, Error};
use super::products::{Chosen, Facts, numeric_id};
use super::settings::Place;
use super::wire::{self, Complaint, Rate};
use crate::model::{Cart, Line};

/// The most requests that the Store API takes in one batch.
const BATCH: usize = 25;

/// A request for prices, with everything that affects them.
#[derive(Serialize)]
pub(super) struct Question {
    pub items: Vec<Item>,
    /// The shipping address, and then the billing address.
    pub places: Option<[Place; 2]>,
    /// WooCommerce's id for the chosen shipping rate or pickup.
    pub rate: Option<String>,
    pub codes: Vec<String>,
    /// Set for a cart that a buyer will take over, which no other checkout may share.
    pub tag: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Item {
    /// The listing's id.
    pub item: String,
    pub id: u64,
    pub quantity: u64,
    variation: Vec<Chosen>,
    /// The unit price in the local copy. A change to it bypasses cached prices.
    pub price: u64,
}

pub(super) struct Quote {
    pub token: String,
    pub cart: wire::Cart,
    /// The part of the address that WooCommerce rejected, such as `postal_code`.
    pub bad_part: Option<&'static str>,
}

#[derive(Deserialize)]
struct Batch {
    responses: Vec<Response>,
}

#[derive(Deserialize)]
struct Response {
    status: u16,
    body: Value,
}

impl Question {
    pub fn new(lines: &[Line], cart: &Cart, facts: &Facts) -> Self {
        let mut items = Vec::<Item>::new();
        for Line { item, quantity, price, .. } in lines {
            match items.iter_mut().find(|known| known.item == *item) {
                Some(known) => known.quantity += u64::from(*quantity),
                None => items.push(Item {
                    item: item.clone(),
                    id: numeric_id(item),
                    quantity: (*quantity).into(),
                    variation: facts.choices.get(item).cloned().unwrap_or_default(),
                    price: *price,
                }),
            }
        }
        let codes = cart.codes.iter().map(|code| code.0.trim().to_lowercase()).collect();
        Self { items, places: None, rate: None, codes, tag: None }
    }

    /// Prices a new cart. Returns `None` if WooCommerce will not sell all of the items.
    pub async fn ask(&self, api: &Api) -> Result<Option<Quote>, Error> {
        let token = api.new_cart().await?;
        let item = |Item { id, quantity, variation, .. }: &Item| {
            ("add-item", json!({"id": id, "quantity": quantity, "variation": variation}))
        };
        let address = |[shipping, billing]: &[Place; 2]| {
            ("update-customer", json!({"shipping_address": shipping, "billing_address": billing}))
        };
        let code = |code| ("apply-coupon", json!({"code": code}));
        let steps: Vec<_> = self
            .items
            .iter()
            .map(item)
            .chain(self.places.iter().map(address))
            .chain(self.codes.iter().map(code))
            .collect();
        let (mut latest, mut bad_part) = (Value::Null, None);
        for some in steps.chunks(BATCH) {
            let request = |(action, body): &(&str, Value)| {
                let path = format!("/wc/store/v1/cart/{action}");
                json!({"path": path, "method": "POST", "body": body, "headers": {"Cart-Token": token}})
            };
            let requests: Vec<_> = some.iter().map(request).collect();
            let batch: Batch = api.change_cart(&token, "batch", &json!({"requests": requests})).await?;
            for ((action, _), Response { status, body }) in some.iter().zip(batch.responses) {
                match (*action, status) {
                    (_, 200..300) => latest = body,
                    (_, 401 | 429 | 500..) => {
                        return Err(Error::Unavailable(format!("its cart answered {status}")));
                    }
                    ("add-item", _) => return Ok(None),
                    ("update-customer", _) => bad_part = Some(part_at_fault(body)),
                    _ => {}
                }
            }
        }
        let mut cart: wire::Cart = serde_json::from_value(latest)
            .map_err(|error| Error::Unavailable(format!("its cart is not as expected: {error}")))?;
        // WooCommerce selects a rate unasked, and keeps it if it does not know the one that is asked for.
        if let Some((package, rate)) =
            cart.packages.first().zip(self.chosen_rate(&cart).filter(|rate| !rate.selected))
        {
            let choice = json!({"package_id": package.package_id, "rate_id": rate.rate_id});
            cart = api.change_cart(&token, "cart/select-shipping-rate", &choice).await?;
        }
        Ok(Some(Quote { token, cart, bad_part }))
    }

    /// Returns the rate that the buyer chose, or else the only one that ships.
    fn chosen_rate<'a>(&self, cart: &'a wire::Cart) -> Option<&'a Rate> {
        let is_it = |rate: &&Rate| self.rate.as_ref().map_or(!rate.is_pickup(), |id| *id == rate.rate_id);
        let mut fitting = cart.packages.first()?.rates.iter().filter(is_it);
        fitting.next().filter(|_| fitting.next().is_none())
    }
}

fn part_at_fault(body: Value) -> &'static str {
    let details = serde_json::from_value::<Complaint>(body).map(|complaint| complaint.data.to_string());
    let parts = [("invalid_postcode", "postal_code"), ("invalid_state", "address_region")];
    let is_named = |(code, _): &(&str, _)| details.as_ref().is_ok_and(|details| details.contains(code));
    parts.into_iter().find(is_named).map_or("address_country", |(_, part)| part)
}
