//! Telling when a stray delimiter, quotation mark or line break has moved a row's cells out of their columns.

use csv::StringRecord;

use super::table::Row;

/// No header is this wide.
const MAX_CELLS: usize = 2048;

/// What the header leads one to expect of a row.
#[derive(Clone)]
pub(super) struct Shape {
    pub delimiter: u8,
    pub names: Vec<String>,
    pub usual_width: usize,
    /// The price's position, and then those of any other prices.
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

    /// A row may leave its last cells out, but not when the next is no row either, and has room to hold them.
    fn is_the_rest_of(&self, cells: &StringRecord, next: &StringRecord) -> bool {
        let has_a_price = self.prices.first().and_then(|at| next.get(*at)).is_some_and(looks_like_a_price);
        cells.len() < self.names.len() && cells.len() + next.len() <= self.names.len() + 1 && !has_a_price
    }

    /// Whether a price is whole, and is followed by cents in a cell that the header does not account for.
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

    /// Whether a stray quotation mark has joined what are rows of their own.
    pub fn swallows_rows(&self, cells: &StringRecord, raw: &str) -> bool {
        // Only a cell that is quoted by the rules may span lines. The reader is more lenient.
        let is_quoted = |cell: &str| raw.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
        let mut spanning = cells.iter().enumerate().filter(|(_, cell)| cell.trim_end().contains('\n'));
        spanning
            .any(|(at, cell)| cells.len() > MAX_CELLS || !is_quoted(cell) || self.joins_rows(cells, at, cell))
    }

    /// Whether the cell's first line would complete one row, and its last line begin another.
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
        // Prose has commas too, so there must also be a price where one of those rows would have it.
        let inside = self
            .prices
            .first()
            .and_then(|price| price.checked_sub(at).map_or(tail.get(*price), |offset| head.get(offset)));
        ends_one && begins_one && inside.is_some_and(|price| looks_like_a_price(price) || price.is_empty())
    }

    /// Tab-separated feeds are seldom quoted, so a line that fits the header as it stands is taken as it stands.
    pub fn fits_as_it_stands(&self, line: &str) -> bool {
        self.delimiter == b'\t' && !line.contains('\n') && line.split('\t').count() == self.names.len()
    }
}
