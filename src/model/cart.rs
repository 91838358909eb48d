//! What a buyer asks for. Fields are in the order in which replies show them.

use anyhow::ensure;
use serde::{Deserialize, Serialize};

const MAX_TEXT_BYTES: usize = 256;
pub(crate) const MAX_QUANTITY: u32 = 1_000_000;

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
pub(crate) struct Cart {
    pub lines: Vec<CartLine>,
    pub buyer: Option<Person>,
    pub destination: Option<Destination>,
    /// The shipping option.
    pub option: Option<Text>,
    pub codes: Vec<Text>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CartLine {
    pub item: Item,
    pub quantity: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Item {
    pub id: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantity_unit: Option<Unit>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Unit {
    pub unit: Text,
}

#[derive(Clone, Default, Serialize, Deserialize)]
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

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Destination {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address_country: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address_locality: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address_region: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extended_address: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_name: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_name: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phone_number: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub postal_code: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub street_address: Option<Text>,
}

impl Destination {
    /// As on an envelope.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let lines = [
            [&self.first_name, &self.last_name],
            [&self.street_address, &None],
            [&self.extended_address, &None],
            [&self.postal_code, &self.address_locality],
            [&self.address_region, &self.address_country],
        ];
        let join = |parts: [&Option<Text>; 2]| {
            parts.into_iter().flatten().map(|part| part.0.trim()).collect::<Vec<_>>().join(" ")
        };
        lines.map(join).into_iter().filter(|line| !line.is_empty())
    }
}

impl Cart {
    pub fn email(&self) -> Option<&str> {
        Some(&self.buyer.as_ref()?.email.as_ref()?.0)
    }

    /// A person's draft, without the lines that they removed.
    pub fn without_removed_lines(&self) -> Self {
        Self { lines: self.lines.iter().filter(|line| line.quantity > 0).cloned().collect(), ..self.clone() }
    }

    pub fn forget_buyer(&mut self) {
        (self.buyer, self.destination) = (None, None);
    }

    /// The country and the region that it goes to.
    pub fn place(&self) -> (Option<Country>, Option<&str>) {
        let Some(to) = &self.destination else { return (None, None) };
        let country = to.address_country.clone().and_then(|text| text.0.try_into().ok());
        (country, to.address_region.as_ref().map(|text| text.0.as_str()))
    }
}

/// An ISO 3166 alpha-2 code, in upper case.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Country(String);

impl Country {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Country {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        let code = text.trim().to_ascii_uppercase();
        ensure!(
            code.len() == 2 && code.bytes().all(|byte| byte.is_ascii_uppercase()),
            "a country is a two-letter code, such as DE"
        );
        ensure!(code != "UK", "the United Kingdom's code is GB");
        Ok(Self(code))
    }
}
