//! Rows under a header, whatever syntax they came in.

use std::collections::HashMap;

use anyhow::ensure;
use csv::StringRecord;

pub(super) const MAX_ROWS: usize = 2_000_000;
/// For XML and JSON, whose every row is as wide as all of them together.
const MAX_NAMES: usize = 256;

/// Reading a row takes many times its size in memory.
pub(super) const MAX_ROW_BYTES: usize = 1 << 20;

pub(super) struct Table<'a> {
    /// As [`column_name`] gives them.
    pub names: Vec<String>,
    /// What a message calls a row.
    pub noun: &'static str,
    pub rows: Box<dyn Iterator<Item = Row> + 'a>,
}

pub(super) struct Row {
    /// As a spreadsheet would show it.
    pub number: usize,
    pub cells: StringRecord,
    /// Why its cells cannot be trusted to be in their columns. It follows the row's number.
    pub damage: Option<String>,
    /// Its text, if no line break ends it.
    pub unended: Option<String>,
}

/// `Compare-at price` and `compare_at_price` are one name. Signs such as `$` stay, since they may bear on the meaning.
pub(super) fn column_name(text: &str) -> String {
    let lower = text.to_lowercase();
    let is_gap = |c: char| c.is_whitespace() || "_-/():?（）\"\u{feff}".contains(c);
    let words = lower.trim().trim_start_matches("g:").split(is_gap).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_")
}

/// Gathers rows whose cells each come with their own name.
#[derive(Default)]
pub(super) struct NamedRows {
    names: Vec<String>,
    /// By the name as it was written, and by how often a row has had it.
    positions: HashMap<String, Vec<usize>>,
    cells: Vec<Option<String>>,
    rows: Vec<Row>,
}

impl NamedRows {
    /// A name that a row repeats becomes a repeated column.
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
