use std::path::PathBuf;

use serde_json::json;

use super::describe::text;
use super::{Common, Ending, plain};
use crate::merchant::catalog;

#[derive(clap::Subcommand)]
pub(super) enum Catalog {
    /// Print what the seller would read from a CSV file, in the configuration's currency
    Check {
        /// The products
        file: PathBuf,
    },
}

impl Catalog {
    pub fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let Self::Check { file } = self;
        let catalog::Catalog { products, ignored_columns, .. } =
            catalog::Catalog::load(&file, common.config()?.merchant.currency)?;
        let width = products.iter().map(|product| product.id.chars().count()).max().unwrap_or(0);
        for product in &products {
            let (price, availability) = (product.price.to_string(), text(&json!(product.availability)));
            let quantity = product.quantity.map_or("no limit".into(), |quantity| quantity.to_string());
            let line = format!(
                "{:<width$}  {price:>14}  {availability:<12}  {quantity:>8}  {}",
                product.id, product.title
            );
            common.report(&json!(product), plain(&line));
        }
        if !common.json {
            say!("{} product(s).", products.len());
        }
        if !ignored_columns.is_empty() {
            eprintln!(
                "These columns are ignored: {}. Stock is read from quantity, and the price from price.",
                plain(&ignored_columns.join(", "))
            );
        }
        Ok(Ending::Done)
    }
}
