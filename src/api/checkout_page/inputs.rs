//! The checkout form's inputs for a person's details, with each country's own labels and order.

use crate::api::common::services::Site;
use crate::locale::Words;
use crate::model::{AddressPart, Country, Detail, Field, Text};
use crate::shop::Review;

use Detail::*;

pub(super) struct Input {
    pub name: &'static str,
    pub label: String,
    pub kind: &'static str,
    pub autocomplete: &'static str,
    pub is_required: bool,
    pub is_half: bool,
    /// Whether the input is shown as read-only text, with its value masked.
    pub is_locked: bool,
    pub value: String,
    /// The values and names to choose from, if it is a list.
    pub choices: Vec<(String, String)>,
}

pub(super) struct Inputs<'a> {
    pub site: &'a Site,
    pub review: &'a Review,
    pub t: &'a Words,
}

/// Returns the path by which a checkout's messages name a detail.
pub(super) fn field_of(detail: Detail) -> Field {
    match detail {
        Email => Field::EMAIL,
        BillingCountry => Field::billing("address_country"),
        BillingRegion => Field::billing("address_region"),
        BillingPostalCode => Field::billing("postal_code"),
        _ => Field::address(detail.name()),
    }
}

/// Returns the id of a detail's label, and the detail's `autocomplete` value.
fn describe(detail: Detail, country: &str) -> (&'static str, &'static str) {
    let postal_code = match country {
        "US" | "PR" => "field-zip",
        "GB" | "AU" | "NZ" => "field-postcode",
        _ => "field-postal-code",
    };
    let region = match country {
        "US" | "AU" | "BR" | "IN" | "MX" => "field-state",
        "CA" | "CN" | "ES" | "IT" => "field-province",
        "JP" => "field-prefecture",
        "GB" | "IE" => "field-county",
        _ => "field-region",
    };
    match detail {
        Email => ("field-email", "email"),
        FirstName => ("field-first-name", "given-name"),
        LastName => ("field-last-name", "family-name"),
        PhoneNumber => ("field-phone", "tel"),
        RecipientFirstName => ("field-recipient-first-name", "shipping given-name"),
        RecipientLastName => ("field-recipient-last-name", "shipping family-name"),
        RecipientPhone => ("field-recipient-phone", "shipping tel"),
        AddressCountry => ("field-country", "shipping country"),
        StreetAddress => ("field-street", "shipping address-line1"),
        ExtendedAddress => ("field-second-line", "shipping address-line2"),
        PostalCode => (postal_code, "shipping postal-code"),
        AddressLocality => ("field-city", "shipping address-level2"),
        AddressRegion => (region, "shipping address-level1"),
        BillingCountry => ("field-country", "billing country"),
        BillingRegion => (region, "billing address-level1"),
        BillingPostalCode => (postal_code, "billing postal-code"),
    }
}

impl Inputs<'_> {
    pub fn contact(&self) -> Vec<Input> {
        [Email, FirstName, LastName, PhoneNumber].map(|detail| self.input(detail, None)).into()
    }

    pub fn address(&self) -> Vec<Input> {
        let country = self.review.draft.place().0;
        let layout = Country::address_layout(country.as_ref()).concat();
        let mut details = vec![AddressCountry];
        details.extend(
            [RecipientFirstName, RecipientLastName, RecipientPhone]
                .into_iter()
                .filter(|_| self.review.is_gift),
        );
        let usual = [AddressPart::Street, AddressPart::PostalCode, AddressPart::City, AddressPart::Region];
        for part in layout.iter().chain(usual.iter().filter(|part| !layout.contains(part))) {
            details.extend(match part {
                AddressPart::Street => [StreetAddress, ExtendedAddress].as_slice(),
                AddressPart::PostalCode => &[PostalCode],
                AddressPart::City => &[AddressLocality],
                AddressPart::Region
                    if layout.contains(part) || self.has_use_for(AddressRegion, country.as_ref()) =>
                {
                    &[AddressRegion]
                }
                AddressPart::Region => &[],
            });
        }
        details.into_iter().map(|detail| self.input(detail, country.as_ref())).collect()
    }

    /// Returns the billing address's inputs, if nothing is shipped and the tax depends on where the buyer is.
    pub fn billing(&self) -> Vec<Input> {
        let Review { priced, draft, .. } = self.review;
        let is_needed =
            priced.tax_country.is_some() || priced.messages.iter().any(|message| message.field.is_billing());
        let country = draft.taxed_at(false).0.and_then(|address| address.country());
        let details = [BillingCountry, BillingRegion, BillingPostalCode].into_iter();
        let details = details
            .filter(|detail| *detail != BillingRegion || self.has_use_for(BillingRegion, country.as_ref()));
        details
            .filter(|_| is_needed && priced.options.is_none() && !priced.is_collected())
            .map(|detail| self.input(detail, country.as_ref()))
            .collect()
    }

    fn has_use_for(&self, region: Detail, country: Option<&Country>) -> bool {
        let needs_one = || self.site.form.load().ships_to.iter().any(Country::needs_region);
        country.map_or_else(needs_one, Country::needs_region)
            || region.of(&self.review.draft).is_some()
            || self.is_asked_for(region)
    }

    fn is_asked_for(&self, detail: Detail) -> bool {
        self.review
            .priced
            .messages
            .iter()
            .any(|message| message.is_error && message.field == field_of(detail))
    }

    fn input(&self, detail: Detail, country: Option<&Country>) -> Input {
        let Review { session, draft, saved, .. } = self.review;
        let (label, autocomplete) = describe(detail, country.map_or("", Country::as_str));
        let is_locked = detail.is_locked(&session.cart, draft);
        let value = if is_locked { detail.of(draft) } else { saved.detail(detail) };
        let value = value
            .map(|Text(text)| if is_locked { detail.mask(text) } else { text.clone() })
            .unwrap_or_default();
        let is_required = match detail {
            Email | AddressCountry | BillingCountry | StreetAddress | AddressLocality => true,
            PostalCode => country.is_some_and(Country::needs_postal_code) || self.is_asked_for(detail),
            AddressRegion => country.is_some_and(Country::needs_region) || self.is_asked_for(detail),
            BillingRegion | BillingPostalCode => self.is_asked_for(detail),
            _ => false,
        };
        let is_optional = matches!(detail, PhoneNumber | RecipientPhone | ExtendedAddress)
            || (detail == AddressRegion && country.is_some() && !is_required);
        let label = self.t.say(label);
        Input {
            name: detail.name(),
            label: if is_optional && !is_locked {
                self.t.say("field-optional").with("label", label)
            } else {
                label
            }
            .into(),
            kind: match detail {
                Email => "email",
                PhoneNumber | RecipientPhone => "tel",
                _ => "text",
            },
            is_half: (is_locked && !matches!(detail, Email | PhoneNumber))
                || matches!(
                    detail,
                    FirstName
                        | LastName
                        | RecipientFirstName
                        | RecipientLastName
                        | PostalCode
                        | AddressLocality
                        | AddressRegion
                ),
            choices: self.choices(detail, country, &value),
            autocomplete,
            is_required,
            is_locked,
            value,
        }
    }

    /// Returns a list's entries. They include its value even if the shop does not serve that, so that the buyer sees it.
    fn choices(&self, detail: Detail, country: Option<&Country>, value: &str) -> Vec<(String, String)> {
        let mut choices = match detail {
            AddressCountry | BillingCountry => {
                let ships_to = &self.site.form.load().ships_to;
                let is_served = |code: &&str| {
                    detail == BillingCountry
                        || ships_to.is_empty()
                        || *code == value
                        || ships_to.iter().any(|served| served.as_str() == *code)
                };
                self.t.countries(Country::all_codes().filter(is_served))
            }
            AddressRegion | BillingRegion => country
                .into_iter()
                .flat_map(Country::coded_regions)
                .map(|(code, name)| (code.into(), name.into()))
                .collect(),
            _ => Vec::new(),
        };
        if !choices.is_empty() && !value.is_empty() && choices.iter().all(|(code, _)| code != value) {
            choices.insert(0, (value.into(), value.into()));
        }
        choices
    }
}

impl Input {
    /// Returns the value as a person reads it, such as a country's name.
    pub fn shown(&self) -> &str {
        self.choices.iter().find(|(code, _)| *code == self.value).map_or(&self.value, |(_, name)| name)
    }
}
