//! What this shop speaks, and what of that it shares with one platform.

use std::collections::BTreeMap;

use serde::Serialize;

use super::profile::Profile;
use super::release::{Capability, Release};
use crate::model::RailMode;
use crate::shop::AP2_CREDENTIAL;

pub(crate) struct Offering {
    /// Only what this shop can really do.
    pub(super) capabilities: Vec<Capability>,
    pub(super) handler_id: &'static str,
    handler_name: String,
    is_live: bool,
}

/// What a platform and this seller both speak.
#[derive(Clone)]
pub(super) struct Agreement {
    pub release: Release,
    pub active: Vec<Capability>,
}

/// A response's `ucp` member.
#[derive(Serialize)]
pub(super) struct Header<'a> {
    capabilities: BTreeMap<&'a str, [Versioned; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payment_handlers: Option<Handlers<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<&'a str>,
    version: &'a str,
}

#[derive(Serialize)]
struct Versioned {
    version: &'static str,
}

type Handlers<'a> = BTreeMap<&'a str, [Handler; 1]>;

#[derive(Serialize)]
pub(super) struct Handler {
    available_instruments: [InstrumentType; 1],
    config: HandlerConfig,
    id: &'static str,
    version: &'static str,
}

#[derive(Serialize)]
struct InstrumentType {
    #[serde(rename = "type")]
    kind: &'static str,
}

#[derive(Serialize)]
struct HandlerConfig {
    credential_types: [&'static str; 2],
    livemode: bool,
}

impl Offering {
    /// The handler is this merchant's own, so it is named under the merchant's `domain`.
    pub fn new(domain: &str, rail: RailMode, [ships, has_discounts, has_authorities]: [bool; 3]) -> Self {
        let optional = [
            (Capability::Fulfillment, ships),
            (Capability::Discount, has_discounts),
            (Capability::Ap2, has_authorities),
        ];
        let optional = optional.into_iter().filter_map(|(capability, works)| works.then_some(capability));
        let always = [Capability::Checkout, Capability::Order, Capability::Search, Capability::Lookup];
        let is_label = |label: &str| {
            label.starts_with(|c: char| c.is_ascii_lowercase())
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric())
        };
        let labels: Vec<_> = domain.rsplit('.').take_while(|label| is_label(label)).collect();
        let owner = if labels.is_empty() { "localhost".into() } else { labels.join(".") };
        let handler_id = if rail == RailMode::Simulation { "simulation" } else { "stripe" };
        Self {
            capabilities: always.into_iter().chain(optional).collect(),
            handler_name: format!("{owner}.counterfoil.{handler_id}"),
            is_live: rail.is_live(),
            handler_id,
        }
    }

    pub(super) fn payment_handlers(&self, release: Release) -> Handlers<'_> {
        let handler = Handler {
            available_instruments: [InstrumentType { kind: "card" }],
            config: HandlerConfig { credential_types: ["token", AP2_CREDENTIAL], livemode: self.is_live },
            id: self.handler_id,
            version: release.version(),
        };
        [(self.handler_name.as_str(), [handler])].into()
    }

    /// `None` if the platform's version is not one of ours.
    pub(super) fn negotiate(&self, profile: &Profile) -> Option<Agreement> {
        let release = Release::parse(&profile.version)?;
        let is_shared =
            |capability| self.capabilities.contains(&capability) && profile.lists(release.name(capability));
        let active = self
            .capabilities
            .iter()
            .copied()
            .filter(|capability| is_shared(*capability) && capability.parent().is_none_or(is_shared));
        Some(Agreement { release, active: active.collect() })
    }
}

impl Agreement {
    pub fn has(&self, capability: Capability) -> bool {
        self.active.contains(&capability)
    }

    /// The operation's capability, with its active extensions.
    pub fn header(&self, root: Capability) -> Header<'static> {
        let version = self.release.version();
        let relevant =
            self.active.iter().filter(|capability| capability.parent().unwrap_or(**capability) == root);
        let capabilities =
            relevant.map(|capability| (self.release.name(*capability), [Versioned { version }])).collect();
        Header { capabilities, payment_handlers: None, status: None, version }
    }
}
