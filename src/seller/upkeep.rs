//! Work that no caller asks for, and how it is going.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Refusal, Seller};

const TICK: Duration = Duration::from_secs(1);

impl Seller {
    /// Runs for as long as the seller serves.
    pub async fn keep_up(self: Arc<Self>) {
        loop {
            tokio::time::sleep(TICK).await;
            if let Err(error) = self.refresh_instance().await {
                tracing::error!(error = format!("{error:#}"), "cannot refresh the instance key");
            }
        }
    }

    pub async fn health(&self) -> Result<Value, Refusal> {
        let entries = self.store.read(|db| db.last_seq()).await?;
        Ok(json!({
            "status": "ok",
            "version": env!("CARGO_PKG_VERSION"),
            "merchant_id": self.config.merchant.id,
            "rail": self.rail.mode(),
            "require_envelope": self.config.policy.require_envelope,
            "ledger_entries": entries,
        }))
    }
}
