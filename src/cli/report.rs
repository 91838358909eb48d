//! The `report` command, which prints sales, refunds and tax for a period.

use jiff::Timestamp;
use serde_json::json;

use super::{Common, Ending, operator};
use crate::app::App;
use crate::orders::ReportRow;

#[derive(clap::Args)]
pub(super) struct Report {
    #[command(flatten)]
    period: operator::Period,
    /// The output format. Unlike table, csv has no row of totals
    #[arg(long, default_value = "table", value_parser = ["table", "csv"])]
    format: String,
}

impl Report {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let config = common.config()?;
        let (from, to) = self.period.bounds(&config.timezone());
        let from = from.unwrap_or(Timestamp::UNIX_EPOCH);
        let to = to.unwrap_or(Timestamp::MAX);
        anyhow::ensure!(from <= to, "--from is later than --to");
        let rows = App::open_existing(&config).await?.services.orders.report(from, to).await?;
        let totals = ReportRow::totals(&rows);
        let text = match self.format.as_str() {
            "csv" => ReportRow::csv(&rows).trim_end().into(),
            _ if rows.is_empty() => "No money moved in this period.".into(),
            _ => {
                let lines = [ReportRow::COLUMNS.map(String::from).to_vec()]
                    .into_iter()
                    .chain(rows.iter().chain(&totals).map(ReportRow::cells));
                let aligned = |cells: Vec<String>| {
                    cells
                        .iter()
                        .enumerate()
                        .map(|(at, cell)| format!("{cell:>0$}", if at < 3 { 8 } else { 13 }))
                        .collect::<String>()
                };
                lines.map(aligned).collect::<Vec<_>>().join("\n")
            }
        };
        common.report(&json!({"rows": rows, "totals": totals}), text);
        Ok(Ending::Done)
    }
}
