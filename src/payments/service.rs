use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use super::LeaseTerms;
use crate::busy::Busy;
use crate::clock::Clock;
use crate::id::AttemptId;
use crate::identity::Keyring;
use crate::model::{Alert, Seller};
use crate::rail::Rail;
use crate::store::{SendAlert, Store};

pub(crate) struct Payments {
    pub(super) seller: Arc<Seller>,
    pub(super) keyring: Arc<Keyring>,
    pub(super) store: Arc<Store>,
    pub(super) rail: Arc<dyn Rail>,
    pub(super) clock: Clock,
    pub(super) lease: LeaseTerms,
    /// The attempts that this process is asking the rail about.
    pub(super) in_flight: Busy<AttemptId>,
    pub(super) is_rail_refusing: AtomicBool,
    /// The hour in which this process last alerted about the rail, and last read all of the rail's reversals.
    alerted_in: AtomicI64,
    pub(super) looked_back_in: AtomicI64,
}

impl Payments {
    pub fn new(
        seller: Arc<Seller>,
        keyring: Arc<Keyring>,
        store: Arc<Store>,
        rail: Arc<dyn Rail>,
        clock: Clock,
        lease: LeaseTerms,
    ) -> Self {
        Self {
            seller,
            keyring,
            store,
            rail,
            clock,
            lease,
            in_flight: Busy::new(),
            is_rail_refusing: false.into(),
            alerted_in: 0.into(),
            looked_back_in: 0.into(),
        }
    }

    pub(super) fn hour(&self) -> i64 {
        self.clock.now().as_second() / 3600
    }

    /// Once an hour at most, since every buyer meets the same fault. The writer logs a failure.
    pub(super) async fn alert_of_refusal(&self, why: &str) {
        if self.alerted_in.swap(self.hour(), Relaxed) != self.hour() {
            drop(self.store.run(SendAlert(Alert::RailRefusing(why.into()))).await);
        }
    }

    /// Whether the rail turned the last payment away for a fault that was not the buyer's.
    pub fn is_rail_refusing(&self) -> bool {
        self.is_rail_refusing.load(Relaxed)
    }
}
