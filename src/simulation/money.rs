//! Checks that all money that the payment processor has charged, is holding or should refund is either accounted for or
//! named in an alert.

use super::cluster::Cluster;
use super::operator::Operator;
use super::pages::payment_of;
use super::world::PageStatus;
use crate::model::id::{AttemptId, PaymentId};
use crate::model::{AdjustmentState, AlertKind, OrderFilter};

/// Asserts that the seller raises an alert for each of these: a charge with no order, an uncaptured authorization and
/// an owed refund. The facts come from the payment processor's records and from what the operator was told, and not
/// from the seller's own totals.
pub async fn check(cluster: &Cluster<'_>, operator: &Operator) {
    let app = cluster.any_instance().app;
    let alerts = app.services.alerts.list().await.unwrap();
    let orders =
        app.services.orders.list(OrderFilter { limit: 200, ..OrderFilter::default() }).await.unwrap().orders;
    let world = &mut *cluster.world.lock();
    let is_listed = |payment: &PaymentId, attempt: &AttemptId| {
        alerts.iter().any(|alert| {
            alert.payment_intent.as_ref() == Some(payment) || alert.attempt_id.as_ref() == Some(attempt)
        })
    };
    let listed_as_owed = |payment: &PaymentId| {
        let owed = alerts.iter().filter(|alert| {
            alert.kind == AlertKind::RefundOwed && alert.payment_intent.as_ref() == Some(payment)
        });
        owed.map(|alert| alert.amount.unwrap().minor()).sum::<u64>()
    };

    for made in world.payments.iter().filter(|made| made.is_charged) {
        let kept = made.amount - world.refunded(&made.id);
        let Some(order) = orders.iter().find(|order| order.sale.proof.payment == made.id) else {
            assert!(kept == 0 || is_listed(&made.id, &made.key), "{} has no order and no alert", made.id);
            continue;
        };
        // The seller cannot learn a refund's outcome while its API key is for another account.
        if made.account != world.account || world.has_back_office {
            continue;
        }
        assert!(
            !order.is_canceled() || listed_as_owed(&made.id) >= kept,
            "{} is canceled, and {kept} is owed",
            made.id
        );
        let last = world.refunds.iter().rfind(|refund| refund.payment == made.id);
        let has_failed = last.is_some_and(|refund| refund.state == AdjustmentState::FailedOrWon);
        assert!(
            !has_failed || kept == 0 || listed_as_owed(&made.id) > 0,
            "the failed refund of {} has no alert",
            made.id
        );
    }
    for (number, page) in
        world.pages.iter().enumerate().filter(|(_, page)| page.state == PageStatus::Authorized)
    {
        assert!(is_listed(&payment_of(number), &page.key), "page {number} is left authorized, with no alert");
    }
    let in_doubt = &*operator.told_unknown.borrow() - &*operator.told_not_made.borrow();
    for (payment, amount) in in_doubt.iter().map(|number| operator.refunds.borrow()[*number].clone()) {
        let paid = world.payments.iter().find(|made| made.id == payment).unwrap().amount;
        let since = || world.refunds.iter().filter(|made| made.payment == payment);
        // A rollback loses the refund request itself. Any refund that is at least as large also satisfies it.
        let is_settled = cluster.rollbacks.get() > 0
            || world.refunded(&payment) == paid
            || since().any(|made| made.amount.minor() >= amount);
        assert!(is_settled || listed_as_owed(&payment) > 0, "the refund {amount} of {payment} was dropped");
    }
    for alert in &alerts {
        world.note(&format!("alert {}", alert.kind), alert.since);
    }
}
