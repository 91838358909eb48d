//! The console's page for one order, and the order's packing slip.

use askama::Template;
use axum::response::Response;
use counterfoil_verify::ledger::EntryType;
use counterfoil_verify::money::Money;
use serde::Deserialize;

use super::line::Line;
use super::visit::{Frame, Visit, render};
use crate::api::common::reply;
use crate::api::common::services::Site;
use crate::model::{Adjustment, Code, LineProgress, Order, Refusal, Shipment, TaxAtRate, tax_by_rate};

const MAX_ENTRIES: u64 = 200;

#[derive(Template)]
#[template(path = "desk/order.html")]
struct OrderPage<'a> {
    site: &'a Site,
    frame: &'a Frame,
    action_id: &'a str,
    order: &'a Order,
    progress: Vec<LineProgress<'a>>,
    history: Vec<Line>,
    done: Option<&'static str>,
    /// The name of the external system in which staff manage this order. `None` if they manage it in this console.
    kept_in: Option<&'static str>,
    problem: Option<&'a Refusal>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Query {
    done: String,
    parcel: Option<usize>,
}

impl Order {
    pub(super) fn money(&self, minor: &u64) -> String {
        Money::new(*minor, self.sale.amount().currency()).map(|money| money.to_string()).unwrap_or_default()
    }

    /// Returns the lines of the shipping address, as on an envelope. The buyer's name is used if the address has none.
    fn address(&self) -> Vec<String> {
        let to = self.session.as_ref().and_then(|session| session.cart.destination.as_ref());
        let mut lines: Vec<_> = to.iter().flat_map(|to| to.lines()).collect();
        let name = self.recipient();
        if to.is_some() && !name.is_empty() && lines.first() != Some(&name) {
            lines.insert(0, name);
        }
        lines
    }

    fn phone(&self) -> Option<&str> {
        let cart = &self.session.as_ref()?.cart;
        let to = cart.destination.as_ref().and_then(|to| to.phone_number.as_ref());
        Some(&to.or(cart.buyer.as_ref().and_then(|buyer| buyer.phone_number.as_ref()))?.0)
    }

    /// Returns the contents of a shipment, as (quantity, title, item id) for each line.
    fn packed_in(&self, shipment: &Shipment) -> Vec<(u32, String, String)> {
        let progress = self.progress();
        let units = self.session.iter().flat_map(|session| session.lines_in(shipment));
        let lines = units.filter_map(|units| {
            Some((units.quantity, progress.iter().find(|line| line.id == units.id)?.line))
        });
        lines.map(|(quantity, line)| (quantity, line.title.clone(), line.item.clone())).collect()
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

    fn shipping(&self) -> Option<&str> {
        Some(&self.order.session.as_ref()?.priced.delivery.as_ref()?.title)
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

    fn can_ship(&self) -> bool {
        self.kept_in.is_none()
            && self.order.why_not_ship().is_none()
            && self.progress.iter().any(|line| line.to_ship() > 0)
    }

    fn can_cancel(&self) -> bool {
        self.kept_in.is_none()
            && self.order.session.is_some()
            && self.order.shipments().is_empty()
            && !self.order.is_canceled()
    }

    fn authorization(&self) -> String {
        let facts = &self.order.sale.attempt.details.call.facts;
        let issuer = facts.mandate_issuer.as_deref().unwrap_or("an authority");
        match facts.mandate_format.as_deref().unwrap_or_default() {
            "person" => "A person paid on the payment page. There was no mandate.".into(),
            "platform" => format!("{issuer} bought it on its own word. There was no mandate."),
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
    let done = match done.as_str() {
        "ship" => Some("The parcel is recorded."),
        "track" => Some("The tracking is corrected."),
        "deliver" => Some("It is marked as delivered."),
        "refund" => Some("The refund is made."),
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
        action_id,
        progress: order.progress(),
        kept_in,
        order: &order,
        history,
        done,
        problem,
    })
}

#[derive(Template)]
#[template(path = "desk/slip.html")]
struct Slip<'a> {
    site: &'a Site,
    frame: &'a Frame,
    order: &'a Order,
    parcel: Option<usize>,
    lines: Vec<(u32, String, String)>,
}

/// Renders the packing slip for one parcel, or for everything left to ship if the query names no parcel. The slip has
/// no prices, because the order may be a gift.
pub(super) async fn slip(visit: Visit) -> Result<Response, Refusal> {
    let order = visit.services.orders.find(visit.name()).await?;
    let Query { parcel, .. } = reply::query(&visit.uri)?;
    let lines = match parcel.map(|number| order.shipments().get(number.wrapping_sub(1))) {
        Some(shipment) => {
            order.packed_in(shipment.ok_or_else(|| Code::NotFound.because("The order has no such parcel."))?)
        }
        None => {
            let left = order
                .progress()
                .into_iter()
                .filter(|line| line.to_ship() > 0 && order.why_not_ship().is_none());
            left.map(|line| (line.to_ship(), line.line.title.clone(), line.line.item.clone())).collect()
        }
    };
    render(&Slip { site: &visit.services.site, frame: &visit.frame, order: &order, parcel, lines })
}
