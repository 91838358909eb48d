//! UCP's releases, and the capabilities that each names.

use serde_json::json;

use crate::jose::json::{Object, without_nulls};

/// Everything in which the releases differ is a method here.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Release {
    August,
    April,
}

impl Release {
    pub const LATEST: Self = Self::August;
    pub const ALL: [Self; 2] = [Self::August, Self::April];

    pub fn version(self) -> &'static str {
        match self {
            Self::August => "2026-08-25",
            Self::April => "2026-04-08",
        }
    }

    pub fn parse(version: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|release| release.version() == version)
    }

    /// The member of a profile that holds its keys.
    pub fn keys_member(self) -> &'static str {
        match self {
            Self::August => "keys",
            Self::April => "signing_keys",
        }
    }

    pub fn destination_type(self) -> Option<&'static str> {
        (self == Self::August).then_some("shipping_address")
    }

    /// A capability's name, its schema's path and its specification's.
    fn describe(self, capability: Capability) -> (&'static str, &'static str, &'static str) {
        match (capability, self) {
            (Capability::Checkout, _) => ("dev.ucp.shopping.checkout", "shopping/checkout", "checkout"),
            (Capability::Fulfillment, _) => {
                ("dev.ucp.shopping.fulfillment", "shopping/fulfillment", "fulfillment")
            }
            (Capability::Discount, _) => ("dev.ucp.shopping.discount", "shopping/discount", "discount"),
            (Capability::Order, _) => ("dev.ucp.shopping.order", "shopping/order", "order"),
            (Capability::Search, _) => {
                ("dev.ucp.shopping.catalog.search", "shopping/catalog_search", "catalog/search")
            }
            (Capability::Lookup, _) => {
                ("dev.ucp.shopping.catalog.lookup", "shopping/catalog_lookup", "catalog/lookup")
            }
            (Capability::Ap2, Self::August) => {
                ("dev.ucp.common.payment.ap2_mandate", "common/payment_ap2_mandate", "ap2-mandates")
            }
            (Capability::Ap2, Self::April) => {
                ("dev.ucp.shopping.ap2_mandate", "shopping/ap2_mandate", "ap2-mandates")
            }
        }
    }

    pub fn name(self, capability: Capability) -> &'static str {
        self.describe(capability).0
    }

    /// The `capabilities` of a profile.
    pub fn advertise(self, capabilities: &[Capability]) -> Object {
        let version = self.version();
        let entry = |capability: &Capability| {
            let (name, schema, spec) = self.describe(*capability);
            let entry = without_nulls(json!({
                "version": version,
                "spec": format!("https://ucp.dev/{version}/specification/{spec}"),
                "schema": format!("https://ucp.dev/{version}/schemas/{schema}.json"),
                "extends": capability.parent().map(|parent| self.name(parent)),
                "config": (*capability == Capability::Ap2).then(|| json!({"vp_formats_supported": {"dc+sd-jwt": {}}})),
            }));
            (name.into(), json!([entry]))
        };
        capabilities.iter().map(entry).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Capability {
    Checkout,
    Fulfillment,
    Discount,
    Ap2,
    Order,
    Search,
    Lookup,
}

impl Capability {
    pub fn parent(self) -> Option<Self> {
        matches!(self, Self::Fulfillment | Self::Discount | Self::Ap2).then_some(Self::Checkout)
    }
}
