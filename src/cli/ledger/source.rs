//! Reads a ledger from the local store, a running seller or an export file.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read as _};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context as _, ensure};
use counterfoil_verify::ledger::{Entry, EntryType, Policy, Preamble, Signers};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::app::App;
use crate::cli::Common;
use crate::model::{Brief, Filter, Period, Range};
use crate::testkit::{Client, Protocol};

/// How long to wait for outside witnesses to cosign the ledger's signed head (checkpoint). It allows for two
/// submissions to them at the default interval.
const WITNESS_WAIT: Duration = Duration::from_secs(12);
const MAX_LINE_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
pub(in crate::cli) struct Place {
    /// Read the ledger from the running seller at this URL, not from the local store
    #[arg(long, conflicts_with = "file")]
    url: Option<String>,
    /// Read the ledger from this export file, not from the local store
    #[arg(long)]
    file: Option<PathBuf>,
    /// A ledger:read token, for a seller whose ledger is not public
    #[arg(long, env = "COUNTERFOIL_TOKEN", hide_env_values = true)]
    token: Option<String>,
}

/// Where a ledger is read from: the local store, a running seller or an export file.
pub(in crate::cli) enum Source {
    Store(Box<App>),
    /// A running seller, and the period to ask it for. The seller reads the period, in its own time zone.
    Url(Client, Range),
    File {
        first_line: String,
        rest: Box<dyn BufRead + Send>,
    },
}

impl Place {
    pub async fn open(self, common: &Common) -> anyhow::Result<Source> {
        if let Some(url) = self.url {
            let mut client = Client::new(&url, Protocol::Rest)?;
            client.ledger_token = self.token;
            return Ok(Source::Url(client, Range::default()));
        }
        let Some(path) = self.file else {
            return Ok(Source::Store(App::open_existing(&common.config()?).await?.into()));
        };
        let file = File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut rest = Box::new(BufReader::new(encoding_rs_io::DecodeReaderBytes::new(file)));
        let first_line = next_line(&mut rest)?.unwrap_or_default();
        ensure!(
            serde_json::from_str::<Preamble>(&first_line).is_ok(),
            "{} does not start with a bundle, signers and a checkpoint; make it with `counterfoil ledger export`",
            path.display()
        );
        Ok(Source::File { first_line, rest })
    }
}

fn size_of(checkpoint: &str) -> anyhow::Result<u64> {
    checkpoint
        .lines()
        .nth(1)
        .and_then(|size| size.parse().ok())
        .context("the seller's checkpoint has no size")
}

/// Reads the next non-blank line of a ledger export. A corrupt line is returned too, so that verification reports it.
fn next_line(reader: &mut impl BufRead) -> anyhow::Result<Option<String>> {
    let mut line = Vec::new();
    while line.trim_ascii().is_empty() {
        line.clear();
        if reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
    }
    Ok(Some(String::from_utf8_lossy(line.trim_ascii()).into()))
}

const UNREADABLE: &str = "an entry cannot be read; `ledger verify` says which";

impl Source {
    /// Returns the period to filter by. An export file has no time zone, so its days are in UTC.
    pub fn limit_to(&mut self, range: Range) -> anyhow::Result<Period> {
        Ok(match self {
            Self::Store(app) => app.services.period(&range)?,
            Self::File { .. } => range.resolve(&jiff::tz::TimeZone::UTC, Timestamp::now())?,
            Self::Url(_, asked) => {
                *asked = range;
                Period::default()
            }
        })
    }

    /// Returns the first line of a ledger export, then a filter for the entries that it covers. The line holds the
    /// seller's root keys, its signing keys and the ledger's signed head (checkpoint).
    ///
    /// With a witness policy, waits up to `WITNESS_WAIT` for a checkpoint that has the required cosignatures and covers
    /// every entry that the ledger had when the call began.
    pub async fn preamble(&self, policy: Option<&Policy>) -> anyhow::Result<(String, Filter)> {
        if let Self::File { first_line, .. } = self {
            return Ok((first_line.clone(), Filter::default()));
        }
        let mut preamble = self.live_preamble().await?;
        let wanted = size_of(&preamble.checkpoint)?;
        let started = Instant::now();
        let meets = |preamble: &Preamble, policy| {
            let signers = Signers::verify(&preamble.bundle, None, &preamble.signers);
            signers.is_ok_and(|signers| {
                signers.witnessed(&preamble.checkpoint, policy, Timestamp::now()).is_ok()
            })
        };
        while policy.is_some_and(|policy| !meets(&preamble, policy)) && started.elapsed() < WITNESS_WAIT {
            tokio::time::sleep(Duration::from_millis(250)).await;
            let newest = match self {
                Self::Store(app) => app.services.ledger.witnessed_checkpoint().await?,
                Self::Url(client, _) => client.get_text("/ledger/checkpoint/witnessed").await.ok(),
                Self::File { .. } => None,
            };
            if let Some(checkpoint) = newest
                .filter(|note| *note != preamble.checkpoint && size_of(note).is_ok_and(|size| size >= wanted))
            {
                preamble = Preamble { checkpoint, ..self.live_preamble().await? };
            }
        }
        let before = Some(size_of(&preamble.checkpoint)?.saturating_add(1));
        Ok((serde_json::to_string(&preamble)?, Filter { before, ..Filter::default() }))
    }

    /// Fetches the ledger's signed head (checkpoint), the signing keys and the root keys (trust bundle). Each is read
    /// after the parts that it must vouch for, so that a key change between the reads does no harm.
    async fn live_preamble(&self) -> anyhow::Result<Preamble> {
        Ok(match self {
            Self::File { first_line, .. } => serde_json::from_str(first_line)?,
            Self::Store(app) => app.services.ledger.preamble(Timestamp::now()).await?,
            Self::Url(client, _) => Preamble {
                checkpoint: client.get_text("/ledger/checkpoint").await?,
                signers: serde_json::from_value(client.get("/ledger?limit=1").await?["signers"].take())?,
                bundle: client.get("/.well-known/spiffe-bundle.json").await?,
            },
        })
    }

    /// Returns the next page of entry lines, and advances `filter` past them. An empty page means the end. Lines from
    /// an export file are returned unfiltered.
    pub async fn next(&mut self, filter: &mut Filter) -> anyhow::Result<Vec<String>> {
        let page = Filter { limit: Some(Filter::MAX_LIMIT), ..filter.clone() };
        let numbered = match self {
            Self::File { rest, .. } => {
                return std::iter::from_fn(|| next_line(rest).transpose())
                    .take(Filter::MAX_LIMIT as usize)
                    .collect();
            }
            Self::Store(app) => app.services.ledger.lines(page).await?,
            Self::Url(client, range) => remote_page(client, &page.query(range.pairs())).await?,
        };
        if let Some((last, _)) = numbered.last() {
            ensure!(*last > filter.after, "the seller's pages do not advance");
            filter.after = *last;
        }
        Ok(numbered.into_iter().map(|(_, line)| line).collect())
    }

    /// Calls `visit` with each matching entry and its raw line, up to the filter's limit. Returns the filter to resume
    /// from.
    pub async fn each(
        &mut self,
        mut filter: Filter,
        mut visit: impl FnMut(&Entry, &str),
    ) -> anyhow::Result<Filter> {
        while filter.limit != Some(0) {
            let wanted = filter.clone();
            let lines = self.next(&mut filter).await?;
            if lines.is_empty() {
                break;
            }
            for line in lines {
                let is_filtered = !matches!(self, Self::File { .. });
                if filter.limit != Some(0)
                    && (is_filtered
                        || serde_json::from_str::<Brief>(&line).context(UNREADABLE)?.matches(&wanted))
                {
                    visit(&serde_json::from_str(&line).context(UNREADABLE)?, &line);
                    filter.limit = filter.limit.map(|left| left - 1);
                }
            }
        }
        Ok(filter)
    }
}

/// Calls `visit` with every entry of an export file, as it is counted and as it is stored. Returns whether any is a sale
/// with real money.
pub(super) fn count_file(
    lines: &mut impl BufRead,
    mut visit: impl FnMut(&Brief, &str) -> anyhow::Result<()>,
) -> anyhow::Result<bool> {
    let mut tagged_purchases = HashSet::new();
    let mut has_live_sales = false;
    while let Some(line) = next_line(lines)? {
        let entry: Brief = serde_json::from_str(&line).context(UNREADABLE)?;
        let has_tag = entry.facts.claimed_exercise.is_some();
        let quote = entry.facts.quote_id.clone();
        let is_tagged = match Brief::MONEY.into_iter().any(|kind| entry.is(kind)) {
            true => tagged_purchases.contains(&quote),
            false => has_tag,
        };
        if entry.is(EntryType::CheckoutAuthorized) {
            if has_tag {
                tagged_purchases.insert(quote)
            } else {
                tagged_purchases.remove(&quote)
            };
        }
        has_live_sales |= entry.is_live_sale();
        visit(&entry.tagged(is_tagged), &line)?;
    }
    Ok(has_live_sales)
}

async fn remote_page(client: &Client, query: &str) -> anyhow::Result<Vec<(u64, String)>> {
    #[derive(Deserialize)]
    struct Page {
        entries: Vec<Box<RawValue>>,
    }
    #[derive(Deserialize)]
    struct Numbered {
        seq: u64,
    }
    let page: Page = serde_json::from_str(&client.get_text(&format!("/ledger?{query}")).await?)?;
    page.entries
        .iter()
        .map(|raw| Ok((serde_json::from_str::<Numbered>(raw.get())?.seq, raw.get().into())))
        .collect()
}
