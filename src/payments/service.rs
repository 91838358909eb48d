use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::LeaseTerms;
use crate::busy::Busy;
use crate::clock::Clock;
use crate::id::AttemptId;
use crate::identity::Keyring;
use crate::model::Seller;
use crate::rail::Rail;
use crate::store::Store;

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
        }
    }

    /// Whether the rail turned the last payment away for a fault that was not the buyer's.
    pub fn is_rail_refusing(&self) -> bool {
        self.is_rail_refusing.load(Relaxed)
    }
}
