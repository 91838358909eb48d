//! The UCP capabilities that this shop offers, and their negotiation with a platform.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::RawValue;

use super::profile::Profile;
use super::release::{Capability, Release};
use crate::config::Config;

/// The protocol features (UCP capabilities), such as checkout and discounts, that this shop offers to agent platforms.
pub(crate) struct Offering {
    /// The protocol features (UCP capabilities), such as checkout and discounts, that the shop's configuration
    /// supports.
    pub(super) capabilities: Vec<Capability>,
}

/// The UCP version and protocol features (capabilities) that both the calling agent platform and this shop support.
#[derive(Clone)]
pub(super) struct Agreement {
    pub release: Release,
    pub active: Vec<Capability>,
}

/// The `ucp` field of a response, which states the protocol version and the features (capabilities) in use.
#[derive(Serialize)]
pub(super) struct Header<'a> {
    capabilities: BTreeMap<&'a str, [Versioned; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payment_handlers: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<&'a str>,
    version: &'a str,
}

#[derive(Serialize)]
struct Versioned {
    version: &'static str,
}

impl Offering {
    pub fn new(config: &Config, has_authorities: bool) -> Self {
        let optional = [
            (Capability::Fulfillment, config.ships()),
            (Capability::Discount, config.takes_codes()),
            (Capability::BuyerConsent, config.merchant.withdrawal_days.is_some()),
            (Capability::Ap2, has_authorities && !config.hands_over()),
            // UCP allows only an HTTPS endpoint for permalinks.
            (Capability::Permalink, config.checkout.pay_page && config.public_url.is_https()),
        ];
        let optional = optional.into_iter().filter_map(|(capability, works)| works.then_some(capability));
        let always = [
            Capability::Cart,
            Capability::Checkout,
            Capability::Order,
            Capability::Search,
            Capability::Lookup,
        ];
        Self { capabilities: always.into_iter().chain(optional).collect() }
    }

    /// Returns the UCP version and features (capabilities) that both this shop and an agent platform support, judging
    /// by the profile that the platform publishes. `None` if the shop does not support the platform's version.
    pub(super) fn negotiate(&self, profile: &Profile) -> Option<Agreement> {
        let release = Release::parse(&profile.version)?;
        let is_shared = |capability| {
            self.capabilities.contains(&capability)
                && release.has(capability)
                && profile.lists(release.name(capability))
        };
        let has_a_parent =
            |parents: &[Capability]| parents.is_empty() || parents.iter().copied().any(is_shared);
        let active = self
            .capabilities
            .iter()
            .copied()
            .filter(|capability| is_shared(*capability) && has_a_parent(capability.parents()));
        Some(Agreement { release, active: active.collect() })
    }
}

impl Agreement {
    pub fn has(&self, capability: Capability) -> bool {
        self.active.contains(&capability)
    }

    /// Builds a response's `ucp` field. It lists the protocol feature `root`, such as checkout, and the extensions of
    /// it that both sides support, such as discounts.
    pub fn header(&self, root: Capability) -> Header<'static> {
        let version = self.release.version();
        let relevant = self
            .active
            .iter()
            .filter(|capability| **capability == root || capability.parents().contains(&root));
        let capabilities =
            relevant.map(|capability| (self.release.name(*capability), [Versioned { version }])).collect();
        Header { capabilities, payment_handlers: None, status: None, version }
    }
}
