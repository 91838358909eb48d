//! Reads WooCommerce's CSV of tax rates, which rate vendors also supply.

use anyhow::{Context as _, bail, ensure};
use counterfoil_verify::text::quoted;

use super::rule::{Charge, Layer, Rule, Scope, city_key, is_region_code, own_class};
use crate::backend::catalog::formats::{self, flag};
use crate::backend::catalog::percent::Percent;
use crate::backend::catalog::postal_codes::PostalCodes;
use crate::model::Country;

/// The columns in WooCommerce's order, each by the first words that its English name may have.
const COLUMNS: [&[&str]; 10] = [
    &["country"],
    &["state"],
    &["postcode", "zip"],
    &["city"],
    &["rate"],
    &["tax_name"],
    &["priority"],
    &["compound"],
    &["shipping"],
    &["tax_class"],
];
const MAX_ROWS: usize = 500_000;
/// The highest priority of a compound tax. It bounds how far such taxes can multiply an amount.
const MAX_COMPOUND_PRIORITY: u8 = 20;

/// Returns the position of each of [`COLUMNS`]. WooCommerce translates the names, but never changes their order.
fn positions(header: &[String]) -> Option<Vec<usize>> {
    let position =
        |starts: &&[&str]| header.iter().position(|name| starts.iter().any(|start| name.starts_with(start)));
    let is_translated = || {
        let named = header.iter().filter(|name| !name.is_empty()).count();
        let is_the_rate = |name: &String| name.contains('%') && !name.contains(|c: char| c.is_ascii_digit());
        named == COLUMNS.len() && header.get(4).is_some_and(is_the_rate)
    };
    COLUMNS
        .iter()
        .map(position)
        .collect::<Option<_>>()
        .or_else(|| is_translated().then(|| (0..COLUMNS.len()).collect()))
}

pub(super) fn read(text: &str) -> anyhow::Result<Vec<Rule>> {
    let text = formats::with_plain_line_breaks(text);
    let (header, rows) = formats::other_table(&text, |header| positions(header).is_some()).context(
        "no row names WooCommerce's columns: Country code, State code, Postcode / ZIP, City, Rate %, Tax name, Priority, Compound, Shipping and Tax class",
    )?;
    let positions = positions(&header).unwrap_or_default();
    let mut rules = Vec::new();
    let mut first_width = None;
    for row in rows {
        ensure!(rules.len() < MAX_ROWS, "it has more than the limit of {MAX_ROWS} rows");
        let owner = format!("row {}", row.number);
        let width = header.len().max(*first_width.get_or_insert(row.cells.len()));
        let is_whole = row.cells.len() <= width
            && positions.iter().take(COLUMNS.len() - 1).all(|at| *at < row.cells.len());
        ensure!(
            is_whole && row.cells.iter().skip(header.len()).all(|cell| cell.trim().is_empty()),
            "{owner} has {} cells, and the header has {}",
            row.cells.len(),
            header.len()
        );
        let cell =
            |column: usize| positions.get(column).and_then(|at| row.cell(*at)).filter(|cell| *cell != "*");
        rules.push(rule(std::array::from_fn(cell), &owner)?);
    }
    ensure!(!rules.is_empty(), "it has a header and no rates");
    Ok(rules)
}

fn rule(cells: [Option<&str>; 10], owner: &str) -> anyhow::Result<Rule> {
    let [country, state, postcodes, cities, rate, name, priority, compound, shipping, class] = cells;
    let find =
        |text| Country::find(text).with_context(|| format!("{owner}: {} is not a country", quoted(text)));
    let country = country.map(find).transpose()?;
    let local = || {
        country.as_ref().with_context(|| format!("{owner} names a state, postcode or city, and no country"))
    };
    let region = |text: &str| {
        // WooCommerce writes some countries' codes with a prefix, as in TR34 and JP13.
        let known = local()?
            .region(text)
            .or_else(|| local().ok()?.region(text.strip_prefix(local().ok()?.as_str())?))
            .map(Into::into)
            .or_else(|| is_region_code(text).then(|| text.to_uppercase()));
        known.with_context(|| format!("{owner}: {} is not a state's code", quoted(text)))
    };
    let postal_codes =
        list(postcodes).map(|text| PostalCodes::read(&with_zeros(text, local()?), local()?, owner));
    let switch = |cell: Option<&str>, column| {
        cell.map_or(Ok(false), flag).map_err(|_| anyhow::anyhow!("{owner}: {column} must be 0 or 1"))
    };
    let is_compound = switch(compound, "Compound")?;
    let highest = if is_compound { MAX_COMPOUND_PRIORITY } else { u8::MAX };
    let priority = match priority.map_or(Ok(1), |text| text.trim_end_matches(".0").parse()) {
        Ok(priority) if priority <= highest => priority,
        _ => bail!("{owner}: Priority must be a whole number up to {highest}"),
    };
    Ok(Rule {
        charge: Charge {
            name: name.map(Into::into),
            rate: Percent::read(rate.unwrap_or_default(), owner)?,
            on_shipping: switch(shipping, "Shipping")?,
            is_compound,
        },
        layer: Layer::Priority(priority),
        is_from_the_file: true,
        scope: Scope {
            class: class.and_then(own_class),
            region: state.map(region).transpose()?,
            postal_codes: postal_codes.collect::<anyhow::Result<_>>()?,
            cities: list(cities)
                .map(|city| local().map(|_| city_key(city)))
                .collect::<anyhow::Result<_>>()?,
            country: country.clone(),
        },
    })
}

fn list(cell: Option<&str>) -> impl Iterator<Item = &str> {
    cell.into_iter().flat_map(|cell| cell.split(';')).map(str::trim).filter(|each| !each.is_empty())
}

/// Restores the leading zeros that a spreadsheet drops, so that the ZIP code 02108 does not become a start, 2108*.
fn with_zeros(pattern: &str, country: &Country) -> String {
    let restored = |code: &str| {
        let code = code.trim().trim_start_matches('\'');
        let is_short = code.len() < 5 && code.bytes().all(|byte| byte.is_ascii_digit());
        let spellings = (0..3).filter(|_| is_short).map(|zeros| "0".repeat(zeros) + code);
        spellings.into_iter().find(|each| country.could_have_postal_code(each)).unwrap_or(code.into())
    };
    pattern.split("...").map(restored).collect::<Vec<_>>().join("...")
}
