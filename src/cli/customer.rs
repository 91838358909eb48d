//! The `customer` and `erase` commands, which export or erase the data held on an email address or a purchase.

use serde_json::json;

use super::{Common, Ending, operator};
use crate::api::CustomerView;
use crate::app::App;

#[derive(clap::Subcommand)]
pub(super) enum Customer {
    /// Write all the data stored about one email address to standard output, as JSON
    Export {
        /// The customer's email address, in any letter case
        email: String,
    },
    /// Permanently erase the data stored about one email address. The exit status is 1 if some is still needed
    Erase {
        /// The customer's email address, in any letter case
        email: String,
        /// Erase even an order that is still to be shipped or refunded, is disputed, or has not reached your own system
        #[arg(long)]
        force: bool,
    },
}

impl Customer {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let app = App::open_existing(&common.config()?).await?;
        let erasure = &app.services.erasure;
        let url = &app.services.site.seller.public_url;
        match self {
            Self::Export { email } => {
                let data = erasure.export_customer(&email, operator::call(&app, "customer export")).await?;
                say!("{:#}", json!(CustomerView::of(&data, url)));
                Ok(Ending::Done)
            }
            Self::Erase { email, force } => {
                let outcome =
                    erasure.erase_customer(&email, force, operator::call(&app, "customer erase")).await?;
                let kept: String = outcome
                    .kept
                    .iter()
                    .map(|kept| format!("\n{} is kept, since {}.", kept.quote_id.order(), kept.reason))
                    .collect();
                let text = match (outcome.erased.len(), kept.is_empty()) {
                    (0, true) => "No order or checkout has that email address.".into(),
                    (erased, true) => {
                        format!("Orders and checkouts erased: {erased}. Your backups may still hold them.")
                    }
                    (erased, false) => format!(
                        "Orders and checkouts erased: {erased}.{kept}\nTo erase those too, give --force."
                    ),
                };
                common.report(&json!(outcome), text);
                Ok(Ending::of(outcome.kept.is_empty()))
            }
        }
    }
}

#[derive(clap::Args)]
pub(super) struct Erase {
    /// An order's number or id, its quote id or payment intent id, or a checkout's id
    purchase: String,
    /// Erase even an order that is still to be shipped or refunded, is disputed, or has not reached your own system
    #[arg(long)]
    force: bool,
}

impl Erase {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let app = App::open_existing(&common.config()?).await?;
        let (quote, is_sold) = app.services.erasure.find(&self.purchase).await?;
        let order = is_sold.then(|| quote.order());
        let name = order.as_ref().map_or(quote.to_string(), ToString::to_string);
        let outcome =
            app.services.erasure.erase(quote.clone(), self.force, operator::call(&app, "erase")).await?;
        let mut text = match outcome {
            Ok(true) if is_sold => format!(
                "The private data of {name} is erased. Its ledger entries stay, and its mandate stays spent."
            ),
            Ok(true) => format!(
                "The private data of {name} is erased, and the checkout is closed. Its ledger entries stay."
            ),
            Ok(false) => format!("The private data of {name} had been erased already."),
            Err(hold) => format!("Nothing was erased: {hold}."),
        };
        let copies: Vec<_> = app.location.copies().iter().map(|path| path.display().to_string()).collect();
        if outcome.is_ok() && !copies.is_empty() {
            text += &format!(
                "\nThese copies of the store may still hold it, as may your backups: {}.",
                copies.join(", ")
            );
        }
        let erased = outcome == Ok(true);
        common.report(&json!({"order_id": order, "quote_id": quote, "erased": erased, "copies": copies, "message": text}), text);
        Ok(Ending::of(outcome.is_ok()))
    }
}
