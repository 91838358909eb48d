//! The purchase limits for guests, which are buyers that the merchant has not listed.

use counterfoil_verify::id::MandateId;
use counterfoil_verify::money::{Currency, Money};
use jiff::Timestamp;

use crate::config::Guests;
use crate::model::{Quota, QuotaLimit};
use crate::util::clock;

pub(super) fn ceiling(guests: &Guests, currency: Currency) -> Option<Money> {
    Money::new(guests.ceiling_minor.into(), currency).ok()
}

/// Returns the two daily quotas for a purchase by an unregistered buyer (guest): first the one that all guests share,
/// then its domain's. Declined attempts count against the domain, to prevent card testing.
pub(super) fn quotas(guests: &Guests, domain: &str, now: Timestamp) -> Vec<Quota> {
    // Subdomains are free to create, so they share the quota of their registered domain.
    let day = clock::day(now);
    let owner = psl::domain_str(domain).unwrap_or(domain);
    vec![
        Quota {
            id: MandateId(format!("guests/{day}")),
            limit: QuotaLimit::Count(guests.purchases_per_day, "purchases by guests".into()),
            survives_decline: false,
        },
        Quota {
            id: MandateId(format!("guests/{day}/{owner}")),
            limit: QuotaLimit::Count(guests.attempts_per_domain_per_day, format!("attempts from {owner}")),
            survives_decline: true,
        },
    ]
}
