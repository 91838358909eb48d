use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use super::{Common, Ending};
use crate::doors::Server;

pub(super) async fn run(common: &Common) -> anyhow::Result<Ending> {
    let filter =
        EnvFilter::try_from_env("COUNTERFOIL_LOG").unwrap_or_else(|_| EnvFilter::new("counterfoil=info"));
    let logs =
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    // A log that cannot be written must not take a purchase down with it.
    let logs =
        logs.log_internal_errors(false).with_ansi(std::io::IsTerminal::is_terminal(&std::io::stderr()));
    if common.json {
        logs.json().flatten_event(true).with_span_list(false).init()
    } else {
        logs.init()
    }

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
