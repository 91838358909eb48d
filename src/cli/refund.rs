use serde_json::json;

use super::common::minor_units;
use super::{Common, Ending, operator, plain};
use crate::app::App;
use crate::model::{RefundRequest, ReversalState, WantedUnits};
use crate::orders::Action;
use crate::rail::RefundError;

#[derive(clap::Args)]
pub(super) struct Refund {
    /// A quote id, order id or payment intent id
    purchase: String,
    /// A part, in minor units, so 1000 is EUR 10.00 [default: all that is left]
    #[arg(long, value_name = "N", requires = "id", value_parser = part)]
    amount: Option<u64>,
    /// Your own name for this refund. The same id is the same refund, so the command is safe to repeat
    #[arg(long, allow_hyphen_values = true)]
    id: Option<String>,
    /// A line's or an item's id, or ID=N for some of its units, with their tax and without shipping. Repeat the flag
    #[arg(long = "line", value_name = "ID[=N]", requires = "id", value_parser = operator::units)]
    lines: Vec<WantedUnits>,
    /// Put what is refunded back on sale
    #[arg(long)]
    restock: bool,
    /// The lines are units that have been shipped, so the rest of the order is still to be
    #[arg(long, requires = "lines")]
    shipped: bool,
}

fn part(text: &str) -> Result<u64, &'static str> {
    Some(minor_units(text)?)
        .filter(|minor| *minor > 0)
        .ok_or("give at least 1, or leave --amount out to refund the rest")
}

impl Refund {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let asked = RefundRequest {
            amount: self.amount,
            lines: self.lines,
            restock: self.restock,
            shipped: self.shipped,
            is_once: false,
        };
        // Unlike the desk's, a repeat here makes a refund that has failed anew.
        Action::Refund(asked.clone())
            .check(self.id.as_deref().unwrap_or_default())
            .map_err(|why| anyhow::anyhow!("Not refunded: {why}."))?;
        let refund = async |app: &App| {
            let (orders, id) = (&app.services.orders, self.id.as_deref().unwrap_or_default());
            Ok(orders
                .refunds
                .refund(&orders.find(&self.purchase).await?.sale, &asked, id, &operator::call(app, "refund"))
                .await?)
        };
        let (status, text, refund) = match App::for_payments(&common.config()?, refund).await? {
            Ok(refund) => match refund.state {
                ReversalState::Done => {
                    ("refunded", format!("{} is refunded, as {}.", refund.amount, refund.id), Some(refund))
                }
                ReversalState::Pending => (
                    "pending",
                    format!(
                        "The rail has the refund {}, and has not finished it. Repeat this later, or run `reconcile`.",
                        refund.id
                    ),
                    Some(refund),
                ),
                ReversalState::Void => (
                    "refused",
                    format!(
                        "The refund {} failed at the rail, so the buyer has not had it. Running this again makes a new one.",
                        refund.id
                    ),
                    Some(refund),
                ),
            },
            Err(RefundError::Refused(why) | RefundError::KeyUsedUp(why) | RefundError::NotTaken(why)) => {
                ("refused", format!("Not refunded: {why}."), None)
            }
            Err(RefundError::Unknown(why)) => (
                "unknown",
                format!("The refund's outcome is unknown: {why}. Run the same command again."),
                None,
            ),
        };
        common.report(&json!({"status": status, "message": text, "refund": refund}), plain(&text));
        Ok(Ending::of(matches!(status, "refunded" | "pending")))
    }
}
