//! Parses CSV and TSV, tolerating the quirks of spreadsheets and shop exports. Line breaks must already be `\n`.

use std::io::{Cursor, SeekFrom};

use anyhow::{Context as _, bail};
use csv::StringRecord;

use super::columns::{ColumnNames, Layout};
use super::names::Column;
use super::shape::Shape;
use super::table::{MAX_ROW_BYTES, Row, Table, column_name};

/// The number of rows at the top of a file that are searched for the header.
const MAX_TITLE_ROWS: usize = 20;
/// The number of data rows that are sampled to find the usual number of cells in a row.
const SAMPLE_ROWS: usize = 20;

pub(super) fn table<'a>(text: &'a str, mapping: &ColumnNames) -> anyhow::Result<Table<'a>> {
    let (delimiter, header) = header(text, mapping)?;
    let names = names(&header);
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

/// Returns the rows that could be the header, as (delimiter, row) pairs: the file's first rows, parsed with each
/// supported delimiter.
fn header_candidates(text: &str) -> impl Iterator<Item = (u8, Row)> {
    b",;\t".iter().flat_map(move |&delimiter| {
        plain_rows(text, delimiter).take(MAX_TITLE_ROWS).map(move |row| (delimiter, row))
    })
}

fn plain_rows(text: &str, delimiter: u8) -> Rows<'_> {
    Rows::new(text, Shape { delimiter, names: Vec::new(), usual_width: 0, prices: Vec::new() })
}

/// Parses a CSV or TSV file that is not a catalog, and returns its column names and rows. The header is the first row
/// whose names `is_header` accepts.
pub(in crate::backend::catalog) fn other_table(
    text: &str,
    is_header: fn(&[String]) -> bool,
) -> Option<(Vec<String>, impl Iterator<Item = Row> + '_)> {
    let (delimiter, header) = header_candidates(text).find(|(_, row)| is_header(&names(row)))?;
    Some((names(&header), plain_rows(text, delimiter).filter(move |row| row.number > header.number)))
}

/// Finds the file's delimiter and header row, by choosing the earliest row that lacks the fewest required columns.
fn header(text: &str, mapping: &ColumnNames) -> anyhow::Result<(u8, Row)> {
    let lacking = |row: &Row| mapping.best_format(&mapping.in_english(&names(row)).0).1.len();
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

/// An iterator over the non-blank rows of a CSV or TSV file.
struct Rows<'a> {
    text: &'a str,
    reader: csv::Reader<Cursor<&'a str>>,
    shape: Shape,
    number: usize,
    /// The previous row's size as (bytes, cells), used to preallocate the next row.
    room: (usize, usize),
    /// The number of bytes that may still be parsed again after a stray quotation mark. The limit prevents quadratic
    /// parsing time.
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

    /// Reads the next line by splitting it at tabs, bypassing the CSV reader. Returns `None` unless the line contains a
    /// quotation mark, and both it and the following line are complete tab-separated rows.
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
        // The CSV reader skips empty lines. Count them, so that row numbers match a spreadsheet's.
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

/// Unquotes a correctly quoted CSV cell. Any other cell is returned unchanged.
fn without_quotes(cell: &str) -> String {
    let inner = cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"'));
    inner
        .filter(|inner| !inner.replace("\"\"", "").contains('"'))
        .map_or_else(|| cell.into(), |inner| inner.replace("\"\"", "\""))
}
