//! The global flags, exit statuses and output helpers that all commands share.

use std::path::PathBuf;

use clap::Args;

use crate::config::Config;
use crate::model::Range;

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

/// The `--from` and `--to` flags, which limit a command to a period of time.
#[derive(Args)]
pub(super) struct RangeFlags {
    /// The period's start: a day such as 2027-01-31, a month such as 2027-01, an RFC 3339 time, today, yesterday, or a
    /// time ago such as 24h, 7d or 4w. Days are in the shop's time zone
    #[arg(long, value_name = "WHEN", value_parser = when)]
    from: Option<String>,
    /// The period's end, in the same forms. A day or a month is included in full
    #[arg(long, value_name = "WHEN", value_parser = when)]
    to: Option<String>,
}

impl From<RangeFlags> for Range {
    fn from(RangeFlags { from, to }: RangeFlags) -> Self {
        Self::new(&from.unwrap_or_default(), &to.unwrap_or_default())
    }
}

pub(super) fn when(text: &str) -> Result<String, String> {
    let period = Range::new(text, "").resolve(&jiff::tz::TimeZone::UTC, jiff::Timestamp::now());
    period.map(|_| text.trim().into()).map_err(|refusal| refusal.remedy().into())
}

/// Lays out rows as a table. The first `labels` columns are aligned left, and the others right.
pub(super) fn table(rows: &[Vec<String>], labels: usize) -> String {
    let width = |column: usize| rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    let cell = |(column, (text, width)): (usize, (&String, &usize))| match column < labels {
        true => format!("{text:<width$}"),
        false => format!("{text:>width$}"),
    };
    let line =
        |row: &Vec<String>| row.iter().zip(&widths).enumerate().map(cell).collect::<Vec<_>>().join("  ");
    plain(&rows.iter().map(|row| line(row).trim_end().to_owned()).collect::<Vec<_>>().join("\n"))
}
