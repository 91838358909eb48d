//! The personal details that a person can type on the checkout page, and the rules for masking them.

use serde::{Deserialize, Serialize};

use super::{Cart, Destination, Text};

/// One input of the checkout form. Its name there is the variant's, in snake case.
#[derive(
    Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr, strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Detail {
    Email,
    FirstName,
    LastName,
    PhoneNumber,
    RecipientFirstName,
    RecipientLastName,
    RecipientPhone,
    AddressCountry,
    StreetAddress,
    ExtendedAddress,
    PostalCode,
    AddressLocality,
    AddressRegion,
    BillingCountry,
    BillingRegion,
    BillingPostalCode,
}

use Detail::*;

impl Detail {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is_the_recipients(self) -> bool {
        matches!(self, RecipientFirstName | RecipientLastName | RecipientPhone)
    }

    pub fn is_billing(self) -> bool {
        matches!(self, BillingCountry | BillingRegion | BillingPostalCode)
    }

    /// Returns the recipient's detail that is the same as this one of the buyer's, unless the order is a gift.
    pub fn on_the_parcel(self) -> Option<Self> {
        match self {
            FirstName => Some(RecipientFirstName),
            LastName => Some(RecipientLastName),
            PhoneNumber => Some(RecipientPhone),
            _ => None,
        }
    }

    /// Returns this detail's value, which is never blank.
    pub fn of(self, cart: &Cart) -> Option<&Text> {
        let (buyer, to, billing) = (cart.buyer.as_ref(), cart.destination.as_ref(), cart.taxed_at(false).0);
        let value = match self {
            Email => &buyer?.email,
            FirstName => &buyer?.first_name,
            LastName => &buyer?.last_name,
            PhoneNumber => &buyer?.phone_number,
            RecipientFirstName => &to?.first_name,
            RecipientLastName => &to?.last_name,
            RecipientPhone => &to?.phone_number,
            AddressCountry => &to?.address_country,
            StreetAddress => &to?.street_address,
            ExtendedAddress => &to?.extended_address,
            PostalCode => &to?.postal_code,
            AddressLocality => &to?.address_locality,
            AddressRegion => &to?.address_region,
            BillingCountry => &billing?.address_country,
            BillingRegion => &billing?.address_region,
            BillingPostalCode => &billing?.postal_code,
        };
        value.as_ref().filter(|_| !Text::is_blank(value))
    }

    pub fn set(self, cart: &mut Cart, value: Option<Text>) {
        if value.is_none() && self.of(cart).is_none() {
            return;
        }
        if self.is_billing() && cart.billing.is_none() {
            let [address_country, address_region, postal_code] =
                [BillingCountry, BillingRegion, BillingPostalCode].map(|detail| detail.of(cart).cloned());
            cart.billing =
                Some(Destination { address_country, address_region, postal_code, ..Destination::default() });
        }
        let Cart { buyer, destination: to, billing, .. } = cart;
        let first = || Destination { id: Some(Text("destination_1".into())), ..Destination::default() };
        *match self {
            Email => &mut buyer.get_or_insert_default().email,
            FirstName => &mut buyer.get_or_insert_default().first_name,
            LastName => &mut buyer.get_or_insert_default().last_name,
            PhoneNumber => &mut buyer.get_or_insert_default().phone_number,
            RecipientFirstName => &mut to.get_or_insert_with(first).first_name,
            RecipientLastName => &mut to.get_or_insert_with(first).last_name,
            RecipientPhone => &mut to.get_or_insert_with(first).phone_number,
            AddressCountry => &mut to.get_or_insert_with(first).address_country,
            StreetAddress => &mut to.get_or_insert_with(first).street_address,
            ExtendedAddress => &mut to.get_or_insert_with(first).extended_address,
            PostalCode => &mut to.get_or_insert_with(first).postal_code,
            AddressLocality => &mut to.get_or_insert_with(first).address_locality,
            AddressRegion => &mut to.get_or_insert_with(first).address_region,
            BillingCountry => &mut billing.get_or_insert_default().address_country,
            BillingRegion => &mut billing.get_or_insert_default().address_region,
            BillingPostalCode => &mut billing.get_or_insert_default().postal_code,
        } = value;
    }

    /// Whether the visitor may neither read nor change this detail. `given` is the cart as the buyer's agent supplied
    /// it, and `draft` is the visitor's.
    pub fn is_locked(self, given: &Cart, draft: &Cart) -> bool {
        draft.disclosure.is_masked()
            && match self {
                Email => given.has_email(),
                PhoneNumber | RecipientPhone => given.has_phone(),
                FirstName | LastName | RecipientFirstName | RecipientLastName => false,
                _ => given.has_street(),
            }
    }

    /// Masks a value, leaving enough for its owner to recognize it. Hidden text is always three dots, to hide its length.
    pub fn mask(self, value: &str) -> String {
        let first =
            |text: &str| text.chars().take(usize::from(text.chars().count() > 3)).collect::<String>() + "•••";
        let value = value.trim();
        match self {
            AddressCountry | AddressRegion | BillingCountry | BillingRegion => value.into(),
            Email => {
                value.split_once('@').map_or(first(value), |(name, host)| first(name) + "@" + &first(host))
            }
            StreetAddress | AddressLocality => first(value),
            _ => "•••".into(),
        }
    }
}

impl Cart {
    /// Returns the personal details that the checkout page tells a buyer of. A billing address counts only if there is no other.
    pub fn details(&self) -> Vec<Option<&Text>> {
        let told = <Detail as strum::IntoEnumIterator>::iter()
            .filter(|detail| !detail.is_billing() || self.destination.is_none());
        told.map(|detail| detail.of(self)).collect()
    }

    /// Whether the parcel has another name or phone number than the buyer.
    pub fn is_gift(&self) -> bool {
        let differ = |details: &[Detail]| {
            let buyers: Vec<_> = details.iter().map(|detail| detail.of(self)).collect();
            let recipients: Vec<_> = details.iter().map(|detail| detail.on_the_parcel()?.of(self)).collect();
            [&buyers, &recipients].iter().all(|values| values.iter().any(Option::is_some))
                && buyers != recipients
        };
        differ(&[FirstName, LastName]) || differ(&[PhoneNumber])
    }
}
