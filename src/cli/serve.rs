//! The `serve` command, which runs the seller until it is told to stop.

use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::{Common, Ending};
use crate::app::Server;
use crate::config::DEFAULT_FILE;

pub(super) async fn run(common: &Common) -> anyhow::Result<Ending> {
    super::logs::start(common.json);
    let stop = stop_signal()?;
    let mut hangup = signal(SignalKind::hangup())?;
    let server = Server::bind(common.config()?).await?;
    let seller = &server.app.services.site.seller;
    let address = server.addresses.public;
    let console =
        server.addresses.admin.map_or(seller.public_url.to_string(), |admin| format!("http://{admin}"));
    // Print only one line, because a script may read that line and then close the pipe.
    let text = format!(
        "{} is selling at {} (listening on {address}). The console is {console}/console",
        seller.name, seller.public_url
    );
    common.report(
        &json!({"listen": address, "public_url": seller.public_url, "metrics": server.addresses.metrics, "admin": server.addresses.admin}),
        text,
    );
    let app = server.app.clone();
    let mut running = server.config.clone();
    let reload = async {
        while hangup.recv().await.is_some() {
            app.reload(&mut running, common.config.as_deref().unwrap_or(DEFAULT_FILE.as_ref()));
        }
        std::future::pending().await
    };
    server
        .run(async {
            tokio::select! {
                () = stop => {}
                () = reload => {}
            }
        })
        .await;
    Ok(Ending::Done)
}

/// Returns a future that completes on SIGTERM or Ctrl-C.
pub(super) fn stop_signal() -> anyhow::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
