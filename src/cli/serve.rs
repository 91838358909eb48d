use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::{Common, Ending};
use crate::doors::Server;

pub(super) async fn run(common: &Common) -> anyhow::Result<Ending> {
    super::logs::start(common.json);
    let stop = stop_signal()?;
    let server = Server::bind(common.config()?).await?;
    let config = &server.seller.config;
    let text = format!(
        "{} is selling at {} (listening on {}).",
        config.merchant.name, config.public_url, config.listen
    );
    common.report(
        &json!({"listen": config.listen, "public_url": config.public_url, "metrics": config.metrics.listen}),
        text,
    );
    server.run(stop).await;
    Ok(Ending::Done)
}

/// Resolves on SIGTERM or Ctrl-C.
pub(super) fn stop_signal() -> anyhow::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
