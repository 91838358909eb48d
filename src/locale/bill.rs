//! A checkout's goods and totals, as its pages and emails show them.

use super::Words;
use crate::model::{
    Availability, Country, Field, Line, Message, PricedCart, Shipment, TaxAtRate, tax_by_rate,
};

/// One line of goods.
#[derive(Default)]
pub(crate) struct Row {
    pub title: String,
    pub picture: Option<String>,
    pub quantity: u32,
    /// The price of one unit, with the regular price if it is on sale.
    pub each: String,
    pub amount: String,
    /// What the buyer must know of these goods, such as that they are a preorder.
    pub notes: Vec<String>,
}

/// One line of the totals.
pub(crate) struct Sum {
    pub label: String,
    pub amount: String,
    pub is_total: bool,
}

impl Words {
    pub fn rows(&self, priced: &PricedCart) -> Vec<Row> {
        let notices: Vec<_> =
            priced.messages.iter().filter(|each| each.code == Message::CONSUMER_NOTICE).collect();
        let amount = |minor| self.amount(minor, priced.currency);
        let row = |(index, line): (usize, &Line)| {
            let each = self.say(if line.list_price.is_some() { "price-each-was" } else { "price-each" });
            let field = Field::line(index);
            let notices =
                notices.iter().filter(|notice| notice.field == field).map(|notice| notice.content.clone());
            Row {
                title: line.title.clone(),
                picture: line.image.clone(),
                quantity: line.quantity,
                each: each
                    .with("price", amount(line.price))
                    .with("was", line.list_price.map(amount).unwrap_or_default())
                    .into(),
                amount: amount(line.amount()),
                notes: self.delay(line).into_iter().chain(notices).collect(),
            }
        };
        priced.lines.iter().enumerate().map(row).collect()
    }

    /// Says why these goods do not ship yet, if they are a preorder or a backorder.
    pub fn delay(&self, line: &Line) -> Option<String> {
        Some(
            self.say(if line.delay? == Availability::Preorder {
                "goods-preorder"
            } else {
                "goods-backorder"
            })
            .into(),
        )
    }

    /// Returns the totals, with the tax at each rate. Tax that the prices include comes after the total.
    pub fn sums(&self, priced: &PricedCart) -> Vec<Sum> {
        let mut sums = Vec::new();
        for total in priced.totals() {
            let sign = if total.amount < 0 { "−" } else { "" };
            let amount = format!("{sign}{}", self.amount(total.amount.unsigned_abs(), priced.currency));
            match total.kind {
                "tax" => sums.extend(self.taxes(priced)),
                kind => {
                    sums.push(Sum { label: self.label_of(kind, priced), amount, is_total: kind == "total" })
                }
            }
        }
        sums.extend(self.taxes(priced).into_iter().filter(|_| priced.tax_is_included));
        sums
    }

    /// Returns the label of one of [`PricedCart::totals`].
    pub fn label_of(&self, kind: &str, priced: &PricedCart) -> String {
        let codes = priced.codes().collect::<Vec<_>>().join(", ");
        match (kind, &priced.delivery) {
            ("subtotal", _) => self.say("sum-subtotal"),
            ("discount", _) if codes.is_empty() => self.say("sum-discount"),
            ("discount", _) => self.say("sum-code").with("code", codes),
            ("fulfillment", Some(pickup)) if priced.is_collected() => {
                self.say("sum-pickup").with("option", &pickup.title)
            }
            ("fulfillment", Some(delivery)) => self.say("sum-shipping").with("option", &delivery.title),
            ("tax", _) => self.say(tax_name(priced)),
            ("rounding", _) => self.say("sum-rounding"),
            _ => self.say("sum-total"),
        }
        .into()
    }

    /// Returns a parcel's carrier and tracking number, as far as they are known.
    pub fn tracking(&self, Shipment { tracking, .. }: &Shipment) -> Vec<String> {
        let carrier =
            tracking.carrier.iter().map(|carrier| self.say("parcel-carrier").with("carrier", carrier));
        let number =
            tracking.tracking_number.iter().map(|number| self.say("parcel-number").with("number", number));
        carrier.chain(number).map(Into::into).collect()
    }

    fn taxes(&self, priced: &PricedCart) -> Vec<Sum> {
        let Some(whole) = priced.tax else { return Vec::new() };
        let name = self.say(tax_name(priced)).to_string();
        let rates = tax_by_rate(&priced.shares);
        let at_rate = |TaxAtRate { name: own, percent, .. }: &TaxAtRate| {
            self.say("sum-tax-rate")
                .with("tax", own.as_ref().unwrap_or(&name))
                .with("rate", self.percent(percent))
                .into()
        };
        let parts: Vec<(String, _)> = match rates.iter().map(|rate| rate.tax).sum::<u64>() == whole {
            true => rates.iter().map(|rate| (at_rate(rate), rate.tax)).collect(),
            false => vec![(name.clone(), whole)],
        };
        let sum = |(label, tax)| Sum {
            label: if priced.tax_is_included {
                self.say("sum-included").with("tax", label).into()
            } else {
                label
            },
            amount: self.amount(tax, priced.currency),
            is_total: false,
        };
        parts.into_iter().map(sum).collect()
    }
}

fn tax_name(priced: &PricedCart) -> &'static str {
    let country = priced.tax_country.as_deref().and_then(Country::find);
    let has_vat = |country: Country| country.is_in_the_eu() || matches!(country.as_str(), "GB" | "CH" | "NO");
    if country.is_some_and(has_vat) { "tax-vat" } else { "tax-other" }
}
