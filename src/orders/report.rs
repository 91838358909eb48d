//! The report of sales, refunds and tax by country, region and tax rate.

use std::collections::BTreeMap;

use counterfoil_verify::money::Currency;
use serde::Serialize;

use super::movements::stacked_cells;
use super::{Movement, Orders};
use crate::model::{Filter, Period};
use crate::store;
use crate::util::spreadsheet::{self, inert, major};

/// The sales and refunds for one currency, place and tax rate. Amounts are in minor units.
#[derive(Clone, Serialize)]
pub(crate) struct ReportRow {
    pub currency: Currency,
    pub country: Option<String>,
    pub region: Option<String>,
    pub percent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tax_name: Option<String>,
    /// For a second tax on the same goods, the net amount that it was charged on, less refunds.
    stacked_net: i64,
    #[serde(flatten)]
    pub sums: Sums,
}

/// Each amount includes its tax, unless its name says otherwise.
#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Sums {
    sales: i64,
    sales_tax: i64,
    /// The amount refunded, including lost chargebacks, minus refunds that later failed.
    refunds: i64,
    refunds_tax: i64,
    pub net: i64,
    net_tax: i64,
    net_excl_tax: i64,
}

impl Sums {
    fn add(&mut self, sales: [i64; 2], refunds: [i64; 2]) {
        let sums = [&mut self.sales, &mut self.sales_tax, &mut self.refunds, &mut self.refunds_tax];
        sums.into_iter()
            .zip([sales, refunds].concat())
            .for_each(|(sum, more)| *sum = sum.saturating_add(more));
        self.net = self.sales.saturating_sub(self.refunds);
        self.net_tax = self.sales_tax.saturating_sub(self.refunds_tax);
        self.net_excl_tax = self.net.saturating_sub(self.net_tax);
    }
}

impl Orders {
    /// Returns the sales, refunds and tax for the money that moved in `period`.
    pub async fn report(&self, period: Period) -> store::Result<Vec<ReportRow>> {
        let mut rows = BTreeMap::new();
        let mut rest = Some(Filter::default().during(period));
        while let Some(filter) = rest {
            let movements;
            (movements, rest) = self.movements(filter).await?;
            for movement in movements.into_iter().filter(|movement| movement.gross != 0) {
                let is_sale = movement.is_sale();
                let Movement {
                    currency, country, region, percent, tax_name, gross, tax, stacked_net, ..
                } = movement;
                let key =
                    (currency.code(), country.clone(), region.clone(), tax_name.clone(), percent.clone());
                let row = rows.entry(key).or_insert(ReportRow {
                    currency,
                    country,
                    region,
                    percent,
                    tax_name,
                    stacked_net: 0,
                    sums: Sums::default(),
                });
                row.stacked_net = row.stacked_net.saturating_add(stacked_net);
                if is_sale {
                    row.sums.add([gross, tax], [0; 2])
                } else {
                    row.sums.add([0; 2], [-gross, -tax])
                }
            }
        }
        Ok(rows.into_values().collect())
    }
}

impl ReportRow {
    pub const COLUMNS: [&str; 13] = [
        "currency",
        "country",
        "region",
        "percent",
        "sales_incl_tax",
        "sales_tax",
        "refunds_incl_tax",
        "refunds_tax",
        "net_incl_tax",
        "net_tax",
        "net_excl_tax",
        "tax_name",
        "stacked_net",
    ];

    /// Returns the row's cells in the order of [`Self::COLUMNS`], with amounts in major units.
    pub fn cells(&self) -> Vec<String> {
        let Sums { sales, sales_tax, refunds, refunds_tax, net, net_tax, net_excl_tax } = self.sums;
        let labels = [&self.country, &self.region, &self.percent]
            .map(|text| inert(text.as_deref().unwrap_or_default()));
        let amounts = [sales, sales_tax, refunds, refunds_tax, net, net_tax, net_excl_tax];
        let amounts = amounts.map(|minor| major(minor, self.currency));
        let stacked = stacked_cells(self.tax_name.as_deref(), self.stacked_net, self.currency);
        std::iter::once(self.currency.to_string()).chain(labels).chain(amounts).chain(stacked).collect()
    }

    /// Returns how many of [`Self::COLUMNS`] a table for people needs. The last two are empty unless a tax has a name.
    pub fn columns_in_use(rows: &[Self]) -> usize {
        let is_plain = rows.iter().all(|row| row.tax_name.is_none() && row.stacked_net == 0);
        Self::COLUMNS.len() - if is_plain { 2 } else { 0 }
    }

    /// Sums the report's rows into one row for each currency, with `Total` as its country.
    pub fn totals(rows: &[Self]) -> Vec<Self> {
        let total = |rows: &[Self]| {
            let mut sums = Sums::default();
            for Self { sums: each, .. } in rows {
                sums.add([each.sales, each.sales_tax], [each.refunds, each.refunds_tax]);
            }
            Some(Self {
                currency: rows.first()?.currency,
                country: Some("Total".into()),
                region: None,
                percent: None,
                tax_name: None,
                stacked_net: 0,
                sums,
            })
        };
        rows.chunk_by(|a, b| a.currency == b.currency).filter_map(total).collect()
    }

    pub fn csv(rows: &[Self]) -> String {
        spreadsheet::csv(
            std::iter::once(Self::COLUMNS.map(String::from).to_vec()).chain(rows.iter().map(Self::cells)),
        )
    }
}
