//! Tracks open inbound connections. At the limit, the one that has waited longest for its client is closed to make
//! room.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio_util::sync::CancellationToken;

const MAX_CONNECTIONS: u64 = 768;
/// The file descriptors kept free for the database, the payment processor and outbound look-ups.
const SPARE_FILES: u64 = 1024;
/// How long a connection may wait on its client before it is closed. Unlike the header and body deadlines, this also
/// catches a client that never reads its reply.
const MAX_WAIT: Duration = Duration::from_secs(30);

pub(crate) struct Connection {
    pub peer: SocketAddr,
    pub dropped: CancellationToken,
    id: u64,
    /// When the server began waiting for the client. `None` while the server is handling a request.
    waiting_since: Mutex<Option<Instant>>,
}

/// A guard that marks a connection as busy with a request.
pub(crate) struct Working<'a>(&'a Connection);

impl Connection {
    /// Marks the connection as busy with a request. While the guard lives, it is not closed as stalled or to make room.
    pub fn working(&self) -> Working<'_> {
        *self.waiting_since.lock() = None;
        Working(self)
    }

    pub fn start_waiting(&self) {
        *self.waiting_since.lock() = Some(Instant::now());
    }
}

impl Drop for Working<'_> {
    fn drop(&mut self) {
        self.0.start_waiting();
    }
}

pub(crate) struct Connections {
    limit: usize,
    /// The last connection id assigned, and the open connections by id.
    open: Mutex<(u64, HashMap<u64, Arc<Connection>>)>,
}

impl Connections {
    /// Creates an empty connection table, sized to the process's limit on open files. It first raises that limit if it
    /// can, because the usual 1,024 is too low.
    pub fn new() -> Self {
        let wanted = MAX_CONNECTIONS + SPARE_FILES;
        let files = getrlimit(Resource::Nofile);
        if files.current.is_some_and(|current| current < wanted) {
            let _ = setrlimit(
                Resource::Nofile,
                Rlimit { current: Some(files.maximum.unwrap_or(wanted).min(wanted)), ..files },
            );
        }
        let files = getrlimit(Resource::Nofile).current.unwrap_or(wanted).min(wanted);
        Self { limit: (files * MAX_CONNECTIONS / wanted) as usize, open: Mutex::default() }
    }

    /// Registers a connection, closing the longest-waiting one if the table is full. Returns `None` if the table is
    /// full and every connection is busy with a request.
    pub fn add(&self, peer: SocketAddr) -> Option<Arc<Connection>> {
        let (next_id, open) = &mut *self.open.lock();
        if open.len() >= self.limit {
            let waiting =
                open.values().filter_map(|each| each.waiting_since.lock().map(|since| (since, each.id)));
            let (_, stalest) = waiting.min()?;
            open.remove(&stalest)?.dropped.cancel();
        }
        *next_id += 1;
        let waiting_since = Mutex::new(Some(Instant::now()));
        let connection =
            Arc::new(Connection { peer, id: *next_id, dropped: CancellationToken::new(), waiting_since });
        open.insert(connection.id, connection.clone());
        Some(connection)
    }

    pub fn remove(&self, connection: &Connection) {
        self.open.lock().1.remove(&connection.id);
    }

    pub async fn drop_stalled(&self) {
        loop {
            tokio::time::sleep(MAX_WAIT / 10).await;
            let is_stalled = |each: &&Arc<Connection>| {
                each.waiting_since.lock().is_some_and(|since| since.elapsed() > MAX_WAIT)
            };
            self.open.lock().1.values().filter(is_stalled).for_each(|each| each.dropped.cancel());
        }
    }
}
