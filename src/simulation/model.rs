//! The invariants that are checked after a simulation, against what the payment processor, the buyers and the webhook
//! receivers saw.
//!
//! The rule that an idempotency key has only one answer is checked in `shop.rs`, as each answer arrives.

use std::collections::BTreeSet;

use counterfoil_verify::ledger::{Entry, EntryType};

use super::back_office;
use super::cluster::Cluster;
use super::desk::{self, Desk};
use super::flights::{Agents, MANDATES};
use super::operator::Operator;
use super::person::People;
use super::shop::{Platform, Request, card};
use super::wallets::{self, Wallets};
use super::world::{RailPayment, World};
use crate::api::ucp::UcpOperation;
use crate::model::id::PaymentId;
use crate::model::{Adjustment, Filter, GroupBy, Order, OrderEvent, OrderFilter};

#[derive(Default)]
pub struct Actors {
    pub agents: Agents,
    pub wallets: Wallets,
    pub platform: Platform,
    pub operator: Operator,
    pub desk: Desk,
    pub people: People,
}

pub async fn check(cluster: &Cluster<'_>, actors: &Actors) {
    let app = cluster.any_instance().app;
    let services = &app.services;
    let entries =
        services.ledger.search(Filter { limit: Some(u64::MAX), ..Filter::default() }, None).await.unwrap();
    let orders =
        services.orders.list(OrderFilter { limit: 200, ..OrderFilter::default() }).await.unwrap().orders;
    let revenue = services.orders.report(Default::default()).await.unwrap();
    services.ledger.count_new_entries().await.unwrap();
    let summary = services.ledger.summary(Filter::default(), GroupBy::Buyer).await.unwrap();
    let report = services.payments.reconcile(Default::default(), false).await.unwrap();
    let mug = services.shop.backend.look_up(&["mug".into()], cluster.now()).await.unwrap();
    assert_eq!(
        services.ledger.backlog(jiff::Timestamp::MAX).await.unwrap().unresolved_payments,
        0,
        "a reservation is left"
    );
    assert!(
        report.missing_from_rail.is_empty()
            && report.recorded.is_empty()
            && report.unfinished_refunds.is_empty(),
        "{}",
        serde_json::json!(report)
    );
    let forgotten: Vec<_> =
        report.missing_from_ledger.into_iter().map(|charge| charge.payment_intent).collect();
    let has_rolled_back = cluster.rollbacks.get() > 0;
    // Find the payments whose attempts a rollback has lost. Their goods may have been shipped, so they stay sold.
    let mut lost_payments = Vec::new();
    let payments = cluster.world.lock().payments.clone();
    for RailPayment { key, id, .. } in payments {
        let is_known = services.orders.store.read(move |db| db.find_attempt(&key)).await.unwrap().is_some();
        lost_payments.extend((!is_known).then_some(id));
    }
    let mut references = Vec::new();
    for quote in orders.iter().map(|order| order.sale.attempt.quote_id.clone()) {
        let backend_order =
            services.orders.store.read(move |db| db.live_backend_order(&quote)).await.unwrap();
        references.extend(
            backend_order.map(|backend_order| backend_order.reference.unwrap().parse::<usize>().unwrap()),
        );
    }

    let world = &mut *cluster.world.lock();
    let charges: Vec<_> = world.payments.iter().filter(|made| made.is_charged).cloned().collect();
    let forgettable = world.payments.get(world.forgettable.clone()).unwrap_or_default();
    assert!(
        forgotten.iter().all(|id| forgettable.iter().any(|made| made.id == *id)),
        "the ledger lacks {forgotten:?}"
    );
    // A payment that was refunded before it could become a sale frees its quote and its mandate.
    let is_sale = |made: &RailPayment| orders.iter().any(|order| order.sale.proof.payment == made.id);
    let kept: Vec<_> =
        charges.iter().filter(|made| made.refunded_outside_at.is_none() || is_sale(made)).cloned().collect();
    nothing_is_paid_twice(&kept);
    for (payment, quote) in actors.agents.receipts.borrow().iter() {
        assert!(
            charges.iter().any(|made| made.id == *payment && made.quote == *quote),
            "a receipt has no charge"
        );
    }
    only_shown_totals_are_charged(&kept, &actors.platform.requests.borrow());
    every_charge_is_one_sale(&charges, &entries, &orders, &forgotten, world);
    each_refund_is_made_once(&actors.operator, &orders, world);
    if world.has_back_office {
        assert_eq!(references.len(), orders.len(), "a sale has no order there");
        back_office::check(&orders, &references, world);
    } else {
        desk::check(&orders, &entries, world);
        let lost = charges.iter().filter(|made| !is_sale(made) && lost_payments.contains(&made.id));
        let lost = lost.flat_map(|made| made.label.units.iter().flatten()).filter(|(item, _)| item == "mug");
        cluster.warehouse.check(
            &orders,
            lost.map(|(_, units)| units.cast_unsigned()).sum(),
            mug[0].variants[0].left.unwrap(),
            world,
        );
    }
    let kept_at_the_rail =
        orders.iter().map(|order| order.sale.amount().minor() - world.refunded(&order.sale.proof.payment));
    let kept_at_the_rail = kept_at_the_rail.sum::<u64>().cast_signed();
    assert_eq!(revenue.iter().map(|row| row.sums.net).sum::<i64>(), kept_at_the_rail, "the report is off");
    assert_eq!(
        summary.total.money.iter().map(|sum| sum.net).sum::<i64>(),
        kept_at_the_rail,
        "the summary is off"
    );
    everyone_is_told(&orders, has_rolled_back, world);
    actors.people.check(&orders, &entries, world);

    assert!(
        entries
            .windows(2)
            .all(|pair| pair[1].previous_hash == Some(pair[0].hash) && pair[1].seq == pair[0].seq + 1)
    );
    for Entry { seq, kind, at, correlation_id, mut facts, .. } in entries {
        // Leave out hashes that depend on signatures, which are random and would make the trace differ between runs.
        facts.retain(|name, _| {
            !matches!(name.as_str(), "quote_hash" | "evidence_hash" | "receipt_hash" | "payment_entry")
        });
        world
            .trace
            .push(format!("{at} entry {seq}: {kind} {correlation_id} {}", serde_json::Value::from(facts)));
    }
}

/// Asserts that each quote was paid at most once, and each buyer's authorization (mandate) was used at most as often as
/// it allows, even across a database rollback.
fn nothing_is_paid_twice(kept: &[RailPayment]) {
    assert_eq!(
        kept.iter().map(|made| &made.quote).collect::<BTreeSet<_>>().len(),
        kept.len(),
        "a quote was paid twice"
    );
    let flights = MANDATES.iter().enumerate().map(|(number, (_, uses))| (format!("mandate{number}"), uses));
    for (mandate, uses) in flights.chain((0..).map(wallets::token_prefix).zip(&wallets::USES)) {
        let paid = kept.iter().filter(|made| made.instrument.starts_with(&mandate)).count();
        assert!(paid as u64 <= *uses, "{mandate} paid {paid} times, and is good for {uses}");
    }
}

/// Asserts that each checkout was charged a total that the agent platform had been shown: either the last one before
/// its request to pay, or one from a concurrent request.
fn only_shown_totals_are_charged(charges: &[RailPayment], requests: &[Request]) {
    let answered = |request: &Request| request.answer.as_ref().map_or(u64::MAX, |answer| answer.at);
    assert!(requests.iter().all(|request| request.answer.is_some()), "a request never gets a final answer");
    for (number, paying) in requests.iter().enumerate() {
        for made in charges.iter().filter(|made| made.instrument == card(number)) {
            let total = |request: &Request| request.answer.as_ref()?.shown;
            let others = || {
                requests.iter().filter(|other| {
                    other.checkout == paying.checkout && other.first_sent != paying.first_sent
                })
            };
            // A restored snapshot that loses only edits is undetectable, and returns a checkout to its earlier terms.
            let rollbacks = |request: &Request| request.answer.as_ref().map(|answer| answer.rollbacks);
            let is_outdated = |old: &Request| {
                others().any(|newer| {
                    total(newer).is_some()
                        && rollbacks(newer) == rollbacks(paying)
                        && answered(old) < newer.first_sent
                        && answered(newer) < paying.first_sent
                })
            };
            let mut in_force =
                others().filter(|other| other.first_sent < answered(paying) && !is_outdated(other));
            // A request's original answer is unknown if a rollback happened before any answer arrived.
            let may_have_shown = |other: &Request| match &other.answer {
                Some(answer) if answer.is_first => answer.shown == Some(made.amount),
                _ => other.operation != UcpOperation::Cancel,
            };
            assert!(
                in_force.any(may_have_shown)
                    || others().any(|other| other.shown_again.contains(&made.amount)),
                "request {number} paid {}, which it was not shown",
                made.amount
            );
            let outcome =
                paying.answer.as_ref().filter(|answer| answer.is_first).map(|answer| answer.outcome.as_str());
            assert!(
                matches!(outcome, None | Some("completed")),
                "request {number} was charged, and was told {outcome:?}"
            );
        }
    }
}

fn every_charge_is_one_sale(
    charges: &[RailPayment],
    entries: &[Entry],
    orders: &[Order],
    forgotten: &[PaymentId],
    world: &World,
) {
    let sales: Vec<_> = entries.iter().filter(|entry| entry.is(EntryType::CheckoutCompleted)).collect();
    let mut accounted = 0;
    for made in charges {
        let ours: Vec<_> =
            sales.iter().filter(|sale| sale.fact("payment_intent") == Some(made.id.as_str())).collect();
        accounted += ours.len();
        match ours[..] {
            [] => assert!(
                forgotten.contains(&made.id) || world.refunded(&made.id) == made.amount,
                "{} is no sale",
                made.id
            ),
            [sale] => {
                assert_eq!(
                    (sale.fact("quote_id"), sale.amount().unwrap().minor()),
                    (Some(made.quote.as_str()), made.amount)
                );
                let is_too_late = made.refunded_outside_at.is_some_and(|at| at < sale.at.parse().unwrap());
                assert!(!is_too_late, "{} became a sale after it was refunded", made.id);
            }
            _ => panic!("{} is two sales", made.id),
        }
    }
    assert_eq!((sales.len(), orders.len()), (accounted, accounted), "a sale has no charge, or no order");
}

fn each_refund_is_made_once(operator: &Operator, orders: &[Order], world: &World) {
    let order_of = |payment: &PaymentId| orders.iter().find(|order| order.sale.proof.payment == *payment);
    for (payment, amount) in operator.refunds.borrow().iter() {
        let made = world
            .refunds
            .iter()
            .filter(|made| made.payment == *payment && made.amount.minor() == *amount && made.withholds())
            .count();
        let has_room = order_of(payment)
            .is_some_and(|order| world.refunded(payment) + amount <= order.sale.amount().minor());
        assert!(
            made == 1 || (made == 0 && !has_room),
            "the refund {amount} of {payment} was made {made} times"
        );
    }
    for Order { sale, adjustments, .. } in orders {
        assert_eq!(
            Adjustment::returned(adjustments),
            world.refunded(&sale.proof.payment),
            "{} has other refunds",
            sale.order_id()
        );
    }
}

/// Asserts that each webhook receiver got an order's `Created` event first, and that the last event it got has the
/// order's final refunded amount.
fn everyone_is_told(orders: &[Order], has_rolled_back: bool, world: &World) {
    for order in orders {
        for is_merchant in [true].into_iter().chain(order.session.as_ref().map(|_| false)) {
            let heard = world.webhooks.iter().filter(|(to, _, told, _)| {
                *to == is_merchant && told.sale.order_id() == order.sale.order_id()
            });
            // A stalled sender can deliver a duplicate late, so a receiver drops any id that it has already seen.
            let mut ids = std::collections::HashSet::new();
            let heard = heard.filter(|(.., id)| ids.insert(id));
            let heard: Vec<_> =
                heard.map(|(_, event, told, _)| (*event, Adjustment::returned(&told.adjustments))).collect();
            assert_eq!(heard.first().map(|(event, _)| *event), Some(OrderEvent::Created), "{heard:?}");
            assert_eq!(heard.last().unwrap().1, Adjustment::returned(&order.adjustments), "{heard:?}");
            assert!(
                has_rolled_back || heard.is_sorted_by_key(|(event, _)| *event == OrderEvent::Updated),
                "{heard:?}"
            );
        }
    }
    let is_charged =
        |payment: &PaymentId| world.payments.iter().any(|made| made.id == *payment && made.is_charged);
    assert!(
        world.webhooks.iter().all(|(.., told, _)| is_charged(&told.sale.proof.payment)),
        "a webhook tells of no charge"
    );
}
