use serde_json::json;

use super::{Common, Ending};
use crate::app::App;

#[derive(clap::Subcommand)]
pub(super) enum Keys {
    /// Replace this instance's key. Quotes in flight still redeem, and what the old key signed still verifies
    Rotate,
}

impl Keys {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let app = App::open_existing(&common.config()?).await?;
        let (old, new) = (app.services.keyring.instance(), app.rotate_instance_key().await?);
        let (old, new) = (old.key.kid(), new.key.kid());
        let text = format!(
            "The instance key is now {new}, in place of {old}. A running seller takes it up by itself."
        );
        common.report(&json!({"kid": new, "previous_kid": old}), text);
        Ok(Ending::Done)
    }
}
