//! The `ledger` command, which lists, sums, exports and verifies ledger entries.

mod export;
mod receipt;
mod source;
mod summary;
mod verify;

use std::time::Duration;

use anyhow::{bail, ensure};
use clap::builder::PossibleValuesParser;
use counterfoil_verify::ledger::{Entry, EntryType};

use super::common::{RangeFlags, when};
use super::describe::text;
use super::{Common, Ending, plain};
use crate::model::{Brief, Code, Filter, Range};
use source::Place;

pub(super) use source::Source;
pub(super) use verify::{audit, read_bundle, read_policy};

#[derive(clap::Subcommand)]
pub(super) enum Ledger {
    /// List the ledger's entries, one per line, oldest first
    List {
        #[command(flatten)]
        filters: Box<Filters>,
        /// Only entries after this sequence number
        #[arg(long, default_value_t = 0, value_name = "SEQ")]
        after: u64,
        /// List at most this many entries [default: all]
        #[arg(long, value_name = "N")]
        limit: Option<u64>,
        /// Keep printing new entries
        #[arg(long, conflicts_with = "file")]
        follow: bool,
        #[command(flatten)]
        place: Place,
    },
    /// Count calls, sales, refusals and money, by buyer, issuer, reason, check, day or hour
    Summary {
        #[command(flatten)]
        options: summary::Options,
        #[command(flatten)]
        filters: Box<Filters>,
        #[command(flatten)]
        place: Place,
    },
    /// Show one ledger entry in full, or all the entries of a transaction
    Show {
        /// An entry's sequence number; a correlation, request, quote or order id; or, in the local store, a payment
        /// intent id
        #[arg(required_unless_present = "order")]
        what: Option<String>,
        /// Show the entries of the order with this number, from the local store
        #[arg(long, value_name = "NUMBER", conflicts_with_all = ["what", "url", "file"])]
        order: Option<String>,
        #[command(flatten)]
        place: Place,
    },
    /// Write the ledger to standard output. Only an export with no filter and no period can be verified
    Export {
        #[command(flatten)]
        filters: Box<Filters>,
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
    /// Only the entries of this buyer or platform, named by its domain
    #[arg(long, value_name = "DOMAIN")]
    buyer: Option<String>,
    /// Only the entries of the agent whose key has this JWK thumbprint
    #[arg(long, value_name = "THUMBPRINT", allow_hyphen_values = true)]
    agent_key: Option<String>,
    /// Only the entries of purchases under this issuer's mandates
    #[arg(long, value_name = "URL")]
    issuer: Option<String>,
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
    /// Only the entries of the API call with this request id, which may be the caller's own Request-Id
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
    /// Only entries about the quote or the order with this id
    #[arg(long, value_name = "ID")]
    quote_id: Option<String>,
    #[command(flatten)]
    range: RangeFlags,
    /// Like --to, but the day, month or time itself is left out
    #[arg(long, value_parser = when, value_name = "WHEN", conflicts_with = "to")]
    until: Option<String>,
}

impl Filters {
    /// Opens the ledger at `place`, and returns it with the filter that these flags describe.
    async fn open(self, place: Place, common: &Common) -> anyhow::Result<(Source, Filter)> {
        let filter = Filter {
            buyer: self.buyer,
            agent_key: self.agent_key,
            issuer: self.issuer,
            kind: self.kind,
            reason: self.reason,
            exercise: self.exercise,
            correlation_id: self.correlation_id,
            request_id: self.request_id,
            quote_id: self.quote_id,
            ..Filter::default()
        };
        let mut source = place.open(common).await?;
        if matches!(source, Source::File { .. }) && !common.json {
            eprintln!("This does not verify the file. `counterfoil ledger verify --file` does.");
        }
        let period = source.limit_to(Range { until: self.until.unwrap_or_default(), ..self.range.into() })?;
        Ok((source, filter.normalized().during(period)))
    }
}

impl Ledger {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        match self {
            Self::List { filters, after, limit, follow, place } => {
                let (source, filter) = filters.open(place, common).await?;
                list(source, Filter { after, limit, ..filter }, follow, common).await?
            }
            Self::Summary { options, filters, place } => {
                let (source, filter) = filters.open(place, common).await?;
                summary::run(source, filter, options, common).await?
            }
            Self::Show { what, order, place } => {
                let source = place.open(common).await?;
                let what = match (order, &source) {
                    (Some(number), Source::Store(app)) => {
                        app.services.orders.find(&number).await?.sale.order_id().to_string()
                    }
                    _ => what.unwrap_or_default(),
                };
                show(source, what, common).await?
            }
            Self::Export { filters, format, policy, place } => {
                let (source, filter) = filters.open(place, common).await?;
                export::run(source, filter, format, policy.as_deref().map(read_policy).transpose()?).await?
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
    let mut is_empty = true;
    loop {
        let print = |entry: &Entry, line: &str| {
            is_empty = false;
            if common.json { say!("{line}") } else { say!("{}", with_buyer_and_cause(entry)) }
        };
        filter = source.each(filter, print).await?;
        if !follow || filter.limit == Some(0) {
            if is_empty && !common.json {
                eprintln!("No entry matches.");
            }
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

async fn show(mut source: Source, what: String, common: &Common) -> anyhow::Result<()> {
    let none = Filter::default();
    let id = Some(crate::model::id::recorded_id(&what).to_string());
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
        let wanted = |line: &str| {
            serde_json::from_str(line)
                .is_ok_and(|brief: Brief| filters.iter().any(|filter| brief.matches(filter)))
        };
        source
            .each(Filter::default(), |entry, line| {
                if wanted(line) {
                    print(entry, line)
                }
            })
            .await?;
    } else {
        // A caller may send the same id as its correlation id and its Request-Id.
        let mut seen = std::collections::HashSet::new();
        for filter in filters {
            source
                .each(filter, |entry, line| {
                    if seen.insert(entry.seq) {
                        print(entry, line)
                    }
                })
                .await?;
        }
    }
    ensure!(
        shown > 0,
        "no entry matches {what:?}; give a seq, a correlation id, a request id, a quote id or an order id. In the seller's folder, --order takes an order's number"
    );
    Ok(())
}

/// Formats an entry as a short line: its number, time, type, amount and reason.
pub(super) fn headline(entry: &Entry) -> String {
    line(entry, "")
}

fn with_buyer_and_cause(entry: &Entry) -> String {
    let key = entry.fact("agent_key").map(|key| format!("key {key}"));
    let buyer = entry.buyer().map(str::to_owned).or(key).unwrap_or_default();
    let cause = entry.fact("reason").and(entry.fact("cause")).map(|cause| format!(": {cause}"));
    line(entry, &format!("{buyer:<20}  ")) + &plain(&cause.unwrap_or_default())
}

fn line(entry: &Entry, buyer: &str) -> String {
    let Entry { seq, at, kind, .. } = entry;
    let amount = entry.amount().map(|amount| amount.to_string()).unwrap_or_default();
    let step = entry.step().map(|step| format!(" (check {step})")).unwrap_or_default();
    let reason = entry.fact("reason").unwrap_or_default();
    plain(format!("{seq:>4}  {at}  {kind:<22}  {amount:>11}  {buyer}{reason}{step}").trim_end())
}

fn details(entry: &Entry) -> String {
    let own = [
        ("correlation_id", entry.correlation_id.to_string()),
        ("signer", entry.signer.clone()),
        ("hash", entry.hash.to_string()),
    ];
    let facts = entry.facts.iter().map(|(name, value)| (name.as_str(), text(value)));
    facts.chain(own).fold(headline(entry) + "\n", |all, (name, value)| {
        all + &plain(&format!("      {name:<19} {value}\n"))
    })
}
