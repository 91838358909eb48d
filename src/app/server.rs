//! Binding the seller's listeners, serving requests, and shutting down gracefully.

use std::sync::Arc;
use std::time::Duration;

use super::App;
use crate::api;
use crate::config::Config;
use crate::http::{Addresses, Listeners};

pub(crate) struct Server {
    pub app: Arc<App>,
    pub addresses: Addresses,
    pub config: Config,
    listeners: Listeners,
}

impl Server {
    pub async fn bind(mut config: Config) -> anyhow::Result<Self> {
        let listeners = Listeners::bind(Addresses {
            public: config.listen,
            metrics: config.metrics.listen,
            admin: config.admin.listen,
        })?;
        let addresses = listeners.addresses()?;
        config.bound_to(addresses.public)?;
        let app = App::open_to_serve(&config).await?;
        super::reload::note_settings(&config);
        Ok(Self { app: app.into(), addresses, config, listeners })
    }

    /// Serves requests until `stop` resolves, then finishes every purchase in progress.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let jobs = tokio::spawn(self.app.clone().run_jobs());
        let stop = async {
            stop.await;
            jobs.abort();
        };
        let services = &self.app.services;
        self.listeners.serve(|serves| api::router(services, serves), &services.tasks, stop).await;
        if let Err(error) = self.app.record_shed().await {
            tracing::error!(%error, "cannot record shed requests");
        }
        // Submit to the witnesses once more, so that a stopped seller's whole ledger is cosigned.
        drop(tokio::time::timeout(Duration::from_secs(5), self.app.services.witnessing.submit()).await);
        self.app.close().await;
    }
}
