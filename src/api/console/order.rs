//! The console's page for one order.

use askama::Template;
use axum::response::Response;
use counterfoil_verify::ledger::EntryType;
use counterfoil_verify::money::Money;
use serde::Deserialize;

use super::line::Line;
use super::visit::{Frame, Visit, render};
use crate::api::common::reply;
use crate::api::common::services::Site;
use crate::model::{
    Adjustment, LineProgress, Order, OrderFilter, OrderState, Refusal, Shipment, TaxAtRate, Text, tax_by_rate,
};

const MAX_ENTRIES: u64 = 200;

#[derive(Template)]
#[template(path = "desk/order.html")]
struct OrderPage<'a> {
    site: &'a Site,
    frame: &'a Frame,
    visit: &'a Visit,
    action_id: &'a str,
    /// The most urgent other order to ship, offered once this one has nothing left.
    next: Option<Order>,
    order: &'a Order,
    progress: Vec<LineProgress<'a>>,
    history: Vec<Line>,
    done: Option<&'a str>,
    /// `None` if staff manage this order in this console.
    kept_in: Option<crate::orders::KeptIn>,
    problem: Option<&'a Refusal>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Query {
    done: String,
    format: String,
}

impl Order {
    pub(super) fn money(&self, minor: &u64) -> String {
        Money::new(*minor, self.sale.amount().currency()).map(|money| money.to_string()).unwrap_or_default()
    }
}

impl OrderPage<'_> {
    fn totals(&self) -> Vec<(String, String)> {
        let Some(priced) = self.order.session.as_ref().map(|session| &session.priced) else {
            return vec![("Total".into(), self.order.sale.amount().to_string())];
        };
        priced
            .totals()
            .into_iter()
            .map(|total| (total.label.into(), priced.amount_text(total.amount)))
            .collect()
    }

    fn taxes(&self) -> Vec<TaxAtRate> {
        self.order.session.iter().flat_map(|session| tax_by_rate(&session.priced.shares)).collect()
    }

    /// Whether the form with this action was just refused, so that it is shown open.
    fn was_refused(&self, action: &str) -> bool {
        self.problem.is_some() && self.visit.field("action").starts_with(action)
    }

    /// Returns what was typed in a field if its form was just refused, and otherwise `default`.
    fn typed(&self, action: &str, name: &str, default: impl ToString) -> String {
        if self.was_refused(action) { self.visit.field(name).into() } else { default.to_string() }
    }

    /// Returns the address's fields as (name, label, value), if staff can still correct it.
    fn address_fields(&self) -> Vec<(&'static str, &'static str, String)> {
        let to = self.order.session.as_ref().and_then(|session| session.cart.destination.as_ref());
        let Some(to) =
            to.filter(|_| self.can_ship() && !self.order.is_collected() && self.order.shipments().is_empty())
        else {
            return Vec::new();
        };
        let buyer = self.order.session.as_ref().and_then(|session| session.cart.buyer.as_ref());
        let buyer = buyer.filter(|_| Text::is_blank(&to.first_name) && Text::is_blank(&to.last_name));
        let fields = [
            ("first_name", "First name", buyer.map_or(&to.first_name, |buyer| &buyer.first_name)),
            ("last_name", "Last name", buyer.map_or(&to.last_name, |buyer| &buyer.last_name)),
            ("street_address", "Street and number", &to.street_address),
            ("extended_address", "Second line", &to.extended_address),
            ("postal_code", "Postal code", &to.postal_code),
            ("address_locality", "City", &to.address_locality),
            ("phone_number", "Phone", &to.phone_number),
        ];
        let value =
            |name, text: &Option<Text>| self.typed("address", name, text.as_ref().map_or("", |text| &text.0));
        fields.map(|(name, label, text)| (name, label, value(name, text))).into()
    }

    fn is_staged(&self, dispute: &Adjustment) -> bool {
        let is_staging = |line: &&Line| line.0.is(EntryType::EvidenceStaged);
        self.history
            .iter()
            .filter(is_staging)
            .any(|line| line.0.fact("reversal_id") == Some(dispute.id.as_str()))
    }

    fn link_at_stripe(&self, dispute: &Adjustment) -> String {
        crate::rail::dispute_url(self.order.sale.attempt.details.rail, dispute.id.as_str())
    }

    /// Whether the agent platform that placed the order receives order webhooks, and so may need tracking details.
    /// Google, for example, requires a tracking number and link in a shipment update.
    fn platform_wants_tracking(&self) -> bool {
        self.order.placed().is_some_and(|placed| placed.channel.webhook.is_some())
    }

    /// Returns the value of the refund form's shipping box, which is ticked if the buyer has withdrawn from everything.
    fn shipping_default(&self) -> &'static str {
        let is_all = self.progress.iter().all(|line| line.to_withdraw() == 0);
        if is_all && self.order.state() == OrderState::Withdrawn { "on" } else { "" }
    }

    /// Likewise for the box that restocks, which is ticked if withdrawn goods have never left.
    fn restock_default(&self) -> &'static str {
        if self.order.shipments().is_empty() && self.order.state() == OrderState::Withdrawn {
            "on"
        } else {
            ""
        }
    }

    fn can_ship(&self) -> bool {
        self.kept_in.is_none()
            && self.order.why_not_ship().is_none()
            && self.progress.iter().any(|line| line.to_ship() > 0)
    }

    fn can_deliver(&self) -> bool {
        self.order.why_not_ship().is_none() && self.progress.iter().any(|line| line.to_deliver() > 0)
    }

    fn is_partly_shipped(&self) -> bool {
        !self.order.shipments().is_empty() && self.progress.iter().any(|line| line.to_ship() > 0)
    }

    fn can_cancel(&self) -> bool {
        self.kept_in.is_none()
            && self.order.session.is_some()
            && self.order.shipments().is_empty()
            && !self.order.is_canceled()
            && !self.order.has_open_chargeback()
            && self.order.state() != OrderState::ChargedBack
    }

    fn authorization(&self) -> String {
        let facts = &self.order.sale.attempt.details.call.facts;
        let issuer = facts.mandate_issuer.as_deref().unwrap_or("an authority");
        let host = url::Url::parse(issuer).ok().and_then(|url| url.host_str().map(str::to_owned));
        let issuer = host.as_deref().unwrap_or(issuer);
        match facts.mandate_format.as_deref().unwrap_or_default() {
            "person" => "A person paid on the payment page. There was no mandate.".into(),
            "platform" => format!("{issuer} bought it without a mandate, as you allow it to."),
            "token" => "An operator token of yours bought it. There was no mandate.".into(),
            "ap2" if facts.wallet.is_some() => {
                format!("The buyer's wallet signed AP2 mandates, under a credential from {issuer}.")
            }
            "ap2" => format!("AP2 mandates that {issuer} signed."),
            _ => format!("A mandate that {issuer} signed."),
        }
    }
}

pub(super) async fn page(visit: Visit) -> Result<Response, Refusal> {
    show(&visit, None).await
}

/// Renders the console's page for an order. `problem` is the refusal to show if the operator's action failed.
pub(super) async fn show(visit: &Visit, problem: Option<&Refusal>) -> Result<Response, Refusal> {
    let orders = &visit.services.orders;
    let Query { done, .. } = reply::query(&visit.uri)?;
    let order = orders.find(visit.name()).await?;
    let history = orders.history(&order, MAX_ENTRIES).await?.into_iter().map(Line).collect();
    let kept_in = orders.kept_in(&order).await?;
    let queue =
        OrderFilter { state: Some(OrderState::ToShip), by_urgency: true, limit: 1, ..OrderFilter::default() };
    let is_finished = done == "ship" && order.state() != OrderState::ToShip;
    let next = if is_finished { orders.list(queue).await?.orders.pop() } else { None };
    let refunded = order.adjustments.last().map(|refund| format!("{} is refunded.", refund.amount));
    let done = match done.as_str() {
        "ship" if order.shipments().last().is_some_and(|last| order.is_digital(last)) => {
            Some("The digital goods are delivered.")
        }
        "ship" if order.is_collected() => Some("The order is ready for pickup."),
        "unship" => Some("The parcel is taken back, and its goods are to ship again."),
        "address" => Some("The address is corrected."),
        "close_withdrawal" => Some("The withdrawal is closed."),
        "note" => Some("The note is added."),
        "ship" => Some("The parcel is recorded."),
        "track" => Some("The tracking is corrected."),
        "deliver" => Some("It is marked as delivered."),
        "refund" => refunded.as_deref(),
        "pending" => Some("The refund is on its way. This page shows when it is through."),
        "cancel" => Some("The order is canceled."),
        "stage" => Some("The evidence is saved at Stripe. Read it there, and send it before the deadline."),
        _ => None,
    };
    let site = &visit.services.site;
    let frame = &visit.frame;
    let action_id = visit.action_id();
    render(&OrderPage {
        site,
        frame,
        visit,
        action_id,
        next,
        progress: order.progress(),
        kept_in,
        order: &order,
        history,
        done,
        problem,
    })
}

pub(super) async fn dispute_file(visit: Visit) -> Result<Response, Refusal> {
    let Query { format, .. } = reply::query(&visit.uri)?;
    crate::api::admin::dispute_file(&visit.services, visit.name(), &format).await
}
