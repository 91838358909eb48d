//! The `ledger` command, which lists, shows, exports and verifies ledger entries.

mod export;
mod receipt;
mod source;
mod verify;

use std::time::Duration;

use anyhow::{bail, ensure};
use clap::builder::PossibleValuesParser;
use counterfoil_verify::ledger::{Entry, EntryType};
use jiff::Timestamp;

use super::describe::text;
use super::{Common, Ending, plain};
use crate::model::{Code, Filter};
use source::Place;

pub(super) use source::Source;
pub(super) use verify::{audit, read_bundle, read_policy};

#[derive(clap::Subcommand)]
pub(super) enum Ledger {
    /// List the ledger's entries, one per line, oldest first
    List {
        #[command(flatten)]
        filters: Box<Filters>,
        /// Keep printing new entries
        #[arg(long, conflicts_with = "file")]
        follow: bool,
        #[command(flatten)]
        place: Place,
    },
    /// Show one ledger entry in full, or all the entries of a transaction
    Show {
        /// An entry's sequence number; a correlation, request, quote or order id; or, in the local store, a payment
        /// intent id
        what: String,
        #[command(flatten)]
        place: Place,
    },
    /// Write the whole ledger to standard output
    Export {
        /// The output format: jsonl can be verified; csv is for bookkeeping
        #[arg(long, value_enum, default_value_t = export::Format::Jsonl)]
        format: export::Format,
        /// Wait until the witnesses (outside ledger monitors) in this policy file have cosigned the ledger, and export
        /// up to that point
        #[arg(long, value_name = "FILE")]
        policy: Option<std::path::PathBuf>,
        #[command(flatten)]
        place: Place,
    },
    /// Verify a receipt against the ledger, even if its signing key has since been replaced or revoked
    Receipt {
        #[command(flatten)]
        options: receipt::Options,
        #[command(flatten)]
        place: Place,
    },
    /// Verify every ledger entry, and name the first that is wrong
    Verify {
        #[command(flatten)]
        options: verify::Options,
        #[command(flatten)]
        place: Place,
    },
}

#[derive(clap::Args)]
pub(super) struct Filters {
    /// Only entries after this sequence number
    #[arg(long, default_value_t = 0, value_name = "SEQ")]
    after: u64,
    /// List at most this many entries [default: all]
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Only entries of this type
    #[arg(long = "type", value_name = "TYPE", value_parser = PossibleValuesParser::new(EntryType::NAMES))]
    kind: Option<String>,
    /// Only entries with this reason code, such as amount_exceeds_cap
    #[arg(long, value_name = "CODE", hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(Code::ALL.iter().map(|code| code.rule().name)))]
    reason: Option<String>,
    /// Only entries tagged with this test vector's id
    #[arg(long, value_name = "ID")]
    exercise: Option<String>,
    /// Only the entries of the transaction with this correlation id
    #[arg(long, value_name = "ID")]
    correlation_id: Option<String>,
    /// Only the entries of the API call with this request id
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
    /// Only entries about the quote with this id
    #[arg(long, value_name = "ID")]
    quote_id: Option<String>,
    /// Only entries from this RFC 3339 time on, or from the start of this day in UTC
    #[arg(long, value_parser = moment, value_name = "TIME")]
    from: Option<Timestamp>,
    /// Only entries before this RFC 3339 time, or before the start of this day in UTC
    #[arg(long, value_parser = moment, value_name = "TIME")]
    until: Option<Timestamp>,
}

pub(super) fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let day = || format!("{text}T00:00:00Z").parse();
    text.parse()
        .or_else(|_| day())
        .map_err(|_| "write a day such as 2027-01-20, or a time such as 2027-01-20T09:30:00Z")
}

impl From<Filters> for Filter {
    fn from(filters: Filters) -> Self {
        Self {
            after: filters.after,
            limit: filters.limit,
            kind: filters.kind,
            reason: filters.reason,
            exercise: filters.exercise,
            correlation_id: filters.correlation_id,
            request_id: filters.request_id,
            quote_id: filters.quote_id,
            from: filters.from,
            until: filters.until,
            ..Self::default()
        }
    }
}

impl Ledger {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        match self {
            Self::List { filters, follow, place } => {
                list(place.open(common).await?, (*filters).into(), follow, common).await?
            }
            Self::Show { what, place } => show(place.open(common).await?, what, common).await?,
            Self::Export { format, policy, place } => {
                export::run(
                    place.open(common).await?,
                    format,
                    policy.as_deref().map(read_policy).transpose()?,
                )
                .await?
            }
            Self::Receipt { options, place } => {
                return receipt::run(place.open(common).await?, options, common).await;
            }
            Self::Verify { options, place } => {
                return verify::run(place.open(common).await?, options, common).await;
            }
        }
        Ok(Ending::Done)
    }
}

async fn list(mut source: Source, mut filter: Filter, follow: bool, common: &Common) -> anyhow::Result<()> {
    loop {
        let print =
            |entry: &Entry, line: &str| if common.json { say!("{line}") } else { say!("{}", summary(entry)) };
        filter = source.each(filter, print).await?;
        if !follow || filter.limit == Some(0) {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

async fn show(mut source: Source, what: String, common: &Common) -> anyhow::Result<()> {
    let none = Filter::default();
    let id = Some(what.clone());
    let quote = match &source {
        Source::Store(app) if crate::model::id::PaymentId::could_be(&what) => {
            Some(app.services.orders.find(&what).await?.sale.attempt.quote_id)
        }
        _ => crate::model::id::QuoteId::of_purchase(&what),
    };
    let filters = match what.parse::<u64>() {
        Ok(0) => bail!("entries count from 1"),
        Ok(seq) => vec![Filter { after: seq - 1, before: Some(seq.saturating_add(1)), ..none }],
        Err(_) if let Some(quote) = quote => vec![Filter { quote_id: Some(quote.to_string()), ..none }],
        Err(_) => {
            vec![Filter { correlation_id: id.clone(), ..none.clone() }, Filter { request_id: id, ..none }]
        }
    };
    let mut shown = 0;
    let mut print = |entry: &Entry, line: &str| {
        shown += 1;
        if common.json { say!("{line}") } else { say!("{}", details(entry)) }
    };
    if let Source::File { .. } = source {
        // An export file can be read only once, so apply all the filters in one pass.
        let wanted = |entry: &Entry| filters.iter().any(|filter| source::matches(filter, entry));
        source
            .each(Filter::default(), |entry, line| {
                if wanted(entry) {
                    print(entry, line)
                }
            })
            .await?;
    } else {
        for filter in filters {
            source.each(filter, &mut print).await?;
        }
    }
    ensure!(
        shown > 0,
        "no entry matches {what:?}; give a seq, a correlation id, a request id, a quote id or an order id"
    );
    Ok(())
}

pub(super) fn summary(entry: &Entry) -> String {
    let amount = entry.amount().map(|amount| amount.to_string()).unwrap_or_default();
    let step = entry.step().map(|step| format!(" (check {step})")).unwrap_or_default();
    let reason = entry.fact("reason").unwrap_or_default();
    plain(
        format!("{:>4}  {}  {:<22}  {amount:>11}  {reason}{step}", entry.seq, entry.at, entry.kind)
            .trim_end(),
    )
}

fn details(entry: &Entry) -> String {
    let own = [
        ("correlation_id", entry.correlation_id.to_string()),
        ("signer", entry.signer.clone()),
        ("hash", entry.hash.to_string()),
    ];
    let facts = entry.facts.iter().map(|(name, value)| (name.as_str(), text(value)));
    facts.chain(own).fold(summary(entry) + "\n", |all, (name, value)| {
        all + &plain(&format!("      {name:<19} {value}\n"))
    })
}
