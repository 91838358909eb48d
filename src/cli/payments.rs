//! The `payments` command, which lists and resolves payments whose outcome is unknown.

use serde_json::json;

use super::{Common, Ending, plain};
use crate::app::App;
use crate::payments::StuckPayment;

#[derive(clap::Subcommand)]
pub(super) enum Payments {
    /// List the payments whose outcome is unknown, oldest first. Each still reserves its stock and the buyer's mandate
    List,
    /// Ask the payment processor for a payment's outcome, cancel or refund it if needed, and record the result. The
    /// exit status is 1 if it is still unknown
    Resolve {
        /// The payment's attempt id (from `payments list`), quote id, order id or payment intent id
        id: String,
    },
}

pub(super) fn describe(payment: &StuckPayment) -> String {
    let at_rail = payment.payment_intent.as_ref().map_or("no payment id", |id| id.as_str());
    format!(
        "{}  {}  {:>12}  {at_rail}  {}",
        payment.attempt_id,
        payment.at,
        payment.total.to_string(),
        payment.reason
    )
}

impl Payments {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let Self::Resolve { id } = self else {
            let stuck = App::open_existing(&common.config()?).await?.services.payments.stuck().await?;
            stuck.iter().for_each(|payment| common.report(&json!(payment), plain(&describe(payment))));
            if stuck.is_empty() && !common.json {
                say!("No payment is unresolved.");
            }
            return Ok(Ending::Done);
        };
        let resolve = async |app: &App| {
            Ok(app.services.payments.resolve(&id, &super::operator::call(app, "payments resolve")).await?)
        };
        let (status, text) = App::for_payments(&common.config()?, resolve).await?.in_words();
        common.report(&json!({"status": status, "message": text}), plain(&text));
        Ok(Ending::of(status != "unresolved"))
    }
}
