//! The jobs that sync orders with the back end: marking paid orders as paid, releasing the stock of unpaid ones, and
//! polling for changes that staff made there.

use anyhow::Context as _;
use futures_util::StreamExt as _;
use jiff::{SignedDuration, Timestamp};

use crate::backend::BackendOrders;
use crate::model::{BackendOrder, BackendOrderState, Code, Refusal};
use crate::orders::Orders;
use crate::store::{self, Command, NoteBackendOrderChanges, Tx};
use crate::util::clock;

const AT_ONCE: usize = 4;
/// How long to wait before syncing an order with the merchant's own system again, after a step such as a refund was
/// refused. Refusals seldom clear by themselves, and each refused refund adds a database row.
const PAUSE_AFTER_REFUSAL: SignedDuration = SignedDuration::from_mins(15);
/// How far each poll for order changes in the merchant's own system overlaps the previous poll, because that system can
/// commit changes out of time order.
const OVERLAP: SignedDuration = SignedDuration::from_secs(30);
/// How far the clock of the merchant's own system may differ from this server's.
const CLOCK_MARGIN: SignedDuration = SignedDuration::from_hours(1);

impl Orders {
    /// Syncs every order that is due for it with the merchant's own system: marks it as paid, releases its stock, or
    /// copies staff's changes. An order that fails has its error stored, and is retried later.
    pub async fn advance_backend_orders(&self, now: Timestamp) -> store::Result<()> {
        let Some(backend_orders) = self.backend.orders() else { return Ok(()) };
        let due = self.store.read(move |db| db.due_backend_orders(now)).await?;
        let turn = |due| async move { drop(self.take_turn(backend_orders, due).await) };
        futures_util::stream::iter(due).for_each_concurrent(AT_ONCE, turn).await;
        Ok(())
    }

    pub async fn read_backend_order_changes(&self, now: Timestamp) -> anyhow::Result<()> {
        let Some(backend_orders) = self.backend.orders() else { return Ok(()) };
        let (stored, first_opened) = self.store.read(|db| db.backend_order_changes_read_to()).await?;
        let read_to = stored.unwrap_or(clock::after(first_opened.unwrap_or(now), -CLOCK_MARGIN));
        let (changes, newest) = backend_orders.changes(clock::after(read_to, -OVERLAP)).await?;
        let newest = newest.unwrap_or(read_to).max(read_to);
        let to_note = changes.clone();
        let has_news = move |db: &mut store::Db| {
            let known: Vec<_> = changes
                .iter()
                .map(|change| db.backend_order(&change.backend_order))
                .collect::<Result<_, _>>()?;
            Ok(changes
                .iter()
                .zip(known)
                .any(|(change, known)| known.is_some_and(|known| known.changed_at < Some(change.at))))
        };
        // Most polls find nothing new, so skip the write.
        if Some(newest) != stored || self.store.read(has_news).await? {
            self.store.run(NoteBackendOrderChanges(to_note, newest)).await?;
        }
        Ok(())
    }

    async fn take_turn(&self, backend_orders: &dyn BackendOrders, due: BackendOrder) -> store::Result<()> {
        let Some(mut backend_order) = self.store.run(Claim(due, backend_orders.longest_call())).await? else {
            return Ok(());
        };
        let outcome = match backend_order.state {
            BackendOrderState::Abandoned | BackendOrderState::Released => {
                backend_orders.release(&backend_order).await
            }
            _ => self.confirm_and_mirror(backend_orders, &mut backend_order).await,
        };
        let refusal = outcome.as_ref().err().and_then(|error| error.downcast_ref::<Refusal>());
        let is_refused = refusal.is_some_and(|refusal| refusal.code == Code::ActionRefused);

        let fault = outcome.err().map(|error| format!("{error:#}"));
        if fault.is_some() && fault != backend_order.fault {
            tracing::error!(order = %backend_order.quote_id.order(), fault, "an order is out of step with {}", backend_orders.name());
        }
        self.store
            .run(EndTurn {
                claimed: backend_order,
                fault,
                is_refused,
                pause: backend_orders.longest_call() / 2,
            })
            .await
    }

    async fn confirm_and_mirror(
        &self,
        backend_orders: &dyn BackendOrders,
        backend_order: &mut BackendOrder,
    ) -> anyhow::Result<()> {
        let order = self.find(backend_order.quote_id.as_str()).await?;
        if backend_order.state == BackendOrderState::Paid {
            backend_orders.confirm(backend_order, &order.sale).await?;
        }
        let there = backend_orders.read(backend_order.id_there()?).await?.context("it is gone from there")?;
        backend_order.state = BackendOrderState::Placed;
        self.mirror(backend_order, order, there).await
    }
}

/// Store command that takes an exclusive lease, for the given duration, on an order that is due to be synced with the
/// merchant's own system. The lease stops two tasks from marking the order as paid there at once.
struct Claim(BackendOrder, SignedDuration);

impl Command for Claim {
    type Output = Option<BackendOrder>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let stored = tx.backend_order(&self.0.id)?;
        let Some(mut backend_order) =
            stored.filter(|backend_order| backend_order.due_at.is_some_and(|due| due <= tx.now))
        else {
            return Ok(None);
        };
        if backend_order.state == BackendOrderState::Opening {
            // The request that opened the order has died. If it is in fact still running, this makes its reservation
            // fail.
            backend_order.state = BackendOrderState::Abandoned;
        }
        backend_order.due_at = Some(clock::after(tx.now, self.1));
        tx.save_backend_order(&backend_order).map(|()| Some(backend_order))
    }
}

/// Store command that records the outcome of syncing an order with the merchant's own system, and schedules the next
/// sync if one is needed.
struct EndTurn {
    /// The record of the order in the merchant's own system, as it was when the sync began. The sync changes its state
    /// to `Placed` once the order is marked as paid there.
    claimed: BackendOrder,
    fault: Option<String>,
    is_refused: bool,
    pause: SignedDuration,
}

impl Command for EndTurn {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> store::Result<()> {
        let Some(mut backend_order) = tx.backend_order(&self.claimed.id)? else { return Ok(()) };
        let is_done = self.fault.is_none();
        // One change in the back end is several writes, and only the first may have been read, so sync a recent one
        // again.
        let is_recent =
            backend_order.changed_at.is_some_and(|at| tx.now.duration_since(at).abs() < self.pause);
        backend_order.due_at = match backend_order.changed_at == self.claimed.changed_at {
            false if is_done => Some(tx.now),
            true if self.is_refused && !is_recent => Some(clock::after(tx.now, PAUSE_AFTER_REFUSAL)),
            _ => (!is_done || is_recent).then(|| clock::after(tx.now, self.pause)),
        };
        backend_order.state = match backend_order.state {
            BackendOrderState::Paid if self.claimed.state == BackendOrderState::Placed => {
                BackendOrderState::Placed
            }
            BackendOrderState::Abandoned if is_done => BackendOrderState::Released,
            state => state,
        };
        tx.save_backend_order(&BackendOrder { fault: self.fault.clone(), ..backend_order })
    }
}
