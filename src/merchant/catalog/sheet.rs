//! Reads products from a CSV file, as spreadsheets really save them.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context as _, anyhow, bail, ensure};
use csv::StringRecord;
use url::Url;

use super::price;
use crate::model::{Availability, Product};
use crate::money::Currency;
use crate::text::quoted;

const REQUIRED: [&str; 3] = ["id", "title", "price"];
const OPTIONAL: [&str; 5] = ["description", "link", "image_link", "availability", "quantity"];
/// How far down the header is looked for.
const MAX_TITLE_ROWS: usize = 20;
const MAX_FAULTS: usize = 20;
const MAX_ID_BYTES: usize = 256;

/// A row that is not blank, with the number that a spreadsheet shows for it.
struct Row {
    number: usize,
    cells: StringRecord,
    has_open_quote: bool,
    /// Its text, if no line break ends it.
    unended: Option<String>,
}

/// How the last file that was whole ended, by which one that is still being written is known.
#[derive(Clone, Default)]
pub(crate) enum Ending {
    #[default]
    Unknown,
    LineBreak,
    /// With the file's text.
    Bare(Arc<str>),
}

impl Ending {
    fn suspects(&self, unended: &str) -> bool {
        match self {
            Self::Unknown => false,
            Self::LineBreak => true,
            Self::Bare(text) => text
                .split(&format!("\n{unended}"))
                .skip(1)
                .any(|rest| !matches!(rest.chars().next(), None | Some('\n'))),
        }
    }
}

pub(super) struct Sheet {
    pub products: Vec<Product>,
    pub ignored_columns: Vec<String>,
    pub ending: Ending,
    /// The last row, if it may have been cut short.
    pub held_back: Option<String>,
}

fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut number = 0;
    let next = move || {
        let (start, mut cells) = (reader.position().byte() as usize, StringRecord::new());
        reader.read_record(&mut cells).ok().filter(|read| *read)?;
        // The reader passes over empty lines, and a spreadsheet counts them.
        let raw = text.get(start..reader.position().byte() as usize)?;
        let own = raw.trim_start_matches('\n');
        number += 1 + raw.len() - own.len();
        // Only a cell that is quoted by the rules may span lines. The reader is more lenient.
        let is_quoted = |cell: &str| own.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
        let has_open_quote = cells.iter().any(|cell| cell.trim_end().contains('\n') && !is_quoted(cell));
        Some(Row { number, cells, has_open_quote, unended: (!own.ends_with('\n')).then(|| own.into()) })
    };
    std::iter::from_fn(next).filter(|row| row.cells.iter().any(|cell| !cell.trim().is_empty()))
}

fn names(row: &Row) -> Vec<String> {
    row.cells.iter().map(|cell| unquoted(cell).to_lowercase().replace(' ', "_")).collect()
}

/// After a delimiter and a space, the reader leaves a cell's quotation marks on.
fn unquoted(cell: &str) -> &str {
    let inner = cell.strip_prefix(" \"").and_then(|cell| cell.strip_suffix('"'));
    inner.unwrap_or(cell).trim()
}

pub(super) fn read(text: &str, currency: Currency, earlier: &Ending) -> anyhow::Result<Sheet> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (delimiter, header) = header(&text)?;
    let names = names(&header);
    for name in REQUIRED.iter().chain(&OPTIONAL) {
        ensure!(
            names.iter().filter(|found| found == name).count() < 2,
            "row {} has two columns called {name}; remove one",
            header.number
        );
    }
    let (mut first_rows, mut width) = (HashMap::new(), None);
    let mut product = |row: Row| {
        check_shape(&row, &names, delimiter, &mut width)?;
        let product = Cells { row: &row, names: &names }.product(currency)?;
        if let Some(first) = first_rows.insert(product.id.clone(), row.number) {
            bail!(
                "row {}, column id: {} is in row {first} too; give each product its own id",
                row.number,
                quoted(&product.id)
            );
        }
        Ok(product)
    };
    let (mut products, mut faults, mut held_back) = (Vec::new(), Vec::new(), None);
    for row in rows(&text, delimiter).filter(|row| row.number > header.number) {
        if let Some(cut) = row.unended.as_ref().filter(|unended| earlier.suspects(unended)) {
            held_back = Some(format!("row {}, {}", row.number, quoted(cut)));
            continue;
        }
        match product(row) {
            Ok(product) => products.push(product),
            Err(_) if faults.len() == MAX_FAULTS => bail!("{}\nand more", faults.join("\n")),
            Err(fault) => faults.push(fault.to_string()),
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    ensure!(!products.is_empty() || held_back.is_some(), "it has a header and no products");
    let is_read =
        |name: &String| name.is_empty() || REQUIRED.iter().chain(&OPTIONAL).any(|known| known == name);
    let ending = match held_back {
        Some(_) => earlier.clone(),
        None if text.ends_with('\n') => Ending::LineBreak,
        None => Ending::Bare(text.as_str().into()),
    };
    Ok(Sheet {
        products,
        ignored_columns: names.into_iter().filter(|name| !is_read(name)).collect(),
        ending,
        held_back,
    })
}

/// `width` is that of the rows above.
fn check_shape(row: &Row, names: &[String], delimiter: u8, width: &mut Option<usize>) -> anyhow::Result<()> {
    let (number, cells) = (row.number, row.cells.len());
    ensure!(
        !row.has_open_quote,
        "row {number} has a quotation mark that is never closed, and so swallows the rows after it"
    );
    // A stray delimiter shifts every later cell, which would turn 12,50 into a price of 12.
    let spills =
        row.cells.iter().enumerate().any(|(index, cell)| index >= names.len() && !cell.trim().is_empty());
    ensure!(
        !spills && *width.get_or_insert(cells.max(names.len())) == cells.max(names.len()),
        "row {number} has {cells} cells, which does not match the header's {} or the rows above; put quotation marks around any cell that has a {:?} in it",
        names.len(),
        char::from(delimiter)
    );
    ensure!(
        delimiter != b',' || !has_split_price(row, names),
        "row {number}, column price: its decimal comma may have split it in two; write it with a point, or in quotation marks"
    );
    Ok(())
}

/// Whether the price is whole, and is followed by cents in a cell that the header does not account for.
fn has_split_price(row: &Row, names: &[String]) -> bool {
    let Some(at) = names.iter().position(|name| name == "price") else { return false };
    let [price, next] = [at, at + 1].map(|index| row.cells.get(index).unwrap_or_default());
    let is_unaccounted = row.cells.len() > names.len() || names.get(at + 1).is_none_or(String::is_empty);
    let cents = next.bytes().take_while(u8::is_ascii_digit).count();
    is_unaccounted && !price.contains(['.', ',']) && (1..=3).contains(&cents)
}

/// The first row that names the required columns, under whichever delimiter makes it do so.
fn header(text: &str) -> anyhow::Result<(u8, Row)> {
    let lacking = |row: &Row| {
        let names = names(row);
        REQUIRED.into_iter().filter(|name| !names.iter().any(|found| found == name)).collect::<Vec<_>>()
    };
    let candidates = b",;\t"
        .iter()
        .flat_map(|delimiter| rows(text, *delimiter).take(MAX_TITLE_ROWS).map(|row| (*delimiter, row)));
    let (delimiter, row) =
        candidates.min_by_key(|(_, row)| (lacking(row).len(), row.number)).context("it is empty")?;
    match lacking(&row).as_slice() {
        [] => Ok((delimiter, row)),
        [_, _, _] => bail!(
            "none of its first {MAX_TITLE_ROWS} rows names the columns id, title and price, between commas, semicolons or tabs"
        ),
        some => bail!("the header in row {} has no column called {}", row.number, some.join(" or ")),
    }
}

struct Cells<'a> {
    row: &'a Row,
    names: &'a [String],
}

impl Cells<'_> {
    fn optional<T>(&self, name: &str, read: impl Fn(&str) -> Result<T, String>) -> anyhow::Result<Option<T>> {
        let cell =
            self.names.iter().position(|found| found == name).and_then(|index| self.row.cells.get(index));
        let read = |cell| {
            read(cell)
                .map_err(|why| anyhow!("row {}, column {name}: {} {why}", self.row.number, quoted(cell)))
        };
        cell.map(unquoted).filter(|cell| !cell.is_empty()).map(read).transpose()
    }

    fn required<T>(&self, name: &str, read: impl Fn(&str) -> Result<T, String>) -> anyhow::Result<T> {
        self.optional(name, read)?.with_context(|| {
            format!("row {}, column {name}: it is empty; fill it in, or remove the row", self.row.number)
        })
    }

    fn product(&self, currency: Currency) -> anyhow::Result<Product> {
        let price = |cell: &str| match price::parse(cell, currency)? {
            price if price.minor() == 0 => Err("is zero; give a price, or remove the row".into()),
            price => Ok(price),
        };
        Ok(Product {
            id: self.required("id", id)?,
            title: self
                .required("title", |cell| Ok(cell.split_whitespace().collect::<Vec<_>>().join(" ")))?,
            price: self.required("price", price)?,
            description: self.optional("description", |cell| Ok(cell.into()))?,
            link: self.optional("link", link)?,
            image_link: self.optional("image_link", link)?,
            availability: self.optional("availability", availability)?.unwrap_or(Availability::InStock),
            quantity: self.optional("quantity", price::count)?,
        })
    }
}

fn id(cell: &str) -> Result<String, String> {
    if cell.contains("E+") && cell.replace(',', ".").parse::<f64>().is_ok() {
        return Err("is a long number that the spreadsheet has rounded; format the column as text, and enter it again".into());
    }
    if cell.len() > MAX_ID_BYTES || cell.contains(char::is_control) {
        return Err(format!("must be one line of at most {MAX_ID_BYTES} bytes"));
    }
    Ok(cell.into())
}

fn link(cell: &str) -> Result<String, String> {
    let url = Url::parse(cell).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.map(Into::into).ok_or_else(|| "is not a URL that starts with https://".into())
}

fn availability(cell: &str) -> Result<Availability, String> {
    match cell.to_lowercase().replace([' ', '\u{a0}', '_', '-'], "").as_str() {
        "instock" => Ok(Availability::InStock),
        "outofstock" => Ok(Availability::OutOfStock),
        "preorder" => Ok(Availability::Preorder),
        "backorder" => Ok(Availability::Backorder),
        _ => Err("is not in_stock, out_of_stock, preorder or backorder".into()),
    }
}
