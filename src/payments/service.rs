use std::sync::Arc;

use super::LeaseTerms;
use super::memory_state::MemoryCheck;
use crate::keys::Keyring;
use crate::model::Seller;
use crate::model::id::AttemptId;
use crate::rail::Rail;
use crate::store::Store;
use crate::util::busy::Busy;
use crate::util::clock::Clock;

pub(crate) struct Payments {
    pub(super) seller: Arc<Seller>,
    pub(super) keyring: Arc<Keyring>,
    pub(super) store: Arc<Store>,
    pub(super) rail: Arc<dyn Rail>,
    pub(super) clock: Clock,
    pub(super) lease: LeaseTerms,
    /// The attempts that this process is asking the rail about.
    pub(super) in_flight: Busy<AttemptId>,
    pub(super) memory: MemoryCheck,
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
            memory: MemoryCheck::default(),
        }
    }
}
