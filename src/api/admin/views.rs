//! The files that the admin API and the console give out: a customer's data, and a dispute file.

use axum::response::Response;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::api::common::services::Services;
use crate::api::common::{download, page};
use crate::api::webhooks::MerchantOrder;
use crate::model::{Cart, Refusal};
use crate::orders::CustomerData;
use crate::orders::dispute::DisputePage;
use crate::util::base_url::BaseUrl;

/// A customer data export: all the orders and unpaid checkouts stored for one email address.
#[derive(Serialize)]
pub(crate) struct CustomerView<'a> {
    orders: Vec<Bought<'a>>,
    unsold_checkouts: &'a [Cart],
}

/// An exported order, with its checkout and the signed authorization for the purchase.
#[derive(Serialize)]
struct Bought<'a> {
    #[serde(flatten)]
    order: MerchantOrder<'a>,
    checkout: Option<&'a Cart>,
    evidence: Option<&'a RawValue>,
}

impl<'a> CustomerView<'a> {
    pub fn of(data: &'a CustomerData, url: &BaseUrl) -> Self {
        let orders = data.orders.iter().map(|(order, evidence)| Bought {
            order: MerchantOrder::of(order, None, url),
            checkout: order.session.as_ref().map(|session| &session.cart),
            evidence: evidence.as_deref(),
        });
        Self { orders: orders.collect(), unsold_checkouts: &data.unsold }
    }
}

/// Sends an order's dispute file: the page to print if `format` is `html`, and otherwise the signed JSON.
pub(in crate::api) async fn dispute_file(
    services: &Services,
    name: &str,
    format: &str,
) -> Result<Response, Refusal> {
    let order = services.orders.find(name).await?;
    let file_name = format!("dispute-{}.json", order.label());
    let (file, account) = services.orders.dispute_file(order.sale).await?;
    let policy = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'";
    match format {
        "html" => page::render_under(policy, "no-referrer", &DisputePage { account }),
        "json" | "" => Ok(download::file(&file_name, "application/json", format!("{file:#}\n"))),
        _ => Err(Refusal::invalid("format must be json or html")),
    }
}
