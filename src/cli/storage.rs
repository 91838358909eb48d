//! The commands that copy or move the store: `backup`, `restore`, `migrate` and `archive`.

use std::path::PathBuf;
use std::time::Duration;

use counterfoil_verify::text::escaped;
use jiff::Timestamp;
use serde_json::json;

use super::ledger::{self, Source};
use super::progress::Progress;
use super::{Common, Ending, plain};
use crate::api::MerchantOrder;
use crate::app::App;
use crate::app::maintenance::{self, Restored};
use crate::authorize::first_trusted_iat;
use crate::config::Secret;
use crate::keys::Recipient;
use crate::model::Order;

#[derive(clap::Args)]
pub(super) struct Backup {
    /// The backup file to create. It holds the seller's private keys, so keep it secret
    file: PathBuf,
    /// Encrypt the backup to this age public key. Repeat the flag for more
    #[arg(long = "recipient", value_name = "age1…")]
    recipients: Vec<Recipient>,
}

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

#[derive(clap::Args)]
pub(super) struct Migrate {
    /// The URL of the empty PostgreSQL database to move the store to
    #[arg(long, value_name = "URL", env = "DATABASE_URL", hide_env_values = true)]
    to: String,
}

impl Backup {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let copy = async { maintenance::back_up(&common.config()?, &self.file, &self.recipients) };
        let entries = Progress::during("Backing up", copy).await?;
        let file = self.file.to_string_lossy();
        let text = format!("Wrote {file}, with {entries} ledger entries and the private keys.");
        common.report(&json!({"file": file, "entries": entries}), text);
        Ok(Ending::Done)
    }
}

impl Restore {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let config = common.config()?;
        let progress = Progress::start("Restoring");
        // A token's `iat` is in whole seconds, so use the next whole second as the restore time, and wait for it.
        let at = Timestamp::from_second(Timestamp::now().as_second() + 1)?;
        let replaced = self
            .file
            .as_ref()
            .map(|file| maintenance::restore(&config, file, self.identity.as_deref(), at))
            .transpose()?;
        let replaced = replaced.flatten().map(|path| path.display().to_string());
        tokio::time::sleep(Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default()).await;
        let Restored {
            entries,
            log_key,
            revoked_again,
            lost_orders,
            erased_again,
            to_erase_later,
            unreadable,
        } = maintenance::mark_restored(&config, at).await?;
        if self.mark {
            // Wait for running instances to notice the restore mark, which they read once a second.
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
        drop(progress);
        let next = "Before its first sale, the seller asks Stripe for the payments that the backup has forgotten. `counterfoil alerts` and `counterfoil reconcile` list them.";
        let aside =
            replaced.as_ref().map(|path| format!(" The old database is now {path}.")).unwrap_or_default();
        let text = format!(
            "The store is marked as restored, with {entries} ledger entries.{aside}\nEarlier quotes are refused from now on, and so are mandates and tokens issued before {}.\n{next}",
            first_trusted_iat(at)
        );
        let mut outcome = json!({"entries": entries, "restored_at": at, "replaced": replaced, "next": next});
        let mut text = text;
        if !lost_orders.is_empty() {
            text += &format!(
                "\n\nThe backup lacks {} order(s). Their stock stays sold. Fulfil or refund each by hand:",
                lost_orders.len()
            );
            text.extend(lost_orders.iter().map(|order| format!("\n\n{}", describe_lost(order))));
            text += "\n";
        }
        outcome["lost_orders"] = lost_orders
            .iter()
            .map(|order| json!(MerchantOrder::of(order, None, &config.public_url)))
            .collect();
        outcome["erased_again"] = json!(erased_again);
        if erased_again > 0 {
            text += &format!(
                "\n{erased_again} purchase(s) had been erased since the backup, and are erased again."
            );
        }
        for quote in &to_erase_later {
            text += &format!(
                "\n{quote} had been erased, and its payment is unresolved in the backup. Once that has ended, run `counterfoil erase {quote}`."
            );
        }
        for file in &unreadable {
            text += &format!(
                "\n{file} cannot be read, so its erasures may be undone. Repeat any that you made since the backup."
            );
        }
        if !revoked_again.is_empty() {
            let names: Vec<_> = revoked_again.iter().map(|key| key.name()).collect();
            text += &format!(
                "\nThese keys had been revoked since the backup, and are revoked again: {}. They have new successors, so tell whoever you told the first time.",
                names.join(", ")
            );
            outcome["revoked_again"] = json!(revoked_again);
        }
        if let Some(vkey) = log_key {
            text += &format!(
                "\nWitnesses would refuse the old origin for good, so the ledger has a new one. Give them and your auditors this log key, whose name is the origin:\n  {vkey}"
            );
            outcome["checkpoint_vkey"] = json!(vkey);
        }
        common.report(&outcome, plain(&text));
        Ok(Ending::Done)
    }
}

fn describe_lost(order: &Order) -> String {
    let Order { sale, session, .. } = order;
    let state = <&str>::from(order.state());
    let mut lines = vec![format!("{}  {}  {}  {state}", sale.order_id(), sale.amount(), sale.proof.payment)];
    lines.extend(order.progress().iter().map(|each| {
        format!(
            "{} × {} ({}), {} still to ship",
            each.line.quantity,
            each.line.title,
            each.line.item,
            each.to_ship()
        )
    }));
    if let Some(cart) = session.as_ref().map(|session| &session.cart) {
        let address = cart.destination.iter().flat_map(|to| to.lines());
        let parts: Vec<_> = cart.email().map(String::from).into_iter().chain(address).collect();
        lines.extend((!parts.is_empty()).then(|| parts.join(", ")));
    }
    lines.iter().map(|line| escaped(line, &[])).collect::<Vec<_>>().join("\n  ")
}

impl Migrate {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let mut config = common.config()?;
        let url = Secret(self.to);
        let moved =
            Progress::during("Moving the store", maintenance::move_to_postgres(&config, url.clone())).await?;
        config.environment.database_url = Some(url);
        let audit =
            ledger::audit(&mut Source::Store(App::open_existing(&config).await?.into()), &Default::default())
                .await?;
        if let Err(finding) = audit {
            eprintln!("counterfoil: the store is moved, but its ledger does not verify: {finding}");
            return Ok(Ending::Refused);
        }
        let entries = moved.size;
        let root = moved.root.to_string();
        let text = format!(
            "Moved the store. Its {entries} ledger entries verify, with the same root, {root}.\nThe SQLite file is retired. Set DATABASE_URL, and start the seller."
        );
        common.report(&json!({"entries": entries, "root": root}), text);
        Ok(Ending::Done)
    }
}

pub(super) fn archive(common: &Common) -> anyhow::Result<Ending> {
    let aside = crate::app::archive(&common.config()?, Timestamp::now())?.display().to_string();
    let text = format!(
        "The test orders, their ledger and their keys are now in {aside}.\nThe seller has new keys and an empty store. Keep a copy of the keys, and make new operator tokens."
    );
    common.report(&json!({"archived": aside}), text);
    Ok(Ending::Done)
}
