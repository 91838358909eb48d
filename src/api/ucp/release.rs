//! The supported UCP releases, and the names of the capabilities in each.

use counterfoil_verify::jose::json::{Object, without_nulls};
use serde_json::json;

use crate::util::base_url::BaseUrl;

pub(super) const PERMALINK_PATH: &str = "/shop/buy";

/// A supported release of the UCP specification. Its methods cover the differences between releases.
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

    /// Returns the name of the JSON field that holds the public keys in a shop's or agent platform's published profile,
    /// in this UCP release.
    pub fn keys_member(self) -> &'static str {
        match self {
            Self::August => "keys",
            Self::April => "signing_keys",
        }
    }

    /// Returns `kind` if a destination has a `type` in this release.
    pub fn destination_type(self, kind: &'static str) -> Option<&'static str> {
        (self == Self::August).then_some(kind)
    }

    /// Returns how this UCP release identifies a protocol feature (capability), as (name, schema path, specification
    /// path). The paths are parts of URLs on ucp.dev.
    fn describe(self, capability: Capability) -> (&'static str, &'static str, &'static str) {
        let by_release = |august, april| if self == Self::August { august } else { april };
        match capability {
            Capability::Cart => {
                ("dev.ucp.shopping.cart", "shopping/cart", by_release("shopping/cart", "cart"))
            }
            Capability::Checkout => (
                "dev.ucp.shopping.checkout",
                "shopping/checkout",
                by_release("shopping/checkout", "checkout"),
            ),
            Capability::Fulfillment => (
                "dev.ucp.shopping.fulfillment",
                "shopping/fulfillment",
                by_release("shopping/extensions/fulfillment", "fulfillment"),
            ),
            Capability::Discount => (
                "dev.ucp.shopping.discount",
                "shopping/discount",
                by_release("shopping/extensions/discount", "discount"),
            ),
            Capability::BuyerConsent => (
                "dev.ucp.shopping.buyer_consent",
                "shopping/buyer_consent",
                "shopping/extensions/buyer-consent",
            ),
            Capability::Order => {
                ("dev.ucp.shopping.order", "shopping/order", by_release("shopping/order", "order"))
            }
            Capability::Search => (
                "dev.ucp.shopping.catalog.search",
                "shopping/catalog_search",
                by_release("shopping/catalog/search", "catalog/search"),
            ),
            Capability::Lookup => (
                "dev.ucp.shopping.catalog.lookup",
                "shopping/catalog_lookup",
                by_release("shopping/catalog/lookup", "catalog/lookup"),
            ),
            Capability::Permalink => ("dev.ucp.shopping.permalink", "shopping/permalink", "permalink"),
            Capability::Ap2 => (
                by_release("dev.ucp.common.payment.ap2_mandate", "dev.ucp.shopping.ap2_mandate"),
                by_release("common/payment_ap2_mandate", "shopping/ap2_mandate"),
                by_release("payment/extensions/ap2-mandates", "ap2-mandates"),
            ),
        }
    }

    /// Converts one label of a domain name to a segment of a reverse-domain name such as `com.example`. For UCP release
    /// 2026-04-08, hyphens become underscores and a leading digit gets the prefix `n_`; host names have no underscores,
    /// so different labels stay different. Release 2026-08-25 keeps the label as it is.
    pub fn name_segment(self, label: &str) -> String {
        match self {
            Self::August => label.into(),
            Self::April if label.starts_with(|c: char| c.is_ascii_digit()) => {
                format!("n_{}", label.replace('-', "_"))
            }
            Self::April => label.replace('-', "_"),
        }
    }

    /// Whether the shop offers a capability in this release. April has no permalinks, and only a fixed list of consents.
    pub fn has(self, capability: Capability) -> bool {
        self == Self::August || !matches!(capability, Capability::Permalink | Capability::BuyerConsent)
    }

    pub fn name(self, capability: Capability) -> &'static str {
        self.describe(capability).0
    }

    /// Builds the `capabilities` object, which lists the supported protocol features, for the profile that the shop
    /// publishes in this UCP release.
    pub fn advertise(self, capabilities: &[Capability], seller: &BaseUrl) -> Object {
        let version = self.version();
        let entry = |capability: &Capability| {
            let (name, schema, spec) = self.describe(*capability);
            let entry = without_nulls(json!({
                "version": version,
                "spec": format!("https://ucp.dev/{version}/specification/{spec}"),
                "schema": format!("https://ucp.dev/{version}/schemas/{schema}.json"),
                "extends": match capability.parents() {
                    [] => json!(null),
                    [only] => json!(self.name(*only)),
                    several => several.iter().map(|parent| self.name(*parent)).collect(),
                },
                "config": match capability {
                    Capability::Ap2 => json!({"vp_formats_supported": {"dc+sd-jwt": {}}}),
                    Capability::Permalink => json!({"endpoint": format!("{seller}{PERMALINK_PATH}")}),
                    _ => json!(null),
                },
            }));
            (name.into(), json!([entry]))
        };
        capabilities.iter().filter(|capability| self.has(**capability)).map(entry).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Capability {
    Cart,
    Checkout,
    Permalink,
    Fulfillment,
    Discount,
    BuyerConsent,
    Ap2,
    Order,
    Search,
    Lookup,
}

impl Capability {
    /// Returns the capabilities that this one extends.
    pub fn parents(self) -> &'static [Self] {
        match self {
            Self::Discount => &[Self::Checkout, Self::Cart],
            Self::Fulfillment | Self::BuyerConsent | Self::Ap2 => &[Self::Checkout],
            _ => &[],
        }
    }
}
