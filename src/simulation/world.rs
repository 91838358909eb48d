//! The simulated state outside the seller, which survives its crashes: the clock, the random generator, and the records
//! of the payment processor and other parties.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use counterfoil_verify::money::Money;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::back_office::Kept;
use crate::model::id::{AttemptId, OrderId, PaymentId, WebhookId};
use crate::model::{Adjustment, Order, OrderEvent};
use crate::rail::{PaymentLabel, RailEvent};
use crate::util::clock::Clock;

pub struct World {
    pub random: fastrand::Rng,
    pub now: Timestamp,
    pub is_faulty: bool,
    /// A countdown of crash points: the process that brings it to zero is killed. There is a crash point before and
    /// after each commit and each outgoing call.
    pub crash_in: Option<u64>,
    pub payments: Vec<RailPayment>,
    pub refunds: Vec<Adjustment>,
    pub pages: Vec<RailPage>,
    /// Every webhook event that the payment processor has produced. Each may be delivered at any time, or never.
    pub events: Vec<RailEvent>,
    /// The orders whose buyers received a confirmation email.
    pub confirmations: Vec<OrderId>,
    /// Whether the simulation is between taking a database backup and rolling back to it.
    pub is_past_backup: bool,
    /// The idempotency keys of refused refunds for which the processor will repeat its refusal.
    pub refused_keys: Vec<String>,
    /// The delivered order webhooks, as (whether the receiver was the merchant rather than the agent platform, the
    /// event, the order, the webhook's id).
    pub webhooks: Vec<(bool, OrderEvent, Order, WebhookId)>,
    pub recounted_at: Option<Timestamp>,
    /// The indexes in `payments` of the payments made between a database backup and the rollback to it. The seller may
    /// lose its record of them.
    pub forgettable: std::ops::Range<usize>,
    /// The payment processor account that an instance will use when it next starts.
    pub account: usize,
    /// How many payment processor accounts the seller has used.
    pub accounts: usize,
    /// Whether the payment processor currently refuses every cancellation and refund that the seller requests.
    pub is_refusing: bool,
    pub has_back_office: bool,
    /// The orders in the merchant's simulated order system (the back end).
    pub kept: Vec<Kept>,
    pub trace: Vec<String>,
    pub seen: BTreeMap<String, u64>,
}

/// A charged or declined payment, as the simulated payment processor records it.
#[derive(Clone)]
pub struct RailPayment {
    pub key: AttemptId,
    pub idempotency_key: String,
    pub account: usize,
    pub label: PaymentLabel,
    pub id: PaymentId,
    pub at: Timestamp,
    pub quote: String,
    /// The payment instrument's id. Buyers name it after their mandate or request, so that a charge can be traced.
    pub instrument: String,
    pub amount: u64,
    pub is_charged: bool,
    /// When someone refunded the whole payment in the processor's dashboard, without going through the seller.
    pub refunded_outside_at: Option<Timestamp>,
}

/// A hosted payment page at the simulated processor, and the state of the payment that is made on it.
pub struct RailPage {
    pub key: AttemptId,
    pub account: usize,
    pub label: PaymentLabel,
    pub opened_at: Timestamp,
    pub quote: String,
    pub amount: Money,
    pub expires_at: Timestamp,
    pub state: PageStatus,
    /// Whether the hosted payment page was opened between a database backup and the rollback to it, so that the seller
    /// may lose its record of the page.
    pub is_forgettable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PageStatus {
    Open,
    Expired,
    Authorized,
    Captured,
    Canceled,
}

pub type Shared = Arc<Mutex<World>>;

impl World {
    pub fn new(seed: u64) -> Shared {
        Arc::new(Mutex::new(Self {
            random: fastrand::Rng::with_seed(seed),
            now: "2027-01-01T12:00:00Z".parse().unwrap(),
            is_faulty: false,
            crash_in: None,
            payments: Vec::new(),
            refunds: Vec::new(),
            refused_keys: Vec::new(),
            pages: Vec::new(),
            events: Vec::new(),
            confirmations: Vec::new(),
            is_past_backup: false,
            webhooks: Vec::new(),
            recounted_at: None,
            forgettable: 0..0,
            account: 0,
            accounts: 1,
            is_refusing: false,
            has_back_office: seed % 4 == 3,
            kept: Vec::new(),
            trace: Vec::new(),
            seen: BTreeMap::new(),
        }))
    }

    pub fn fault(&mut self, one_in: u64) -> bool {
        self.is_faulty && self.random.u64(..one_in) == 0
    }

    pub fn note(&mut self, what: &str, detail: impl std::fmt::Display) {
        self.trace.push(format!("{} {what}: {detail}", self.now));
        *self.seen.entry(what.into()).or_default() += 1;
    }
}

pub fn clock(world: &Shared) -> Clock {
    let time = world.clone();
    let chance = world.clone();
    Clock {
        time: Arc::new(move || time.lock().now),
        random: Arc::new(move || uuid::Uuid::from_u128(chance.lock().random.u128(..))),
    }
}

/// Yields to other tasks a random number of times: usually a few, and sometimes for as long as a whole call takes.
pub async fn pause(world: &Shared) {
    let turns = {
        let random = &mut world.lock().random;
        if random.u8(..4) == 0 { random.u8(..48) } else { random.u8(..4) }
    };
    for _ in 0..turns {
        tokio::task::yield_now().await;
    }
}

/// One run of a seller process, from start to crash. After the crash, all its commits and outgoing calls fail.
#[derive(Clone)]
pub struct Life {
    pub world: Shared,
    /// The payment processor account whose API key this process started with.
    pub account: usize,
    dead: Arc<AtomicBool>,
}

impl Life {
    pub fn new(world: &Shared) -> Self {
        Self { world: world.clone(), account: world.lock().account, dead: Arc::default() }
    }

    pub fn is_dead(&self) -> bool {
        self.dead.load(Relaxed)
    }

    pub fn end(&self) {
        self.dead.store(true, Relaxed);
    }

    /// Counts one step towards a scheduled crash. Returns whether the step failed, either through a random fault with a
    /// chance of one in `one_in`, or because the process has crashed.
    pub fn fails(&self, one_in: u64) -> bool {
        let mut world = self.world.lock();
        if let Some(left) = world.crash_in.filter(|_| !self.is_dead()) {
            world.crash_in = left.checked_sub(1);
            if left == 0 {
                world.note("crash", "");
                self.end();
            }
        }
        self.is_dead() || world.fault(one_in)
    }
}
