//! Handles the console's forms that act on an order, a stuck payment or an alert.

use askama::Template;
use axum::response::Response;
use counterfoil_verify::money::Money;

use super::order;
use super::visit::{Frame, Visit, render};
use crate::api::common::reply;
use crate::api::common::services::Site;
use crate::backend::catalog::price;
use crate::model::{AdjustmentState, Code, Order, RefundRequest, Refusal, Text, Tracking, WantedUnits};
use crate::orders::{Action, AddressCorrection, Change};

pub(super) async fn on_order(visit: Visit) -> Result<Response, Refusal> {
    let orders = &visit.services.orders;
    let order = orders.find(visit.name()).await?;
    if let Some(confirmation) = Confirmation::needed(&visit, &order) {
        return render(&confirmation);
    }
    let act = async {
        let action = read(&visit, &order)?;
        let id = Some(visit.field("id")).filter(|id| !id.is_empty() || visit.field("action") == "resend");
        let id = id.ok_or_else(|| Refusal::invalid("the form has no id"))?;
        let acted = orders.act(visit.name(), &action, id, &visit.call(action.operation())).await?;
        match acted.refund.map(|refund| refund.state) {
            Some(AdjustmentState::FailedOrWon) => {
                Err(Code::ActionRefused.because("The refund failed, so the buyer has not had it."))
            }
            Some(AdjustmentState::Pending) => Ok("pending"),
            _ => Ok(if matches!(action, Action::Refund(_) | Action::ResendRefund) {
                "refund"
            } else {
                visit.field("action")
            }),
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

/// The page that shows the amount of a full refund and asks the merchant to confirm it.
#[derive(Template)]
#[template(path = "desk/refund_all.html")]
struct Confirmation<'a> {
    site: &'a Site,
    frame: &'a Frame,
    action_id: &'a str,
    order: &'a Order,
    amount: Money,
    restock: bool,
}

impl<'a> Confirmation<'a> {
    /// Returns the confirmation page if the merchant pressed the full-refund button and has yet to confirm. A refund
    /// with a typed amount or quantities skips confirmation, even if it covers the whole order.
    fn needed(visit: &'a Visit, order: &'a Order) -> Option<Self> {
        let amount = Money::new(order.refundable(), order.sale.amount().currency()).ok()?;
        let is_asked = visit.field("action") == "refund_all" && visit.field("confirmed").is_empty();
        (is_asked && amount.minor() > 0 && read(visit, order).is_ok()).then(|| Self {
            site: &visit.services.site,
            frame: &visit.frame,
            action_id: visit.action_id(),
            order,
            amount,
            restock: !visit.field("restock").is_empty(),
        })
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
    let amount = amount.transpose().map_err(|why| refused(&format!("The amount {why}.")))?;
    let [restock, shipping] = ["restock", "shipping"].map(|name| given(name).is_some());
    let has_goods = shipping || !lines.is_empty();
    Ok(match visit.field("action") {
        "ship" if lines.is_empty() => return Err(refused("Say how many of each line are in the parcel.")),
        "ship" => Action::Change(Change::Ship(lines, tracking()?)),
        "track" if given("tracking_url").is_none() => {
            Action::Change(Change::TrackWithoutLink(given("parcel"), tracking()?))
        }
        "track" => Action::Change(Change::Track(given("parcel"), tracking()?)),
        "deliver" => Action::Change(Change::Deliver(given("parcel"))),
        "refund" if !has_goods && amount.is_none() => {
            return Err(refused("Give the units or the amount to refund."));
        }
        "refund" if has_goods && amount.is_some() => {
            return Err(refused("Give either units and shipping, or an amount."));
        }
        "refund" => Action::Refund(RefundRequest {
            amount,
            lines,
            restock,
            shipping,
            shipped: given("shipped").map(|choice| choice == "yes"),
            ..RefundRequest::default()
        }),
        "refund_all" if has_goods || amount.is_some() => {
            return Err(refused(
                "You typed units or an amount. Press \"Refund these\", or clear them to refund everything.",
            ));
        }
        // Refund exactly the confirmed amount, so that another refund made meanwhile cannot change what this one pays.
        "refund_all" => {
            let amount = given("confirmed")
                .map(|sum| sum.parse())
                .transpose()
                .map_err(|_| refused("Confirm the sum."))?;
            let all = order.progress().into_iter().filter(|line| restock && line.to_refund() > 0);
            let lines = all.map(|line| WantedUnits { id: line.id, quantity: None }).collect();
            Action::Refund(RefundRequest {
                amount: amount.or(Some(0)),
                lines,
                restock,
                ..RefundRequest::default()
            })
        }
        "unship" => Action::Change(Change::Unship(given("parcel"))),
        "address" => {
            let part = |name| {
                Text::try_from(visit.field(name).to_owned())
                    .map(Some)
                    .map_err(|_| refused("A part of the address is too long."))
            };
            Action::Change(Change::Readdress(AddressCorrection {
                first_name: part("first_name")?,
                last_name: part("last_name")?,
                street_address: part("street_address")?,
                extended_address: part("extended_address")?,
                postal_code: part("postal_code")?,
                address_locality: part("address_locality")?,
                phone_number: part("phone_number")?,
            }))
        }
        "note" => Action::Change(Change::Note(visit.field("note").replace("\r\n", "\n"))),
        "close_withdrawal" => Action::Change(Change::CloseWithdrawals),
        "resend" => Action::ResendRefund,
        "cancel" => Action::Change(Change::Cancel),
        "stage" => Action::StageEvidence,
        _ => return Err(refused("The form names no action.")),
    })
}

pub(super) async fn resolve(visit: Visit) -> Result<Response, Refusal> {
    match visit.services.payments.resolve(visit.name(), &visit.call("payments resolve")).await?.in_words() {
        ("unresolved", why) => Err(Code::ActionRefused
            .because(why)
            .remedied("Its stock stays held until Stripe has answered. Try again later.")),
        (status, _) => Ok(visit.go_to(&format!("?done={status}"))),
    }
}

pub(super) async fn dismiss(visit: Visit) -> Result<Response, Refusal> {
    visit.services.alerts.dismiss(visit.field("id"), visit.call("alerts dismiss")).await?;
    Ok(visit.go_to("?done=dismissed"))
}
