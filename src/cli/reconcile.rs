//! The `reconcile` command, which compares the ledger with Stripe and with the back end's orders.

use serde_json::json;

use super::progress::Progress;
use super::{Common, Ending, plain};
use crate::app::App;
use crate::model::Range;
use crate::model::{AdjustmentKind, RailMode};

#[derive(clap::Args)]
pub(super) struct Reconcile {
    /// Compare from this day, month or time on, or from a time ago such as 7d. Days are in the shop's time zone [default: all time]
    #[arg(long, value_parser = super::common::when, value_name = "TIME")]
    from: Option<String>,
    /// Also report the Stripe account's charges that Counterfoil did not make
    #[arg(long)]
    all: bool,
}

impl Reconcile {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let reconcile = async |app: &App| {
            let since = app
                .services
                .period(&Range::new(self.from.as_deref().unwrap_or_default(), ""))?
                .from
                .unwrap_or_default();
            let services = &app.services;
            // The simulated payment processor keeps no records, but the back end's orders can still be compared.
            let is_only_orders =
                services.site.rail == RailMode::Simulation && services.shop.backend.health().system.is_some();
            let charges = if is_only_orders {
                Default::default()
            } else {
                services.payments.reconcile(since, self.all).await?
            };
            let backend = services.orders.compare_backend_orders(since).await;
            let handed_over =
                services.site.hands_over.then_some(services.shop.follow_hand_overs(Some(since)).await?);
            Ok((charges, backend, handed_over, services.alerts.list().await?))
        };
        let (report, backend, handed_over, alerts) =
            Progress::during("Comparing", App::for_payments(&common.config()?, reconcile)).await?;
        let mut lines = vec![format!("{} charge(s) agree between the rail and the ledger.", report.matched)];
        for adjustment in &report.recorded {
            let kind = match adjustment.kind {
                AdjustmentKind::Refund => "refund",
                AdjustmentKind::Dispute => "chargeback",
                AdjustmentKind::Inquiry => "inquiry",
            };
            lines.push(format!(
                "Recorded the {kind} {} of {} on {}: {}.",
                adjustment.id,
                adjustment.amount,
                adjustment.payment,
                if adjustment.is_failed_refund() {
                    "it failed, so the buyer has not had it".into()
                } else {
                    json!(adjustment.state).to_string()
                }
            ));
        }
        lines.extend(
            report
                .unsettled
                .iter()
                .map(|id| format!("{id} is charged, and the running seller will settle it.")),
        );
        for (fault, charges) in [
            ("Missing from the ledger", &report.missing_from_ledger),
            ("Missing from the rail", &report.missing_from_rail),
        ] {
            for charge in charges {
                let amount = charge.amount.map(|amount| format!(" for {amount}")).unwrap_or_default();
                lines.push(format!("{fault}: {}{amount}.", charge.payment_intent));
            }
        }
        let mut all = json!(report);
        if let Some(count) = handed_over {
            lines = vec![format!(
                "The ledger has the {count} order(s) that were followed to the shop's own checkout."
            )];
            all["handed_over"] = count.into();
        }
        let mut backend_agrees = true;
        match backend {
            Ok(None) => {}
            Ok(Some(compared)) => {
                lines.push(format!(
                    "{} order(s) agree between the ledger and {}.",
                    compared.matched, compared.name
                ));
                lines.extend(
                    compared.differences.iter().map(|difference| format!("{}: {difference}.", compared.name)),
                );
                all["backend"] = json!(compared);
                backend_agrees = compared.differences.is_empty();
            }
            // Do not fail here. The processor's adjustments are already recorded, and a rerun would not print them.
            Err(error) => {
                lines.push(format!("The orders were not compared: {error:#}."));
                all["backend"] = json!({"error": format!("{error:#}")});
                backend_agrees = false;
            }
        }
        all["alerts"] = json!(alerts);
        lines.extend(alerts.iter().map(|alert| format!("\n{}", super::alerts::describe(alert))));
        common.report(&all, plain(&lines.join("\n")));
        Ok(Ending::of(backend_agrees && report.missing_from_ledger.is_empty() && alerts.is_empty()))
    }
}
