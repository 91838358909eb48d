//! The items, totals, buyer and address in a signed checkout, for a dispute summary.

use serde::Deserialize;

use crate::jose::{self, Jws, json};
use crate::money::Money;
use crate::text::{as_written, escaped};

#[derive(Deserialize)]
pub(super) struct SignedCheckout {
    pub merchant: Merchant,
    pub line_items: Vec<Line>,
    pub buyer: Option<Person>,
    fulfillment: Option<Fulfillment>,
    #[serde(default)]
    totals: Vec<Total>,
    itinerary: Option<Itinerary>,
}

#[derive(Deserialize)]
struct Total {
    #[serde(rename = "type")]
    kind: String,
    amount: i64,
    display_text: Option<String>,
}

#[derive(Deserialize)]
struct Itinerary {
    segments: Vec<Flight>,
}

#[derive(Deserialize)]
struct Flight {
    flight_number: String,
    airline: Option<String>,
    departure: Stop,
    arrival: Stop,
}

#[derive(Deserialize)]
struct Stop {
    airport: String,
    local_time: String,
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

    /// Returns the sentence that leads from the goods to the total, unless the two are the same thing.
    pub fn breakdown(&self, total: Money) -> Option<String> {
        let part = |Total { kind, amount, .. }: &Total| {
            let money = Money::new(amount.unsigned_abs(), total.currency()).ok()?;
            let sign = if *amount < 0 || kind.ends_with("discount") { "less" } else { "plus" };
            Some(match kind.as_str() {
                "total" => return None,
                "subtotal" => format!("The goods come to {money}"),
                "fulfillment" => format!("{sign} {money} of shipping"),
                other => format!("{sign} {money} of {}", escaped(other, &[])),
            })
        };
        let parts: Vec<_> = self.totals.iter().filter_map(part).collect();
        let label = self
            .totals
            .iter()
            .find(|each| each.kind == "total")
            .and_then(|each| each.display_text.as_deref());
        let included =
            label.and_then(|label| label.strip_prefix("Total,")).map(|tax| format!(",{}", escaped(tax, &[])));
        (parts.len() > 1 || included.is_some())
            .then(|| format!("{}. That makes {total}{}.", parts.join(", "), included.unwrap_or_default()))
    }

    pub fn flights(&self) -> impl Iterator<Item = String> {
        self.itinerary.iter().flat_map(|itinerary| &itinerary.segments).map(|flight| {
            let Flight { flight_number, airline, departure: from, arrival: to } = flight;
            let airline =
                airline.as_deref().map(|name| format!(" with {}", as_written(name))).unwrap_or_default();
            let sentence = format!(
                "Flight {flight_number}{airline} leaves {} at {} and reaches {} at {}, in local times.",
                from.airport, from.local_time, to.airport, to.local_time
            );
            escaped(&sentence, &[]).into_owned()
        })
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
