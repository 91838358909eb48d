//! A store and a rail that fail as a seed tells them to.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};

use crate::id::{AttemptId, PaymentId};
use crate::rail::{Charge, Mode, Order, Outcome, Payment, Rail, RailCharge, Refund, RefundError, Reversal};
use crate::store::{self, Param, Row, Sql};

/// What outlives a crash.
pub struct World {
    random: u64,
    pub now: Timestamp,
    pub faulty: bool,
    /// How many more steps, each side of a commit or of a charge, before the process dies.
    pub crash_in: Option<u64>,
    pub payments: Vec<Made>,
    keys: HashMap<AttemptId, (Timestamp, usize)>,
}

#[derive(Clone)]
pub struct Made {
    pub key: AttemptId,
    pub id: PaymentId,
    pub quote: String,
    /// The instrument, which the buyers name after their mandate.
    pub mandate: usize,
    pub amount: u64,
    pub charged: bool,
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self {
            random: seed,
            now: Timestamp::now(),
            faulty: false,
            crash_in: None,
            payments: Vec::new(),
            keys: HashMap::new(),
        }
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        self.random =
            self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.random >> 33) % bound
    }

    fn one_in(&mut self, odds: u64) -> bool {
        self.faulty && self.below(odds) == 0
    }
}

/// One run of the seller's process.
#[derive(Clone)]
pub struct Life {
    pub world: Arc<Mutex<World>>,
    pub dead: Arc<AtomicBool>,
}

impl Life {
    /// Takes one step, and says whether the process is dead after it.
    fn dies(&self, world: &mut World) -> bool {
        if !self.dead.load(SeqCst)
            && let Some(left) = world.crash_in
        {
            world.crash_in = left.checked_sub(1);
            self.dead.store(left == 0, SeqCst);
        }
        self.dead.load(SeqCst)
    }

    fn fails(&self, odds: u64) -> store::Result<()> {
        let mut world = self.world.lock().unwrap();
        if self.dies(&mut world) || world.one_in(odds) { Err(store::failed("injected")) } else { Ok(()) }
    }
}

pub struct FaultySql {
    pub inner: Box<dyn Sql>,
    pub life: Life,
    pub writing: bool,
}

impl Sql for FaultySql {
    fn begin_write(&mut self) -> store::Result<()> {
        self.writing = true;
        self.inner.begin_write()
    }

    fn begin_read(&mut self) -> store::Result<()> {
        self.writing = false;
        self.inner.begin_read()
    }

    /// It can fail before committing, or commit and then report a failure.
    fn commit(&mut self) -> store::Result<()> {
        if !self.writing {
            return self.inner.commit();
        }
        self.life.fails(14)?;
        self.inner.commit()?;
        self.life.fails(20)
    }

    fn execute(&mut self, statement: &str, params: &[Param]) -> store::Result<()> {
        self.inner.execute(statement, params)
    }

    fn query(&mut self, statement: &str, params: &[Param]) -> store::Result<Vec<Row>> {
        self.inner.query(statement, params)
    }

    fn schema_version(&mut self) -> store::Result<usize> {
        self.inner.schema_version()
    }

    fn migrate(&mut self, version: usize, script: &str) -> store::Result<()> {
        self.inner.migrate(version, script)
    }
}

impl Made {
    fn outcome(&self) -> Outcome {
        match self.charged {
            true => Outcome::Paid(Payment {
                id: self.id.clone(),
                status: "succeeded".into(),
                network_id: String::new(),
            }),
            false => Outcome::Declined { payment: Some(self.id.clone()), code: "generic_decline".into() },
        }
    }
}

#[async_trait]
impl Rail for Life {
    fn mode(&self) -> Mode {
        Mode::StripeTest
    }

    fn chargeable(&self, total: crate::money::Money) -> Result<crate::money::Money, String> {
        Ok(total)
    }

    fn prepare(&self, order: &Order) -> Result<Charge, String> {
        let request = format!("{} {}", order.quote, order.instrument.unwrap().id);
        Ok(Charge {
            key: order.attempt.clone(),
            mode: self.mode(),
            amount: order.amount,
            request,
            api_version: None,
        })
    }

    /// Like Stripe, it forgets a key after 24 hours, and would then charge again.
    async fn charge(&self, charge: &Charge, _: bool) -> Outcome {
        tokio::task::yield_now().await;
        let mut world = self.world.lock().unwrap();
        if self.dies(&mut world) || world.one_in(5) {
            return Outcome::Unknown { payment: None, why: "the request was lost".into(), resend: true };
        }
        if world.one_in(8) {
            return if world.one_in(2) {
                Outcome::NotTaken("401".into())
            } else {
                Outcome::Rejected("400".into())
            };
        }
        let (now, fresh) = (world.now, world.payments.len());
        let remembered = world
            .keys
            .get(&charge.key)
            .filter(|(at, _)| now.duration_since(*at) < SignedDuration::from_hours(24));
        let index = remembered.map_or(fresh, |(_, index)| *index);
        if index == fresh {
            let words: Vec<_> = charge.request.split(' ').collect();
            let (id, charged) = (PaymentId(format!("pi_{index}")), !world.one_in(5));
            let (quote, mandate) = (words[0].into(), words[1].parse().unwrap());
            world.payments.push(Made {
                key: charge.key.clone(),
                id,
                quote,
                mandate,
                amount: charge.amount.minor(),
                charged,
            });
            world.keys.insert(charge.key.clone(), (now, index));
        }
        let made = world.payments[index].clone();
        if self.dies(&mut world) || world.one_in(3) {
            let payment = world.one_in(4).then(|| made.id.clone());
            return Outcome::Unknown { resend: payment.is_none(), payment, why: "the reply was lost".into() };
        }
        made.outcome()
    }

    async fn find(
        &self,
        charge: &Charge,
        _: Option<&PaymentId>,
        _: std::ops::RangeInclusive<Timestamp>,
    ) -> Result<Option<Outcome>, String> {
        let mut world = self.world.lock().unwrap();
        if self.dies(&mut world) || world.one_in(2) {
            return Err("no answer".into());
        }
        Ok(world.payments.iter().find(|made| made.key == charge.key).map(Made::outcome))
    }

    async fn refund(&self, _: &Refund<'_>) -> Result<Reversal, RefundError> {
        panic!("the simulation makes no refunds")
    }

    async fn refunds(&self, _: &PaymentId) -> Result<Vec<Reversal>, String> {
        panic!("the simulation makes no refunds")
    }

    async fn statement(&self, _: Timestamp) -> Result<(Vec<RailCharge>, Vec<Reversal>), String> {
        panic!("the simulation does not reconcile")
    }
}
