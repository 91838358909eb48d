//! What a shop sells, and what it adds for shipping and tax.

mod index;
pub(crate) mod price;
mod sheet;
mod tariff;

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context as _, ensure};
use serde::Serialize;

pub(crate) use tariff::{Reduction, Shipping, Tariff};

use crate::files;
use crate::money::{Currency, Money};

const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(Serialize)]
pub(crate) struct Product {
    pub id: String,
    pub title: String,
    pub price: Money,
    pub description: Option<String>,
    pub link: Option<String>,
    pub image_link: Option<String>,
    pub availability: Availability,
    /// How many were ever offered, those sold included. `None` is no limit.
    pub quantity: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Availability {
    InStock,
    OutOfStock,
    Preorder,
    Backorder,
}

#[derive(Default)]
pub(crate) struct Catalog {
    pub products: Vec<Product>,
    pub ignored_columns: Vec<String>,
    /// A last row that is off sale, since the file may still be being written.
    pub held_back: Option<String>,
    ending: sheet::Ending,
    positions: HashMap<String, usize>,
    index: index::Index,
}

impl Catalog {
    pub fn load(path: &Path, currency: Currency) -> anyhow::Result<Self> {
        Self::default().reload(path, currency)
    }

    /// The catalog that takes this one's place.
    pub fn reload(&self, path: &Path, currency: Currency) -> anyhow::Result<Self> {
        let (name, size) = (path.display(), path.metadata().map_or(0, |file| file.len()));
        ensure!(size <= MAX_FILE_BYTES, "{name} is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
        let is_workbook = path.extension().is_some_and(|kind| {
            ["xlsx", "xls", "ods", "numbers"].iter().any(|known| kind.eq_ignore_ascii_case(known))
        });
        ensure!(!is_workbook, "{name} is a workbook; save its sheet as CSV UTF-8");
        let sheet::Sheet { products, ignored_columns, ending, held_back } =
            sheet::read(&files::read_text(path)?, currency, &self.ending)
                .with_context(|| name.to_string())?;
        Ok(Self {
            positions: products.iter().map(|product| product.id.clone()).zip(0..).collect(),
            index: index::Index::new(&products),
            products,
            ignored_columns,
            held_back,
            ending,
        })
    }

    pub fn get(&self, id: &str) -> Option<&Product> {
        self.products.get(*self.positions.get(id)?)
    }

    /// Best first. A blank query finds everything.
    pub fn search(&self, query: &str) -> Vec<&Product> {
        if query.trim().is_empty() {
            return self.products.iter().collect();
        }
        self.index
            .search(query, self.products.len())
            .into_iter()
            .filter_map(|position| self.products.get(position))
            .collect()
    }
}
