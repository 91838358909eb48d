//! The payments service and its dependencies.

use std::sync::Arc;

use super::memory_state::MemoryCheck;
use super::{Goods, LeaseTerms, OrderKeeper};
use crate::keys::Keyring;
use crate::model::Seller;
use crate::model::id::AttemptId;
use crate::rail::Rail;
use crate::store::Store;
use crate::util::busy::Busy;
use crate::util::clock::Clock;

/// The service that charges approved purchases and keeps the store in step with the payment processor.
pub(crate) struct Payments {
    pub(super) seller: Arc<Seller>,
    pub(super) keyring: Arc<Keyring>,
    pub(super) store: Arc<Store>,
    pub(super) rail: Arc<dyn Rail>,
    pub(super) goods: Arc<dyn Goods>,
    pub(super) orders: Arc<dyn OrderKeeper>,
    pub(super) clock: Clock,
    pub(super) lease: LeaseTerms,
    /// The payment attempts that this process is sending to, or looking up at, the payment processor.
    pub(super) in_flight: Busy<AttemptId>,
    pub(super) memory: MemoryCheck,
}

/// The dependencies from which [`Payments`] is built.
pub(crate) struct PaymentParts {
    pub seller: Arc<Seller>,
    pub keyring: Arc<Keyring>,
    pub store: Arc<Store>,
    pub rail: Arc<dyn Rail>,
    pub goods: Arc<dyn Goods>,
    pub orders: Arc<dyn OrderKeeper>,
    pub clock: Clock,
    pub lease: LeaseTerms,
}

impl Payments {
    pub fn new(
        PaymentParts { seller, keyring, store, rail, goods, orders, clock, lease }: PaymentParts,
    ) -> Self {
        let in_flight = Busy::new();
        Self {
            seller,
            keyring,
            store,
            rail,
            goods,
            orders,
            clock,
            lease,
            in_flight,
            memory: MemoryCheck::default(),
        }
    }
}
