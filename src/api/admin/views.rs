//! The JSON format of a customer data export.

use serde::Serialize;
use serde_json::value::RawValue;

use crate::api::webhooks::MerchantOrder;
use crate::model::Cart;
use crate::orders::CustomerData;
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
