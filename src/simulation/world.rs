//! What outlives a crash: time, chance, and what others have seen of the seller.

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
    /// How many more steps, each side of a commit or of a call out, before the process that takes one dies.
    pub crash_in: Option<u64>,
    pub payments: Vec<RailPayment>,
    pub refunds: Vec<Adjustment>,
    pub pages: Vec<RailPage>,
    /// All that the rail has ever had to tell. Any may be delivered at any time, or never.
    pub events: Vec<RailEvent>,
    /// The orders whose buyers got a confirmation.
    pub confirmations: Vec<OrderId>,
    /// Whether there is a backup that the database is still to be rolled back to.
    pub is_past_backup: bool,
    /// The rail repeats some of its refusals for their key.
    pub refused_keys: Vec<String>,
    /// Each with whether the merchant got it, and not the platform.
    pub webhooks: Vec<(bool, OrderEvent, Order, WebhookId)>,
    pub recounted_at: Option<Timestamp>,
    /// The positions of the payments that were made before a rollback, and after its backup.
    pub forgettable: std::ops::Range<usize>,
    /// The account that the key is for, from an instance's next start.
    pub account: usize,
    /// How many accounts the key has been for.
    pub accounts: usize,
    /// Whether the rail refuses every cancellation and every refund.
    pub is_refusing: bool,
    pub has_back_office: bool,
    /// The orders in it.
    pub kept: Vec<Kept>,
    pub trace: Vec<String>,
    pub seen: BTreeMap<String, u64>,
}

#[derive(Clone)]
pub struct RailPayment {
    pub key: AttemptId,
    pub idempotency_key: String,
    pub account: usize,
    pub label: PaymentLabel,
    pub id: PaymentId,
    pub at: Timestamp,
    pub quote: String,
    /// Buyers name it after their mandate or their request.
    pub instrument: String,
    pub amount: u64,
    pub is_charged: bool,
    /// When someone refunded all of it at the rail.
    pub refunded_outside_at: Option<Timestamp>,
}

/// A page of the rail's, and the payment that is made on it.
pub struct RailPage {
    pub key: AttemptId,
    pub account: usize,
    pub label: PaymentLabel,
    pub opened_at: Timestamp,
    pub quote: String,
    pub amount: Money,
    pub expires_at: Timestamp,
    pub state: PageStatus,
    /// A rollback loses the seller's record of it.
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

/// Lets others run for a while: mostly a short one, and now and then for as long as a whole call takes.
pub async fn pause(world: &Shared) {
    let turns = {
        let random = &mut world.lock().random;
        if random.u8(..4) == 0 { random.u8(..48) } else { random.u8(..4) }
    };
    for _ in 0..turns {
        tokio::task::yield_now().await;
    }
}

/// One run of a seller's process. Once it is dead, nothing that it does reaches the world.
#[derive(Clone)]
pub struct Life {
    pub world: Shared,
    /// The account of the key that it was started with.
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

    /// Takes one step, and says whether it failed, by chance or because the process died.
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
