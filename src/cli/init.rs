//! The `init` command, which creates a seller's configuration and keys.

use std::io::Write as _;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use counterfoil_verify::money::Currency;
use serde_json::json;

use super::config_text::{TEMPLATE, shop_template, with_setting};
use super::import::{Import, ShopFacts};
use super::{Common, Ending};
use crate::backend::{medusa, woocommerce};
use crate::config::{Config, DEFAULT_FILE};
use crate::testkit::{Platform, Wallet};
use crate::util::base_url::BaseUrl;
use crate::util::durable;

#[derive(clap::Args)]
pub(super) struct Init {
    /// The folder to set up
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Also make keys for a test buyer and a test issuer of mandates, and trust them, for `buy` and `exercise`
    #[arg(long)]
    sandbox: bool,
    /// Set up a shop that sells a small catalog over UCP (Universal Commerce Protocol), in place of flights
    #[arg(long)]
    shop: bool,
    /// Sell the products in this catalog export or feed (a file or a URL), in place of the samples
    #[arg(long, value_name = "FILE", requires = "shop")]
    from: Option<PathBuf>,
    /// Sell the products of the Medusa store at this URL, and create the orders there. Set MEDUSA_SECRET_KEY and
    /// MEDUSA_PUBLISHABLE_KEY first
    #[arg(long, value_name = "URL", requires = "shop", conflicts_with = "from")]
    medusa: Option<BaseUrl>,
    /// The id or name of Medusa's region to sell in [default: its only one]
    #[arg(long, requires = "medusa")]
    region: Option<String>,
    /// Sell the products of the WooCommerce shop at this URL. Set WOOCOMMERCE_KEY and WOOCOMMERCE_SECRET first
    #[arg(long, value_name = "URL", requires = "shop", conflicts_with_all = ["from", "medusa", "currency"])]
    woocommerce: Option<BaseUrl>,
    #[command(flatten)]
    facts: ShopFacts,
}

/// Returns the TOML tables that make a seller trust the test buyer and the test issuer of mandates (authority).
pub(super) fn sandbox_tables(wallet: &Wallet) -> String {
    let revoked = format!("revoked_kids = [{:?}] ", wallet.revoked.kid());
    include_str!("../../config/sandbox.toml").replace("revoked_kids = []                 ", &revoked)
}

/// Writes the sample `products.csv`, and returns the configuration tables of a shop that sells those products.
pub(super) fn shop_tables(folder: &Path) -> anyhow::Result<&'static str> {
    const SAMPLES: &str = include_str!("../../config/products.csv");
    let products = folder.join("products.csv");
    match std::fs::read(&products) {
        Ok(there) => ensure!(
            there == SAMPLES.as_bytes(),
            "{} is not the sample, so the sample's shipping, taxes and code would be wrong for it; add --from {0}",
            products.display()
        ),
        Err(_) => write_new(&products, SAMPLES)?,
    }
    Ok(include_str!("../../config/shop.toml"))
}

fn sample_currency(code: &str) -> anyhow::Result<Currency> {
    let currency: Currency = code.to_uppercase().parse().context("--currency")?;
    ensure!(
        currency.exponent() == 2,
        "the sample's prices have two decimals, and {currency} does not; add --from with your own catalog"
    );
    Ok(currency)
}

pub(super) fn write_new(path: &Path, text: &str) -> anyhow::Result<()> {
    let written = std::fs::File::create_new(path)
        .and_then(|mut file| file.write_all(text.as_bytes()).and_then(|()| file.sync_all()));
    let written = written.and_then(|()| durable::sync_name(path));
    written.with_context(|| format!("cannot create {}", path.display()))
}

impl Init {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let path = common.config.clone().unwrap_or_else(|| self.dir.join(DEFAULT_FILE));
        let folder = path.parent().unwrap_or(&self.dir);
        ensure!(
            !path.exists(),
            "{} is there already, and init never overwrites; edit it, or choose another folder",
            path.display()
        );
        let import = match &self.from {
            Some(from) => Some(Import::read(from, &self.facts, &shop_template()).await?),
            None => None,
        };
        let sample_currency = self
            .facts
            .currency
            .as_ref()
            .filter(|_| import.is_none())
            .map(|code| sample_currency(code))
            .transpose()?;
        durable::create_folders(folder, 0o777)
            .with_context(|| format!("cannot create {}", folder.display()))?;

        let mut text = match (&import, &self.medusa, &self.woocommerce) {
            (Some(import), ..) => import.copy_into(folder).map(|()| import.text.clone())?,
            (_, Some(url), _) => medusa::configure(&shop_template(), url, self.region.as_deref()).await?,
            (.., Some(url)) => {
                let found = woocommerce::examine(url).await?;
                let set = |text: String, (key, value)| {
                    with_setting(&text, key, &toml::Value::String(value).to_string())
                };
                found.merchant.into_iter().fold(shop_template(), set) + &found.tables
            }
            _ if self.shop => {
                with_setting(&shop_template(), "timezone", "\"Europe/Berlin\"") + shop_tables(folder)?
            }
            _ => TEMPLATE.to_owned(),
        };
        if let Some(currency) = sample_currency {
            text = with_setting(&text, "currency", &format!("\"{currency}\""));
        }
        let hands_over = Config::parse(&text, folder)?.hands_over();
        ensure!(
            !(hands_over && self.sandbox),
            "--sandbox needs our plugin in WooCommerce; activate it first"
        );
        if self.shop && !hands_over && (import.is_none() || self.sandbox) {
            text += &Platform::create(folder, false)?.1;
        }
        if self.sandbox {
            text += &sandbox_tables(&Wallet::create(folder)?);
        }
        if !hands_over && Config::parse(&text, folder)?.sells_in_the_eu() {
            text = with_setting(&text, "withdrawal_days", "14") + include_str!("../../config/shop-eu.toml");
        }
        let config = Config::parse(&text, folder)?;
        config.identity()?;
        config.keys().read_or_create("instance")?;
        write_new(&path, &text)?;

        let next = match self.sandbox {
            _ if import.is_some() => "run `counterfoil serve` in that folder",
            _ if hands_over => {
                "run `counterfoil serve` in that folder, with WOOCOMMERCE_KEY and WOOCOMMERCE_SECRET set. Our plugin is not active in WooCommerce, so buyers will pay at its own checkout"
            }
            _ if self.woocommerce.is_some() => &format!(
                "enter {} as the seller's URL in WooCommerce, under Settings, Payments, Counterfoil. Then run `counterfoil serve` in that folder, with WOOCOMMERCE_KEY and WOOCOMMERCE_SECRET set",
                config.public_url
            ),
            _ if self.medusa.is_some() => "run `counterfoil serve` in that folder, with both keys set",
            _ if self.shop => "run `counterfoil serve` in that folder, to try the sample shop",
            true => "run `counterfoil serve` in that folder, and `counterfoil buy` beside it",
            false => {
                "list your [[authorities]] and [[buyers]] in it, and run `counterfoil serve` in that folder"
            }
        };
        let keys = config.keys().0;
        let found = import.map(|import| import.summary + "\n").unwrap_or_default();
        let text = format!("Wrote {}, and keys in {}.\n{found}Next, {next}.", path.display(), keys.display());
        common.report(&json!({"config": path.to_string_lossy(), "keys": keys.to_string_lossy()}), text);
        Ok(Ending::Done)
    }
}
