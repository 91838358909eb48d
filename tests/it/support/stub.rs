//! Someone else's server, on loopback.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};

#[derive(Clone)]
pub struct Seen {
    pub target: String,
    pub headers: HeaderMap,
    pub body: String,
}

type Rule = Arc<dyn Fn(&Seen) -> (u16, String) + Send + Sync>;

#[derive(Clone)]
pub struct Stub {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    rule: Arc<Mutex<Rule>>,
}

impl Stub {
    /// A status that means "never answer".
    pub const SILENCE: u16 = 0;

    /// It runs on its own thread, so it answers while a test waits for a command.
    pub fn start(rule: impl Fn(&Seen) -> (u16, String) + Send + Sync + 'static) -> Self {
        let seen = Arc::<Mutex<Vec<Seen>>>::default();
        let rule = Arc::new(Mutex::new(Arc::new(rule) as Rule));
        let log = seen.clone();
        let current = rule.clone();
        let url = Self::serve(axum::Router::new().fallback(async move |parts: Parts, body: Bytes| {
            let seen = Seen {
                target: parts.uri.to_string(),
                headers: parts.headers,
                body: String::from_utf8_lossy(&body).into(),
            };
            let (status, body) = current.lock().unwrap()(&seen);
            log.lock().unwrap().push(seen);
            match StatusCode::from_u16(status) {
                Ok(status) => (status, [("location", "/elsewhere")], body),
                Err(_) => std::future::pending().await,
            }
        }));
        Self { url, seen, rule }
    }

    pub fn serve(router: axum::Router) -> String {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        listener.set_nonblocking(true).unwrap();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await
            })
        });
        url
    }

    pub fn answer(&self, rule: impl Fn(&Seen) -> (u16, String) + Send + Sync + 'static) {
        *self.rule.lock().unwrap() = Arc::new(rule);
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }
}
