//! Carts: the items, addresses and options that a buyer asks for. Fields are declared in the order
//! that replies show them.

use serde::{Deserialize, Serialize};

use super::{Country, Delivery, Destination, Field, PricedCart, Text};

pub(crate) const SOLD_BY_THE_PIECE: &str = "is sold only by the piece: the unit C62, with a scale of 0";
pub(crate) const MAX_CODES: usize = 10;
pub(crate) const MAX_QUANTITY: u32 = 1_000_000;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cart {
    pub lines: Vec<CartLine>,
    pub buyer: Option<Person>,
    pub destination: Option<Destination>,
    /// The country, region and postal code of the card's billing address, used to tax goods that are not shipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub billing: Option<Destination>,
    /// The id of the selected shipping option or pickup.
    pub option: Option<Text>,
    pub codes: Vec<Text>,
    /// The other shipping addresses that the caller sent, but did not select.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_destinations: Vec<Destination>,
    /// Whether the agent platform's request had a shipping section, which shows that it will
    /// understand one in the reply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asks_for_shipping: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instruments: Vec<InstrumentName>,
    /// The number of line ids assigned so far, kept so that no id is reused.
    pub lines_made: usize,
    /// Whether a person who is editing this cart on the checkout page may see the buyer details
    /// that the agent supplied.
    #[serde(default, skip_serializing_if = "Disclosure::is_masked")]
    pub disclosure: Disclosure,
    /// The buyer's language, as a BCP 47 tag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<Text>,
    /// Whether the buyer wants digital goods at once, and so gives up their right to withdraw from them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub consents_to_download: bool,
}

/// Whether the checkout page shows the buyer details that the agent supplied. Anyone might obtain the page's link, so
/// they stay masked until the visitor proves that they know part of them.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Disclosure {
    #[default]
    Masked,
    Shown,
    /// The person on the checkout page chose to type their own contact details, and never sees those
    /// that the agent supplied.
    Replaced,
}

impl Disclosure {
    pub fn is_masked(&self) -> bool {
        *self == Self::Masked
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct CartLine {
    /// The line's id. If the caller supplied none, pricing derives one from the line's position.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub item: Item,
    pub quantity: u32,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Item {
    pub id: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantity_unit: Option<Unit>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unit {
    pub unit: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scale: Option<i64>,
}

impl Item {
    /// Whether the item's quantity is counted in whole pieces, which is the default. C62 is the unit code for "each".
    pub fn is_by_the_piece(&self) -> bool {
        self.quantity_unit
            .as_ref()
            .is_none_or(|Unit { unit, scale }| unit.0 == "C62" && scale.unwrap_or(0) == 0)
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Person {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub email: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_name: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_name: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phone_number: Option<Text>,
}

impl Cart {
    /// Returns the name on the shipping address, or else the buyer's name. It is empty if there is neither.
    pub fn recipient(&self) -> String {
        let on_address = self.destination.iter().map(|to| [&to.first_name, &to.last_name]);
        let names = on_address.chain(self.buyer.iter().map(|buyer| [&buyer.first_name, &buyer.last_name]));
        let mut joined = names
            .map(|parts| parts.into_iter().flatten().map(|part| part.0.trim()).collect::<Vec<_>>().join(" "));
        joined.find(|name| !name.trim().is_empty()).unwrap_or_default()
    }

    /// Returns the lines of the shipping address, which bears the buyer's name if it has none of its own.
    pub fn address(&self) -> Vec<String> {
        let Some(to) = &self.destination else { return Vec::new() };
        Destination { first_name: Some(Text(self.recipient())), last_name: None, ..to.clone() }
            .lines()
            .collect()
    }

    pub fn language(&self) -> Option<&str> {
        Some(&self.language.as_ref()?.0)
    }

    pub fn email(&self) -> Option<&str> {
        Some(&self.buyer.as_ref()?.email.as_ref()?.0)
    }

    /// Returns the key under which this buyer's uses of a discount code are counted. `None` if the cart has no email.
    pub fn customer_code(&self, code: &str) -> Option<String> {
        let customer = counterfoil_verify::jose::Digest::of_json(&(
            code.to_lowercase(),
            self.email()?.trim().to_lowercase(),
        ));
        Some(format!("{code} by {customer}"))
    }

    /// Returns the counters that buying this cart at these prices adds one to: each code's, and this buyer's of each code.
    pub fn code_counters(&self, priced: &PricedCart) -> Vec<String> {
        priced.codes().flat_map(|code| [Some(code.into()), self.customer_code(code)]).flatten().collect()
    }

    /// Returns the id of the location where the buyer wants to collect the goods. It is empty if they have named none.
    pub fn wanted_pickup(&self) -> Option<&str> {
        self.option.as_ref()?.0.strip_prefix(Delivery::PICKUP)
    }

    /// Returns a copy of the cart without its zero-quantity lines, which are those that a person
    /// removed on the checkout page.
    pub fn without_removed_lines(&self) -> Self {
        Self { lines: self.lines.iter().filter(|line| line.quantity > 0).cloned().collect(), ..self.clone() }
    }

    pub fn forget_buyer(&mut self) {
        self.buyer = None;
        self.destination = None;
        self.other_destinations = Vec::new();
        self.billing = None;
    }

    /// Returns the address that determines the tax (shipping if `is_shipped`, otherwise preferably billing), and a
    /// function that builds the JSONPath of one of its fields for error messages.
    pub fn taxed_at(&self, is_shipped: bool) -> (Option<&Destination>, fn(&str) -> Field) {
        match (&self.billing, &self.destination) {
            (_, to) if is_shipped => (to.as_ref(), Field::address),
            (billing, to) => (billing.as_ref().or(to.as_ref()), Field::billing),
        }
    }

    /// Returns the country and region of the shipping address.
    pub fn place(&self) -> (Option<Country>, Option<&str>) {
        let Some(to) = &self.destination else { return (None, None) };
        (to.country(), to.address_region.as_ref().map(|text| text.0.as_str()))
    }
}

/// A payment instrument as shown in replies: its identifiers and type, without any credential.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct InstrumentName {
    pub handler_id: Text,
    pub id: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selected: Option<bool>,
    #[serde(rename = "type")]
    pub kind: Text,
}
