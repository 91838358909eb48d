//! The seller's log: one line an event, whatever a caller has put in it.

use std::io::{self, Write};

use counterfoil_verify::text::escaped;
use tracing_subscriber::EnvFilter;

pub(super) fn start(as_json: bool) {
    let filter =
        EnvFilter::try_from_env("COUNTERFOIL_LOG").unwrap_or_else(|_| EnvFilter::new("counterfoil=info"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(|| OneLine).with_target(false);
    // A log that cannot be written must not take a purchase down with it.
    let logs = logs.log_internal_errors(false).with_ansi(false);
    if as_json { logs.json().flatten_event(true).with_span_list(false).init() } else { logs.init() }
}

/// It gets each event in one write. Libraries log callers' text as it came, so escaping is done here.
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
