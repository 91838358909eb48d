//! The global flags, exit statuses and output helpers that all commands share.

use std::path::PathBuf;

use clap::Args;

use crate::config::Config;

#[derive(Args)]
pub(super) struct Common {
    /// The configuration file [default: counterfoil.toml if it is there, else built-in defaults]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Print JSON in place of text
    #[arg(long, global = true)]
    pub json: bool,
}

impl Common {
    pub fn config(&self) -> anyhow::Result<Config> {
        Config::load(self.config.as_deref())
    }

    /// Prints `value` if `--json` was given, and `text` otherwise.
    pub fn report(&self, value: &serde_json::Value, text: impl std::fmt::Display) {
        if self.json { say!("{value}") } else { say!("{text}") }
    }
}

/// The result of a command whose input was usable. `Done` exits with status 0, and `Refused` with 1.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Done,
    Refused,
}

impl Ending {
    pub fn of(passed: bool) -> Self {
        if passed { Self::Done } else { Self::Refused }
    }
}

pub(super) fn output_failed(error: &std::io::Error) -> ! {
    if error.kind() != std::io::ErrorKind::BrokenPipe {
        eprintln!("counterfoil: cannot write the output: {error}");
    }
    std::process::exit(2)
}

/// Makes untrusted text safe to print in a terminal, by replacing control characters other than line breaks.
pub(super) fn plain(text: &str) -> String {
    text.chars()
        .map(|c| if counterfoil_verify::text::is_steering(c) && c != '\n' { '\u{fffd}' } else { c })
        .collect()
}

pub(super) fn minor_units(text: &str) -> Result<u64, &'static str> {
    text.parse().map_err(|_| "give a whole number of minor units, such as 1000 for EUR 10.00")
}
