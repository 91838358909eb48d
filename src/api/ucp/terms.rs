//! The UCP JSON for a checkout's line items, totals, shipping and discounts: the terms that a mandate agrees to.

use std::borrow::Cow;

use serde::Serialize;

use super::Release;
use crate::locale::Words;
use crate::model::{self, Delivery, Destination, PricedCart, Session, Text};

#[derive(Serialize)]
pub(super) struct Total {
    amount: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    display_text: Option<Cow<'static, str>>,
    #[serde(rename = "type")]
    kind: &'static str,
}

impl Total {
    pub fn of(kind: &'static str, amount: i64) -> Self {
        Self { amount, display_text: None, kind }
    }
}

/// Returns the totals, labeled in English unless `t` is another language.
pub(super) fn totals(priced: &PricedCart, t: Option<&Words>) -> Vec<Total> {
    let label = |t: &Words, kind| {
        let sums =
            t.sums(priced).into_iter().skip_while(|sum| !sum.is_total).skip(1).filter(|_| kind == "total");
        sums.fold(t.label_of(kind, priced), |label, tax| format!("{label} ({}: {})", tax.label, tax.amount))
    };
    priced
        .totals()
        .into_iter()
        .map(|total| Total {
            amount: total.amount,
            display_text: Some(t.map_or(total.label, |t| label(t, total.kind).into())),
            kind: total.kind,
        })
        .collect()
}

/// A line item in UCP JSON. In a cart or checkout, `Quantity` is a number. In an order, it is an object that also
/// counts the shipped units.
#[derive(Serialize)]
pub(crate) struct Line<'a, Quantity = u32> {
    id: String,
    item: Item<'a>,
    quantity: Quantity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<&'a str>,
    totals: [Total; 2],
}

#[derive(Serialize)]
struct Item<'a> {
    id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    image_url: Option<&'a String>,
    price: u64,
    title: &'a str,
}

/// Builds the UCP line items of a priced cart. `standing` maps a line's index and ordered quantity to the quantity and
/// status to show.
pub(super) fn lines<'a, Q>(
    priced: &'a PricedCart,
    standing: impl Fn(usize, u32) -> (Q, Option<&'a str>),
) -> Vec<Line<'a, Q>> {
    let line = |(index, line): (usize, &'a model::Line)| Line {
        id: line.id.clone(),
        item: Item { id: &line.item, image_url: line.image.as_ref(), price: line.price, title: &line.title },
        quantity: standing(index, line.quantity).0,
        status: standing(index, line.quantity).1,
        totals: ["subtotal", "total"].map(|kind| Total::of(kind, line.amount().cast_signed())),
    };
    priced.lines.iter().enumerate().map(line).collect()
}

#[derive(Serialize)]
pub(super) struct Fulfillment<'a> {
    methods: [Method<'a>; 1],
}

#[derive(Serialize)]
struct Method<'a> {
    destinations: Vec<TypedDestination<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<[Group<'a>; 1]>,
    id: &'a str,
    line_item_ids: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    selected_destination_id: Option<&'a Text>,
    #[serde(rename = "type")]
    kind: &'a str,
}

#[derive(Serialize)]
struct TypedDestination<'a> {
    #[serde(flatten)]
    address: &'a Destination,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    kind: Option<&'a str>,
}

#[derive(Serialize)]
struct Group<'a> {
    id: &'a str,
    line_item_ids: Vec<String>,
    options: Vec<ShippingOption<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    selected_option_id: Option<&'a String>,
}

#[derive(Serialize)]
struct ShippingOption<'a> {
    id: &'a str,
    title: &'a str,
    totals: [Total; 1],
}

/// Builds a checkout's shipping addresses and options as UCP's `fulfillment` object. Returns `None` if nothing needs
/// shipping.
pub(super) fn fulfillment<'a>(
    Session { priced, cart, .. }: &'a Session,
    release: Release,
) -> Option<Fulfillment<'a>> {
    let options = priced.options.as_ref()?;
    let line_item_ids =
        || priced.lines.iter().filter(|line| !line.is_virtual).map(|line| line.id.clone()).collect();
    let option = |Delivery { id, title, price }: &'a Delivery| ShippingOption {
        id,
        title,
        totals: [Total::of("total", price.cast_signed())],
    };
    let group = || Group {
        id: "group_1",
        line_item_ids: line_item_ids(),
        options: options.iter().map(option).collect(),
        selected_option_id: priced.delivery.as_ref().map(|delivery| &delivery.id),
    };
    let method = Method {
        destinations: cart
            .destination
            .iter()
            .chain(&cart.other_destinations)
            .map(|address| TypedDestination { address, kind: release.destination_type() })
            .collect(),
        groups: (!options.is_empty()).then(|| [group()]),
        id: "shipping_1",
        line_item_ids: line_item_ids(),
        selected_destination_id: cart.destination.as_ref().and_then(|address| address.id.as_ref()),
        kind: "shipping",
    };
    Some(Fulfillment { methods: [method] })
}

#[derive(Serialize)]
pub(super) struct Discounts<'a> {
    applied: Vec<Applied<'a>>,
    codes: &'a [Text],
}

#[derive(Serialize)]
struct Applied<'a> {
    amount: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    automatic: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<&'a str>,
    title: String,
}

/// Builds a checkout's UCP `discounts` object. Returns `None` if no code was entered and no automatic discount applies.
pub(super) fn discounts(Session { priced, cart, .. }: &Session) -> Option<Discounts<'_>> {
    let applied = priced.discount.iter().map(|(code, amount)| Applied {
        amount: *amount,
        automatic: code.is_none(),
        code: code.as_deref(),
        title: code.as_ref().map_or("Promotion".into(), |code| format!("Code {code}")),
    });
    (!cart.codes.is_empty() || priced.discount.is_some())
        .then(|| Discounts { applied: applied.collect(), codes: &cart.codes })
}
