//! CSV and TSV, as spreadsheets and shops' exports really write them. Line breaks are `\n` by now.

use std::io::{Cursor, SeekFrom};

use anyhow::{Context as _, bail};
use csv::StringRecord;

use super::columns::{Column, ColumnNames, Layout};
use super::table::{Row, Table, column_name};

/// How far down the header is looked for.
const MAX_TITLE_ROWS: usize = 20;
/// How many rows decide what width is usual.
const SAMPLE_ROWS: usize = 20;

pub(super) fn table<'a>(text: &'a str, mapping: &ColumnNames) -> anyhow::Result<Table<'a>> {
    let (delimiter, header) = header(text, mapping)?;
    let names = names(&header);
    let price = Layout::new(&names, mapping)?.position(Column::Price);
    let mut shape = Shape { delimiter, names: names.clone(), usual_width: names.len(), price };
    let below = |shape| Rows::new(text, shape).filter(move |row| row.number > header.number);
    let widths = below(shape.clone()).take(SAMPLE_ROWS).map(|row| row.cells.len());
    shape.usual_width = widths.min().unwrap_or(0).max(names.len());
    let rows = below(shape.clone()).map(move |row| Row { damage: shape.damage(&row), ..row });
    Ok(Table { names, noun: "row", rows: Box::new(rows) })
}

fn names(row: &Row) -> Vec<String> {
    row.cells.iter().map(column_name).collect()
}

/// The first row that names a format's required columns, under whichever delimiter makes it do so.
fn header(text: &str, mapping: &ColumnNames) -> anyhow::Result<(u8, Row)> {
    let candidates = b",;\t".iter().flat_map(|&delimiter| {
        let shape = Shape { delimiter, names: Vec::new(), usual_width: 0, price: None };
        Rows::new(text, shape).take(MAX_TITLE_ROWS).map(move |row| (delimiter, row))
    });
    let lacking = |row: &Row| mapping.best_format(&names(row)).1.len();
    let (delimiter, row) =
        candidates.min_by_key(|(_, row)| (lacking(row), row.number)).context("it is empty")?;
    if lacking(&row) == 3 {
        bail!(
            "none of its first {MAX_TITLE_ROWS} rows names the columns id, title and price, between commas, semicolons or tabs; \
             if it calls them something else, say so under [catalog.columns]"
        );
    }
    Ok((delimiter, row))
}

/// What the header leads one to expect of a row.
#[derive(Clone)]
struct Shape {
    delimiter: u8,
    names: Vec<String>,
    usual_width: usize,
    price: Option<usize>,
}

impl Shape {
    fn damage(&self, Row { cells, damage, .. }: &Row) -> Option<String> {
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
        } else {
            let why = ", column price: its decimal comma may have split it in two; write it with a point, or in quotation marks";
            self.has_split_price(cells).then(|| why.into())
        }
    }

    /// Whether the price is whole, and is followed by cents in a cell that the header does not account for.
    fn has_split_price(&self, cells: &StringRecord) -> bool {
        let Some(at) = self.price.filter(|_| self.delimiter == b',') else { return false };
        let [price, next] = [at, at + 1].map(|index| cells.get(index).unwrap_or_default());
        let is_unaccounted =
            cells.len() > self.names.len() || self.names.get(at + 1).is_none_or(String::is_empty);
        let cents = next.bytes().take_while(u8::is_ascii_digit).count();
        is_unaccounted && !price.contains(['.', ',']) && (1..=3).contains(&cents)
    }

    /// Whether one line of the file, with no regard for quotation marks, has a price where a row has it.
    fn is_a_row(&self, line: &str) -> bool {
        let cell =
            self.price.and_then(|at| line.split(char::from(self.delimiter)).nth(at)).unwrap_or_default();
        let letters = cell.chars().filter(|c| c.is_alphabetic()).count();
        cell.contains(|c: char| c.is_ascii_digit()) && (letters == 0 || letters == 3)
    }

    /// Whether a stray quotation mark has joined what are rows of their own.
    fn swallows_rows(&self, cells: &StringRecord, raw: &str) -> bool {
        let Some((first, rest)) = raw.trim_end().split_once('\n') else { return false };
        // Only a cell that is quoted by the rules may span lines. The reader is more lenient.
        let is_quoted = |cell: &str| raw.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
        cells.iter().any(|cell| cell.trim_end().contains('\n') && !is_quoted(cell))
            || (self.is_a_row(first) && rest.lines().any(|line| self.is_a_row(line)))
    }

    /// Tab-separated feeds are seldom quoted, so a line that fits the header as it stands is taken as it stands.
    fn fits_as_it_stands(&self, line: &str) -> bool {
        self.delimiter == b'\t' && !line.contains('\n') && line.split('\t').count() == self.names.len()
    }
}

/// The rows that are not blank.
struct Rows<'a> {
    text: &'a str,
    reader: csv::Reader<Cursor<&'a str>>,
    shape: Shape,
    number: usize,
    /// The last row's size, which the next is likely to need.
    room: (usize, usize),
}

impl<'a> Rows<'a> {
    fn new(text: &'a str, shape: Shape) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(shape.delimiter).has_headers(false).flexible(true);
        Self { text, reader: builder.from_reader(Cursor::new(text)), shape, number: 0, room: (0, 0) }
    }

    fn read(&mut self) -> Option<Row> {
        let (start, mut cells) =
            (self.reader.position().byte() as usize, StringRecord::with_capacity(self.room.0, self.room.1));
        self.reader.read_record(&mut cells).ok().filter(|read| *read)?;
        let end = self.reader.position().byte() as usize;
        // The reader passes over empty lines, and a spreadsheet counts them.
        let mut raw = self.text.get(start..end)?.trim_start_matches('\n');
        self.number += 1 + (end - start - raw.len());
        self.room = (raw.len().min(4096) + 16, cells.len().min(256) + 1);
        let mut damage = None;
        if raw.contains('"') {
            let is_stray = self.shape.swallows_rows(&cells, raw);
            if is_stray {
                let from = end - raw.len();
                raw = raw.split_inclusive('\n').next()?;
                self.go_to(from + raw.len())?;
            }
            let line = raw.trim_end_matches('\n');
            if self.shape.fits_as_it_stands(line) || (is_stray && self.shape.delimiter == b'\t') {
                cells = line.split('\t').map(without_quotes).collect();
            } else if is_stray {
                cells = line.split(char::from(self.shape.delimiter)).collect();
                damage = Some(
                    " has a quotation mark that is never closed; double it, inside a quoted cell".into(),
                );
            }
        }
        Some(Row { number: self.number, cells, damage, unended: (!raw.ends_with('\n')).then(|| raw.into()) })
    }

    fn go_to(&mut self, byte: usize) -> Option<()> {
        let mut position = csv::Position::new();
        position.set_byte(byte as u64);
        self.reader.seek_raw(SeekFrom::Start(byte as u64), position).ok()
    }
}

impl Iterator for Rows<'_> {
    type Item = Row;

    fn next(&mut self) -> Option<Row> {
        std::iter::from_fn(|| self.read()).find(|row| row.cells.iter().any(|cell| !cell.trim().is_empty()))
    }
}

/// A cell that is quoted by the rules loses its marks, and any other keeps them.
fn without_quotes(cell: &str) -> String {
    let inner = cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"'));
    inner
        .filter(|inner| !inner.replace("\"\"", "").contains('"'))
        .map_or_else(|| cell.into(), |inner| inner.replace("\"\"", "\""))
}
