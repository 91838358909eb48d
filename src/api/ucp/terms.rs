//! The UCP JSON for a checkout's line items, totals and discounts: the terms that a mandate agrees to.

use std::borrow::Cow;

use serde::Serialize;

use crate::locale::Words;
use crate::model::{self, Discount, PricedCart, Session, Text};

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
pub(super) struct Discounts<'a> {
    applied: Vec<Applied<'a>>,
    codes: &'a [Text],
}

#[derive(Serialize)]
struct Applied<'a> {
    /// Given only if some of the amount is off the shipping.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    allocations: Vec<Allocation>,
    amount: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    automatic: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    priority: Option<usize>,
    title: String,
}

#[derive(Serialize)]
struct Allocation {
    amount: u64,
    path: &'static str,
}

/// Builds a checkout's UCP `discounts` object. Returns `None` if no code was entered and no automatic discount applies.
pub(super) fn discounts(Session { priced, cart, .. }: &Session) -> Option<Discounts<'_>> {
    let applied =
        (1..).zip(&priced.discounts).map(|(priority, each @ Discount { code, goods, shipping })| {
            let parts = [(*goods, "$.line_items"), (*shipping, "$.totals.shipping")].into_iter();
            let parts = parts.filter(|(amount, _)| *amount > 0 && *shipping > 0);
            Applied {
                allocations: parts.map(|(amount, path)| Allocation { amount, path }).collect(),
                amount: each.amount(),
                automatic: code.is_none(),
                code: code.as_deref(),
                priority: (priced.discounts.len() > 1).then_some(priority),
                title: code.as_ref().map_or("Promotion".into(), |code| format!("Code {code}")),
            }
        });
    (!cart.codes.is_empty() || !priced.discounts.is_empty())
        .then(|| Discounts { applied: applied.collect(), codes: &cart.codes })
}
