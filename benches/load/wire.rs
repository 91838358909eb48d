//! A minimal HTTP/1.1 client, so that generating load takes as little CPU as possible away from the seller.

use std::cell::{Cell, RefCell};
use std::io;
use std::time::Instant;

use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::TcpStream;

use crate::support::{Request, Shop, text};

pub fn post(path: &str, headers: &[(&str, String)], body: &str) -> Vec<u8> {
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    format!("POST {path} HTTP/1.1\r\nhost: shop\r\ncontent-type: application/json\r\n{headers}content-length: {}\r\n\r\n{body}", body.len()).into()
}

pub fn get(path: &str) -> Vec<u8> {
    format!("GET {path} HTTP/1.1\r\nhost: shop\r\n\r\n").into()
}

pub fn call(request: &Request) -> Vec<u8> {
    let bearer = request.bearer.as_ref().map(|bearer| ("authorization", format!("Bearer {bearer}")));
    post(&format!("/v1/{}", request.operation), bearer.as_slice(), &request.input.to_string())
}

/// A keep-alive connection to the seller, with its read buffer.
pub struct Line(pub TcpStream, Vec<u8>);

impl Line {
    pub async fn open(shop: &Shop) -> io::Result<Self> {
        let stream =
            TcpStream::connect(text(&shop.ready["listen"]).parse::<std::net::SocketAddr>().unwrap()).await?;
        stream.set_nodelay(true).map(|()| Self(stream, Vec::with_capacity(8192)))
    }

    /// Sends a raw HTTP request, and returns the reply's status and body.
    pub async fn ask(&mut self, request: &[u8]) -> io::Result<(u16, &str)> {
        let Self(stream, buffer) = self;
        // Ignore a failed write, because the seller may refuse before the whole body is sent.
        let _ = stream.write_all(request).await;
        buffer.clear();
        let (status, start) = loop {
            if stream.read_buf(buffer).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let Some(end) = buffer.windows(4).position(|window| window == b"\r\n\r\n") else { continue };
            let head = std::str::from_utf8(&buffer[..end]).unwrap();
            let length = head
                .lines()
                .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
                .unwrap_or(0_usize);
            if buffer.len() >= end + 4 + length {
                break (head.split(' ').nth(1).unwrap().parse().unwrap(), end + 4);
            }
        };
        Ok((status, std::str::from_utf8(&buffer[start..]).unwrap()))
    }

    pub async fn expect(&mut self, request: &[u8], status: u16) -> &str {
        let reply = self.ask(request).await.unwrap();
        assert_eq!(reply.0, status, "{}", reply.1);
        reply.1
    }
}

pub struct Timings {
    pub per_second: f64,
    pub millis: Vec<f64>,
}

impl Timings {
    pub fn percentile(&mut self, percent: usize) -> f64 {
        self.millis.sort_by(f64::total_cmp);
        self.millis[(self.millis.len() - 1) * percent / 100]
    }
}

/// Runs `job` for each index in `0..count`, spread over concurrent connections, and returns the timings.
pub async fn drive(
    shop: &Shop,
    connections: usize,
    count: usize,
    job: impl AsyncFn(&mut Line, usize),
) -> Timings {
    drive_while(shop, connections, |index, _| index < count, job).await
}

/// Like [`drive`], but starts jobs for as long as `goes_on(next index, seconds so far)` is true.
pub async fn drive_while(
    shop: &Shop,
    connections: usize,
    goes_on: impl Fn(usize, f64) -> bool,
    job: impl AsyncFn(&mut Line, usize),
) -> Timings {
    let next = Cell::new(0);
    let millis = RefCell::new(Vec::new());
    let start = Instant::now();
    let worker = async |_| {
        let mut line = Line::open(shop).await.unwrap();
        while goes_on(next.get(), start.elapsed().as_secs_f64()) {
            let began = Instant::now();
            job(&mut line, next.replace(next.get() + 1)).await;
            millis.borrow_mut().push(began.elapsed().as_secs_f64() * 1e3);
        }
    };
    futures_util::future::join_all((0..connections).map(worker)).await;
    Timings { per_second: next.get() as f64 / start.elapsed().as_secs_f64(), millis: millis.into_inner() }
}
