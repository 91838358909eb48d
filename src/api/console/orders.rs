//! The console page that lists and filters orders.

use askama::Template;
use axum::response::Response;
use strum::IntoEnumIterator as _;

use super::visit::{Frame, Visit, render};
use crate::api::admin::OrderQuery;
use crate::api::common::reply;
use crate::api::common::services::Site;
use crate::model::{Order, OrderState, Refusal};
use crate::orders::OrderPage;

#[derive(Template)]
#[template(path = "desk/orders.html")]
struct Orders<'a> {
    site: &'a Site,
    frame: &'a Frame,
    query: &'a OrderQuery,
    states: Vec<OrderState>,
    orders: Vec<Order>,
    /// The query string of the next page of older orders, if there is one.
    older: Option<String>,
}

pub(super) async fn page(visit: Visit) -> Result<Response, Refusal> {
    let query: OrderQuery = reply::query(&visit.uri)?;
    let OrderPage { orders, next } =
        visit.services.orders.list(query.filter(&visit.services.site.seller.timezone)?).await?;
    let older = next.map(|last| {
        let kept =
            [("state", &query.state), ("from", &query.from), ("to", &query.to), ("email", &query.email)];
        url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(kept)
            .append_pair("after", last.as_str())
            .finish()
    });
    render(&Orders {
        site: &visit.services.site,
        frame: &visit.frame,
        query: &query,
        states: OrderState::iter().collect(),
        orders,
        older,
    })
}
