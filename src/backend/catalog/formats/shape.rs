//! Detects CSV and TSV rows whose cells were shifted by a stray delimiter, quotation mark or line break.

use csv::StringRecord;

use super::table::Row;

/// The maximum plausible number of cells in a row. No real header is this wide.
const MAX_CELLS: usize = 2048;

/// The expected structure of a CSV or TSV row, based on the header and the first rows.
#[derive(Clone)]
pub(super) struct Shape {
    pub delimiter: u8,
    pub names: Vec<String>,
    pub usual_width: usize,
    /// The positions of the price columns, with the main price first.
    pub prices: Vec<usize>,
}

fn looks_like_a_price(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit()) && cell.chars().filter(|c| c.is_alphabetic()).count() <= 3
}

impl Shape {
    pub fn damage(&self, Row { cells, damage, .. }: &Row, next: Option<&Row>) -> Option<String> {
        // A stray delimiter shifts every later cell, which would turn 12,50 into a price of 12.
        let spills = cells.iter().skip(self.names.len()).any(|cell| !cell.trim().is_empty());
        if damage.is_some() {
            damage.clone()
        } else if spills || cells.len() > self.usual_width {
            Some(format!(
                " has {} cells, which does not match the header's {} or the other rows; put quotation marks around any cell that has a {:?} in it",
                cells.len(),
                self.names.len(),
                char::from(self.delimiter)
            ))
        } else if next.is_some_and(|next| self.is_the_rest_of(cells, &next.cells)) {
            Some(" seems to go on in the next row; put quotation marks around any cell that has a line break in it".into())
        } else {
            let split =
                self.prices.iter().find(|at| self.is_split(cells, **at)).and_then(|at| self.names.get(*at));
            split.map(|name| format!(", column {name}: its decimal comma may have split it in two; write it with a point, or in quotation marks"))
        }
    }

    /// Whether the row `next` looks like the rest of the row `cells`, split off by an unquoted line break. True if
    /// `cells` is shorter than the header, both together fit in one row, and `next` has no price of its own.
    fn is_the_rest_of(&self, cells: &StringRecord, next: &StringRecord) -> bool {
        let has_a_price = self.prices.first().and_then(|at| next.get(*at)).is_some_and(looks_like_a_price);
        cells.len() < self.names.len() && cells.len() + next.len() <= self.names.len() + 1 && !has_a_price
    }

    /// Whether an unquoted decimal comma, as in `12,50`, seems to have split the price in column `at` into two cells.
    /// True if the price has no decimals, the next cell looks like cents, and the header has no column for that extra
    /// cell.
    fn is_split(&self, cells: &StringRecord, at: usize) -> bool {
        let [price, next] = [at, at + 1].map(|index| cells.get(index).unwrap_or_default());
        let is_unaccounted =
            cells.len() > self.names.len() || self.names.get(at + 1).is_none_or(String::is_empty);
        let cents = || next.bytes().take_while(u8::is_ascii_digit).count();
        self.delimiter == b','
            && is_unaccounted
            && !price.is_empty()
            && !price.contains(['.', ','])
            && (1..=3).contains(&cents())
    }

    /// Whether a stray quotation mark has merged several rows into this record.
    pub fn swallows_rows(&self, cells: &StringRecord, raw: &str) -> bool {
        // Only a correctly quoted cell may span lines. The CSV reader accepts more than that, so check here.
        let is_quoted = |cell: &str| raw.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
        let mut spanning = cells.iter().enumerate().filter(|(_, cell)| cell.trim_end().contains('\n'));
        spanning
            .any(|(at, cell)| cells.len() > MAX_CELLS || !is_quoted(cell) || self.joins_rows(cells, at, cell))
    }

    /// Whether a multi-line cell is really parts of two rows: its first line would complete one row, and its last line
    /// would begin another.
    fn joins_rows(&self, cells: &StringRecord, at: usize, cell: &str) -> bool {
        let pieces = |line: Option<&'_ str>| -> Vec<String> {
            line.unwrap_or_default().split(char::from(self.delimiter)).map(Into::into).collect()
        };
        let head = pieces(cell.split('\n').next());
        let tail = pieces(cell.rsplit('\n').next());
        let width = self.names.len();
        let ends_one = at + head.len() == width;
        let begins_one = tail.len() + cells.len() - at - 1 == width;
        if self.delimiter == b'\t' {
            return cell.contains('\t') && (begins_one || cells.len() != width);
        }
        // Descriptions contain commas too, so also require a price where one of the two rows would have it.
        let inside = self
            .prices
            .first()
            .and_then(|price| price.checked_sub(at).map_or(tail.get(*price), |offset| head.get(offset)));
        ends_one && begins_one && inside.is_some_and(|price| looks_like_a_price(price) || price.is_empty())
    }

    /// Whether a tab-separated line has exactly as many cells as the header when quotation marks are ignored. Such a
    /// line is split at its tabs, because tab-separated feeds are seldom quoted.
    pub fn fits_as_it_stands(&self, line: &str) -> bool {
        self.delimiter == b'\t' && !line.contains('\n') && line.split('\t').count() == self.names.len()
    }
}
