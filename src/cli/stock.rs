use serde_json::json;

use super::{Common, Ending, plain};
use crate::app::App;
use crate::model::MAX_STOCK;

#[derive(clap::Subcommand)]
pub(super) enum Stock {
    /// One line a variant, with the units that are left to sell
    List,
    /// Say how many you can sell. It stands until the catalog's own figure changes
    Set {
        /// A variant's id
        id: String,
        /// The units on the shelf, less those in orders that are still to be shipped
        #[arg(value_name = "N", value_parser = clap::value_parser!(u64).range(..=MAX_STOCK))]
        on_hand: u64,
        /// Your own name for this count. The same id is the same count, so a repeat undoes no sale
        #[arg(long = "id", value_name = "ID")]
        action_id: Option<String>,
    },
}

impl Stock {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let config = common.config()?;
        anyhow::ensure!(config.has_shop(), "this seller has no shop, and so no stock; set catalog.products");
        let app = App::open_with_catalog(&config).await?;
        let (shop, clock) = (&app.services.shop, &app.services.clock);
        match self {
            Self::List => {
                for variant in shop.merchant.variants(clock.now()).await? {
                    let (id, title, left) = (&variant.id, variant.title(), variant.left);
                    let text = format!(
                        "{:>8}  {id}  {title}",
                        left.map_or("no limit".into(), |left| left.to_string())
                    );
                    common.report(&json!({"id": id, "title": title, "left": left, "availability": variant.availability}), plain(&text));
                }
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
