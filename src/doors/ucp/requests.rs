//! What a platform may write in a checkout. Members that are not named here are ignored, and never stored.

use serde::Deserialize;
use serde_json::Value;

use crate::jose::json;
use crate::model::{Cart, CartLine, Code, Destination, Field, MAX_QUANTITY, Person, Refusal, Text};
use crate::shop::{Completion, Credential};

const MAX_LINES: usize = 500;

const MAX_CODES: usize = 10;

#[derive(Deserialize)]
struct Request {
    line_items: Vec<CartLine>,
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

pub(super) fn cart(input: &Value) -> Result<Cart, Refusal> {
    let Request { line_items: lines, buyer, fulfillment, discounts } =
        json::typed(input).map_err(Refusal::invalid)?;
    let codes = discounts.and_then(|discounts| discounts.codes).unwrap_or_default();
    if lines.len() > MAX_LINES || codes.len() > MAX_CODES {
        return Err(Code::RequestTooLarge.because(format!(
            "The limit for a checkout is {MAX_LINES} lines and {MAX_CODES} discount codes."
        )));
    }
    if lines.is_empty() || lines.iter().any(|line| !(1..=MAX_QUANTITY).contains(&line.quantity)) {
        return Err(Refusal::invalid(format!(
            "line_items needs at least one line, each with a quantity from 1 to {MAX_QUANTITY}"
        )));
    }
    let mut methods = fulfillment.and_then(|fulfillment| fulfillment.methods).unwrap_or_default();
    let method = methods.pop().unwrap_or_default();
    if !methods.is_empty() || method.kind.is_some_and(|kind| kind.0 != "shipping") {
        return Err(Refusal::invalid("fulfillment.methods may hold one method, of the type shipping"));
    }
    let mut destinations = method.destinations.unwrap_or_default();
    let offered = destinations.len();
    if let Some(selected) = &method.selected_destination_id {
        destinations.retain(|destination| destination.id.as_ref().is_none_or(|id| id == selected));
    }
    if offered > 0 && destinations.len() != 1 {
        return Err(Refusal::invalid("selected_destination_id must name exactly one of the destinations"));
    }
    let destination = destinations.pop().map(|destination| Destination {
        id: Some(destination.id.or(method.selected_destination_id).unwrap_or(Text("destination_1".into()))),
        ..destination
    });
    let option = method.groups.into_iter().flatten().find_map(|group| group.selected_option_id);
    Ok(Cart { lines, buyer, destination, option, codes })
}

#[derive(Deserialize)]
pub(super) struct CompleteRequest<'a> {
    #[serde(borrow)]
    payment: Option<Payment<'a>>,
    ap2: Option<Ap2<'a>>,
}

#[derive(Deserialize)]
struct Ap2<'a> {
    checkout_mandate: Option<&'a str>,
}

#[derive(Deserialize)]
struct Payment<'a> {
    #[serde(borrow, default)]
    instruments: Vec<Instrument<'a>>,
}

#[derive(Deserialize)]
struct Instrument<'a> {
    handler_id: &'a str,
    #[serde(rename = "type")]
    kind: &'a str,
    credential: Option<Token<'a>>,
    selected: Option<bool>,
}

#[derive(Deserialize)]
struct Token<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    token: Option<&'a str>,
}

pub(super) fn completion<'a>(
    id: &'a str,
    input: &'a Value,
    handler: &str,
) -> Result<Completion<'a>, Refusal> {
    let CompleteRequest { payment, ap2 } = json::typed(input).map_err(Refusal::invalid)?;
    let all = payment.map(|payment| payment.instruments).unwrap_or_default();
    let chosen: Vec<_> =
        all.iter().filter(|instrument| all.len() == 1 || instrument.selected == Some(true)).collect();
    let credential = match chosen[..] {
        [
            &Instrument {
                handler_id,
                kind: instrument_type,
                credential: Some(Token { kind, token: Some(token) }),
                ..
            },
        ] if handler_id == handler => Ok(Credential { instrument_type, kind, token }),
        _ => {
            let why = format!(
                "payment.instruments must hold one instrument, or one that is selected, with the handler_id {handler} and a credential with a token."
            );
            Err(Code::InstrumentNotAccepted.because(why).at_step(4).about(Field::INSTRUMENTS))
        }
    };
    Ok(Completion { id, checkout_mandate: ap2.and_then(|ap2| ap2.checkout_mandate), credential })
}
