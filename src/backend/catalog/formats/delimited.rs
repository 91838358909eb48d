//! CSV and TSV, as spreadsheets and shops' exports really write them. Line breaks are `\n` by now.

use std::io::{Cursor, SeekFrom};

use anyhow::{Context as _, bail};
use csv::StringRecord;

use super::columns::{Column, ColumnNames, Layout};
use super::shape::Shape;
use super::table::{MAX_ROW_BYTES, Row, Table, column_name};

/// How far down the header is looked for.
const MAX_TITLE_ROWS: usize = 20;
/// How many rows decide what width is usual.
const SAMPLE_ROWS: usize = 20;

pub(super) fn table<'a>(text: &'a str, mapping: &ColumnNames) -> anyhow::Result<Table<'a>> {
    let (delimiter, header) = header(text, mapping)?;
    let names = mapping.in_english(names(&header));
    let layout = Layout::new(&names, mapping)?;
    let prices = [Column::Price, Column::SalePrice, Column::ListPrice]
        .into_iter()
        .filter_map(|column| layout.position(column))
        .collect();
    let mut shape = Shape { delimiter, names: names.clone(), usual_width: names.len(), prices };
    let below = |shape| Rows::new(text, shape).filter(move |row| row.number > header.number);
    let widths = below(shape.clone()).take(SAMPLE_ROWS).map(|row| row.cells.len());
    shape.usual_width = widths.min().unwrap_or(0).max(names.len());
    let mut rows = below(shape.clone()).peekable();
    let checked = move || rows.next().map(|row| Row { damage: shape.damage(&row, rows.peek()), ..row });
    Ok(Table { names, noun: "row", rows: Box::new(std::iter::from_fn(checked)) })
}

fn names(row: &Row) -> Vec<String> {
    row.cells.iter().map(column_name).collect()
}

/// The first rows, under each delimiter.
fn header_candidates(text: &str) -> impl Iterator<Item = (u8, Row)> {
    b",;\t".iter().flat_map(move |&delimiter| {
        plain_rows(text, delimiter).take(MAX_TITLE_ROWS).map(move |row| (delimiter, row))
    })
}

fn plain_rows(text: &str, delimiter: u8) -> Rows<'_> {
    Rows::new(text, Shape { delimiter, names: Vec::new(), usual_width: 0, prices: Vec::new() })
}

/// The column names and the rows of a table that is not a catalog, whose header has the column `known`.
pub(super) fn other_table<'a>(
    text: &'a str,
    known: &str,
) -> Option<(Vec<String>, impl Iterator<Item = Row> + 'a)> {
    let (delimiter, header) =
        header_candidates(text).find(|(_, row)| names(row).iter().any(|name| name == known))?;
    Some((names(&header), plain_rows(text, delimiter).filter(move |row| row.number > header.number)))
}

/// The first row that names a format's required columns, under whichever delimiter makes it do so.
fn header(text: &str, mapping: &ColumnNames) -> anyhow::Result<(u8, Row)> {
    let lacking = |row: &Row| mapping.best_format(&mapping.in_english(names(row))).1.len();
    let (delimiter, row) =
        header_candidates(text).min_by_key(|(_, row)| (lacking(row), row.number)).context("it is empty")?;
    if lacking(&row) == 3 {
        bail!(
            "none of its first {MAX_TITLE_ROWS} rows names the columns id, title and price, between commas, semicolons or tabs; \
             if it calls them something else, say so under [catalog.columns]"
        );
    }
    Ok((delimiter, row))
}

/// The rows that are not blank.
struct Rows<'a> {
    text: &'a str,
    reader: csv::Reader<Cursor<&'a str>>,
    shape: Shape,
    number: usize,
    /// The last row's size, which the next is likely to need.
    room: (usize, usize),
    /// How many more bytes may be read twice, so that stray quotation marks cannot make the time quadratic.
    reread_budget: usize,
}

impl<'a> Rows<'a> {
    fn new(text: &'a str, shape: Shape) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(shape.delimiter).has_headers(false).flexible(true);
        Self {
            text,
            reader: builder.from_reader(Cursor::new(text)),
            shape,
            number: 0,
            room: (0, 0),
            reread_budget: 16 * text.len(),
        }
    }

    /// The next line, if it has a quotation mark and both it and the one after it are whole tab-separated rows.
    fn unquoted_row(&mut self) -> Option<Row> {
        let start = self.reader.position().byte() as usize;
        let mut lines = self.text.get(start..).filter(|_| self.shape.delimiter == b'\t')?.split('\n');
        let line = lines.next().filter(|line| line.contains('"') && self.shape.fits_as_it_stands(line))?;
        lines.next().filter(|next| self.shape.fits_as_it_stands(next))?;
        self.go_to(start + line.len() + 1)?;
        self.number += 1;
        Some(Row {
            number: self.number,
            cells: line.split('\t').map(without_quotes).collect(),
            damage: None,
            unended: None,
        })
    }

    fn read(&mut self) -> Option<Row> {
        let start = self.reader.position().byte() as usize;
        let mut cells = StringRecord::with_capacity(self.room.0, self.room.1);
        self.reader.read_record(&mut cells).ok().filter(|read| *read)?;
        let end = self.reader.position().byte() as usize;
        // The reader passes over empty lines, and a spreadsheet counts them.
        let mut raw = self.text.get(start..end)?.trim_start_matches('\n');
        self.number += 1 + (end - start - raw.len());
        self.room = (raw.len().min(4096) + 16, cells.len().min(256) + 1);
        let mut damage = None;
        if raw.contains('"') {
            let is_stray = self.shape.swallows_rows(&cells, raw);
            if is_stray && raw.len() > self.reread_budget {
                let damage = Some(
                    " has a quotation mark that is never closed, and so swallows the rows after it".into(),
                );
                return Some(Row { number: self.number, cells, damage, unended: None });
            } else if is_stray {
                self.reread_budget -= raw.len();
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
        if raw.len() > MAX_ROW_BYTES {
            cells.truncate(1);
            damage = Some(format!(" is longer than the limit of {} MiB", MAX_ROW_BYTES >> 20));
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
        std::iter::from_fn(|| self.unquoted_row().or_else(|| self.read()))
            .find(|row| row.cells.iter().any(|cell| !cell.trim().is_empty()))
    }
}

/// A cell that is quoted by the rules loses its marks, and any other keeps them.
fn without_quotes(cell: &str) -> String {
    let inner = cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"'));
    inner
        .filter(|inner| !inner.replace("\"\"", "").contains('"'))
        .map_or_else(|| cell.into(), |inner| inner.replace("\"\"", "\""))
}
