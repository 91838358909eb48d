//! The shared state that every request handler can use.

use std::sync::Arc;

use arc_swap::ArcSwap;
use axum::Router;
use tokio_util::task::TaskTracker;

use crate::api::Documents;
use crate::api::ucp::{Handlers, Offering, Platforms};
use crate::authorize::Authorizer;
use crate::config::Network;
use crate::flights::Flights;
use crate::http::{Admission, Metrics};
use crate::keys::Keyring;
use crate::ledger::{LedgerReader, Witnessing};
use crate::locale::{Languages, Legal};
use crate::model::{Country, Period, RailMode, Range, Refusal, Seller};
use crate::orders::{Alerts, Downloads, Erasure, Orders};
use crate::payments::Payments;
use crate::rail::RailEvents;
use crate::shop::Shop;
use crate::util::clock::Clock;

pub(in crate::api) type Routes = Router<Arc<Services>>;

pub(crate) struct Services {
    pub flights: Flights,
    pub shop: Shop,
    pub authorizer: Arc<ArcSwap<Authorizer>>,
    pub payments: Arc<Payments>,
    pub orders: Orders,
    pub downloads: Downloads,
    pub alerts: Alerts,
    pub erasure: Erasure,
    pub ledger: LedgerReader,
    pub witnessing: Witnessing,
    pub keyring: Arc<Keyring>,
    pub clock: Clock,
    pub metrics: Arc<Metrics>,
    pub site: Site,
    pub documents: Arc<Documents>,
    pub handlers: Handlers,
    pub offering: ArcSwap<Offering>,
    pub platforms: ArcSwap<Platforms>,
    pub admission: Admission,
    pub rail_events: Option<RailEvents>,
    /// The async tasks that run the API calls in progress. Shutdown waits for them to finish.
    pub tasks: TaskTracker,
}

impl Services {
    /// Reads a period in the shop's time zone.
    pub fn period(&self, range: &Range) -> Result<Period, Refusal> {
        range.resolve(&self.site.seller.timezone, self.clock.now())
    }
}

/// The settings that request handlers need: the seller's public details, enabled features and access rules.
pub(crate) struct Site {
    pub seller: Arc<Seller>,
    pub rail: RailMode,
    pub languages: Languages,
    pub legal: Legal,
    pub started_at: jiff::Timestamp,
    pub sells_flights: bool,
    pub has_shop: bool,
    pub pay_page: bool,
    /// Whether buyers pay at the shop's own checkout, so that nothing is charged here.
    pub hands_over: bool,
    pub form: ArcSwap<FormChoices>,
    pub sends_mail: bool,
    pub quote_seconds: u32,
    pub require_envelope: bool,
    pub accepts_guests: bool,
    pub ledger_is_public: bool,
    pub metrics_are_private: bool,
    /// Whether the merchant's web console and the admin API listen on their own address instead of the public URL.
    pub has_admin_address: bool,
    pub trusted_proxies: Vec<Network>,
}

/// The settings that decide which choices the checkout form offers.
pub(crate) struct FormChoices {
    /// The countries that the shop ships to. Empty if it ships everywhere, or ships nothing.
    pub ships_to: Vec<Country>,
    pub takes_codes: bool,
    pub combines_codes: bool,
    /// Whether the shop has pickups, and no shipping.
    pub only_collects: bool,
}

impl Site {
    /// Formats a timestamp to the minute, in the merchant's time zone.
    pub(in crate::api) fn minute(&self, at: &jiff::Timestamp) -> String {
        self.seller.local(at, "%F %H:%M %Z")
    }

    pub(in crate::api) fn second(&self, at: jiff::Timestamp) -> String {
        self.seller.local(&at, "%F %T %Z")
    }

    /// Returns the path prefix for the console's links. It is empty when the console has its own address.
    pub(in crate::api) fn console_base(&self) -> String {
        if self.has_admin_address { String::new() } else { self.seller.public_url.path() }
    }
}
