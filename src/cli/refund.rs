//! The `refund` command, which refunds all or part of a purchase.

use anyhow::{anyhow, ensure};
use serde_json::json;

use super::{Common, Ending, operator, plain};
use crate::app::App;
use crate::model::{Adjustment, AdjustmentState, Code, RefundRequest, WantedUnits};
use crate::orders::Action;

#[derive(clap::Args)]
pub(super) struct Refund {
    /// An order's number or id, or its quote id or payment intent id
    purchase: String,
    /// The amount to refund, written like a price, such as 10.00. Needs --id [default: all that is left]
    #[arg(long, requires = "id")]
    amount: Option<String>,
    /// An idempotency key of your choice. Repeating the command with the same id refunds only once
    #[arg(long, allow_hyphen_values = true)]
    id: Option<String>,
    /// What to refund, with its tax and without shipping: an order line's or an item's id, or ID=N for N of its units.
    /// Repeat the flag for more. Needs --id
    #[arg(long = "line", value_name = "ID[=N]", requires = "id", value_parser = operator::units)]
    lines: Vec<WantedUnits>,
    /// Refund the shipping too, with its tax. Needs --id
    #[arg(long, requires = "id", conflicts_with = "amount")]
    shipping: bool,
    /// Put the refunded units back in stock
    #[arg(long)]
    restock: bool,
    /// With --line, refund units that have already been shipped
    #[arg(long, requires = "lines")]
    shipped: bool,
    /// With --line, refund units that have not been shipped, and so will not be
    #[arg(long, requires = "lines", conflicts_with = "shipped")]
    unshipped: bool,
    /// Make a new refund if the earlier one with this --id has failed
    #[arg(long)]
    retry: bool,
}

impl Refund {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let refund = async |app: &App| {
            let orders = &app.services.orders;
            let currency = orders.find(&self.purchase).await?.sale.amount().currency();
            let amount =
                self.amount.as_ref().map(|text| crate::config::parse_amount(text, currency)).transpose();
            let amount = amount.map_err(|why| anyhow!("--amount {why}"))?.map(|amount| amount.minor());
            ensure!(amount != Some(0), "--amount is zero; leave it out to refund all that is left");
            let action = Action::Refund(RefundRequest {
                amount,
                lines: self.lines.clone(),
                restock: self.restock,
                shipped: (self.shipped || self.unshipped).then_some(self.shipped),
                shipping: self.shipping,
                retry: self.retry,
            });
            let id = self.id.as_deref().unwrap_or_default();
            Ok(orders.act(&self.purchase, &action, id, &operator::call(app, "refund")).await)
        };
        let (status, text, refund) = match App::for_payments(&common.config()?, refund).await? {
            Ok(acted) => {
                let refund = acted.refund.ok_or_else(|| anyhow!("no refund was made"))?;
                let (status, text) = outcome(&refund);
                if !acted.is_new && status == "refunded" {
                    eprintln!("This refund was made before, so nothing more is paid.");
                }
                (status, text, Some(refund))
            }
            Err(refusal) => match refusal.code {
                Code::RefundUnknown => {
                    ("unknown", format!("{} Run the same command again.", refusal.message), None)
                }
                Code::ActionRefused if refusal.message.ends_with("shipped or unshipped.") => {
                    ("refused", format!("{} Add --shipped or --unshipped.", refusal.message), None)
                }
                Code::ActionRefused | Code::RailUnavailable => ("refused", refusal.message.clone(), None),
                _ => return Err(refusal.into()),
            },
        };
        common.report(&json!({"status": status, "message": text, "refund": refund}), plain(&text));
        Ok(Ending::of(matches!(status, "refunded" | "pending")))
    }
}

fn outcome(Adjustment { id, amount, state, .. }: &Adjustment) -> (&'static str, String) {
    match state {
        AdjustmentState::Done => ("refunded", format!("{amount} is refunded, as {id}.")),
        AdjustmentState::Pending => (
            "pending",
            format!(
                "The rail has the refund {id}, and has not finished it. Repeat this later, or run `reconcile`."
            ),
        ),
        AdjustmentState::FailedOrWon => (
            "refused",
            format!(
                "The refund {id} failed at the rail, so the buyer has not had it. Add --retry to make a new one."
            ),
        ),
    }
}
