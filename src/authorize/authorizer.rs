//! The service that runs the authorization checks, and the merchant's rules for them.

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

/// Runs the authorization checks on purchases. It records refusals, but never reserves or charges. A configuration
/// reload replaces it whole, so all checks of one purchase see the same trusted issuers.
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

/// The merchant's settings for authorizing purchases.
pub(crate) struct Rules {
    pub require_envelope: bool,
    pub revoked_tokens: Vec<String>,
    pub guests: Guests,
    /// The most that each configured agent platform may spend in a day on purchases that it authorizes itself, keyed by
    /// the URL of the platform's profile.
    pub daily_caps: std::collections::HashMap<String, counterfoil_verify::money::Money>,
    /// The merchant's category and refund policy, which a buyer's spending rules (intents) can set conditions on.
    pub merchant: MerchantFacts,
}
