//! Putting a purchase's evidence in its dispute at the rail. A person reads it there, and sends it.

use super::review::review;

use crate::model::{Code, Order, Refusal, Shipment};
use crate::orders::service::Orders;
use crate::rail::DisputeEvidence;

/// Gives the dispute's id.
pub(in crate::orders) async fn stage(orders: &Orders, order: &Order) -> Result<String, Refusal> {
    let refused = |why: String| Code::ActionRefused.because(format!("Nothing was staged: {why}."));
    let dispute = order.open_dispute().ok_or_else(|| refused("the order has no open dispute".into()))?;
    orders.refunds.check_rail(&order.sale)?;
    let file = orders.dispute_file(order.sale.clone()).await;
    let account = file
        .and_then(|file| review(&file, None, None, orders.clock.now()))
        .map_err(|error| refused(format!("{error:#}")))?;

    let (session, shipments) = (order.session.as_ref(), order.shipments());
    let to = session
        .filter(|session| session.priced.delivery.is_some())
        .and_then(|session| session.cart.destination.as_ref());
    let listed = |part: fn(&Shipment) -> &Option<String>| {
        shipments.iter().filter_map(|each| part(each).as_deref()).collect::<Vec<_>>().join(", ")
    };
    let lines = session
        .iter()
        .flat_map(|session| &session.priced.lines)
        .map(|line| format!("{} × {}", line.quantity, line.title));
    let evidence = DisputeEvidence {
        account: account.in_words(),
        products: lines.collect::<Vec<_>>().join("\n"),
        email: session.and_then(|session| session.cart.email()).unwrap_or_default().into(),
        address: to.iter().flat_map(|to| to.lines()).collect::<Vec<_>>().join("\n"),
        carriers: listed(|shipment| &shipment.tracking.carrier),
        tracking_numbers: listed(|shipment| &shipment.tracking.tracking_number),
        shipped_on: shipments
            .first()
            .map(|first| crate::clock::day(first.occurred_at).to_string())
            .unwrap_or_default(),
    };
    orders.refunds.rail.stage_evidence(&dispute.id, &evidence).await.map_err(|why| {
        Code::RailUnavailable
            .because(format!("The evidence may not be staged: {why}."))
            .remedied("Repeat this later.")
    })?;
    Ok(dispute.id.clone())
}
