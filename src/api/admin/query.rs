//! Query parameters shared by the admin API and the console. An empty parameter does not filter.

use std::sync::Arc;

use axum::response::Response;
use counterfoil_verify::text::quoted;
use serde::Deserialize;

use crate::api::common::download;
use crate::api::common::services::Services;
use crate::model::id::QuoteId;
use crate::model::{Filter, OrderFilter, Period, Range, Refusal};
use crate::orders::Movement;

fn given(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}

/// The period and output format of a report or an export.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(in crate::api) struct ReportQuery {
    pub from: String,
    pub to: String,
    pub format: String,
}

impl ReportQuery {
    pub fn period(&self, services: &Services) -> Result<Period, Refusal> {
        services.period(&Range::new(&self.from, &self.to))
    }

    /// Sends the CSV file of each sale and refund in the period.
    pub fn orders_csv(&self, services: Arc<Services>) -> Result<Response, Refusal> {
        let first = Filter::default().during(self.period(&services)?);
        Ok(download::paged_csv("orders.csv", Movement::CSV_HEADER, first, move |filter| {
            let services = services.clone();
            async move {
                let page = services.orders.movements(filter).await;
                page.map(|(movements, rest)| {
                    (Movement::csv(&movements, &services.site.seller.timezone), rest)
                })
            }
        }))
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(in crate::api) struct OrderQuery {
    pub q: String,
    pub state: String,
    pub from: String,
    pub to: String,
    pub email: String,
    pub id: String,
    pub sort: String,
    pub after: String,
    pub limit: Option<u64>,
}

impl OrderQuery {
    pub fn filter(&self, services: &Services) -> Result<OrderFilter, Refusal> {
        let state = |text: &str| {
            text.parse().map_err(|_| Refusal::invalid(format!("{} is not an order's state", quoted(text))))
        };
        let after = |text| {
            QuoteId::of_purchase(text)
                .ok_or_else(|| Refusal::invalid("after is not a next that this shop gave out"))
        };
        Ok(OrderFilter {
            state: given(&self.state).map(state).transpose()?,
            period: services.period(&Range::new(&self.from, &self.to))?,
            email: given(&self.email).map(Into::into),
            id: given(&self.id).map(Into::into),
            search: given(&self.q).map(Into::into),
            by_urgency: match self.sort.as_str() {
                "" | "newest" => false,
                "urgency" => true,
                _ => return Err(Refusal::invalid("sort must be newest or urgency")),
            },
            after: given(&self.after).map(after).transpose()?,
            limit: self.limit.unwrap_or(50),
        })
    }
}
