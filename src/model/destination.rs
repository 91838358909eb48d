//! Postal addresses. Fields are declared in the order that replies show them.

use serde::{Deserialize, Serialize};

use super::{AddressPart, Country, Text};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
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
    pub fn country(&self) -> Option<Country> {
        Country::find(&self.address_country.as_ref()?.0)
    }

    /// Replaces the country's name with its code, as shipping systems expect. The region is replaced too, in countries
    /// whose postal addresses use region codes.
    pub fn use_codes(&mut self) {
        let Some(country) = self.country() else { return };
        let region = self.address_region.as_ref().filter(|_| country.writes_region_as_code());
        if let Some(code) = region.and_then(|region| country.region(&region.0)) {
            self.address_region = Some(Text(code.into()));
        }
        self.address_country = Some(Text(country.as_str().into()));
    }

    /// Returns the address as the lines of a mailing label in its country, leaving out empty lines.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        use AddressPart::*;
        let country = self.country();
        let mut layout = Country::address_layout(country.as_ref());
        for part in [Street, PostalCode, City, Region] {
            layout.extend((!layout.iter().flatten().any(|used| *used == part)).then(|| vec![part]));
        }
        let text = |value: &Option<Text>| value.as_ref().map_or("", |text| text.0.trim()).to_owned();
        let has_comma =
            country.is_some_and(|country| country.as_str() == "US") && !Text::is_blank(&self.address_region);
        let words = |part: &AddressPart| match part {
            Street => text(&self.street_address),
            PostalCode => text(&self.postal_code),
            City if has_comma && !Text::is_blank(&self.address_locality) => {
                text(&self.address_locality) + ","
            }
            City => text(&self.address_locality),
            Region => text(&self.address_region),
        };
        let mut lines = vec![vec![text(&self.first_name), text(&self.last_name)]];
        for parts in &layout {
            lines.push(parts.iter().map(words).collect());
            lines.extend(parts.contains(&Street).then(|| vec![text(&self.extended_address)]));
        }
        lines.push(vec![text(&self.address_country)]);
        let join = |words: Vec<String>| {
            words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
        };
        lines.into_iter().map(join).filter(|line| !line.is_empty())
    }
}
