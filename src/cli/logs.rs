//! Sets up the seller's log. Each event takes exactly one line, even if it contains a caller's text.

use std::io::{self, Write};

use counterfoil_verify::text::escaped;
use tracing_subscriber::EnvFilter;

pub(super) fn start(as_json: bool) {
    let filter =
        EnvFilter::try_from_env("COUNTERFOIL_LOG").unwrap_or_else(|_| EnvFilter::new("counterfoil=info"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(|| OneLine).with_target(false);
    // A failure to write the log must not make a purchase fail.
    let logs = logs.log_internal_errors(false).with_ansi(false);
    if as_json { logs.json().flatten_event(true).with_span_list(false).init() } else { logs.init() }
}

/// A log writer that escapes each event into a single line on standard error. It relies on getting each event in one
/// write. Escaping happens here because libraries log callers' text unchanged.
struct OneLine;

impl Write for OneLine {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = format!("{}\n", escaped(String::from_utf8_lossy(event).trim_end_matches('\n'), &[]));
        io::stderr().write_all(line.as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
