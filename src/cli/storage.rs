//! The commands that copy or move the store: `backup`, `migrate` and `archive`.

use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::json;

use super::ledger::{self, Source};
use super::progress::Progress;
use super::{Common, Ending};
use crate::app::App;
use crate::app::maintenance;
use crate::config::Secret;
use crate::keys::Recipient;

#[derive(clap::Args)]
pub(super) struct Backup {
    /// The backup file to create. It holds the seller's private keys, so keep it secret
    file: PathBuf,
    /// Encrypt the backup to this age public key. Repeat the flag for more
    #[arg(long = "recipient", value_name = "age1…")]
    recipients: Vec<Recipient>,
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
