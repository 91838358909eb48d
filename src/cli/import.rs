//! `init --from`: a new shop's tables, for a catalog that the merchant already has.

use std::path::Path;

use anyhow::{Context as _, ensure};

use crate::clock::Clock;
use crate::config::StockMeaning;
use crate::merchant::catalog::{Catalog, ColumnNames, ReadingRules, Source, stated_currency};
use crate::money::Currency;

pub(super) struct Import {
    source: Source,
    currency: Currency,
    /// What was found, for the person.
    pub summary: String,
}

impl Import {
    /// It writes nothing, so a file that cannot be read leaves no half-made shop.
    pub async fn read(place: &Path, currency: Option<&str>) -> anyhow::Result<Self> {
        let (source, now) = (Source::new(place, Path::new(""))?, Clock::system().now());
        let text = source.read(now).await?.text;
        let stated = currency
            .map(|code| code.trim().to_uppercase().parse())
            .transpose()?
            .or_else(|| stated_currency(&text));
        let rules = ReadingRules {
            currency: stated.unwrap_or(Currency::EUR),
            columns: ColumnNames::default(),
            stock: StockMeaning::OnHand,
        };
        let Catalog { listings, findings, .. } =
            &Catalog::default().followed_by(&text, now, &rules).with_context(|| {
            format!("no shop was made. For another currency, give --currency. For other column names, run `init --shop` alone, and set catalog.products and [catalog.columns]. {}", source.name())
        })?;
        let mut summary = format!(
            "It sells {} product(s), with {} variant(s), in {}.",
            listings.products(),
            listings.all().len(),
            rules.currency
        );
        if stated.is_none() {
            summary += " The file names no currency, so change merchant.currency if that is wrong.";
        }
        if findings.bad_rows > 0 || findings.held_back.is_some() || findings.warnings().next().is_some() {
            summary += " Some rows or columns need a look: run `counterfoil catalog check`.";
        }
        Ok(Self { source, currency: rules.currency, summary })
    }

    /// Adds the shop's tables to `seller`, and copies the file into the folder unless it is there.
    pub fn configure(&self, seller: &str, folder: &Path) -> anyhow::Result<String> {
        let place = match &self.source {
            Source::Feed(url) => url.to_string(),
            Source::File(path) => {
                let name = path
                    .file_name()
                    .and_then(|name| name.to_str())
                    .context("give the file a name that is plain text")?;
                let copy = folder.join(name);
                if copy.canonicalize().ok() != path.canonicalize().ok() {
                    ensure!(!copy.exists(), "{} is there already, and init never overwrites", copy.display());
                    // A new file, so that it is not read-only because the first one was.
                    std::fs::write(&copy, std::fs::read(path)?)
                        .with_context(|| format!("cannot create {}", copy.display()))?;
                }
                name.into()
            }
        };
        // Google's prices include the tax everywhere but there.
        let includes_tax = !matches!(self.currency.code(), "USD" | "CAD");
        let tables = include_str!("../../config/shop-from.toml")
            .replacen("include_tax = true ", &format!("include_tax = {includes_tax:<5}"), 1)
            .replacen("\"products.csv\"", &toml::Value::from(place).to_string(), 1);
        Ok(seller.replacen("currency = \"EUR\"", &format!("currency = \"{}\"", self.currency), 1) + &tables)
    }
}
