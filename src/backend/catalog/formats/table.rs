//! A catalog's header and rows, independent of whether they came from CSV, TSV, XML or JSON Lines.

use std::collections::HashMap;

use anyhow::ensure;
use csv::StringRecord;
use unicode_normalization::UnicodeNormalization as _;

pub(super) const MAX_ROWS: usize = 2_000_000;
/// The maximum number of distinct fields in an XML or JSON feed. Every row gets a cell for each field in the feed.
const MAX_NAMES: usize = 256;

/// The maximum size of one catalog row. Parsing a row takes many times its size in memory.
pub(super) const MAX_ROW_BYTES: usize = 1 << 20;

pub(super) struct Table<'a> {
    /// The header names, normalized by [`column_name`].
    pub names: Vec<String>,
    /// The word for a row in error messages: "row", "line" or "item".
    pub noun: &'static str,
    pub rows: Box<dyn Iterator<Item = Row> + 'a>,
}

pub(in crate::backend::catalog) struct Row {
    /// The row's number, counted from 1 as in a spreadsheet.
    pub number: usize,
    pub cells: StringRecord,
    /// Why the row is malformed, if its cells may be in the wrong columns. The text is appended to the row's number in
    /// an error message.
    pub damage: Option<String>,
    /// The row's raw text, if it is the last row and has no line break after it.
    pub unended: Option<String>,
}

impl Row {
    /// Returns a cell's text, unless it is blank.
    pub fn cell(&self, position: usize) -> Option<&str> {
        let cell = self.cells.get(position)?;
        // The CSV reader keeps a cell's quotation marks if a space follows the delimiter, so remove them here.
        let inner = cell.strip_prefix(" \"").and_then(|cell| cell.strip_suffix('"'));
        Some(inner.unwrap_or(cell).trim()).filter(|cell| !cell.is_empty())
    }
}

/// Normalizes a header name, so that `Compare-at price` becomes `compare_at_price`. Signs such as `$` are kept, because
/// they may change the meaning.
pub(super) fn column_name(text: &str) -> String {
    // Turkish's İ has no single lower-case letter, and a Mac may save an accent apart from its letter.
    let lower = text.nfc().collect::<String>().replace('İ', "i").to_lowercase().replace('’', "'");
    let is_gap = |c: char| c.is_whitespace() || "_-/():?（）\"\u{feff}".contains(c);
    let words = lower.trim().trim_start_matches("g:").split(is_gap).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_")
}

/// Builds a table from XML or JSON records, in which each value has its own field name and there is no header.
#[derive(Default)]
pub(super) struct NamedRows {
    names: Vec<String>,
    /// The column positions for each XML or JSON field name. A name that repeats within a row has one position for each
    /// occurrence.
    positions: HashMap<String, Vec<usize>>,
    cells: Vec<Option<String>>,
    rows: Vec<Row>,
}

impl NamedRows {
    /// Adds a named value to the current row. If the row already has that name, the value goes in another column of the
    /// same name.
    pub fn put(&mut self, name: &str, value: String) -> anyhow::Result<()> {
        let is_free = |at: &usize| self.cells.get(*at).is_some_and(Option::is_none);
        let at = match self.positions.get(name).and_then(|known| known.iter().copied().find(is_free)) {
            Some(at) => at,
            None => {
                ensure!(
                    self.names.len() < MAX_NAMES,
                    "its products have more than {MAX_NAMES} different fields"
                );
                self.positions.entry(name.into()).or_default().push(self.names.len());
                self.names.push(column_name(name));
                self.cells.push(None);
                self.names.len() - 1
            }
        };
        if let Some(cell) = self.cells.get_mut(at) {
            *cell = Some(value);
        }
        Ok(())
    }

    pub fn end_row(&mut self, number: usize, damage: Option<String>) -> anyhow::Result<()> {
        ensure!(self.rows.len() < MAX_ROWS, "it has more than the limit of {MAX_ROWS} rows");
        let cells = self.cells.iter_mut().map(|cell| cell.take().unwrap_or_default()).collect();
        self.rows.push(Row { number, cells, damage, unended: None });
        Ok(())
    }

    pub fn into_table(self, noun: &'static str) -> Table<'static> {
        Table { names: self.names, noun, rows: Box::new(self.rows.into_iter()) }
    }
}
