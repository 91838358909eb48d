//! The configured shipping options, and their availability and price for a parcel.

use std::ops::RangeInclusive;

use anyhow::{Context as _, ensure};
use counterfoil_verify::money::Currency;

use super::formats::tax_class;
use super::postal_codes::PostalCodes;
use super::{price, weight};
use crate::config::{self, Figure};
use crate::model::{Country, Delivery, Destination, Field, Line, Message, Particular};
use crate::products::Listing;

pub(super) struct ShippingOptions(Vec<Shipping>);

struct Shipping {
    delivery: Delivery,
    /// The subtotal after discounts, in minor units, at or above which this shipping option is free.
    free_over: Option<u64>,
    /// The countries that this option ships to. An empty list means every country.
    countries: Vec<Country>,
    regions: Choice<&'static str>,
    postal_codes: Choice<PostalCodes>,
    classes: Choice<String>,
    micrograms: Option<RangeInclusive<u64>>,
}

/// A setting and its `except_` twin. An empty `only` allows everything.
struct Choice<T> {
    only: Vec<T>,
    except: Vec<T>,
}

/// What is to be shipped.
pub(super) struct Parcel {
    /// The goods' worth after discounts, in minor units.
    worth: u64,
    /// `None` if any of the goods has no weight.
    micrograms: Option<u64>,
    classes: Vec<Option<String>>,
}

impl<T> Choice<T> {
    fn read<W>(only: &[W], except: &[W], read: impl Fn(&W) -> anyhow::Result<T>) -> anyhow::Result<Self> {
        let all = |written: &[W]| written.iter().map(&read).collect::<anyhow::Result<_>>();
        Ok(Self { only: all(only)?, except: all(except)? })
    }

    fn is_set(&self) -> bool {
        !(self.only.is_empty() && self.except.is_empty())
    }

    fn allows(&self, fits: impl Fn(&T) -> bool) -> bool {
        (self.only.is_empty() || self.only.iter().any(&fits)) && !self.except.iter().any(fits)
    }
}

impl Parcel {
    pub fn of(lines: &[Line], listings: &[&Listing], worth: u64) -> Self {
        let shipped = || lines.iter().zip(listings).filter(|(_, listing)| listing.needs_shipping);
        Self {
            worth,
            micrograms: shipped().try_fold(0_u64, |sum, (line, listing)| {
                Some(sum.saturating_add(listing.weight?.get().saturating_mul(line.quantity.into())))
            }),
            classes: shipped()
                .map(|(_, listing)| listing.variant.shipping_class.as_deref().map(tax_class))
                .collect(),
        }
    }
}

impl Shipping {
    fn new(table: &config::Shipping, currency: Currency) -> anyhow::Result<Self> {
        let config::Shipping { id, title, countries, .. } = table;
        let owner = format!("the shipping option {id:?}");
        let amount = |figure| price::configured(figure, currency, &owner);
        let region = |name: &String| {
            let [country] = countries.as_slice() else {
                anyhow::bail!("{owner} names regions, so it needs exactly one country")
            };
            country
                .region(name)
                .with_context(|| format!("{owner}: {name:?} is not a region of {}", country.as_str()))
        };
        let postal_codes = |pattern: &Figure| {
            let [country] = countries.as_slice() else {
                anyhow::bail!("{owner} names postal codes, so it needs exactly one country")
            };
            PostalCodes::read(&pattern.0, country, &owner)
        };
        let weight = |Figure(text): &Figure| {
            weight::micrograms(text, None, &[',', '.']).map_err(|_| {
                anyhow::anyhow!("{owner}: write a weight with its unit, such as \"2 kg\" or \"5 lb\"")
            })
        };
        let [least, most] =
            [&table.min_weight, &table.max_weight].map(|limit| limit.as_ref().map(weight).transpose());
        let (least, most) = (least?, most?);
        ensure!(most.is_none() || least <= most, "{owner} has its max_weight below its min_weight");
        Ok(Self {
            delivery: Delivery {
                id: id.clone(),
                title: title.clone(),
                price: amount(&table.price)?,
                address: None,
            },
            free_over: table.free_over.as_ref().map(amount).transpose()?,
            countries: countries.clone(),
            regions: Choice::read(&table.regions, &table.except_regions, region)?,
            postal_codes: Choice::read(&table.postal_codes, &table.except_postal_codes, postal_codes)?,
            classes: Choice::read(&table.classes, &table.except_classes, |class| Ok(tax_class(class)))?,
            micrograms: least.or(most).map(|_| least.unwrap_or(0)..=most.unwrap_or(u64::MAX)),
        })
    }

    fn serves(&self, country: &Country) -> bool {
        self.countries.is_empty() || self.countries.contains(country)
    }

    /// An option that depends on a region or a postal code is not offered until the address has a usable one.
    fn reaches(&self, country: &Country, to: &Destination) -> bool {
        let (region, postal_code) = place(country, to);
        self.serves(country)
            && (!self.regions.is_set()
                || region.is_some_and(|region| self.regions.allows(|named| *named == region)))
            && (!self.postal_codes.is_set()
                || postal_code
                    .is_some_and(|code| self.postal_codes.allows(|pattern| pattern.fit(&code).is_some())))
    }

    fn takes(&self, parcel: &Parcel) -> bool {
        self.micrograms
            .as_ref()
            .is_none_or(|range| parcel.micrograms.is_some_and(|weight| range.contains(&weight)))
            && parcel.classes.iter().all(|class| self.classes.allows(|named| Some(named) == class.as_ref()))
    }
}

fn place(country: &Country, to: &Destination) -> (Option<&'static str>, Option<String>) {
    let postal_code = to.postal_code.as_ref().filter(|code| country.could_have_postal_code(&code.0));
    let postal_code =
        postal_code.map(|code| country.plain_postal_code(&code.0)).filter(|code| !code.is_empty());
    (to.address_region.as_ref().and_then(|region| country.region(&region.0)), postal_code)
}

impl ShippingOptions {
    pub fn new(tables: &[config::Shipping], currency: Currency) -> anyhow::Result<Self> {
        for (at, config::Shipping { id, title, .. }) in tables.iter().enumerate() {
            ensure!(
                tables.iter().take(at).all(|other| other.id != *id && other.title != *title)
                    && !id.starts_with(Delivery::PICKUP),
                "the shipping option {id:?} needs an id and a title of its own"
            );
        }
        tables.iter().map(|table| Shipping::new(table, currency)).collect::<anyhow::Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn depends_on_weight(&self) -> bool {
        self.0.iter().any(|option| option.micrograms.is_some())
    }

    pub fn classes(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flat_map(|option| option.classes.only.iter().chain(&option.classes.except))
    }

    /// Returns the countries named by any shipping option, sorted and without duplicates.
    pub fn countries(&self) -> Vec<Country> {
        let mut all: Vec<_> = self.0.iter().flat_map(|option| option.countries.clone()).collect();
        all.sort_by(|a, b| a.as_str().cmp(b.as_str()));
        all.dedup();
        all
    }

    pub fn to(&self, country: &Country, to: &Destination, parcel: &Parcel) -> Vec<Delivery> {
        let priced = |option: &Shipping| match option.free_over {
            Some(threshold) if parcel.worth >= threshold => Delivery { price: 0, ..option.delivery.clone() },
            _ => option.delivery.clone(),
        };
        self.0
            .iter()
            .filter(|option| option.reaches(country, to) && option.takes(parcel))
            .map(priced)
            .collect()
    }

    /// Says why an address in a country that is served has no option.
    pub fn obstacle(&self, to: &Destination) -> Option<Message> {
        let country = to.country()?;
        let serving = || self.0.iter().filter(|option| option.serves(&country));
        let (region, postal_code) = place(&country, to);
        serving().next()?;
        let (code, part, why) = if region.is_none() && serving().any(|option| option.regions.is_set()) {
            ("missing", "address_region", "Shipping depends on the region, so give its code or name.")
        } else if postal_code.is_none() && serving().any(|option| option.postal_codes.is_set()) {
            ("missing", "postal_code", "Shipping depends on the postal_code, so give a valid one.")
        } else if serving().any(|option| option.reaches(&country, to)) {
            let why = "No shipping option takes these goods, because of their weight or kind. Try fewer.";
            let message = Message::error("address_undeliverable", Field::address("address_country"), why);
            return Some(message.about(Particular::UnshippableGoods));
        } else {
            ("address_undeliverable", "postal_code", "This shop does not ship to that part of the country.")
        };
        Some(Message::error(code, Field::address(part), why))
    }
}
