//! Accepting connections, and stopping cleanly.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use axum::Router;
use axum::extract::ConnectInfo;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;
use tower::ServiceExt as _;

use crate::config::Config;
use crate::seller::Seller;

const MAX_CONNECTIONS: usize = 4096;
const MAX_HEADER_BYTES: usize = 64 * 1024;
/// Also how long an idle connection is kept.
const HEADER_DEADLINE: Duration = Duration::from_secs(10);
const REPLY_GRACE: Duration = Duration::from_secs(5);

pub(crate) struct Server {
    pub seller: Arc<Seller>,
    listener: TcpListener,
    router: Router,
}

fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(4096)
    };
    bind().with_context(|| format!("cannot listen on {address}; stop what is using it, or change `listen`"))
}

impl Server {
    pub async fn bind(mut config: Config) -> anyhow::Result<Self> {
        let listener = listen(config.listen)?;
        config.bound_to(listener.local_addr()?)?;
        let seller = Seller::open(config).await?;
        Ok(Self { router: super::router(&seller), seller, listener })
    }

    /// Serves until `stop`, then finishes every purchase in flight.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let upkeep = tokio::spawn(self.seller.clone().keep_up());
        let connections = GracefulShutdown::new();
        tokio::select! {
            () = accept(self.listener, self.router, &connections) => {}
            () = stop => {}
        }
        upkeep.abort();
        let closed = tokio::spawn(connections.shutdown());
        self.seller.tasks.close();
        self.seller.tasks.wait().await;
        // A stalled client may not hold the exit up, but a call that it started meanwhile still ends properly.
        let _ = tokio::time::timeout(REPLY_GRACE, closed).await;
        self.seller.tasks.wait().await;
    }
}

async fn accept(listener: TcpListener, router: Router, connections: &GracefulShutdown) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_DEADLINE).max_buf_size(MAX_HEADER_BYTES);
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let _ = stream.set_nodelay(true);
        let router = router.clone();
        let service = hyper::service::service_fn(move |mut request: hyper::Request<_>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            router.clone().oneshot(request)
        });
        let connection = connections.watch(http.serve_connection(TokioIo::new(stream), service));
        tokio::spawn(async move {
            let _ = connection.await;
            drop(slot);
        });
    }
}
