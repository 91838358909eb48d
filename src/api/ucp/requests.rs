//! Parses a platform's cart and checkout requests. Fields that are not declared here are ignored, and never stored.

use counterfoil_verify::jose::json;
use serde::Deserialize;
use serde_json::Value;

use super::fulfillment::PICKUP_METHOD;
use super::handlers::Handlers;
use super::operation::{UcpCall, UcpOperation};
use crate::model::{
    CartLine, Code, Destination, Field, InstrumentName, Item, MAX_CODES, MAX_QUANTITY, Person, Refusal, Text,
};
use crate::shop::{CartRequest, Completion, Credential, Edit, ShippingRequest};

const MAX_LINES: usize = 500;

/// The most shipping destinations, and the most payment instruments, that a checkout keeps.
const MAX_CHOICES: usize = 10;

#[derive(Deserialize)]
struct Request {
    line_items: Option<Vec<Line>>,
    buyer: Option<Person>,
    fulfillment: Option<Fulfillment>,
    discounts: Option<Discounts>,
}

#[derive(Deserialize)]
struct Line {
    #[serde(default)]
    id: Value,
    item: Item,
    quantity: u32,
}

#[derive(Deserialize)]
struct Fulfillment {
    methods: Option<Vec<Method>>,
}

#[derive(Default, Deserialize)]
struct Method {
    id: Option<Text>,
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

pub(super) fn check_arguments(call: &UcpCall) -> Result<(), Refusal> {
    let why: String = match call.operation.input_name() {
        _ if call.operation.has_id() && call.id.is_empty() => "it needs the argument id, as text".into(),
        Some(name) if !call.input.is_object() && call.meta.is_object() => {
            format!("it needs the argument {name}, as a JSON object")
        }
        Some(_) if !call.input.is_object() => "the body must be a JSON object".into(),
        _ => return Ok(()),
    };
    Err(Refusal::invalid(why))
}

/// Parses a call that creates, updates or cancels a cart or checkout. Returns `None` for any other operation.
pub(super) fn edit(UcpCall { operation, id, input, .. }: &UcpCall) -> Result<Option<Edit<'_>>, Refusal> {
    let cart = || {
        let request = CartRequest { shipping: None, instruments: Vec::new(), ..read(input)? };
        // Require `line_items`, so that a cart is emptied only by an explicit empty list.
        input.get("line_items").map(|_| request).ok_or_else(|| Refusal::invalid("a cart needs line_items"))
    };
    Ok(Some(match (operation, input["cart_id"].as_str()) {
        (UcpOperation::Create, Some(cart)) => Edit::CheckOut(cart, read(input)?),
        (UcpOperation::Create, None) => Edit::Create(checkout(input)?),
        (UcpOperation::Update, _) => Edit::Update(id, checkout(input)?),
        (UcpOperation::Cancel, _) => Edit::Cancel(id),
        (UcpOperation::CreateCart, _) => Edit::CreateCart(cart()?),
        (UcpOperation::UpdateCart, _) => Edit::UpdateCart(id, cart()?),
        (UcpOperation::CancelCart, _) => Edit::CancelCart(id),
        _ => return Ok(None),
    }))
}

fn lines_needed() -> Refusal {
    Refusal::invalid(format!(
        "line_items needs at least one line, each with a quantity from 1 to {MAX_QUANTITY}"
    ))
}

pub(super) fn checkout(input: &Value) -> Result<CartRequest, Refusal> {
    Some(read(input)?).filter(|request| !request.lines.is_empty()).ok_or_else(lines_needed)
}

fn read(input: &Value) -> Result<CartRequest, Refusal> {
    let Request { line_items, buyer, fulfillment, discounts } =
        json::typed(input).map_err(Refusal::invalid)?;
    let lines = line_items.unwrap_or_default();
    let codes = discounts.and_then(|discounts| discounts.codes).unwrap_or_default();
    if lines.len() > MAX_LINES || codes.len() > MAX_CODES {
        return Err(Code::RequestTooLarge.stating(format!(
            "The limit for a checkout is {MAX_LINES} lines and {MAX_CODES} discount codes."
        )));
    }
    if lines.iter().any(|line| !(1..=MAX_QUANTITY).contains(&line.quantity)) {
        return Err(lines_needed());
    }
    let line = |Line { id, item, quantity }| CartLine { id: id.as_str().map(str::to_owned), item, quantity };
    // Until completion, instruments are only echoed back, so one that cannot be parsed is skipped.
    let instruments = input["payment"]["instruments"].as_array().into_iter().flatten();
    let instruments =
        instruments.filter_map(|sent| Instrument::deserialize(sent).ok()?.name()).take(MAX_CHOICES).collect();
    let shipping = fulfillment.map(shipping).transpose()?;
    Ok(CartRequest {
        lines: lines.into_iter().map(line).collect(),
        buyer,
        shipping,
        billing: billing(input),
        codes,
        instruments,
        language: input["context"]["language"]
            .as_str()
            .and_then(|tag| Text::try_from(tag.trim().to_owned()).ok()),
        consents_to_download: download_consent(input),
    })
}

/// Returns the buyer's answer on the immediate delivery of digital goods, if the request has one.
fn download_consent(input: &Value) -> Option<bool> {
    let (_, consent) = input["buyer"]["consent"]
        .as_object()?
        .iter()
        .find(|(name, _)| name.ends_with(super::policies::CONSENT))?;
    Some(consent["granted"].as_bool()? && consent["source"] != "business")
}

/// Returns the billing address of the selected payment instrument, or else of the first instrument that has one. Only
/// the parts that determine tax are kept: country, region and postal code.
fn billing(input: &Value) -> Option<Destination> {
    let instruments = input["payment"]["instruments"].as_array()?;
    let selected = instruments.iter().filter(|each| each["selected"] == true);
    let address = selected.chain(instruments).find_map(|each| each.get("billing_address"))?;
    let Destination { address_country, address_region, postal_code, .. } =
        Destination::deserialize(address).ok()?;
    let mut billing = Destination { address_country, address_region, postal_code, ..Destination::default() };
    billing.use_codes();
    Some(billing)
}

fn shipping(Fulfillment { methods }: Fulfillment) -> Result<ShippingRequest, Refusal> {
    let mut methods = methods.unwrap_or_default();
    let method = methods.pop().unwrap_or_default();
    let by_id = method.id.filter(|id| id.0 == PICKUP_METHOD).map(|_| "pickup");
    let is_pickup = match (method.kind.as_ref().map(|kind| kind.0.as_str()).or(by_id), methods.is_empty()) {
        (None, true) => None,
        (Some(kind @ ("shipping" | "pickup")), true) => Some(kind == "pickup"),
        _ => {
            return Err(Refusal::invalid(
                "fulfillment.methods may hold one method, of the type shipping or pickup",
            ));
        }
    };
    let mut destinations = method.destinations.unwrap_or_default();
    let selected = method.selected_destination_id;
    if destinations.len() > MAX_CHOICES && is_pickup != Some(true) {
        destinations.retain(|destination| destination.id.is_some() && destination.id == selected);
        if destinations.len() != 1 {
            return Err(Code::RequestTooLarge
                .stating(format!("The limit is {MAX_CHOICES} destinations, unless one is selected.")));
        }
    }
    let option = method.groups.into_iter().flatten().find_map(|group| group.selected_option_id);
    Ok(ShippingRequest { destinations, selected, option, is_pickup })
}

#[derive(Deserialize)]
pub(super) struct CompleteRequest<'a> {
    #[serde(borrow)]
    payment: Option<Payment<'a>>,
    ap2: Option<Ap2<'a>>,
}

#[derive(Default, Deserialize)]
struct Ap2<'a> {
    checkout_mandate: Option<&'a str>,
    payment_mandate: Option<&'a str>,
}

#[derive(Deserialize)]
struct Payment<'a> {
    #[serde(borrow, default)]
    instruments: Vec<Instrument<'a>>,
}

#[derive(Deserialize)]
struct Instrument<'a> {
    #[serde(borrow)]
    id: Option<Id<'a>>,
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

/// A payment instrument's id. An id that is not a string is treated as missing.
#[derive(Deserialize)]
#[serde(untagged)]
enum Id<'a> {
    Text(&'a str),
    Other(serde::de::IgnoredAny),
}

impl<'a> Instrument<'a> {
    fn id(&self) -> Option<&'a str> {
        if let Some(Id::Text(id)) = self.id { Some(id) } else { None }
    }

    /// Returns the instrument's non-secret identifying fields, for storing and display. Some platforms use the payment
    /// token as the id; such an id is replaced, because a token is never shown or stored.
    fn name(&self) -> Option<InstrumentName> {
        let token = self.credential.as_ref().and_then(|credential| credential.token);
        let is_secret = |id: &str| {
            token.is_some_and(|token| id.contains(token)) || crate::rail::handlers::is_credential(id)
        };
        let text = |text: &str| Text::try_from(text.to_owned()).ok();
        let id = self.id().filter(|id| !is_secret(id)).and_then(text).or_else(|| text("instrument_1"))?;
        Some(InstrumentName {
            handler_id: text(self.handler_id)?,
            id,
            selected: self.selected,
            kind: text(self.kind)?,
        })
    }
}

pub(super) fn completion<'a>(
    id: &'a str,
    input: &'a Value,
    handlers: &Handlers,
) -> Result<Completion<'a>, Refusal> {
    let CompleteRequest { payment, ap2 } = json::typed(input).map_err(Refusal::invalid)?;
    let all = payment.map(|payment| payment.instruments).unwrap_or_default();
    let chosen: Vec<_> =
        all.iter().filter(|instrument| all.len() == 1 || instrument.selected == Some(true)).collect();
    let refuse = |why: String| Code::InstrumentNotAccepted.because(why).at_step(4).about(Field::INSTRUMENTS);
    let credential = match chosen[..] {
        [sent @ &Instrument { handler_id, credential: Some(Token { kind, token: Some(token) }), .. }]
            if handlers.ids.contains(&handler_id)
                && let Some(name) = sent.name() =>
        {
            let chargeable = crate::rail::handlers::chargeable(handler_id, token)
                .map_err(|wanted| refuse(format!("The handler {handler_id} takes {wanted}.")));
            Ok(Credential {
                instrument: InstrumentName { selected: Some(true), ..name },
                instrument_id: sent.id().unwrap_or_default(),
                kind,
                token,
                chargeable,
            })
        }
        _ => Err(refuse(format!(
            "payment.instruments must hold one instrument, or one that is selected, with the handler_id {} and a credential with a token.",
            handlers.ids.join(" or ")
        ))),
    };
    let Ap2 { checkout_mandate, payment_mandate } = ap2.unwrap_or_default();
    Ok(Completion { id, checkout_mandate, payment_mandate, credential, billing: billing(input) })
}
