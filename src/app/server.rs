//! A seller that is listening.

use std::net::SocketAddr;
use std::sync::Arc;

use super::App;
use crate::config::Config;
use crate::doors::Listeners;

pub(crate) struct Server {
    pub app: Arc<App>,
    pub address: SocketAddr,
    pub metrics_address: Option<SocketAddr>,
    listeners: Listeners,
}

impl Server {
    pub async fn bind(mut config: Config) -> anyhow::Result<Self> {
        let listeners = Listeners::bind(config.listen, config.metrics.listen)?;
        let (address, metrics_address) = listeners.addresses()?;
        config.bound_to(address)?;
        Ok(Self { app: App::open_to_serve(&config).await?.into(), address, metrics_address, listeners })
    }

    /// Serves until `stop`, then finishes every purchase in flight.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let jobs = tokio::spawn(self.app.clone().run_jobs());
        let stop = async {
            stop.await;
            jobs.abort();
        };
        self.listeners.serve(&self.app.services, stop).await;
        if let Err(error) = self.app.record_shed().await {
            tracing::error!(%error, "cannot record shed requests");
        }
        self.app.close().await;
    }
}
