//! The UCP shop. A session ends as one signed checkout, which then takes the same path to money as a flight.

mod answers;
mod basket;
mod browse;
mod call;
mod cart;
mod completion;
mod editing;
mod message;
mod own_checkout;
mod page;
mod pricing;
mod repricing;
mod session;
mod shelf;
mod view;
mod visit;

use serde_json::{Value, json};

pub(crate) use basket::Basket;
pub(crate) use call::UcpOperation;
pub(super) use completion::Completion;
pub(crate) use page::Page;
pub(crate) use session::{Session, Shipment};
pub(super) use shelf::Shelf;
pub(crate) use visit::UcpCall;

use super::Seller;
use crate::rail::Mode;
use crate::store;
use crate::ucp::{Capability, Release};

impl Seller {
    /// Only what this shop can really do.
    fn capabilities(&self) -> Vec<Capability> {
        let optional = [
            (Capability::Fulfillment, !self.config.shipping.is_empty()),
            (Capability::Discount, !self.config.discounts.is_empty()),
            (Capability::Ap2, !self.trust.authorities.is_empty()),
        ];
        let optional = optional.into_iter().filter_map(|(capability, works)| works.then_some(capability));
        [Capability::Checkout, Capability::Order, Capability::Search, Capability::Lookup]
            .into_iter()
            .chain(optional)
            .collect()
    }

    fn handler_id(&self) -> &'static str {
        if self.rail.mode() == Mode::Simulation { "simulation" } else { "stripe" }
    }

    /// The handler is this merchant's own, so it is named under the merchant's domain.
    fn payment_handlers(&self, release: Release) -> Value {
        let domain = self.config.trust_domain();
        let is_label = |label: &str| {
            label.starts_with(|c: char| c.is_ascii_lowercase())
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric())
        };
        let labels: Vec<_> = domain.rsplit('.').take_while(|label| is_label(label)).collect();
        let owner = if labels.is_empty() { "localhost".into() } else { labels.join(".") };
        let handler = json!({
            "id": self.handler_id(),
            "version": release.version(),
            "available_instruments": [{"type": "card"}],
            "config": {"livemode": self.rail.mode().is_live(), "credential_types": ["token", completion::AP2_CREDENTIAL]},
        });
        json!({format!("{owner}.counterfoil.{}", self.handler_id()): [handler]})
    }

    /// What `/.well-known/ucp` serves.
    pub async fn ucp_profile(&self, release: Release) -> store::Result<Value> {
        let (url, version) = (&self.config.public_url, release.version());
        let service = |transport, schema, path| {
            json!({
                "version": version,
                "spec": format!("https://ucp.dev/{version}/specification/overview"),
                "transport": transport,
                "schema": format!("https://ucp.dev/{version}/services/shopping/{schema}.json"),
                "endpoint": format!("{url}{path}"),
            })
        };
        let mut ucp = json!({
            "version": version,
            "services": {"dev.ucp.shopping": [service("rest", "rest.openapi", "/ucp"), service("mcp", "mcp.openrpc", "/ucp/mcp")]},
            "capabilities": release.advertise(&self.capabilities()),
            "payment_handlers": self.payment_handlers(release),
        });
        if release == Release::LATEST {
            let older = Release::ALL.into_iter().filter(|other| *other != release).map(Release::version);
            ucp["supported_versions"] =
                older.map(|version| (version, format!("{url}/.well-known/ucp/{version}"))).collect();
        }
        Ok(json!({"ucp": ucp, release.keys_member(): self.instance_keys().await?}))
    }
}
