//! Priced carts: their lines, shipping, discount, tax and totals.

use std::collections::BTreeMap;

use counterfoil_verify::money::{Currency, Money};
use serde::{Deserialize, Serialize};

use super::{Availability, Destination, Field, LineShare};

/// A cart with its prices, discount, shipping and tax worked out. Amounts are in minor units of `currency`, and their
/// sum has been checked to be in range.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PricedCart {
    pub currency: Currency,
    pub lines: Vec<Line>,
    /// The discounts that take something off, in the order in which they were applied.
    pub discounts: Vec<Discount>,
    /// The available shipping options. `None` if nothing is shipped.
    pub options: Option<Vec<Delivery>>,
    /// The places where the goods can be collected.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pickups: Vec<Delivery>,
    /// The chosen shipping option or pickup.
    pub delivery: Option<Delivery>,
    pub tax: Option<u64>,
    pub tax_is_included: bool,
    /// The amount subtracted from the total to make it an amount that the payment processor can charge exactly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rounding: Option<u64>,
    pub messages: Vec<Message>,
    /// Each line's share of the discount, the shipping and the tax, in the order of `lines`.
    pub shares: Vec<LineShare>,
    /// The country whose tax applies. It is kept when the address is erased, because tax is reported by country.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tax_country: Option<String>,
    /// The state or province whose tax applies. It is set when the address is erased.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tax_region: Option<String>,
    /// The withdrawal period that the buyer was promised.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withdrawal_days: Option<std::num::NonZeroU16>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Line {
    pub id: String,
    pub item: String,
    pub title: String,
    pub image: Option<String>,
    pub price: u64,
    pub quantity: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub list_price: Option<u64>,
    /// Whether the item needs no shipping.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_virtual: bool,
    /// The id of the stock pool that this item shares with other variants of its product. `None` if
    /// it has its own stock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stock_pool: Option<String>,
    /// Set if the item is a preorder or a backorder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay: Option<Availability>,
    /// The URLs or names of the files that the buyer may download. The buyer is never shown them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// Whether the item is neither shipped nor downloaded, so that staff must deliver it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_staff: bool,
}

/// An applied discount, with what it takes off the goods and off the shipping. An automatic discount has no code.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Discount {
    pub code: Option<String>,
    pub goods: u64,
    pub shipping: u64,
}

/// A shipping option or a pickup, and its price.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Delivery {
    pub id: String,
    pub title: String,
    pub price: u64,
    /// Where a pickup is collected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<Box<Destination>>,
}

/// An error or warning about a checkout, to be shown to the buyer.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Message {
    /// Whether this is an error, which blocks completing the checkout. A warning does not.
    pub is_error: bool,
    pub code: String,
    #[serde(rename = "path")]
    pub field: Field,
    /// The text for an agent, in English.
    pub content: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub particular: Option<Particular>,
}

/// What a message says beyond its code and field, so that it can be put in the buyer's language.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Particular {
    Left(u64),
    AtLeast(u32),
    AtMost(u32),
    /// What the goods must be worth for a code to apply, in minor units.
    MinimumSpend(u64),
    NotSold(String),
    /// A variant of the product with this title must be chosen.
    NeedsVariant(String),
    SeparateCheckouts,
    OwnSiteOnly,
    PickupNeeded,
    /// The address is served, but by no shipping option that takes the goods' weight or class.
    UnshippableGoods,
}

/// One row of the price breakdown that a buyer sees, such as the subtotal, tax or total.
#[derive(PartialEq)]
pub(crate) struct Total {
    pub kind: &'static str,
    pub label: std::borrow::Cow<'static, str>,
    pub amount: i64,
}

impl Message {
    /// The message code for a product warning that the buyer must see.
    pub const CONSUMER_NOTICE: &str = "consumer_notice";
    /// The message code in the reply to checking out a cart a second time.
    pub const CHECKOUT_EXISTS: &str = "checkout_exists";

    pub fn error(code: &str, field: Field, content: impl Into<String>) -> Self {
        Self { is_error: true, code: code.into(), field, content: content.into(), particular: None }
    }

    pub fn about(self, particular: Particular) -> Self {
        Self { particular: Some(particular), ..self }
    }

    pub fn warning(code: &str, field: Field, content: impl Into<String>) -> Self {
        Self { is_error: false, ..Self::error(code, field, content) }
    }
}

impl Discount {
    pub fn amount(&self) -> u64 {
        self.goods + self.shipping
    }
}

impl Delivery {
    /// A pickup's option id is this and its location's id. By itself, it asks for a pickup without naming a location.
    pub const PICKUP: &str = "pickup:";

    /// Returns the id of a pickup's location, or `None` for a shipping option.
    pub fn location_id(&self) -> Option<&str> {
        self.id.strip_prefix(Self::PICKUP)
    }
}

impl Line {
    pub fn stock_id(&self) -> &str {
        self.stock_pool.as_ref().unwrap_or(&self.item)
    }

    /// Whether the buyer gets all of this line by downloading it.
    pub fn is_download(&self) -> bool {
        self.is_virtual && !self.files.is_empty()
    }

    pub fn amount(&self) -> u64 {
        self.price.saturating_mul(self.quantity.into())
    }
}

impl PricedCart {
    pub fn empty(currency: Currency, tax_is_included: bool) -> Self {
        Self {
            currency,
            lines: Vec::new(),
            discounts: Vec::new(),
            options: None,
            pickups: Vec::new(),
            delivery: None,
            tax: None,
            tax_is_included,
            rounding: None,
            messages: Vec::new(),
            shares: Vec::new(),
            tax_country: None,
            tax_region: None,
            withdrawal_days: None,
        }
    }

    pub fn codes(&self) -> impl Iterator<Item = &str> {
        self.discounts.iter().filter_map(|discount| discount.code.as_deref())
    }

    /// Returns what all discounts take off, from the goods and from the shipping.
    pub fn discount(&self) -> u64 {
        self.discounts.iter().map(Discount::amount).sum()
    }

    /// Whether the goods go to the buyer's address by a chosen shipping option.
    pub fn is_shipped(&self) -> bool {
        self.delivery.is_some() && !self.is_collected()
    }

    /// Whether the buyer collects the goods, even if they have yet to choose where.
    pub fn is_collected(&self) -> bool {
        self.options.is_none() && !self.pickups.is_empty()
    }

    pub fn pickup_address(&self) -> Option<&Destination> {
        self.delivery.as_ref()?.address.as_deref()
    }

    pub fn subtotal(&self) -> u64 {
        self.lines.iter().map(Line::amount).fold(0, u64::saturating_add)
    }

    /// Returns the price of the goods after discounts.
    pub fn discounted(&self) -> u64 {
        self.subtotal() - self.discounts.iter().map(|discount| discount.goods).sum::<u64>()
    }

    /// Returns the price of shipping after discounts.
    pub fn shipping(&self) -> u64 {
        let off: u64 = self.discounts.iter().map(|discount| discount.shipping).sum();
        self.delivery.as_ref().map_or(0, |delivery| delivery.price - off)
    }

    fn added_tax(&self) -> Option<u64> {
        self.tax.filter(|_| !self.tax_is_included)
    }

    pub fn total(&self) -> u64 {
        self.discounted() + self.shipping() + self.added_tax().unwrap_or(0) - self.rounding.unwrap_or(0)
    }

    pub fn totals(&self) -> Vec<Total> {
        let included =
            self.tax.filter(|_| self.tax_is_included).and_then(|tax| Money::new(tax, self.currency).ok());
        let total = included.map_or("Total".into(), |tax| format!("Total, including {tax} of tax").into());
        let method = if self.is_collected() { "Pickup" } else { "Shipping" };
        let lines = [
            ("subtotal", "Subtotal".into(), 1, Some(self.subtotal())),
            ("discount", "Discount".into(), -1, Some(self.discount()).filter(|off| *off > 0)),
            ("fulfillment", method.into(), 1, self.delivery.as_ref().map(|delivery| delivery.price)),
            ("tax", "Tax".into(), 1, self.added_tax()),
            ("rounding", "Rounding".into(), -1, self.rounding),
            ("total", total, 1, Some(self.total())),
        ];
        let shown = |(kind, label, sign, amount): (_, _, i64, Option<u64>)| {
            Some(Total { kind, label, amount: sign * amount?.cast_signed() })
        };
        lines.into_iter().filter_map(shown).collect()
    }

    /// Formats an amount in minor units of the cart's currency for display.
    pub fn amount_text(&self, minor: i64) -> String {
        let sign = if minor < 0 { "−" } else { "" };
        let money = Money::new(minor.unsigned_abs(), self.currency);
        money.map(|money| format!("{sign}{money}")).unwrap_or_default()
    }

    /// Whether both carts have the same currency, lines, shipping and totals, so that agreeing to one covers the other.
    pub fn has_terms_of(&self, other: &Self) -> bool {
        (self.currency, &self.lines, &self.options, &self.delivery)
            == (other.currency, &other.lines, &other.options, &other.delivery)
            && self.totals() == other.totals()
    }

    /// Whether the buyer must consent to immediate delivery, which ends their right to withdraw from digital goods.
    pub fn needs_download_consent(&self) -> bool {
        self.withdrawal_days.is_some() && self.lines.iter().any(|line| line.is_virtual)
    }

    /// Names some of this cart's units, as in `2 × Blue mug`.
    pub fn named(&self, units: &[super::LineUnits]) -> Vec<String> {
        let title = |id: &str| self.lines.iter().find(|line| line.id == id).map(|line| &line.title);
        units.iter().filter_map(|units| Some(format!("{} × {}", units.quantity, title(&units.id)?))).collect()
    }

    pub fn first_error(&self) -> Option<&Message> {
        self.messages.iter().find(|message| message.is_error)
    }

    /// Returns the units that selling this cart takes from stock, as pairs of a stock id and a quantity.
    pub fn taken(&self) -> Vec<(String, i64)> {
        self.units().into_iter().map(|(item, units)| (item.into(), units.cast_signed())).collect()
    }

    /// Returns the total quantity for each stock id, summed over all lines.
    pub fn units(&self) -> BTreeMap<&str, u64> {
        let mut units = BTreeMap::new();
        for line in &self.lines {
            *units.entry(line.stock_id()).or_default() += u64::from(line.quantity);
        }
        units
    }
}
