//! The `ledger summary` command, which counts calls, sales, refusals and money.

use clap::builder::{PossibleValuesParser, TypedValueParser as _};

use super::source::{Source, count_file};
use crate::cli::common::{Common, table};
use crate::model::{Counter, Filter, GroupBy, Summary, Summing};

#[derive(clap::Args)]
pub(in crate::cli) struct Options {
    /// What to group by
    #[arg(long, default_value = "day")]
    #[arg(value_parser = PossibleValuesParser::new(GroupBy::ALL.map(GroupBy::name)).try_map(|name| name.parse::<GroupBy>()))]
    by: GroupBy,
    /// The output format. Amounts are decimals in table and csv, and minor units in json
    #[arg(long, default_value = "table", value_parser = ["table", "csv", "json"])]
    format: String,
}

pub(super) async fn run(
    source: Source,
    filter: Filter,
    Options { by, format }: Options,
    common: &Common,
) -> anyhow::Result<()> {
    let summary = match source {
        Source::Store(app) => app.services.ledger.summary(filter, by).await?,
        Source::Url(client, range) => {
            let query = filter.query(range.pairs().chain([("by", by.name())]));
            serde_json::from_str(&client.get_text(&format!("/ledger/summary?{query}")).await?)?
        }
        Source::File { mut rest, .. } => {
            let mut sum = Summing::new(by, jiff::tz::TimeZone::UTC);
            let mut counter = Counter::default();
            let has_live_sales = count_file(&mut rest, |entry, _| {
                if entry.matches(&filter) {
                    sum.add_entry(&mut counter, entry);
                }
                Ok(())
            })?;
            sum.finish(has_live_sales, false)
        }
    };
    match if common.json { "json" } else { &format } {
        "json" => say!("{}", serde_json::to_string(&summary)?),
        "csv" => say!("{}", summary.csv().trim_end()),
        _ => say!("{}", in_words(&summary)),
    }
    Ok(())
}

fn in_words(summary: &Summary) -> String {
    let Summary { by, rows, total, test_sales, test_refusals, timezone } = summary;
    let mut lines = vec![summary.columns().map(String::from).to_vec()];
    for row in rows {
        lines.extend(row.lines(if row.group.is_empty() { by.without_a_value() } else { &row.group }));
    }
    lines.extend(total.lines("Total"));
    let mut text = if rows.is_empty() { "Nothing happened in this period.".into() } else { table(&lines, 1) };
    if matches!(by, GroupBy::Day | GroupBy::Hour) && !rows.is_empty() {
        text += &format!("\nDays are in {timezone}.");
    }
    if test_sales + test_refusals > 0 {
        text += &format!("\nTests are left out: {test_sales} purchase(s) and {test_refusals} refusal(s).");
    }
    text
}
