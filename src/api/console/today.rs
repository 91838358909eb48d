//! The summary on the console's front page: what needs attention, and the outcomes of each platform's checkouts.

use std::collections::BTreeMap;

use crate::api::common::services::Services;
use crate::backend::CatalogHealth;
use crate::model::{Alert, CheckoutEnd, OrderFilter, OrderState, Period, Refusal};
use crate::orders::OrderPage;

const SHOWN: u64 = 8;
const ALERTS_SHOWN: usize = 50;
const PLATFORMS: usize = 20;

/// The front page's summary of open orders, alerts, catalog health and platform activity.
pub(super) struct Today {
    /// The queues that are not empty, as (state, length, the most urgent orders).
    pub queues: Vec<(OrderState, u64, OrderPage)>,
    /// The most urgent alerts for the merchant, up to the number that the console's front page shows.
    pub alerts: Vec<Alert>,
    pub more_alerts: usize,
    pub catalog: CatalogHealth,
    pub platforms: Vec<Platform>,
}

/// One agent platform's checkout statistics.
#[derive(Default)]
pub(super) struct Platform {
    pub host: String,
    pub checkouts: u64,
    pub bought: u64,
    /// The counts of this agent platform's checkouts that ended without a purchase, as (stage where they stopped,
    /// count).
    pub stops: Vec<(String, u64)>,
}

impl Today {
    pub async fn read(services: &Services, period: Period) -> Result<Self, Refusal> {
        let mut queues = Vec::new();
        // An order that is owed a refund has an alert, which says more than its row would.
        let is_listed = |(state, length): &(OrderState, u64)| *length > 0 && *state != OrderState::RefundDue;
        for (state, length) in services.orders.queues().await?.into_iter().filter(is_listed) {
            let filter =
                OrderFilter { state: Some(state), by_urgency: true, limit: SHOWN, ..OrderFilter::default() };
            queues.push((state, length, services.orders.list(filter).await?));
        }
        let mut alerts = services.alerts.list().await?;
        let more_alerts = alerts.len().saturating_sub(ALERTS_SHOWN);
        alerts.truncate(ALERTS_SHOWN);
        Ok(Self {
            queues,
            alerts,
            more_alerts,
            catalog: services.shop.backend.health(),
            platforms: platforms(services.ledger.checkout_ends(period).await?),
        })
    }

    pub fn has_catalog_faults(&self) -> bool {
        self.catalog.is_last_row_held_back || self.catalog.bad_rows > 0
    }

    pub fn is_clear(&self) -> bool {
        self.queues.is_empty()
            && self.alerts.is_empty()
            && self.catalog.outage.is_none()
            && !self.has_catalog_faults()
    }
}

/// Groups checkout outcomes by agent platform, and returns the platforms with the most checkouts, busiest first.
fn platforms(ends: Vec<CheckoutEnd>) -> Vec<Platform> {
    let mut all = BTreeMap::<String, Platform>::new();
    for CheckoutEnd { platform: host, stage, count } in ends {
        let platform = all.entry(host.clone()).or_insert(Platform { host, ..Platform::default() });
        platform.checkouts += count;
        let stop = match stage.as_str() {
            "bought" => {
                platform.bought += count;
                continue;
            }
            "cart" => "still a cart".into(),
            "ready" => "ready, and not paid".into(),
            "missing" => "lacking a detail".into(),
            "invalid" => "with a wrong detail".into(),
            other => other.replace('_', " "),
        };
        platform.stops.push((stop, count));
    }
    let mut all: Vec<_> = all.into_values().collect();
    all.sort_by_key(|platform| std::cmp::Reverse(platform.checkouts));
    all.truncate(PLATFORMS);
    all
}
