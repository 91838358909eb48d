//! A proxy that puts a network's delay before PostgreSQL, and watches each transaction that takes the write lock.

use std::io::{Read as _, Write as _};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use memchr::memmem;
use parking_lot::Mutex;

/// The message with which PostgreSQL ends each statement's reply. Its last byte is `I` outside a transaction.
const READY: &[u8] = b"Z\0\0\0\x05";

/// One transaction that took the write lock.
#[derive(Clone, Copy, Debug)]
pub struct Locked {
    /// The round trips from asking for the lock to ending the transaction.
    pub round_trips: usize,
    #[allow(dead_code, reason = "only the benchmark reads it")]
    pub held: Duration,
    /// How many ledger entries it appended.
    pub entries: usize,
}

pub struct Proxy {
    address: SocketAddr,
    finished: Arc<Mutex<Vec<Locked>>>,
}

impl Proxy {
    /// Starts a proxy to the database at `url`, which adds `delay` to each round trip.
    pub fn start(url: &str, delay: Duration) -> Self {
        let database = url::Url::parse(url).unwrap().socket_addrs(|| None).unwrap()[0];
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), finished: Arc::default() };
        let finished = proxy.finished.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let watch = Watch { finished: finished.clone(), ..Watch::default() };
                relay(client, TcpStream::connect(database).unwrap(), delay, watch);
            }
        });
        proxy
    }

    /// Returns `url`, changed to go through the proxy.
    pub fn before(&self, url: &str) -> String {
        let mut url = url::Url::parse(url).unwrap();
        url.set_port(Some(self.address.port())).unwrap();
        url.into()
    }

    /// Returns the transactions that have ended since the last call.
    pub fn take(&self) -> Vec<Locked> {
        std::mem::take(&mut self.finished.lock())
    }
}

fn relay(client: TcpStream, server: TcpStream, delay: Duration, watch: Watch) {
    let [mut to_client, mut to_server] = [&client, &server].map(|stream| {
        stream.set_nodelay(true).unwrap();
        stream.try_clone().unwrap()
    });
    let watch = Arc::new(Mutex::new(watch));
    let (sender, in_transit) = mpsc::channel();
    let requests = watch.clone();
    read_chunks(client, move |chunk| {
        requests.lock().request(chunk);
        drop(sender.send((Instant::now() + delay, chunk.to_vec())));
    });
    thread::spawn(move || {
        for (due, chunk) in in_transit {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            drop(to_server.write_all(&chunk));
        }
        drop(to_server.shutdown(Shutdown::Both));
    });
    read_chunks(server, move |chunk| {
        watch.lock().reply(chunk);
        drop(to_client.write_all(chunk));
    });
}

fn read_chunks(mut stream: TcpStream, mut visit: impl FnMut(&[u8]) + Send + 'static) {
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 18];
        while let Ok(length @ 1..) = stream.read(&mut buffer) {
            visit(&buffer[..length]);
        }
    });
}

/// What has been seen on one connection.
#[derive(Default)]
struct Watch {
    finished: Arc<Mutex<Vec<Locked>>>,
    /// The names of the prepared statements that take the lock and that append an entry, as a request spells them.
    lock: Option<Vec<u8>>,
    append: Option<Vec<u8>>,
    open: Option<Open>,
}

#[derive(Default)]
struct Open {
    round_trips: usize,
    entries: usize,
    statements_answered: usize,
    is_awaiting_reply: bool,
    locked_at: Option<Instant>,
}

impl Watch {
    fn request(&mut self, chunk: &[u8]) {
        let has = |text: &[u8]| memmem::find(chunk, text).is_some();
        if let [b'P', _, _, _, _, rest @ ..] = chunk {
            let name = [b"\0", rest.split_inclusive(|byte| *byte == 0).next().unwrap()].concat();
            if has(b"FOR UPDATE") || has(b"pg_advisory_xact_lock") {
                self.lock = Some(name);
            } else if has(b"INSERT INTO ledger") {
                self.append = Some(name);
            }
        } else if self.open.is_none() && self.lock.as_deref().is_some_and(has) {
            self.open = Some(Open::default());
        }
        let Some(open) = &mut self.open else { return };
        // The delay keeps a reply from arriving between two chunks of one request.
        open.round_trips += usize::from(!std::mem::replace(&mut open.is_awaiting_reply, true));
        open.entries += self.append.iter().flat_map(|name| memmem::find_iter(chunk, name)).count();
    }

    fn reply(&mut self, chunk: &[u8]) {
        let Some(open) = &mut self.open else { return };
        open.is_awaiting_reply = false;
        open.statements_answered += memmem::find_iter(chunk, READY).count();
        // The first statement is BEGIN, and the second is answered once the lock is granted.
        if open.statements_answered >= 2 {
            let held = open.locked_at.get_or_insert_with(Instant::now).elapsed();
            if chunk.strip_suffix(b"I").is_some_and(|rest| rest.ends_with(READY)) {
                self.finished.lock().push(Locked {
                    round_trips: open.round_trips,
                    held,
                    entries: open.entries,
                });
                self.open = None;
            }
        }
    }
}
