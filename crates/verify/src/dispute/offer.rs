//! The items, buyer and address in a signed checkout, for a dispute summary.

use serde::Deserialize;

use crate::jose::{self, Jws, json};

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
    selected_destination_id: Option<String>,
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

#[derive(Deserialize)]
pub(super) struct Person {
    pub first_name: Option<String>,
    pub last_name: Option<String>,
    pub email: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Destination {
    id: Option<String>,
    first_name: Option<String>,
    last_name: Option<String>,
    street_address: Option<String>,
    extended_address: Option<String>,
    postal_code: Option<String>,
    address_locality: Option<String>,
    address_region: Option<String>,
    address_country: Option<String>,
}

impl Destination {
    /// Formats the recipient and the address on one line, separated by commas.
    pub fn in_words(&self) -> String {
        let lines = [
            [&self.first_name, &self.last_name],
            [&self.street_address, &None],
            [&self.extended_address, &None],
            [&self.postal_code, &self.address_locality],
            [&self.address_region, &self.address_country],
        ];
        let lines = lines
            .map(|parts| parts.into_iter().flatten().map(|part| part.trim()).collect::<Vec<_>>().join(" "));
        lines.into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join(", ")
    }
}

/// Whether a signed checkout has a delivery address, in which case a dispute file need not add one.
pub fn has_destination(checkout_jwt: &str) -> Result<bool, jose::Error> {
    Ok(SignedCheckout::read(checkout_jwt)?.destination().is_some())
}
