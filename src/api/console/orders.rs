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

/// The parameter that ticks every order on the page, as the pages have no scripts to do so.
const ALL: &str = "all=1";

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
    /// Whether each row starts ticked. `None` unless the rows are orders to ship.
    picking: Option<bool>,
    /// The query string of this page with the ticks the other way.
    same: String,
    /// The query string of the next page, if there is one.
    next: Option<String>,
    outcome: Option<Shipped>,
}

/// What came of recording many parcels.
#[derive(Default)]
struct Shipped {
    shipped: usize,
    problems: Vec<String>,
}

pub(super) async fn page(visit: Visit) -> Result<Response, Refusal> {
    let text = visit.uri.query().unwrap_or_default();
    let rest = text.split('&').filter(|pair| *pair != ALL).collect::<Vec<_>>().join("&");
    let query = reply::query(&format!("/?{rest}").parse().map_err(Refusal::invalid)?)?;
    show(&visit, &query, rest != text, None).await
}

async fn show(
    visit: &Visit,
    query: &OrderQuery,
    is_ticked: bool,
    outcome: Option<Shipped>,
) -> Result<Response, Refusal> {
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
        picking: can_pick.then_some(is_ticked),
        same: if is_ticked { link(&query.after) } else { format!("{}&{ALL}", link(&query.after)) },
        next: page.next.as_ref().map(|last| link(last.as_str())),
        query,
        page,
        outcome,
    })
}

/// Returns the ids of the orders that are ticked or have a tracking number.
pub(super) fn picked(visit: &Visit) -> Result<Vec<&str>, Refusal> {
    let rows = visit.fields_starting("pick:").chain(visit.fields_starting("tracking:"));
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
        let action = Action::Change(Change::Ship(Vec::new(), tracking));
        match orders.act(order, &action, &id, &visit.call(action.operation())).await {
            Ok(_) => outcome.shipped += 1,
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
    show(&visit, &queue, false, Some(outcome)).await
}
