//! The `ledger export` command, which writes the ledger as JSON lines or CSV.

use std::collections::HashSet;
use std::io::{BufWriter, IsTerminal as _, Write as _};

use counterfoil_verify::ledger::{Entry, EntryType, Policy};

use super::Source;
use crate::cli::output_failed;
use crate::cli::progress::Progress;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(in crate::cli) enum Format {
    Jsonl,
    Csv,
}

const FACTS: [&str; 9] = [
    "reason",
    "quote_id",
    "order_id",
    "payment_intent",
    "rail",
    "door",
    "mandate_issuer",
    "claimed_exercise",
    "request_id",
];

pub(super) async fn run(mut source: Source, format: Format, policy: Option<Policy>) -> anyhow::Result<()> {
    let (first_line, mut filter) = source.preamble(policy.as_ref()).await?;
    // On a terminal, the printed entries already show progress.
    let _progress = (!std::io::stdout().is_terminal()).then(|| Progress::start("Exporting"));
    let mut out = BufWriter::new(std::io::stdout());
    match format {
        Format::Jsonl => {
            let mut lines = vec![first_line];
            while !lines.is_empty() {
                lines
                    .iter()
                    .try_for_each(|line| writeln!(out, "{line}"))
                    .unwrap_or_else(|error| output_failed(&error));
                lines = source.next(&mut filter).await?;
            }
        }
        Format::Csv => {
            let mut table = csv::Writer::from_writer(&mut out);
            let own = ["seq", "at", "type", "currency", "amount", "net", "step"];
            table.write_record(own.iter().chain(&FACTS).chain(&["correlation_id", "hash"]))?;
            let mut exercises = Exercises::default();
            source
                .each(filter, |entry, _| {
                    table
                        .write_record(row(entry, exercises.covers(entry)))
                        .unwrap_or_else(|error| output_failed(&error.into()))
                })
                .await?;
            table.flush()?;
        }
    }
    Ok(out.flush()?)
}

/// The quote ids of test purchases: those that were tagged as an exercise, and paid with no real money.
#[derive(Default)]
struct Exercises(HashSet<String>);

impl Exercises {
    /// Whether the entry belongs to a test purchase. Pass entries in ledger order, because only a purchase's first
    /// entry is sure to carry the tag.
    fn covers(&mut self, entry: &Entry) -> bool {
        let Some(quote) = entry.fact("quote_id") else { return false };
        if entry.is(EntryType::CheckoutAuthorized) {
            match entry.fact("claimed_exercise").is_some() && entry.fact("rail") != Some("stripe") {
                true => self.0.insert(quote.into()),
                false => self.0.remove(quote),
            };
        }
        self.0.contains(quote)
    }
}

/// Returns the CSV cells for a ledger entry. The `net` cell is the money that the entry moved, so that the column sums
/// to the revenue. It is empty for a test purchase.
fn row(entry: &Entry, is_exercise: bool) -> Vec<String> {
    let amount = entry.amount();
    let net = amount
        .zip(entry.direction().filter(|_| !is_exercise))
        .map(|(amount, sign)| amount.major() * rust_decimal::Decimal::from(sign));
    let mut row = vec![entry.seq.to_string(), inert(&entry.at), inert(&entry.kind)];
    row.extend(
        [
            amount.map(|amount| amount.currency().to_string()),
            amount.map(|amount| amount.major().to_string()),
            net.map(|net| net.to_string()),
            entry.step().map(|step| step.to_string()),
        ]
        .map(Option::unwrap_or_default),
    );
    row.extend(FACTS.map(|name| inert(entry.fact(name).unwrap_or_default())));
    row.extend([inert(entry.correlation_id.as_str()), entry.hash.to_string()]);
    row
}

/// Escapes a CSV cell so that no spreadsheet runs it as a formula, whichever separator the spreadsheet splits on.
fn inert(text: &str) -> String {
    let text = text.replace(|c: char| c.is_control() || c == ';', " ");
    match text.chars().next() {
        Some(first) if !first.is_ascii_alphanumeric() => format!("'{text}"),
        _ => text,
    }
}
