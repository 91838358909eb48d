//! Plays one seed: rounds in which all actors run at once under faults, then a fault-free period in which all pending
//! work must finish.

use futures_util::future::join_all;
use jiff::SignedDuration;

use super::cluster::{Cluster, INSTANCES, Setup};
use super::model::{self, Actors};
use super::world::{Shared, pause};
use super::{back_office, money, operator};
use crate::model::{AdjustmentState, OrderFilter};
use crate::store::Sqlite;

const ROUNDS: usize = 6;

/// The workloads that a simulation run chooses from. Each lists relative weights, in this order: purchases with a
/// mandate, agent platform checkouts, price changes, staff actions, background jobs and people paying. Uneven weights
/// let some runs test one area deeply.
const MIXES: [[usize; 6]; 6] = [
    [6, 0, 0, 2, 2, 0],
    [0, 12, 2, 0, 2, 0],
    [0, 8, 1, 3, 2, 0],
    [3, 6, 1, 2, 2, 2],
    [0, 8, 1, 0, 2, 8],
    [0, 4, 1, 1, 3, 8],
];

/// The workload for runs in which the merchant has its own order system, whose staff act in place of the seller's. The
/// relative weights are, in order: purchases with a mandate, agent platform checkouts, price changes, staff actions,
/// background jobs and people paying.
const BACK_OFFICE_MIX: [usize; 6] = [0, 8, 1, 5, 1, 2];

pub fn play(setup: &Setup, world: &Shared) {
    Cluster::run(setup, world, async |cluster| {
        let actors = Actors::default();
        let has_back_office = world.lock().has_back_office;
        let mix = if has_back_office { BACK_OFFICE_MIX } else { MIXES[cluster.below(MIXES.len())] };
        // Idempotency keys are remembered for two days, so allow at most one long gap.
        let long_gap = cluster.below(2 * ROUNDS);
        let backup_at = cluster.below(3 * ROUNDS);
        let rollback_at = backup_at + 1 + cluster.below(2);
        let is_snapshot = cluster.below(2) == 0;
        // A payment that a rollback loses can be found only in the account that it was paid into. So a seed has a
        // rollback or a change of account, but never both.
        let may_change_account = backup_at >= ROUNDS && !has_back_office;
        let new_account_at = Some(cluster.below(3 * ROUNDS)).filter(|_| may_change_account);
        let refusing_from = cluster.below(3 * ROUNDS);
        let mut backup = None;
        for round in 0..ROUNDS {
            cluster.world.lock().is_refusing = round >= refusing_from && !has_back_office;
            if new_account_at == Some(round) {
                cluster.note("new account", "");
                cluster.world.lock().accounts = 2;
                cluster.use_account(1);
            }
            // Seeds with a back end have no rollback, since its lost orders are left to `reconcile` and a person.
            if round == backup_at && !has_back_office {
                backup = cluster.database.copy();
                let world = &mut *cluster.world.lock();
                world.forgettable.start = world.payments.len();
                world.is_past_backup = true;
            }
            match backup.as_ref().filter(|_| round == rollback_at) {
                Some(backup) if is_snapshot => {
                    restore_snapshot(cluster, backup, act(cluster, &actors, mix, None)).await
                }
                Some(backup) => roll_back(cluster, backup, act(cluster, &actors, mix, None)).await,
                None => act(cluster, &actors, mix, Some(cluster.below(150) as u64)).await,
            }
            let seconds = if round == long_gap {
                [22 * 3600, 25 * 3600][cluster.below(2)]
            } else {
                [1, 1, 30, 600][cluster.below(4)]
            };
            pass_time(cluster, seconds);
            store_lost_figures(cluster).await;
        }
        actors.platform.insist(cluster).await;
        operator::leave_to_the_jobs(cluster).await;
        money::check(cluster, &actors.operator).await;

        cluster.world.lock().is_refusing = false;
        let accounts = cluster.world.lock().accounts;
        for account in (0..accounts).rev() {
            cluster.use_account(account);
            come_to_rest(cluster, &actors).await;
        }
        money::check(cluster, &actors.operator).await;
        model::check(cluster, &actors).await;
    });
}

async fn act(cluster: &Cluster<'_>, actors: &Actors, mix: [usize; 6], crash_in: Option<u64>) {
    let kinds: Vec<_> =
        mix.iter().enumerate().flat_map(|(kind, weight)| std::iter::repeat_n(kind, *weight)).collect();
    let one = async |_| {
        for _ in 0..2 {
            pause(&cluster.world).await;
            match kinds[cluster.below(kinds.len())] {
                0 if cluster.below(3) == 0 => actors.wallets.act(cluster).await,
                0 => actors.agents.act(cluster).await,
                1 => actors.platform.act(cluster).await,
                2 => operator::change_price(cluster).await,
                3 if mix == BACK_OFFICE_MIX => back_office::act(cluster).await,
                3 if cluster.below(3) > 0 => actors.desk.act(cluster).await,
                3 => actors.operator.refund(cluster).await,
                4 => operator::run_a_job(cluster).await,
                _ => actors.people.act(cluster, &actors.platform).await,
            }
        }
    };
    set_faults(cluster, true, crash_in);
    join_all((0..1 + cluster.below(3)).map(one)).await;
    set_faults(cluster, false, None);
    cluster.restart_the_dead();
}

/// Stores again any catalog stock count that a fault or a database rollback lost. It runs between the simulation's
/// rounds, because the real background job runs ten times a second.
async fn store_lost_figures(cluster: &Cluster<'_>) {
    if cluster.world.lock().recounted_at.is_some() {
        drop(cluster.instance(0).app.catalog.apply_new_figures().await);
    }
}

fn set_faults(cluster: &Cluster, is_faulty: bool, crash_in: Option<u64>) {
    let mut world = cluster.world.lock();
    world.is_faulty = is_faulty;
    world.crash_in = crash_in;
}

/// Rolls the database back to `backup` while the instances keep running. Only after `meanwhile` does the operator mark
/// it as restored and restart them.
async fn roll_back(cluster: &Cluster<'_>, backup: &Sqlite, meanwhile: impl Future<Output = ()>) {
    // An instance can only miss ledger entries that it has seen. Any write shows it the newest entry.
    for number in 0..INSTANCES {
        cluster.instance(number).app.purge().await.unwrap();
    }
    put_back(cluster, backup, "rollback");
    meanwhile.await;
    mark_restored(cluster).await;
}

/// Simulates restoring a snapshot of the whole server: the instances restart on `backup`, with no sign of the rollback.
/// After `meanwhile`, the operator marks the restore only if the seller has detected it.
async fn restore_snapshot(cluster: &Cluster<'_>, backup: &Sqlite, meanwhile: impl Future<Output = ()>) {
    (0..INSTANCES).for_each(|number| cluster.instance(number).life.end());
    put_back(cluster, backup, "snapshot");
    cluster.is_unmarked_snapshot.set(true);
    cluster.restart();
    meanwhile.await;
    cluster.restart();
    let app = cluster.instance(0).app;
    for _ in 0..10 {
        app.services.payments.check_memory().await;
    }
    if app.services.payments.check_still_selling().is_err() {
        cluster.note("selling stopped", "");
        mark_restored(cluster).await;
    }
}

fn put_back(cluster: &Cluster<'_>, backup: &Sqlite, how: &str) {
    let made = cluster.world.lock().payments.len();
    cluster.world.lock().forgettable.end = made;
    cluster.world.lock().is_past_backup = false;
    cluster.note(how, "");
    cluster.rollbacks.update(|count| count + 1);
    cluster.database.roll_back_to(backup);
}

async fn mark_restored(cluster: &Cluster<'_>) {
    pass_time(cluster, 1);
    cluster.restart();
    cluster.instance(0).app.mark_restored(cluster.now()).await.unwrap();
    cluster.is_unmarked_snapshot.set(false);
    cluster.rollbacks.update(|count| count + 1);
    cluster.restart();
    pass_time(cluster, 61);
}

/// Advances the clock. Pending refunds succeed or fail, and sometimes a payment is refunded in the payment processor's
/// dashboard.
fn pass_time(cluster: &Cluster, seconds: i64) {
    let world = &mut *cluster.world.lock();
    for refund in world.refunds.iter_mut().filter(|refund| refund.state == AdjustmentState::Pending) {
        refund.state = [AdjustmentState::Done, AdjustmentState::FailedOrWon][world.random.usize(..2)];
    }
    let chosen = world.random.usize(..30);
    if let Some(made) = world.payments.get(chosen).filter(|made| made.is_charged).cloned()
        && world.refund(None, &made.id, made.amount).is_ok()
    {
        world.payments[chosen].refunded_outside_at = Some(world.now);
    }
    world.now += SignedDuration::from_secs(seconds);
}

async fn come_to_rest(cluster: &Cluster<'_>, actors: &Actors) {
    let app = cluster.any_instance().app;
    let services = &app.services;
    let later = |hours| cluster.world.lock().now += SignedDuration::from_hours(hours);
    actors.platform.insist(cluster).await;
    back_office::follow(cluster).await;
    operator::leave_to_the_jobs(cluster).await;
    back_office::follow(cluster).await;
    actors.platform.insist(cluster).await;
    for _ in 0..3 {
        later(1);
        back_office::follow(cluster).await;
    }
    services.payments.reconcile(Default::default(), false).await.unwrap();
    let account = format!("acct_{}", cluster.world.lock().account);
    let orders =
        services.orders.list(OrderFilter { limit: 200, ..OrderFilter::default() }).await.unwrap().orders;
    for order in
        orders.iter().filter(|order| order.sale.attempt.details.account.as_ref().unwrap().as_str() == account)
    {
        assert!(order.unanswered.is_empty(), "a refund that could be sent again was left for a person");
    }
    actors.desk.insist(cluster).await;
    let asked = actors.operator.refunds.borrow().len();
    for number in 0..asked {
        // The first run may only learn that an earlier attempt was refused, so try twice.
        let _ = actors.operator.run_refund(cluster, number).await
            || actors.operator.run_refund(cluster, number).await;
    }
    later(2);
    for _ in 0..1000 {
        let backlog = services.ledger.backlog(cluster.now()).await.unwrap();
        if backlog.undelivered_webhooks + backlog.undelivered_mail == 0 {
            return;
        }
        app.outbox.tick(cluster.now()).await.unwrap();
        pause(&cluster.world).await;
    }
    panic!("the outbox is never emptied");
}
