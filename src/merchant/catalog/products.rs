//! One reading of the products file.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context as _, ensure};

use super::{index, sheet};
use crate::files;
use crate::model::Product;
use crate::money::Currency;

const MAX_FILE_BYTES: u64 = 256 << 20;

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
        self.followed_by(&files::read_text(path)?, currency).with_context(|| name.to_string())
    }

    pub fn followed_by(&self, csv: &str, currency: Currency) -> anyhow::Result<Self> {
        let sheet::Sheet { products, ignored_columns, ending, held_back } =
            sheet::read(csv, currency, &self.ending)?;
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
