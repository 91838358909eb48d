//! The `Flights` service and its dependencies.

use std::sync::Arc;

use arc_swap::ArcSwap;

use super::FareProvider;
use crate::authorize::Authorizer;
use crate::keys::Keyring;
use crate::model::Seller;
use crate::payments::Payments;
use crate::rail::Rail;
use crate::store::Store;
use crate::util::clock::Clock;

pub(crate) struct Flights {
    pub fares: FareProvider,
    pub authorizer: Arc<ArcSwap<Authorizer>>,
    pub payments: Arc<Payments>,
    pub seller: Arc<Seller>,
    pub store: Arc<Store>,
    pub keyring: Arc<Keyring>,
    /// The payment processor, used here only to ask which amounts it can charge.
    pub rail: Arc<dyn Rail>,
    pub clock: Clock,
    pub quote_seconds: u32,
}
