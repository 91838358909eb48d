//! The words in a signed checkout.

use serde::Deserialize;

use crate::jose::{self, Jws, json};
use crate::model::{Destination, Person, Text};

#[derive(Deserialize)]
pub(super) struct SignedCheckout {
    pub merchant: Merchant,
    pub line_items: Vec<Line>,
    pub buyer: Option<Person>,
    fulfillment: Option<Fulfillment>,
}

#[derive(Deserialize)]
pub(super) struct Merchant {
    pub name: String,
}

#[derive(Deserialize)]
pub(super) struct Line {
    pub id: Option<String>,
    pub item: Item,
    pub quantity: u32,
}

#[derive(Deserialize)]
pub(super) struct Item {
    pub id: String,
    pub title: String,
    pub price: Option<u64>,
}

#[derive(Deserialize)]
struct Fulfillment {
    methods: Vec<Method>,
}

#[derive(Deserialize)]
struct Method {
    #[serde(default)]
    destinations: Vec<Destination>,
    selected_destination_id: Option<Text>,
}

impl SignedCheckout {
    pub fn read(jwt: &str) -> Result<Self, jose::Error> {
        json::typed(&Jws::parse(jwt)?.claims()?)
    }

    pub fn destination(&self) -> Option<&Destination> {
        let method = self.fulfillment.as_ref()?.methods.first()?;
        method.destinations.iter().find(|each| {
            method.selected_destination_id.is_none() || each.id == method.selected_destination_id
        })
    }
}
