//! The `customer` command, which exports or erases the data held on one email address.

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
