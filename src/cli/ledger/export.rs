//! The `ledger export` command, which writes the ledger as JSON lines or CSV.

use std::io::{BufReader, BufWriter, IsTerminal as _, Seek as _, Write as _};

use anyhow::Context as _;
use counterfoil_verify::ledger::Policy;
use serde_json::{Value, json};

use super::source::{Source, count_file};
use crate::cli::output_failed;
use crate::cli::progress::Progress;
use crate::ledger::{CSV_HEADER, csv_line};
use crate::model::Filter;

/// The member of an export's first line which says that it has only some of the entries.
pub(super) const EXCERPT: &str = "excerpt";

#[derive(Clone, Copy, clap::ValueEnum)]
pub(in crate::cli) enum Format {
    Jsonl,
    Csv,
}

pub(super) async fn run(
    mut source: Source,
    filter: Filter,
    format: Format,
    policy: Option<Policy>,
) -> anyhow::Result<()> {
    let (first_line, covered) = source.preamble(policy.as_ref()).await?;
    let mut filter = Filter { before: covered.before, ..filter };
    // On a terminal, the printed entries already show progress.
    let _progress = (!std::io::stdout().is_terminal()).then(|| Progress::start("Exporting"));
    let mut out = BufWriter::new(std::io::stdout());
    let mut write = |text: &str| out.write_all(text.as_bytes()).unwrap_or_else(|error| output_failed(&error));
    let is_excerpt = filter.conditions().next().is_some()
        || filter.from.or(filter.until).is_some()
        || matches!(&source, Source::Url(_, range) if range.pairs().next().is_some());
    match format {
        Format::Csv => csv(source, filter, write).await?,
        Format::Jsonl if is_excerpt => {
            let mut preamble: Value = serde_json::from_str(&first_line)?;
            preamble[EXCERPT] = json!(true);
            write(&format!("{preamble}\n"));
            source.each(filter, |_, line| write(&format!("{line}\n"))).await?;
        }
        // Lines are copied unread, so that an export of a damaged ledger shows the damage.
        Format::Jsonl => {
            let mut lines = vec![first_line];
            while !lines.is_empty() {
                write(&(lines.join("\n") + "\n"));
                lines = source.next(&mut filter).await?;
            }
        }
    }
    Ok(out.flush()?)
}

async fn csv(source: Source, mut filter: Filter, mut write: impl FnMut(&str)) -> anyhow::Result<()> {
    write(CSV_HEADER);
    match source {
        Source::Store(app) => {
            let mut rest = Some(filter);
            while let Some(filter) = rest {
                let lines;
                (lines, rest) = app.services.ledger.csv_page(filter).await?;
                write(&lines);
            }
        }
        Source::Url(client, range) => loop {
            filter.limit = Some(10_000);
            let page =
                client.get_text(&format!("/ledger/export.csv?{}", filter.query(range.pairs()))).await?;
            let lines = page.split_once('\n').map_or("", |(_, lines)| lines);
            let Some(last) = lines.lines().next_back() else { break };
            let seq =
                last.split(',').next().and_then(|seq| seq.parse().ok()).filter(|seq| *seq > filter.after);
            filter.after = seq.context("the seller's pages do not advance")?;
            write(lines);
        },
        // A real sale at the end of the file decides whether the test sales before it count, so it is read twice.
        Source::File { mut rest, .. } => {
            let mut copy = BufWriter::new(tempfile::tempfile()?);
            let has_live_sales = count_file(&mut rest, |_, line| Ok(writeln!(copy, "{line}")?))?;
            let mut copy = copy.into_inner()?;
            copy.rewind()?;
            count_file(&mut BufReader::new(copy), |entry, line| {
                if entry.matches(&filter) {
                    write(&csv_line(entry, line, has_live_sales)?);
                }
                Ok(())
            })?;
        }
    }
    Ok(())
}
