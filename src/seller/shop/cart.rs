//! What a platform may write in a checkout. Members that are not named here are ignored, and never stored.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::jose::json;
use crate::seller::{Code, Refusal};

const MAX_LINES: usize = 500;
const MAX_QUANTITY: u32 = 1_000_000;
const MAX_CODES: usize = 10;
const MAX_TEXT_BYTES: usize = 256;

/// A caller's text, of a bounded length.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Text(pub String);

impl TryFrom<String> for Text {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        (text.len() <= MAX_TEXT_BYTES)
            .then_some(Self(text))
            .ok_or(format!("it is longer than the limit of {MAX_TEXT_BYTES} bytes"))
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Cart {
    pub lines: Vec<Wish>,
    pub buyer: Option<Person>,
    pub destination: Option<Destination>,
    pub option: Option<Text>,
    pub codes: Vec<Text>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Wish {
    pub item: Item,
    pub quantity: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Item {
    pub id: Text,
    pub quantity_unit: Option<Unit>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Unit {
    pub unit: Text,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Person {
    first_name: Option<Text>,
    last_name: Option<Text>,
    email: Option<Text>,
    phone_number: Option<Text>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Destination {
    pub id: Option<Text>,
    pub street_address: Option<Text>,
    pub address_locality: Option<Text>,
    pub address_region: Option<Text>,
    pub address_country: Option<Text>,
    extended_address: Option<Text>,
    postal_code: Option<Text>,
    first_name: Option<Text>,
    last_name: Option<Text>,
    phone_number: Option<Text>,
}

#[derive(Deserialize)]
struct Request {
    line_items: Vec<Wish>,
    buyer: Option<Person>,
    fulfillment: Option<Fulfillment>,
    discounts: Option<Discounts>,
}

#[derive(Deserialize)]
struct Fulfillment {
    methods: Option<Vec<Method>>,
}

#[derive(Default, Deserialize)]
struct Method {
    #[serde(rename = "type")]
    kind: Option<Text>,
    destinations: Option<Vec<Destination>>,
    selected_destination_id: Option<Text>,
    groups: Option<Vec<Group>>,
}

#[derive(Deserialize)]
struct Group {
    selected_option_id: Option<Text>,
}

#[derive(Deserialize)]
struct Discounts {
    codes: Option<Vec<Text>>,
}

pub(super) fn invalid(why: impl std::fmt::Display) -> Refusal {
    Code::RequestInvalid.because(format!("The request is not usable: {why}."))
}

impl Cart {
    pub fn read(input: &Value) -> Result<Self, Refusal> {
        let Request { line_items: lines, buyer, fulfillment, discounts } =
            json::typed(input).map_err(invalid)?;
        let codes = discounts.and_then(|discounts| discounts.codes).unwrap_or_default();
        if lines.len() > MAX_LINES || codes.len() > MAX_CODES {
            return Err(Code::RequestTooLarge.because(format!(
                "The limit for a checkout is {MAX_LINES} lines and {MAX_CODES} discount codes."
            )));
        }
        if lines.is_empty() || lines.iter().any(|line| !(1..=MAX_QUANTITY).contains(&line.quantity)) {
            return Err(invalid(format!(
                "line_items needs at least one line, each with a quantity from 1 to {MAX_QUANTITY}"
            )));
        }
        let mut methods = fulfillment.and_then(|fulfillment| fulfillment.methods).unwrap_or_default();
        let method = methods.pop().unwrap_or_default();
        if !methods.is_empty() || method.kind.is_some_and(|kind| kind.0 != "shipping") {
            return Err(invalid("fulfillment.methods may hold one method, of the type shipping"));
        }
        let mut destinations = method.destinations.unwrap_or_default();
        let offered = destinations.len();
        if let Some(selected) = &method.selected_destination_id {
            destinations.retain(|destination| destination.id.as_ref().is_none_or(|id| id == selected));
        }
        if offered > 0 && destinations.len() != 1 {
            return Err(invalid("selected_destination_id must name exactly one of the destinations"));
        }
        let destination = destinations.pop().map(|destination| Destination {
            id: Some(
                destination.id.or(method.selected_destination_id).unwrap_or(Text("destination_1".into())),
            ),
            ..destination
        });
        let option = method.groups.into_iter().flatten().find_map(|group| group.selected_option_id);
        Ok(Self { lines, buyer, destination, option, codes })
    }
}
