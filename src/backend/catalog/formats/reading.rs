//! Parses a catalog's text into listings. A bad row is skipped and reported, and the other rows are still sold.

use std::collections::HashSet;

use anyhow::{bail, ensure};
use counterfoil_verify::money::Currency;
use counterfoil_verify::text::quoted;

use super::cells::{Cells, Reader};
use super::columns::{ColumnNames, Layout};
use super::ending::{Ending, with_plain_line_breaks};
use super::findings::Findings;
use super::inventory::Inventory;
use super::names::{Column, Format};
use super::rules::ReadingRules;
use super::table::{MAX_ROW_BYTES, MAX_ROWS, Row, Table};
use super::{delimited, feed, json_lines, magento, shopify, wix, woocommerce, xml};
use crate::products::{IdIndex, Listing};

const FAULTS_IN_A_REFUSAL: usize = 20;

/// The result of parsing a catalog.
pub(crate) struct Reading {
    pub listings: Vec<Listing>,
    pub findings: Findings,
    pub ending: Ending,
}

fn table<'a>(text: &'a str, columns: &ColumnNames) -> anyhow::Result<Table<'a>> {
    let start = text.trim_start();
    if start.starts_with('<') {
        return xml::table(start);
    }
    if let Some(index) = text.lines().position(|line| line.len() > MAX_ROW_BYTES) {
        bail!("line {} is longer than the limit of {} MiB for one product", index + 1, MAX_ROW_BYTES >> 20);
    }
    if start.starts_with('{') { json_lines::table(text) } else { delimited::table(text, columns) }
}

/// Parses a catalog in any supported format. Fails if the text is not a catalog, or if most of its rows are bad.
/// `earlier` is how the previous version of the file ended.
pub(crate) fn read(text: &str, rules: &ReadingRules, earlier: &Ending) -> anyhow::Result<Reading> {
    let text = with_plain_line_breaks(text);
    let Table { names, noun, rows } = table(&text, &rules.columns)?;
    let layout = Layout::new(&names, &rules.columns)?;
    let mut screen = Screen::new(&layout, noun, earlier)?;
    ensure!(
        rules.inventory.is_none() || layout.format == Format::Shopify,
        "catalog.inventory is only for a Shopify export"
    );
    let mut findings = Findings::default();
    let mut reader: Box<dyn Reader> = match layout.format {
        Format::Feed => Box::new(feed::Feed::default()),
        Format::Shopify => {
            Box::new(shopify::Export::new(rules.inventory.as_deref().map(Inventory::read).transpose()?))
        }
        Format::Magento => Box::new(magento::Export::default()),
        Format::Wix => Box::new(wix::Export::default()),
        Format::WooCommerce => Box::new(woocommerce::Export::default()),
    };
    for (count, row) in rows.enumerate() {
        ensure!(count < MAX_ROWS, "it has more than the limit of {MAX_ROWS} rows");
        let cells = Cells { row: &row, layout: &layout, noun, currency: rules.currency, rules };
        if screen.admits(cells, &mut findings)
            && let Err(fault) = reader.read(cells, &mut findings)
        {
            findings.fault(fault);
        }
    }
    let listings = without_twins(reader.finish(&mut findings), noun, &mut findings);
    findings.ignored_columns = layout
        .unread()
        .into_iter()
        .map(|at| layout.name(at))
        .filter(|name| !name.is_empty())
        .map(Into::into)
        .collect();

    let good = listings.len() + findings.not_offered;
    if findings.bad_rows > good {
        let more = if findings.bad_rows > FAULTS_IN_A_REFUSAL { "\nand more" } else { "" };
        findings.faults.truncate(FAULTS_IN_A_REFUSAL);
        bail!("most of its {noun}s are bad:\n{}{more}", findings.faults.join("\n"));
    }
    ensure!(good > 0 || findings.held_back.is_some(), "it has a header and no products");
    let ending = match findings.held_back {
        Some(_) => earlier.clone(),
        None if noun == "row" => Ending::of(&text),
        None => Ending::Unknown,
    };
    Ok(Reading { listings, findings, ending })
}

/// Returns the currency named in the price or currency column of a catalog's first 100 rows, if any.
pub(crate) fn stated_currency(text: &str) -> Option<Currency> {
    let text = with_plain_line_breaks(text);
    let columns = ColumnNames::default();
    let Table { names, rows, .. } = table(&text, &columns).ok()?;
    let layout = Layout::new(&names, &columns).ok()?;
    let named = |row: Row| {
        let cells = [Column::Currency, Column::Price].map(|column| row.cells.get(layout.position(column)?));
        let mut words =
            cells.into_iter().flatten().flat_map(|cell| cell.split(|c: char| !c.is_ascii_alphabetic()));
        words.find_map(|word| word.to_uppercase().parse().ok())
    };
    rows.take(100).find_map(named)
}

/// Takes (row number, listing) pairs, and returns the listings whose id is unique. Listings that share an id are all
/// dropped and reported as errors, because there is no way to tell which row is right.
fn without_twins(found: Vec<(usize, Listing)>, noun: &str, findings: &mut Findings) -> Vec<Listing> {
    let ids = IdIndex::new(found.iter().map(|(_, listing)| listing.variant.id.as_str()).enumerate());
    let repeats = ids.repeats(|at| found.get(at).map(|(_, listing)| &listing.variant.id));
    let mut twins = HashSet::new();
    for ((number, Listing { variant, .. }), (first, _)) in
        repeats.into_iter().filter_map(|(at, first)| found.get(at).zip(found.get(first)))
    {
        let id = quoted(&variant.id);
        findings.fault(format!("{noun} {number}, column id: {id} is in {noun} {first} too; give each its own id, since neither is sold"));
        twins.insert(variant.id.clone());
    }
    let listings = found.into_iter().map(|(_, listing)| listing);
    listings.filter(|listing| twins.is_empty() || !twins.contains(&listing.variant.id)).collect()
}

/// The checks that every catalog row must pass before it is parsed: it is not truncated or malformed, and has no
/// duplicate fields.
struct Screen<'a> {
    earlier: &'a Ending,
    twins: Vec<[usize; 2]>,
    narrowest: usize,
}

impl<'a> Screen<'a> {
    fn new(layout: &Layout, noun: &str, earlier: &'a Ending) -> anyhow::Result<Self> {
        let twins = layout.twins();
        // A duplicate column rejects a whole CSV or TSV file. In XML and JSON, it rejects only the item that has it.
        if let Some([at, _]) = twins.first().filter(|_| noun == "row") {
            bail!("it has two columns called {}; remove one", layout.name(*at));
        }
        let named = layout.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        Ok(Self { earlier, twins, narrowest: named })
    }

    fn admits(&mut self, cells: Cells, findings: &mut Findings) -> bool {
        let Cells { row, layout, .. } = cells;
        let is_cut = |unended: &&String| row.cells.len() < self.narrowest || self.earlier.suspects(unended);
        if let Some(cut) = row.unended.as_ref().filter(is_cut) {
            findings.held_back = Some(format!("{}, {}", cells.place(), quoted(cut)));
            return false;
        }
        self.narrowest = self.narrowest.min(row.cells.len());
        let twice = self.twins.iter().find(|[_, second]| cells.at(*second).is_some());
        if let Some(damage) =
            row.damage.clone().or(twice.map(|[at, _]| format!(" has {} twice", layout.name(*at))))
        {
            findings.fault(format!("{}{damage}", cells.place()));
            return false;
        }
        true
    }
}
