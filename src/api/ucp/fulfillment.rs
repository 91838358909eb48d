//! The UCP JSON for how a checkout's goods reach the buyer: by shipping, or by pickup.

use serde::Serialize;

use super::Release;
use super::terms::Total;
use crate::model::{Delivery, Destination, Session};

pub(super) const PICKUP_METHOD: &str = "pickup_1";

#[derive(Serialize)]
pub(super) struct Fulfillment<'a> {
    /// Tells a platform that is shipping that it could pick up instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    available_methods: Option<[Available; 1]>,
    methods: [Method<'a>; 1],
}

#[derive(Serialize)]
struct Available {
    description: String,
    line_item_ids: Vec<String>,
    #[serde(rename = "type")]
    kind: &'static str,
}

#[derive(Serialize)]
struct Method<'a> {
    destinations: Vec<Place<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<[Group<'a>; 1]>,
    id: &'a str,
    line_item_ids: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    selected_destination_id: Option<&'a str>,
    #[serde(rename = "type")]
    kind: &'a str,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Place<'a> {
    Address {
        #[serde(flatten)]
        address: &'a Destination,
        #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
        kind: Option<&'a str>,
    },
    Location {
        address: Option<&'a Destination>,
        id: Option<&'a str>,
        name: &'a str,
        #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
        kind: Option<&'a str>,
    },
}

#[derive(Serialize)]
struct Group<'a> {
    id: &'a str,
    line_item_ids: Vec<String>,
    options: Vec<Choice<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    selected_option_id: Option<&'a String>,
}

#[derive(Serialize)]
struct Choice<'a> {
    id: &'a str,
    title: &'a str,
    totals: [Total; 1],
}

/// Builds a checkout's `fulfillment` object. Returns `None` if nothing is shipped or collected.
pub(super) fn of<'a>(Session { priced, cart, .. }: &'a Session, release: Release) -> Option<Fulfillment<'a>> {
    let line_item_ids =
        || priced.lines.iter().filter(|line| !line.is_virtual).map(|line| line.id.clone()).collect();
    let choice = |Delivery { id, title, price, .. }: &'a Delivery| Choice {
        id,
        title,
        totals: [Total::of("total", price.cast_signed())],
    };
    let groups = |options: &'a [Delivery]| {
        let selected_option_id = priced.delivery.as_ref().map(|delivery| &delivery.id);
        let options: Vec<_> = options.iter().map(choice).collect();
        (!options.is_empty())
            .then(|| [Group { id: "group_1", line_item_ids: line_item_ids(), options, selected_option_id }])
    };
    if priced.is_collected() {
        let location = |pickup: &'a Delivery| Place::Location {
            address: pickup.address.as_deref(),
            id: pickup.location_id(),
            name: &pickup.title,
            kind: release.destination_type("business_location"),
        };
        let method = Method {
            destinations: priced.pickups.iter().map(location).collect(),
            groups: groups(priced.delivery.as_slice()),
            id: PICKUP_METHOD,
            line_item_ids: line_item_ids(),
            selected_destination_id: priced.delivery.as_ref().and_then(Delivery::location_id),
            kind: "pickup",
        };
        return Some(Fulfillment { available_methods: None, methods: [method] });
    }
    let addresses = cart.destination.iter().chain(&cart.other_destinations);
    let method = Method {
        destinations: addresses
            .map(|address| Place::Address { address, kind: release.destination_type("shipping_address") })
            .collect(),
        groups: groups(priced.options.as_ref()?),
        id: "shipping_1",
        line_item_ids: line_item_ids(),
        selected_destination_id: cart
            .destination
            .as_ref()
            .and_then(|address| Some(address.id.as_ref()?.0.as_str())),
        kind: "shipping",
    };
    let titles = priced.pickups.iter().map(|pickup| pickup.title.clone());
    let available = |description| [Available { description, line_item_ids: line_item_ids(), kind: "pickup" }];
    Some(Fulfillment {
        available_methods: titles.reduce(|all, title| format!("{all}; {title}")).map(available),
        methods: [method],
    })
}
