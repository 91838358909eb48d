//! `init --from`, which writes a new shop's configuration for a catalog that the merchant already has.

use std::collections::BTreeMap;
use std::io::IsTerminal as _;
use std::path::Path;

use anyhow::{Context as _, ensure};
use jiff::tz::TimeZone;

use super::config_text::with_setting;
use crate::app;
use crate::backend::catalog::{Catalog, Source, stated_currency};
use crate::config::{Config, Zone};
use crate::model::Country;
use crate::util::clock::Clock;

/// The flags of `init --from` that supply what a catalog file leaves out, such as the tax rate and shipping price.
#[derive(clap::Args)]
#[command(next_help_heading = "With --from")]
pub(super) struct ShopFacts {
    /// The shop's currency, such as EUR [default: the one that the catalog names, or else EUR]
    #[arg(long, value_name = "CODE", requires = "shop", conflicts_with = "medusa", help_heading = None)]
    pub currency: Option<String>,
    /// The shop's home country, such as DE. At first it ships only there
    #[arg(long, value_name = "CODE", requires = "from")]
    country: Option<String>,
    /// The standard tax rate in the shop's home country, such as 19, or 0
    #[arg(long, value_name = "PERCENT", visible_alias = "tax-rate", requires = "from")]
    tax_percent: Option<String>,
    /// The price of shipping within the shop's home country, such as 4.90, or 0
    #[arg(long, value_name = "PRICE", requires = "from")]
    shipping_price: Option<String>,
    /// Whether the catalog's prices include the tax [default: true, but false in the US and Canada]
    #[arg(long, value_name = "BOOL", requires = "from")]
    prices_include_tax: Option<bool>,
    /// The shop's time zone, such as Europe/Berlin [default: the country's, if it has only one]
    #[arg(long, value_name = "NAME", requires = "from")]
    timezone: Option<String>,
    /// Map one of Counterfoil's column names to the catalog's name for it, such as title=name. Repeat the flag for more
    #[arg(long = "column", value_name = "OURS=THEIRS", requires = "from")]
    columns: Vec<String>,
    /// A catalog column to ignore even though it affects sales, such as shipping. Repeat the flag for more
    #[arg(long = "ignore-column", value_name = "NAME", requires = "from")]
    ignored_columns: Vec<String>,
}

/// A new shop's configuration, prepared from the merchant's catalog and not yet written to disk.
pub(super) struct Import {
    source: Source,
    /// The text of the new configuration file.
    pub text: String,
    /// A summary for the user of what the import found and what it assumed.
    pub summary: String,
}

impl ShopFacts {
    /// Returns the currency, country, tax rate and shipping price. Prompts for missing values if standard input is a
    /// terminal, and fails if any is still missing.
    fn required(&self, stated_currency: Option<String>) -> anyhow::Result<[String; 4]> {
        let mut facts = [
            ("--currency", "The shop's currency, such as EUR", self.currency.clone().or(stated_currency)),
            ("--country", "Its home country, such as DE", self.country.clone()),
            ("--tax-percent", "The standard rate of tax there, such as 19, or 0", self.tax_percent.clone()),
            (
                "--shipping-price",
                "What shipping there costs, such as 4.90, or 0",
                self.shipping_price.clone(),
            ),
        ];
        let mut missing = String::new();
        for (flag, question, answer) in facts.iter_mut().filter(|(.., answer)| answer.is_none()) {
            if std::io::stdin().is_terminal() {
                eprint!("{question}: ");
                *answer = std::io::stdin().lines().next().transpose()?.filter(|line| !line.trim().is_empty());
            }
            if answer.is_none() {
                missing += &format!("\n  {flag:<17} {question}");
            }
        }
        ensure!(missing.is_empty(), "no shop was made, because its totals would be guesses. Add:{missing}");
        Ok(facts.map(|(.., answer)| answer.unwrap_or_default().trim().to_owned()))
    }

    fn columns_table(&self) -> anyhow::Result<String> {
        let pairs =
            self.columns.iter().map(|pair| pair.split_once('=').context("write --column as title=name"));
        let pairs = pairs.collect::<anyhow::Result<BTreeMap<_, _>>>()?;
        let lines: String = pairs
            .into_iter()
            .map(|(ours, theirs)| format!("{} = {}\n", literal(ours), literal(theirs)))
            .collect();
        Ok(if lines.is_empty() { lines } else { format!("\n[catalog.columns]\n{lines}") })
    }
}

fn literal(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// Picks a time zone for a country: this machine's if it is one of the country's, or else the country's first, if all
/// its zones currently have the same offset.
fn zone_of(country: &Country) -> Option<String> {
    let table = std::fs::read_to_string("/usr/share/zoneinfo/zone.tab").ok()?;
    let rows = table.lines().filter(|row| row.split('\t').next() == Some(country.as_str()));
    let zones: Vec<_> = rows.filter_map(|row| TimeZone::get(row.split('\t').nth(2)?).ok()).collect();
    let here = TimeZone::system();
    let now = Clock::system().now();
    let only =
        zones.first().filter(|first| zones.iter().all(|zone| zone.to_offset(now) == first.to_offset(now)));
    zones.iter().find(|zone| zone.iana_name() == here.iana_name()).or(only)?.iana_name().map(Into::into)
}

impl Import {
    /// Reads the catalog from the file or URL `place`, and appends the shop's TOML tables to the configuration text
    /// `seller`. Nothing is written to disk, so an error leaves no half-made shop.
    pub async fn read(place: &Path, facts: &ShopFacts, seller: &str) -> anyhow::Result<Self> {
        let source = Source::new(place, Path::new(""))?;
        let now = Clock::system().now();
        let catalog = super::progress::Progress::during("Reading the catalog", source.read(now)).await?.text;
        let [currency, country, percent, shipping] =
            facts.required(stated_currency(&catalog).map(|currency| currency.to_string()))?;
        let currency: counterfoil_verify::money::Currency =
            currency.to_uppercase().parse().context("--currency")?;
        let country = Country::find(&country)
            .with_context(|| format!("--country {country:?} is no country; write one as DE"))?;
        let includes_tax = facts.prices_include_tax.unwrap_or(!matches!(country.as_str(), "US" | "CA"));
        let zone = facts.timezone.clone().or_else(|| zone_of(&country));

        let name = match &source {
            Source::Feed(url) => url.as_str(),
            Source::File(path) => path
                .file_name()
                .and_then(|name| name.to_str())
                .context("give the file a name that is plain text")?,
        };
        let mut text = with_setting(seller, "currency", &literal(currency.code()));
        if let Some(zone) = &zone {
            Zone::try_from(zone.clone()).map_err(|why| anyhow::anyhow!("--timezone: {why}"))?;
            text = with_setting(&text, "timezone", &literal(zone));
        }
        let spoken = [("AT DE LI", "de"), ("ES", "es"), ("FR MC", "fr"), ("IT SM", "it"), ("NL", "nl")];
        if let Some((_, language)) = spoken.iter().find(|(countries, _)| countries.contains(country.as_str()))
        {
            text = with_setting(&text, "language", &literal(language));
        }
        let settings = [
            ("products", literal(name)),
            ("prices_include_tax", includes_tax.to_string()),
            ("price", literal(&shipping)),
            ("countries", format!("[{}]", literal(country.as_str()))),
            ("country", literal(country.as_str())),
            ("percent", percent.parse::<u8>().map_or(literal(&percent), |whole| whole.to_string())),
        ];
        let mut tables = include_str!("../../config/shop-from.toml").to_owned();
        if !facts.ignored_columns.is_empty() {
            tables = with_setting(
                &tables,
                "ignore_columns",
                &toml::Value::from(facts.ignored_columns.clone()).to_string(),
            );
        }
        text += &settings.iter().fold(tables, |tables, (key, value)| with_setting(&tables, key, value));
        text += &facts.columns_table()?;

        let config = Config::parse(&text, Path::new(""))?;
        let rules = crate::backend::catalog::PricingRules::new(&config)
            .context("no shop was made; check --tax-percent and --shipping-price")?;
        let Catalog { listings, findings, .. } = &Catalog::default()
            .followed_by(&catalog, now, &app::reading_rules(&config)?)
            .with_context(|| {
                format!(
                    "no shop was made. Map a column with --column title=name, or leave one unread with --ignore-column. {}",
                    source.name()
                )
            })?;
        let mut summary = format!(
            "It sells {} product(s), with {} variant(s), in {currency}, and only to {}.\n{}",
            listings.products(),
            listings.all().len(),
            country.as_str(),
            match includes_tax {
                true =>
                    "Prices are taken to include the tax. If they do not, set prices_include_tax = false.",
                false => "Tax is added to the prices. If they include it, set prices_include_tax = true.",
            }
        );
        if zone.is_none() {
            summary += "\nThat country has several time zones, so set merchant.timezone before you go live.";
        }
        let has_warnings = findings.warnings().chain(rules.warnings(listings)).next().is_some();
        if findings.bad_rows > 0 || findings.held_back.is_some() || has_warnings {
            summary += "\nSome rows or columns need a look: run `counterfoil catalog check`.";
        }
        Ok(Self { source, text, summary })
    }

    /// Copies the catalog file into the shop's folder, unless it is already there. Does nothing for a feed URL.
    pub fn copy_into(&self, folder: &Path) -> anyhow::Result<()> {
        let Source::File(path) = &self.source else { return Ok(()) };
        let copy = folder.join(path.file_name().unwrap_or_default());
        if copy.canonicalize().ok() == path.canonicalize().ok() {
            return Ok(());
        }
        ensure!(!copy.exists(), "{} is there already, and init never overwrites", copy.display());
        // Write the bytes to a fresh file, so that the copy does not inherit read-only permissions.
        std::fs::write(&copy, std::fs::read(path)?)
            .with_context(|| format!("cannot create {}", copy.display()))
    }
}
