//! Checks of the settings that decide an amount or whom to trust, and that have no safe default.

use crate::config::Config;
use crate::model::diagnosis::{Check, Finding};

pub(super) fn examine(config: &Config) -> Vec<Finding> {
    [stock(config), tax(config), discounts(config), platforms(config), authorities(config)]
        .into_iter()
        .flatten()
        .collect()
}

fn stock(config: &Config) -> Vec<Finding> {
    let other = config.catalog.stock.iter().filter(|meaning| *meaning != "on_hand");
    let fault = |meaning| {
        Check::Settings.fault(
            format!("catalog.stock is {meaning:?}, and quantity now always counts the units on hand"),
            "delete that line. What has been sold stays subtracted until you run `counterfoil stock entered`",
        )
    };
    other.map(fault).collect()
}

fn tax(config: &Config) -> Vec<Finding> {
    let mut found = Vec::new();
    let shipped_to = config.shipping.iter().flat_map(|option| &option.countries);
    for unknown in
        config.taxes.iter().flat_map(|tax| &tax.country).chain(shipped_to).filter(|country| !country.exists())
    {
        let what = format!("{} is not a country, so it matches no address", unknown.as_str());
        found.push(
            Check::Tax.fault(
                what,
                "name each country by its own code, such as DE. Only a list of countries takes EU",
            ),
        );
    }
    if config.catalog.products.is_some() && !config.has_tax_rules() {
        found.push(Check::Tax.fault(
            "there is no tax rule, so nothing can be sold",
            "add [[taxes]] with country = \"DE\" and percent = 19, or whatever is due. If none is due anywhere, add [[taxes]] with only percent = 0",
        ));
    }
    let rules = match crate::backend::catalog::PricingRules::new(config) {
        Ok(rules) => rules,
        Err(error) => {
            return found.into_iter().chain([Check::Settings.fault(error, "correct that table")]).collect();
        }
    };
    if rules.charges_tax() && config.catalog.prices_include_tax.is_none() {
        found.push(Check::Tax.fault(
            "it is not stated whether the catalog's prices include tax",
            "under [catalog], add prices_include_tax = true, or prices_include_tax = false to add the tax on top",
        ));
    }
    found.extend(rules.tax_conflicts().map(|(what, remedy)| Check::Tax.fault(what, remedy)));
    found
}

fn discounts(config: &Config) -> Vec<Finding> {
    let mut found = Vec::new();
    for discount in &config.discounts {
        let is_only_for_shipping = discount.percent.is_none() && discount.amount.is_none();
        for (value, key, question) in [
            (
                discount.on_sale_items.or(is_only_for_shipping.then_some(true)),
                "on_sale_items",
                "it applies on top of sale prices",
            ),
            (discount.once_per_customer, "once_per_customer", "an email address may use it only once"),
        ] {
            found.extend(value.is_none().then(|| {
                Check::Settings.fault(
                    format!("the discount {:?} does not say whether {question}", discount.code),
                    format!("add {key} = true or {key} = false to its [[discounts]] table"),
                )
            }));
        }
    }
    found
}

fn platforms(config: &Config) -> Vec<Finding> {
    let mut found = Vec::new();
    for platform in &config.platforms {
        let url = &platform.profile_url;
        let caps = [
            ("max_amount_without_ap2", &platform.max_amount_without_ap2),
            ("max_daily_amount", &platform.max_daily_amount),
        ];
        for (key, cap) in caps {
            if let Some(Err(why)) = cap.as_ref().map(|cap| cap.amount(config.merchant.currency)) {
                found.push(
                    Check::Settings
                        .fault(format!("{key} of the platform {url} is in major units, like a price"), why),
                );
            }
        }
        if platform.signs_mandates && caps.iter().all(|(_, cap)| cap.is_none()) {
            found.push(Check::Settings.fault(
                format!("the platform {url} signs its own mandates, and has no cap"),
                "add max_daily_amount = \"1000.00\", or another amount, to its [[platforms]] table",
            ));
        }
    }
    found
}

fn authorities(config: &Config) -> Vec<Finding> {
    let open = config
        .authorities
        .iter()
        .filter(|each| each.roots_file.is_some() && each.certificate_subject.is_none());
    let fault = |issuer| {
        Check::Settings.fault(
            format!("any issuer under the roots_file of {issuer} could pass for it"),
            "add certificate_subject = \"CN=…\", the subject of its own certificate, to its [[authorities]] table",
        )
    };
    open.map(|authority| fault(&authority.issuer)).collect()
}
