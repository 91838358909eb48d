//! The `stock` command, which lists and sets stock counts.

use serde_json::json;

use super::{Common, Ending, plain};
use crate::app::App;
use crate::model::MAX_STOCK;

#[derive(clap::Subcommand)]
pub(super) enum Stock {
    /// List each product variant, with the units that are left to sell
    List,
    /// Record that every order so far is in your own inventory system, so its later exports already deduct them
    Entered,
    /// Set a variant's stock count. The count applies until the catalog's own count changes
    Set {
        /// The product variant's id, as `stock list` shows it
        id: String,
        /// The units on the shelf, less those in orders that are still to be shipped
        #[arg(value_name = "N", value_parser = clap::value_parser!(u64).range(..=MAX_STOCK))]
        on_hand: u64,
        /// An idempotency key of your choice. A repeat with the same id changes nothing, so later sales stay deducted
        #[arg(long = "id", value_name = "ID")]
        action_id: Option<String>,
    },
}

impl Stock {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let config = common.config()?;
        anyhow::ensure!(config.has_shop(), "this seller has no shop, and so no stock; set catalog.products");
        let app = App::open_with_catalog(&config).await?;
        let shop = &app.services.shop;
        let clock = &app.services.clock;
        match self {
            Self::List => {
                let waiting = shop.units_not_entered().await?;
                let mut is_waiting = false;
                for variant in shop.backend.variants(clock.now()).await? {
                    let id = &variant.id;
                    let title = variant.title();
                    let left = variant.left;
                    let reason = shop.stock_reason(&variant, &waiting);
                    is_waiting |= reason.not_entered > 0;
                    let why = reason.in_words().map(|why| format!(" ({why})")).unwrap_or_default();
                    let text = format!(
                        "{:>8}  {id}  {title}{why}",
                        left.map_or("no limit".into(), |left| left.to_string())
                    );
                    let value = json!({"id": id, "title": title, "left": left, "availability": variant.availability, "in_catalog": reason.in_catalog, "not_entered": reason.not_entered});
                    common.report(&value, plain(&text));
                }
                if is_waiting && !common.json {
                    say!("Once those orders are in your own system, run `counterfoil stock entered`.");
                }
            }
            Self::Entered => {
                let units =
                    shop.mark_entered(clock.now(), super::operator::call(&app, "stock entered")).await?;
                let lag = jiff::SignedDuration::from_secs(config.catalog.stock_lag_seconds.into());
                let text = format!(
                    "{units} unit(s) are marked as entered. Exports made {lag:#} or more from now are assumed to include these sales. To correct a count at once, run `counterfoil stock set`."
                );
                common.report(&json!({"units": units}), text);
            }
            Self::Set { id, on_hand, action_id } => {
                let call = super::operator::call(&app, "stock set");
                let action_id = action_id.unwrap_or(call.request_id.to_string());
                let left = shop.set_stock(id.trim(), on_hand, &action_id, call).await?;
                let rest = if left < on_hand { ", and the rest are being paid for" } else { "" };
                common.report(
                    &json!({"id": id.trim(), "left": left}),
                    plain(&format!("{} has {left} left to sell{rest}.", id.trim())),
                );
            }
        }
        Ok(Ending::Done)
    }
}
