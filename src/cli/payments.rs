use serde_json::json;

use super::{Common, Ending, plain};
use crate::app::App;
use crate::payments::{Resolution, StuckPayment};

#[derive(clap::Subcommand)]
pub(super) enum Payments {
    /// One line for each payment that still holds its stock and mandate, oldest first
    List,
    /// Ask the rail, cancel or refund what must be, and record it. The status is 1 if it is still unknown
    Resolve {
        /// An attempt id, quote id, order id or payment intent id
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
        let resolve = async |app: &App| app.services.payments.resolve(&id).await;
        let (status, text) = match App::for_payments(&common.config()?, resolve).await? {
            Resolution::Paid(order) => ("paid", format!("It was paid, and is now the order {order}.")),
            Resolution::Released => {
                ("released", "Nothing was charged. Its stock and mandate are released.".into())
            }
            Resolution::Refunded(amount) => (
                "refunded",
                format!("The {amount} that it took is refunded. Its stock and mandate are released."),
            ),
            Resolution::Held(why) => {
                ("unresolved", format!("It stays reserved: {why}. Run this again later."))
            }
        };
        common.report(&json!({"status": status, "message": text}), plain(&text));
        Ok(Ending::of(status != "unresolved"))
    }
}
