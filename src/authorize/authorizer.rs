use std::sync::Arc;

use counterfoil_verify::intent::MerchantFacts;

use super::trust::Trust;
use crate::config::Guests;
use crate::http::Metrics;
use crate::keys::Keyring;
use crate::model::Seller;
use crate::rail::Rail;
use crate::store::Store;
use crate::util::clock::Clock;

/// What the checks consult. It writes nothing but refusals, and asks the rail only what it would take.
/// A reload replaces it whole, so one purchase meets one set of authorities in all ten checks.
pub(crate) struct Authorizer {
    pub seller: Arc<Seller>,
    pub rules: Rules,
    pub trust: Trust,
    pub keyring: Arc<Keyring>,
    pub store: Arc<Store>,
    pub rail: Arc<dyn Rail>,
    pub clock: Clock,
    pub metrics: Arc<Metrics>,
}

/// What the merchant has decided.
pub(crate) struct Rules {
    pub require_envelope: bool,
    pub revoked_tokens: Vec<String>,
    pub guests: Guests,
    /// What each listed platform may spend in a day on its own authority, by its profile's URL.
    pub daily_caps: std::collections::HashMap<String, counterfoil_verify::money::Money>,
    /// What intents are told about the merchant.
    pub merchant: MerchantFacts,
}
