//! The simulated merchant, who changes prices and refunds orders from two terminals, and the seller's background jobs.

use std::cell::RefCell;
use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::cluster::{Cluster, INSTANCES};
use super::person::deliver_an_event;
use super::world::pause;
use crate::app::App;
use crate::model::id::PaymentId;
use crate::model::{AdjustmentState, Call, RefundRequest};
use crate::rail::RefundError;

const POLL: SignedDuration = SignedDuration::from_secs(1);

#[derive(Default)]
pub struct Operator {
    /// The payment and amount of each requested refund. Each amount is unique and also serves as the refund's `--id`,
    /// so the refunds can be told apart in the payment processor's records.
    pub refunds: RefCell<Vec<(PaymentId, u64)>>,
    /// The indexes in `refunds` of the refunds whose outcome the seller reported to the operator as unknown.
    pub told_unknown: RefCell<BTreeSet<usize>>,
    pub told_not_made: RefCell<BTreeSet<usize>>,
}

pub fn call(app: &App) -> Call {
    Call::internal(&app.services.clock, "desk", "cli").by("operator")
}

impl Operator {
    pub async fn refund(&self, cluster: &Cluster<'_>) {
        let charged: Vec<_> = cluster
            .world
            .lock()
            .payments
            .iter()
            .filter(|made| made.is_charged)
            .map(|made| made.id.clone())
            .collect();
        let asked = self.refunds.borrow().len();
        let number = match charged.len() {
            0 => return,
            _ if asked > 0 && cluster.below(2) == 0 => cluster.below(asked),
            sales => {
                self.refunds.borrow_mut().push((charged[cluster.below(sales)].clone(), 400 + asked as u64));
                asked
            }
        };
        let other_terminal = async {
            if cluster.below(2) == 0 {
                pause(&cluster.world).await;
                self.run_refund(cluster, number).await;
            }
        };
        tokio::join!(self.run_refund(cluster, number), other_terminal);
    }

    /// Requests or retries the refund with this index, and returns whether it has been paid to the buyer.
    pub async fn run_refund(&self, cluster: &Cluster<'_>, number: usize) -> bool {
        let (payment, amount) = self.refunds.borrow()[number].clone();
        let app = cluster.any_instance().app;
        let Ok(order) = app.services.orders.find(payment.as_str()).await else { return false };
        let asked = RefundRequest { amount: Some(amount), retry: true, ..RefundRequest::default() };
        let outcome =
            app.services.orders.refunds.refund(&order.sale, &asked, &amount.to_string(), &call(&app)).await;
        let is_done = matches!(&outcome, Ok(Ok(made)) if made.state == AdjustmentState::Done);
        match &outcome {
            Ok(Err(RefundError::Unknown(_))) => drop(self.told_unknown.borrow_mut().insert(number)),
            Ok(Ok(_)) => {}
            _ => drop(self.told_not_made.borrow_mut().insert(number)),
        }
        let outcome = outcome
            .map(|outcome| outcome.map(|made| (made.id, made.state)))
            .map_err(|error| error.to_string());
        cluster.note(
            if is_done { "refunded" } else { "not refunded" },
            format!("{payment} {amount} {outcome:?}"),
        );
        is_done
    }
}

/// Rewrites the product catalog with a different price, and has the seller instances load it one after the other.
pub async fn change_price(cluster: &Cluster<'_>) {
    cluster.warehouse.export_again(&mut cluster.world.lock());
    for number in 0..INSTANCES {
        let app = cluster.instance(number).app;
        cluster.load_catalog(&app);
        pause(&cluster.world).await;
        drop(app.catalog.apply_new_figures().await);
    }
}

pub async fn run_a_job(cluster: &Cluster<'_>) {
    let app = cluster.any_instance().app;
    let now = cluster.now();
    let payments = &app.services.payments;
    match cluster.below(16) {
        0 => drop(payments.reconcile(Default::default(), false).await),
        1 => {
            drop(app.purge().await);
            // Look ahead, so that attempts are packed while buyers are still retrying them.
            drop(app.pack_cold_attempts(now + jiff::SignedDuration::from_hours(1)).await);
        }
        2 => {
            for stuck in payments.stuck().await.unwrap_or_default() {
                drop(payments.resolve(stuck.attempt_id.as_str(), &call(&app)).await);
            }
        }
        3..6 => drop(payments.recover(now, &app.services.tasks).await),
        6 => deliver_an_event(cluster).await,
        7 => drop(payments.poll_adjustments(POLL, now).await),
        12 => drop(app.services.orders.retry_refunds(now).await),
        13 => drop(app.services.alerts.mail_news(now).await),
        14 => drop(payments.follow_strays(now).await),
        15 => {
            payments.check_memory().await;
            drop(payments.note_payments_known(now).await);
            drop(payments.reconcile_daily(now).await);
        }
        8..10 => drop(app.services.shop.poll_hosted_payments(now, &*app.services).await),
        _ => drop(app.outbox.tick(now).await),
    }
}

/// Runs the seller's background jobs over more than two simulated days, with no operator and no random faults.
pub async fn leave_to_the_jobs(cluster: &Cluster<'_>) {
    let app = cluster.any_instance().app;
    let services = &app.services;
    let payments = &services.payments;
    for minutes in [0, 1, 60, 25 * 60, 1, 1, 1, 1, 7 * 60, 25 * 60, 1, 1, 1, 1, 7 * 60] {
        cluster.world.lock().now += SignedDuration::from_mins(minutes);
        let now = cluster.now();
        payments.check_memory().await;
        payments.recover(now, &services.tasks).await.unwrap();
        services.shop.poll_hosted_payments(now, &**services).await.unwrap();
        payments.reconcile_daily(now).await.unwrap();
        // This job fails for a payment in another account, and while the processor refuses to cancel.
        drop(payments.follow_strays(now).await);
        services.orders.retry_refunds(now).await.unwrap();
    }
}
