//! Translates the header of WooCommerce's export, which is in the shop's language. Its values are the same in every
//! language.

use super::names::MAX_OPTIONS;

/// The first columns of a full WooCommerce export, in order. Newer exports also have the GTIN after the SKU.
const ORDER: &str = "id type sku name published is_featured visibility_in_catalog short_description description \
    date_sale_price_starts date_sale_price_ends tax_status tax_class in_stock stock low_stock_amount backorders_allowed \
    sold_individually weight length width height allow_customer_reviews purchase_note sale_price regular_price categories \
    tags shipping_class images download_limit download_expiry_days parent grouped_products upsells cross_sells external_url \
    button_text position";
const GTIN: &str = "gtin,_upc,_ean,_or_isbn";
const WEIGHT_AT: usize = 18;

/// Each line has an English name, and then its names in German, French, Spanish, Italian, Dutch and Turkish.
const NAMES: &str = include_str!("woocommerce_names.txt");
const UNITS: [&str; 9] = ["kg", "g", "lbs", "oz", "m", "cm", "mm", "in", "yd"];

pub(super) fn is_known(name: &str) -> bool {
    let starts = ["attribute_", "download_", "meta_", "méta_", "weight_", "length_", "width_", "height_"];
    starts.iter().any(|start| name.starts_with(start)) || ORDER.split_whitespace().any(|known| known == name)
}

/// Returns a WooCommerce export's header in English, and whether it was translated name by name. Returns `None` if it is
/// not recognized.
pub(super) fn english(header: &[String]) -> Option<(Vec<String>, bool)> {
    let is_english = |names: &[String]| {
        ["type", "regular_price"].iter().all(|name| names.iter().any(|found| found == name))
    };
    if header.iter().any(|name| name == "regular_price") {
        return Some((with_numbered(header.into()), false));
    }
    // Names come first, since a spreadsheet's columns may have been moved.
    let mut names: Vec<_> = header.iter().map(|name| by_name(name).unwrap_or(name.clone())).collect();
    let Some(in_order) = by_position(header) else {
        return is_english(&names).then(|| (with_numbered(names), true));
    };
    if !is_english(&names) {
        return Some((with_numbered(in_order), false));
    }
    let lacking: Vec<_> =
        in_order.into_iter().map(|name| Some(name).filter(|name| !names.contains(name))).collect();
    for (name, usual) in names.iter_mut().zip(lacking).filter(|(name, _)| !is_known(name)) {
        *name = usual.unwrap_or(name.clone());
    }
    Some((with_numbered(names), false))
}

fn by_name(name: &str) -> Option<String> {
    let (bare, unit) = name.rsplit_once('_').filter(|(_, unit)| UNITS.contains(unit)).unwrap_or((name, ""));
    // Turkish's dotless ı becomes an i in a header that was put in capitals.
    let is_it = |theirs: &str| theirs.replace('ı', "i") == bare.replace('ı', "i");
    let english = NAMES.lines().find(|line| line.split(' ').skip(1).any(is_it))?.split(' ').next()?;
    Some(if unit.is_empty() { english.into() } else { format!("{english}_{unit}") })
}

/// Translates the header of a full WooCommerce export by column position. A full export is recognized by its weight
/// column and three dimension columns, whose units are never translated.
fn by_position(header: &[String]) -> Option<Vec<String>> {
    let ends_in = |at: usize, units: &[&str]| {
        header.get(at).and_then(|name| name.rsplit('_').next()).is_some_and(|unit| units.contains(&unit))
    };
    let is_weight = |at: &usize| {
        ends_in(*at, &["kg", "g", "lbs", "oz"])
            && (1..=3).all(|next| ends_in(at + next, &["m", "cm", "mm", "in", "yd"]))
    };
    let mut names: Vec<_> = ORDER.split_whitespace().map(String::from).collect();
    if [WEIGHT_AT, WEIGHT_AT + 1].into_iter().find(is_weight)? > WEIGHT_AT {
        names.insert(3, GTIN.into());
    }
    let weight_at = names.iter().position(|name| name == "weight")?;
    *names.get_mut(weight_at)? = format!("weight_{}", header.get(weight_at)?.rsplit('_').next()?);
    let rest = header.get(names.len()..)?;
    Some([&names, rest].concat())
}

/// Gives the headers of attributes and downloads their English names, such as `attribute_1_name`. Of the headers with an
/// attribute's number, the first is its name and the second its values. Every download's URL gets the same name.
fn with_numbered(mut names: Vec<String>) -> Vec<String> {
    let has = |name: &str, stems: &[&str]| {
        !name.starts_with("meta_") && stems.iter().any(|stem| name.contains(stem))
    };
    for number in (1..=MAX_OPTIONS).map(|number| number.to_string()) {
        let mut parts = ["name", "value_s"].into_iter();
        let is_english = names.contains(&format!("attribute_{number}_name"));
        for name in names.iter_mut().filter(|name| name.split('_').any(|word| word == number)) {
            if has(name, &["attribu", "atribu", "eigenschap", "nitelik"]) && !is_english {
                *name = format!("attribute_{number}_{}", parts.next().unwrap_or("setting"));
            } else if has(name, &["download", "téléchargement", "descarga", "indirme"]) {
                *name = if name.contains("url") {
                    "download_url".into()
                } else {
                    format!("download_{number}_setting")
                };
            }
        }
    }
    names
}
