//! Translates the header of a WooCommerce export to English. WooCommerce writes the header in the shop's language, but
//! the values are the same in every language.

/// The first columns of a full WooCommerce export, in order. Newer exports also have the GTIN after the SKU.
const ORDER: &str = "id type sku name published is_featured visibility_in_catalog short_description description \
    date_sale_price_starts date_sale_price_ends tax_status tax_class in_stock stock low_stock_amount backorders_allowed \
    sold_individually weight length width height allow_customer_reviews purchase_note sale_price regular_price categories \
    tags shipping_class images download_limit download_expiry_days parent grouped_products upsells cross_sells external_url \
    button_text position";
const GTIN: &str = "gtin,_upc,_ean,_or_isbn";
const WEIGHT_AT: usize = 18;

/// WooCommerce's header names as (German, English) pairs, used to translate an export that has only some of the
/// columns.
const GERMAN: [(&str, &str); 27] = [
    ("typ", "type"),
    ("artikelnummer", "sku"),
    ("veröffentlicht", "published"),
    ("ist_hervorgehoben", "is_featured"),
    ("sichtbarkeit_im_katalog", "visibility_in_catalog"),
    ("katalogsichtbarkeit", "visibility_in_catalog"),
    ("kurzbeschreibung", "short_description"),
    ("beschreibung", "description"),
    ("datum,_an_dem_angebotspreis_beginnt", "date_sale_price_starts"),
    ("datum,_an_dem_angebotspreis_endet", "date_sale_price_ends"),
    ("steuerstatus", "tax_status"),
    ("steuerklasse", "tax_class"),
    ("vorrätig", "in_stock"),
    ("bestand", "stock"),
    ("lager", "stock"),
    ("geringe_lagermenge", "low_stock_amount"),
    ("lieferrückstände_erlaubt", "backorders_allowed"),
    ("lieferrückstande_erlaubt", "backorders_allowed"),
    ("nur_einzeln_verkaufen", "sold_individually"),
    ("angebotspreis", "sale_price"),
    ("regulärer_preis", "regular_price"),
    ("kategorien", "categories"),
    ("schlagwörter", "tags"),
    ("versandklasse", "shipping_class"),
    ("bilder", "images"),
    ("übergeordnetes_produkt", "parent"),
    ("marken", "brands"),
];

pub(super) fn is_known(name: &str) -> bool {
    name.starts_with("attribute_")
        || name.starts_with("meta_")
        || ORDER.split_whitespace().any(|known| known == name)
}

/// Translates a WooCommerce export's header to English. Returns `None` if it is already English or is not recognized.
pub(super) fn english(header: &[String]) -> Option<Vec<String>> {
    let has = |name: &str| header.iter().any(|found| found == name);
    if has("regular_price") {
        return None;
    }
    let german = || {
        let translated = |name: &String| {
            GERMAN
                .iter()
                .find(|(german, _)| german == name)
                .map_or(name.clone(), |(_, english)| (*english).into())
        };
        (has("typ") && has("regulärer_preis")).then(|| header.iter().map(translated).collect())
    };
    by_position(header).or_else(german).map(with_attributes)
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
    let rest = header.get(names.len()..)?;
    Some([&names, rest].concat())
}

/// Renames translated attribute headers to their English names, such as `attribute_1_name`. Of the headers with an
/// attribute's number, the first is its name and the second its values.
fn with_attributes(mut names: Vec<String>) -> Vec<String> {
    for number in (1..=64).map(|number| number.to_string()) {
        let is_of_it = |name: &str| {
            name.split('_').any(|word| word == number)
                && ["attribu", "atribu", "eigenschap", "nitelik"].iter().any(|stem| name.contains(stem))
        };
        let parts = ["name", "value_s"].into_iter().chain(std::iter::repeat("setting"));
        for (name, part) in names.iter_mut().filter(|name| is_of_it(name)).zip(parts) {
            *name = format!("attribute_{number}_{part}");
        }
    }
    names
}
