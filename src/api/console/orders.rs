//! The console page that finds orders and works through their queues.

use askama::Template;
use axum::response::Response;
use strum::IntoEnumIterator as _;

use super::visit::{Frame, Visit, render};
use crate::api::admin::OrderQuery;
use crate::api::common::reply;
use crate::api::common::services::Site;
use crate::model::{Code, OrderFilter, OrderState, Refusal, Tracking};
use crate::orders::{Action, Change, OrderPage};

#[derive(Template)]
#[template(path = "desk/orders.html")]
struct Orders<'a> {
    site: &'a Site,
    frame: &'a Frame,
    action_id: &'a str,
    query: &'a OrderQuery,
    states: Vec<OrderState>,
    queues: Vec<(OrderState, u64)>,
    page: OrderPage,
    /// Whether the rows are orders to ship, which staff can choose.
    picking: bool,
    /// The query string of the next page, if there is one.
    next: Option<String>,
    outcome: Option<Shipped>,
}

/// What came of recording many parcels.
#[derive(Default)]
struct Shipped {
    shipped: Vec<String>,
    problems: Vec<String>,
}

pub(super) async fn page(visit: Visit) -> Result<Response, Refusal> {
    show(&visit, &reply::query(&visit.uri)?, None).await
}

async fn show(visit: &Visit, query: &OrderQuery, outcome: Option<Shipped>) -> Result<Response, Refusal> {
    let services = &visit.services;
    let filter = OrderFilter { by_urgency: query.sort != "newest", ..query.filter(services)? };
    let can_pick = filter.state == Some(OrderState::ToShip) && services.shop.backend.orders().is_none();
    let page = services.orders.list(filter).await?;
    let link = |after: &str| {
        let OrderQuery { q, state, from, to, email, sort, .. } = query;
        let kept = [
            ("q", &**q),
            ("state", state),
            ("from", from),
            ("to", to),
            ("email", email),
            ("sort", sort),
            ("after", after),
        ];
        url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(kept.into_iter().filter(|(_, value)| !value.is_empty()))
            .finish()
    };
    render(&Orders {
        site: &services.site,
        frame: &visit.frame,
        action_id: visit.action_id(),
        states: OrderState::iter().collect(),
        queues: services.orders.queues().await?,
        picking: can_pick,
        next: page.next.as_ref().map(|last| link(last.as_str())),
        query,
        page,
        outcome,
    })
}

/// Returns the ids of the orders that are ticked or have a tracking number, or of all on the page if staff chose that.
pub(super) fn picked(visit: &Visit) -> Result<Vec<&str>, Refusal> {
    let rows = visit
        .fields_starting(if visit.field("all").is_empty() { "pick:" } else { "row:" })
        .chain(visit.fields_starting("tracking:"));
    let ids: std::collections::BTreeSet<_> =
        rows.filter(|(_, value)| !value.is_empty()).map(|(id, _)| id).collect();
    let none = || {
        Code::RequestInvalid.because("No order is chosen.").remedied("Go back, and tick the orders first.")
    };
    (!ids.is_empty()).then(|| ids.into_iter().collect()).ok_or_else(none)
}

/// Records one parcel for each chosen order, with all that is left of it. An order that cannot ship stops no other.
pub(super) async fn ship(visit: Visit) -> Result<Response, Refusal> {
    let orders = &visit.services.orders;
    let given = |name: &str| Some(visit.field(name).to_owned()).filter(|text| !text.is_empty());
    let id = given("id").ok_or_else(|| Refusal::invalid("the form has no id"))?;
    let mut outcome = Shipped::default();
    for order in picked(&visit)? {
        let tracking = Tracking {
            carrier: given("carrier"),
            tracking_number: given(&format!("tracking:{order}")),
            tracking_url: None,
        };
        let is_the_same =
            |(_, number): &(&str, &str)| Some(number.trim()) == tracking.tracking_number.as_deref();
        let is_shared = visit.fields_starting("tracking:").filter(is_the_same).count() > 1;
        let action = Action::Change(Change::Ship(Vec::new(), tracking));
        let acted = match is_shared {
            true => Err(Code::ActionRefused
                .because("Nothing was changed: another order has the same tracking number.")),
            false => orders.act(order, &action, &id, &visit.call(action.operation())).await,
        };
        match acted {
            Ok(acted) => outcome.shipped.push(acted.order.label()),
            Err(refusal) => {
                let name = orders.find(order).await.map_or_else(|_| order.into(), |order| order.label());
                outcome.problems.push(format!("Order {name}. {}", refusal.message));
            }
        }
    }
    if !visit.frame.reads() {
        return outcome
            .problems
            .pop()
            .map_or(Ok(visit.go_to("")), |problem| Err(Code::ActionRefused.because(problem)));
    }
    let queue = OrderQuery { state: OrderState::ToShip.name().into(), ..OrderQuery::default() };
    show(&visit, &queue, Some(outcome)).await
}
