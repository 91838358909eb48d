//! The `report` command, which prints sales, refunds and tax for a period.

use serde_json::json;

use super::common::{Common, Ending, RangeFlags, table};
use crate::app::App;
use crate::orders::ReportRow;

#[derive(clap::Args)]
pub(super) struct Report {
    #[command(flatten)]
    period: RangeFlags,
    /// The output format. Unlike table, csv has no row of totals
    #[arg(long, default_value = "table", value_parser = ["table", "csv"])]
    format: String,
}

impl Report {
    pub async fn run(self, common: &Common) -> anyhow::Result<Ending> {
        let services = App::open_existing(&common.config()?).await?.services;
        let rows = services.orders.report(services.period(&self.period.into())?).await?;
        let totals = ReportRow::totals(&rows);
        let text = match self.format.as_str() {
            "csv" => ReportRow::csv(&rows).trim_end().into(),
            _ if rows.is_empty() => "No money moved in this period.".into(),
            _ => {
                let lines = [ReportRow::COLUMNS.map(String::from).to_vec()]
                    .into_iter()
                    .chain(rows.iter().chain(&totals).map(ReportRow::cells));
                let lines =
                    lines.map(|cells| cells.into_iter().take(ReportRow::columns_in_use(&rows)).collect());
                table(&lines.collect::<Vec<_>>(), 3)
            }
        };
        common.report(&json!({"rows": rows, "totals": totals}), text);
        Ok(Ending::Done)
    }
}
