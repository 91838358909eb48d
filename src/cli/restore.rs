//! The `restore` command, which puts a backup in place and says what was lost with it.

use std::path::PathBuf;
use std::time::Duration;

use counterfoil_verify::text::escaped;
use jiff::Timestamp;
use serde_json::json;

use super::progress::Progress;
use super::{Common, Ending, plain};
use crate::api::MerchantOrder;
use crate::app::maintenance::{self, Restored};
use crate::authorize::first_trusted_iat;
use crate::model::{Adjustment, Order};

const NEXT: &str = "Before its first sale, the seller asks Stripe for the payments that the backup has forgotten. `counterfoil alerts` and `counterfoil reconcile` list them.";

#[derive(clap::Args)]
pub(super) struct Restore {
    /// A file from `counterfoil backup`
    #[arg(required_unless_present = "mark")]
    file: Option<PathBuf>,
    /// Only mark the store as restored, after putting it back by other means, such as pg_restore
    #[arg(long, conflicts_with = "file")]
    mark: bool,
    /// The age identity file that opens an encrypted backup
    #[arg(long, value_name = "FILE", requires = "file")]
    identity: Option<PathBuf>,
}

impl Restore {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let config = common.config()?;
        let progress = Progress::start("Restoring");
        // A token's `iat` is in whole seconds, so use the next whole second as the restore time, and wait for it.
        let at = Timestamp::from_second(Timestamp::now().as_second() + 1)?;
        let replaced = match &self.file {
            Some(file) => maintenance::restore(&config, file, self.identity.as_deref(), at)?,
            None => None,
        };
        let replaced = replaced.map(|path| path.display().to_string());
        tokio::time::sleep(Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default()).await;
        let restored = maintenance::mark_restored(&config, at).await?;
        if self.mark {
            // Wait for running instances to notice the restore mark, which they read once a second.
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
        drop(progress);

        let Restored { entries, log_key, revoked_again, lost, erased_again, .. } = &restored;
        let orders: Vec<_> =
            lost.orders.iter().map(|order| MerchantOrder::of(order, None, &config.public_url)).collect();
        let refund = |(order, refund): &(String, Adjustment)| json!({"order": order, "id": refund.id, "amount": refund.amount});
        let mut outcome = json!({
            "entries": entries, "restored_at": at, "replaced": replaced, "next": NEXT, "erased_again": erased_again,
            "lost_orders": orders, "lost_refunds": lost.refunds.iter().map(refund).collect::<Vec<_>>(),
        });
        if !revoked_again.is_empty() {
            outcome["revoked_again"] = json!(revoked_again);
        }
        if let Some(key) = log_key {
            outcome["checkpoint_vkey"] = json!(key);
        }
        common.report(&outcome, plain(&describe(&restored, replaced, at).join("\n")));
        Ok(Ending::Done)
    }
}

fn describe(restored: &Restored, replaced: Option<String>, at: Timestamp) -> Vec<String> {
    let Restored { entries, log_key, revoked_again, lost, erased_again, to_erase_later, unreadable } =
        restored;
    let aside = replaced.map(|path| format!(" The old database is now {path}.")).unwrap_or_default();
    let mut lines = vec![
        format!("The store is marked as restored, with {entries} ledger entries.{aside}"),
        format!(
            "Earlier quotes are refused from now on, and so are mandates and tokens issued before {}.",
            first_trusted_iat(at)
        ),
        NEXT.into(),
    ];
    if !lost.orders.is_empty() {
        lines.push(format!(
            "\nThe backup lacks {} order(s). Their stock stays sold. Ship or refund each by hand:\n",
            lost.orders.len()
        ));
        lines.extend(lost.orders.iter().map(|order| describe_lost(order) + "\n"));
    }
    if !lost.refunds.is_empty() {
        lines.push(format!(
            "\nThe backup lacks {} refund(s). The buyers have that money, so do not refund it again:",
            lost.refunds.len()
        ));
        lines.extend(
            lost.refunds
                .iter()
                .map(|(order, refund)| format!("  Order {order}: {}, as {}", refund.amount, refund.id)),
        );
    }
    if *erased_again > 0 {
        lines.push(format!(
            "{erased_again} purchase(s) had been erased since the backup, and are erased again."
        ));
    }
    lines.extend(to_erase_later.iter().map(|quote| {
        format!("{quote} had been erased, and its payment is unresolved in the backup. Once that has ended, run `counterfoil erase {quote}`.")
    }));
    lines.extend(unreadable.iter().map(|file| {
        format!(
            "{file} cannot be read, so its erasures may be undone. Repeat any that you made since the backup."
        )
    }));
    if !revoked_again.is_empty() {
        let names = revoked_again.iter().map(|key| key.name()).collect::<Vec<_>>().join(", ");
        lines.push(format!("These keys had been revoked since the backup, and are revoked again: {names}. They have new successors, so tell whoever you told the first time."));
    }
    lines.extend(log_key.iter().map(|key| {
        format!("Witnesses would refuse the old origin for good, so the ledger has a new one. Give them and your auditors this log key, whose name is the origin:\n  {key}")
    }));
    lines
}

/// Says all that is needed to ship a lost order, and to enter it in the books.
fn describe_lost(order: &Order) -> String {
    let Order { sale, session, .. } = order;
    let state = <&str>::from(order.state());
    let mut lines = vec![format!(
        "{}  {}  {}  {}  {state}",
        sale.order_id(),
        order.label(),
        sale.amount(),
        sale.proof.payment
    )];
    lines.extend(order.progress().iter().map(|each| {
        format!(
            "{} × {} ({}), {} still to ship",
            each.line.quantity,
            each.line.title,
            each.line.item,
            each.to_ship()
        )
    }));
    if let Some(session) = session {
        let (cart, priced) = (&session.cart, &session.priced);
        let totals = priced
            .totals()
            .into_iter()
            .map(|total| format!("{} {}", total.label, priced.amount_text(total.amount)));
        lines.push(totals.collect::<Vec<_>>().join(", "));
        let address = cart.destination.iter().flat_map(|to| to.lines());
        let parts = cart.email().map(String::from).into_iter().chain([cart.recipient()]).chain(address);
        lines.push(parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", "));
    }
    lines.iter().map(|line| escaped(line, &[])).collect::<Vec<_>>().join("\n  ")
}
