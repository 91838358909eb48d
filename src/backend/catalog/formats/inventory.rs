//! Parses Shopify's inventory export. A shop with several locations has its stock counts there, and not in its product
//! export.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context as _, anyhow, ensure};
use unicode_normalization::UnicodeNormalization as _;

use super::table::Row;
use super::{delimited, values};

/// The available units summed over all Shopify locations, keyed by product handle and variant option values.
pub(super) struct Inventory(HashMap<Vec<String>, i64>);

impl Inventory {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = crate::util::files::read_text(path)?;
        Self::parse(&super::ending::with_plain_line_breaks(&text)).with_context(|| path.display().to_string())
    }

    fn parse(text: &str) -> anyhow::Result<Self> {
        let lack =
            "it has no columns called Handle and Available; in Shopify, export the inventory with all states";
        let (header, rows) =
            delimited::other_table(text, |names| names.iter().any(|name| name == "handle")).context(lack)?;
        let position = |start: &str| header.iter().position(|name| name.starts_with(start));
        let (handle, available) = position("handle").zip(position("available")).context(lack)?;
        let options = ["option1_value", "option2_value", "option3_value"].map(position);
        let mut units = HashMap::<_, i64>::new();
        for Row { number, cells: row, .. } in rows {
            ensure!(
                row.len() == header.len(),
                "row {number} has {} cells, and the header {}",
                row.len(),
                header.len()
            );
            let count = match row.get(available).unwrap_or_default().trim() {
                cell if matches!(values::word(cell).as_str(), "" | "notstocked") => 0,
                // An oversold location has a negative count, which reduces the total.
                cell => values::units(cell.trim_start_matches('-'))
                    .map(|units| units.cast_signed() * if cell.starts_with('-') { -1 } else { 1 })
                    .map_err(|why| anyhow!("row {number}, column Available: {cell:?} {why}"))?,
            };
            let labels = options.iter().filter_map(|at| row.get((*at)?));
            let sum = units.entry(key(row.get(handle).unwrap_or_default(), labels)).or_default();
            *sum = sum.saturating_add(count);
        }
        Ok(Self(units))
    }

    pub fn units<'a>(&self, handle: &'a str, labels: impl Iterator<Item = &'a str>) -> Option<u64> {
        self.0.get(&key(handle, labels)).map(|units| units.max(&0).cast_unsigned())
    }
}

fn key<'a>(handle: &'a str, labels: impl Iterator<Item = &'a str>) -> Vec<String> {
    let labels = labels.map(str::trim).filter(|label| !label.is_empty() && *label != "Default Title");
    [handle]
        .into_iter()
        .chain(labels)
        .map(|part| part.trim().nfkc().flat_map(char::to_lowercase).collect())
        .collect()
}
