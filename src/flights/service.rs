use std::sync::Arc;

use super::FareProvider;
use crate::authorize::Authorizer;
use crate::clock::Clock;
use crate::identity::Keyring;
use crate::model::Seller;
use crate::payments::Payments;
use crate::rail::Rail;
use crate::store::Store;
use arc_swap::ArcSwap;

pub(crate) struct Flights {
    pub fares: FareProvider,
    pub authorizer: Arc<ArcSwap<Authorizer>>,
    pub payments: Arc<Payments>,
    pub seller: Arc<Seller>,
    pub store: Arc<Store>,
    pub keyring: Arc<Keyring>,
    /// It is asked only what it could charge.
    pub rail: Arc<dyn Rail>,
    pub clock: Clock,
    pub quote_seconds: u32,
}
