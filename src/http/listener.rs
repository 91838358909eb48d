//! Accepts HTTP connections on the seller's addresses, and shuts down gracefully.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::task::TaskTracker;
use tower::ServiceExt as _;

use super::connections::Connections;

const MAX_HEADER_BYTES: usize = 16 * 1024;
/// How long a client has to send a request's headers. This is also how long an idle connection is kept.
const HEADER_DEADLINE: Duration = Duration::from_secs(10);
const REPLY_GRACE: Duration = Duration::from_secs(5);

/// The groups of routes that one listener serves.
#[derive(Clone, Copy)]
pub(crate) struct Serves {
    /// Whether the listener is on the public address, which serves buyers.
    pub public: bool,
    pub metrics: bool,
    /// Whether the listener serves the merchant's web console and the admin API.
    pub desk: bool,
}

pub(crate) struct Listeners {
    public: TcpListener,
    /// The extra listeners for `/metrics` and the admin API, each with the routes that it serves. Empty unless those
    /// routes are configured with an address of their own.
    private: Vec<(TcpListener, Serves)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Addresses {
    pub public: SocketAddr,
    pub metrics: Option<SocketAddr>,
    pub admin: Option<SocketAddr>,
}

fn listen(address: SocketAddr, key: &str) -> anyhow::Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(4096)
    };
    bind().with_context(|| format!("cannot listen on {address}; stop what is using it, or change `{key}`"))
}

impl Listeners {
    pub fn bind(Addresses { public, metrics, admin }: Addresses) -> anyhow::Result<Self> {
        let is_shared = metrics == admin && admin.is_some_and(|address| address.port() != 0);
        let wanted = [
            (
                metrics.filter(|_| !is_shared),
                "metrics.listen",
                Serves { public: false, metrics: true, desk: false },
            ),
            (admin, "admin.listen", Serves { public: false, metrics: is_shared, desk: true }),
        ];
        let private = wanted.into_iter().filter_map(|(address, key, serves)| {
            Some(listen(address?, key).map(|listener| (listener, serves)))
        });
        Ok(Self { public: listen(public, "listen")?, private: private.collect::<anyhow::Result<_>>()? })
    }

    /// Returns the addresses that are actually bound. They differ from the configured ones where a port was 0.
    pub fn addresses(&self) -> std::io::Result<Addresses> {
        let of = |has: fn(&Serves) -> bool| {
            self.private
                .iter()
                .find(|(_, serves)| has(serves))
                .map(|(listener, _)| listener.local_addr())
                .transpose()
        };
        Ok(Addresses {
            public: self.public.local_addr()?,
            metrics: of(|serves| serves.metrics)?,
            admin: of(|serves| serves.desk)?,
        })
    }

    /// Serves each listener's `routes` until `stop` completes, and then waits for the `tasks` that are still running.
    pub async fn serve(
        self,
        routes: impl Fn(Serves) -> Router,
        tasks: &TaskTracker,
        stop: impl Future<Output = ()>,
    ) {
        let moved = || self.private.iter().map(|(_, serves)| serves);
        let stays = Serves {
            public: true,
            metrics: !moved().any(|serves| serves.metrics),
            desk: !moved().any(|serves| serves.desk),
        };
        let sockets = [(self.public, stays)].into_iter().chain(self.private);
        let connections = Arc::new(Connections::new());
        let graceful = GracefulShutdown::new();
        let accepting =
            sockets.map(|(listener, serves)| accept(listener, routes(serves), &connections, &graceful));
        tokio::select! {
            _ = futures_util::future::join_all(accepting) => {}
            () = connections.drop_stalled() => {}
            () = stop => {}
        }
        let closed = tokio::spawn(graceful.shutdown());
        tasks.close();
        tasks.wait().await;
        // A stalled client must not delay the exit for long, but a request that it started meanwhile still finishes.
        let _ = tokio::time::timeout(REPLY_GRACE, closed).await;
        tasks.wait().await;
    }
}

async fn accept(
    listener: TcpListener,
    router: Router,
    connections: &Arc<Connections>,
    graceful: &GracefulShutdown,
) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_DEADLINE).max_buf_size(MAX_HEADER_BYTES);
    loop {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let Some(connection) = connections.add(peer) else { continue };
        let _ = stream.set_nodelay(true);
        let router = router.clone();
        let ours = connection.clone();
        let connections = connections.clone();
        let service = hyper::service::service_fn(move |mut request: hyper::Request<_>| {
            request.extensions_mut().insert(ours.clone());
            router.clone().oneshot(request)
        });
        let serving = graceful.watch(http.serve_connection(TokioIo::new(stream), service));
        tokio::spawn(async move {
            connection.dropped.run_until_cancelled(serving).await;
            connections.remove(&connection);
        });
    }
}
