//! What the merchant allows a buyer that it has not listed.

use jiff::Timestamp;

use super::mandate::Quota;
use crate::clock;
use crate::config::Config;
use crate::id::MandateId;
use crate::money::Money;

pub(super) fn ceiling(config: &Config) -> Option<Money> {
    Money::new(config.guests.ceiling_minor.into(), config.merchant.currency).ok()
}

/// Declined attempts count against a domain, so that a guest cannot use the seller to try out cards.
pub(super) fn quotas(config: &Config, domain: &str, now: Timestamp) -> Vec<Quota> {
    // Subdomains cost nothing, so they share their owner's count.
    let (day, owner) = (clock::day(now), psl::domain_str(domain).unwrap_or(domain));
    vec![
        Quota {
            id: MandateId(format!("guests/{day}")),
            max: config.guests.purchases_per_day,
            counts: "purchases by guests".into(),
            survives_decline: false,
        },
        Quota {
            id: MandateId(format!("guests/{day}/{owner}")),
            max: config.guests.attempts_per_domain_per_day,
            counts: format!("attempts from {owner}"),
            survives_decline: true,
        },
    ]
}
