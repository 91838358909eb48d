//! The forms of an order's page, as actions.

use axum::response::Response;

use super::order;
use super::visit::Visit;
use crate::doors::reply;
use crate::merchant::catalog::price;
use crate::model::{Code, Order, RefundRequest, Refusal, ReversalState, Tracking, WantedUnits};
use crate::orders::{Action, Change};

pub(super) async fn on_order(visit: Visit) -> Result<Response, Refusal> {
    let orders = &visit.services.orders;
    let order = orders.find(visit.name()).await?;
    let act =
        async {
            let action = read(&visit, &order)?;
            let id = Some(visit.field("id")).filter(|id| !id.is_empty() || visit.field("action") == "resend");
            let id = id.ok_or_else(|| Refusal::invalid("the form has no id"))?;
            let acted = orders.act(visit.name(), &action, id, &visit.call(action.operation())).await?;
            match acted.refund.map(|refund| refund.state) {
                Some(ReversalState::Void) => Err(Code::ActionRefused
                    .because("The refund failed at the rail, so the buyer has not had it.")),
                Some(ReversalState::Pending) => Ok("pending"),
                _ => Ok(if matches!(action, Action::Refund(_)) { "refund" } else { visit.field("action") }),
            }
        };
    match act.await {
        Ok(done) => Ok(visit.go_to(&format!("/orders/{}?done={done}", order.sale.order_id()))),
        Err(refusal) if !visit.frame.reads() => Err(refusal),
        Err(refusal) => {
            Ok(reply::with_refusal_headers(refusal.code, order::show(&visit, Some(&refusal)).await?))
        }
    }
}

fn read(visit: &Visit, order: &Order) -> Result<Action, Refusal> {
    let given = |name| Some(visit.field(name)).filter(|text| !text.is_empty()).map(str::to_owned);
    let refused = |why: &str| Code::RequestInvalid.because(format!("Nothing was changed. {why}"));
    let tracking = || {
        let tracking_url = given("tracking_url")
            .map(|url| url.parse())
            .transpose()
            .map_err(|_| refused("The tracking page must start with https://."))?;
        Ok::<_, Refusal>(Tracking {
            carrier: given("carrier"),
            tracking_number: given("tracking_number"),
            tracking_url,
        })
    };
    let mut lines = Vec::new();
    for line in order.progress() {
        let quantity = Some(visit.field(&format!("units:{}", line.id)))
            .filter(|text| !text.is_empty())
            .map_or(Ok(0), str::parse);
        let quantity = quantity.map_err(|_| refused("A quantity must be a whole number."))?;
        lines.extend((quantity > 0).then_some(WantedUnits { id: line.id, quantity: Some(quantity) }));
    }
    let amount = given("amount")
        .map(|text| price::parse(&text, order.sale.amount().currency()).map(|money| money.minor()));
    let (amount, restock) = (
        amount.transpose().map_err(|why| refused(&format!("The amount {why}.")))?,
        given("restock").is_some(),
    );
    Ok(match visit.field("action") {
        "ship" if lines.is_empty() => return Err(refused("Say how many of each line are in the parcel.")),
        "ship" => Action::Change(Change::Ship(lines, tracking()?)),
        "track" => Action::Change(Change::Track(given("parcel"), tracking()?)),
        "deliver" => Action::Change(Change::Deliver(given("parcel"))),
        "refund" if lines.is_empty() && amount.is_none() => {
            return Err(refused("Give the units or the amount to refund."));
        }
        "refund" => Action::Refund(RefundRequest {
            amount,
            lines,
            restock,
            shipped: given("shipped").is_some(),
            ..RefundRequest::default()
        }),
        "refund_all" => Action::Refund(RefundRequest { restock, ..RefundRequest::default() }),
        // Were it gone, a bare request under its id would be for all that is left.
        "resend" if order.unanswered_ids().any(|(id, _)| id == visit.field("id")) => {
            Action::Refund(RefundRequest::default())
        }
        "resend" => return Err(refused("That refund has been answered meanwhile.")),
        "cancel" => Action::Change(Change::Cancel),
        "stage" => Action::StageEvidence,
        _ => return Err(refused("The form names no action.")),
    })
}

pub(super) async fn resolve(visit: Visit) -> Result<Response, Refusal> {
    match visit.services.payments.resolve(visit.name(), &visit.call("payments resolve")).await?.in_words() {
        ("unresolved", why) => Err(Code::ActionRefused
            .because(why)
            .remedied("Its stock stays held until the rail has answered.")),
        (status, _) => Ok(visit.go_to(&format!("?done={status}"))),
    }
}
