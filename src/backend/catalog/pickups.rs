//! The configured places where buyers can collect their goods.

use anyhow::ensure;
use counterfoil_verify::money::Currency;

use super::price;
use super::taxes::Taxes;
use crate::config;
use crate::model::{Delivery, Destination, Field, Text};

const MAX_ID_BYTES: usize = 50;

pub(super) fn read(
    tables: &[config::Pickup],
    currency: Currency,
    taxes: &Taxes,
) -> anyhow::Result<Vec<Delivery>> {
    let mut pickups = Vec::<Delivery>::new();
    for table @ config::Pickup { id, title, country, .. } in tables {
        let owner = format!("the pickup {id:?}");
        ensure!(
            (1..=MAX_ID_BYTES).contains(&id.len())
                && pickups.iter().all(|other| other.location_id() != Some(id) && other.title != *title),
            "{owner} needs a title of its own, and an id of its own of at most {MAX_ID_BYTES} bytes"
        );
        let text = |text: Option<&String>| {
            text.map(|text| Text::try_from(text.trim().to_owned()))
                .transpose()
                .map_err(|why| anyhow::anyhow!("{owner}: {why}"))
        };
        let mut address = Destination {
            street_address: text(Some(&table.street))?,
            address_locality: text(Some(&table.city))?,
            postal_code: text(table.postal_code.as_ref().map(|code| &code.0))?,
            address_region: text(table.region.as_ref())?,
            address_country: Some(Text(country.as_str().into())),
            ..Destination::default()
        };
        address.use_codes();
        ensure!(country.exists(), "{owner}: {} is not a country", country.as_str());
        ensure!(
            taxes.faults(&[None], country, &address, Field::address).iter().all(|fault| !fault.is_error),
            "{owner} is taxed where it is, and no tax rule fits there; check its region and postal_code, or add [[taxes]]"
        );
        pickups.push(Delivery {
            id: format!("{}{id}", Delivery::PICKUP),
            title: title.clone(),
            price: table
                .price
                .as_ref()
                .map_or(Ok(0), |figure| price::configured(figure, currency, &owner))?,
            address: Some(address.into()),
        });
    }
    Ok(pickups)
}
