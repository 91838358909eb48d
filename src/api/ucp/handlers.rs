//! The UCP payment handlers that the shop advertises, which tell a platform how it can pay.

use counterfoil_verify::jose::json;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Release;
use crate::config;
use crate::model::{RailMode, Seller};
use crate::rail;
use crate::shop::AP2_CREDENTIAL;

/// The ways to pay (UCP payment handlers) that this shop accepts and advertises to agent platforms.
pub(crate) struct Handlers {
    /// The ids of the ways to pay (UCP payment handlers) that the shop accepts. The built-in one, `stripe` or
    /// `simulation`, is first.
    pub(super) ids: Vec<&'static str>,
    /// The advertised ways to pay (the `payment_handlers` object) for UCP release 2026-08-25, as the canonical JSON
    /// (RFC 8785) that is signed. The `april` field holds the same for release 2026-04-08.
    august: Box<RawValue>,
    april: Box<RawValue>,
}

impl Handlers {
    pub fn new(settings: &config::Rail, seller: &Seller, rail: RailMode) -> anyhow::Result<Self> {
        let own = if rail == RailMode::Simulation { "simulation" } else { "stripe" };
        let standard = rail::handlers::configured(settings, seller, rail)?;
        let ids = std::iter::once(own).chain(standard.iter().map(|handler| handler.id)).collect();
        let advertise = |release: Release| -> anyhow::Result<_> {
            let ours = json!({
                "id": own,
                "version": release.version(),
                "available_instruments": [{"type": "card"}],
                "config": {"credential_types": ["token", AP2_CREDENTIAL], "livemode": rail.is_live()},
            });
            let name = format!("{}.counterfoil.{own}", namespace(&seller.trust_domain, release));
            let all: Value = standard
                .iter()
                .map(|handler| (handler.name.to_owned(), handler.description.clone()))
                .chain([(name, ours)])
                .map(|(name, handler)| (name, json!([handler])))
                .collect();
            Ok(RawValue::from_string(String::from_utf8(json::canonical(&all)?)?)?)
        };
        Ok(Self { august: advertise(Release::August)?, april: advertise(Release::April)?, ids })
    }

    /// Returns the handlers of a shop that takes payments only at its own checkout.
    pub fn none() -> anyhow::Result<Self> {
        let empty = RawValue::from_string("{}".into())?;
        Ok(Self { ids: Vec::new(), august: empty.clone(), april: empty })
    }

    pub(super) fn of(&self, release: Release) -> &RawValue {
        if release == Release::August { &self.august } else { &self.april }
    }
}

/// Returns the merchant's domain in reverse order, such as `com.example`. It prefixes the name under which the shop
/// advertises its built-in way to pay (UCP payment handler).
pub(super) fn namespace(domain: &str, release: Release) -> String {
    let mut labels = domain.rsplit('.').filter(|label| !label.is_empty());
    let Some(top) = labels.next().filter(|top| top.starts_with(|c: char| c.is_ascii_lowercase())) else {
        return "localhost".into();
    };
    let top = if release == Release::April { top.replace(['-', '_'], "") } else { top.replace('_', "") };
    labels.fold(top, |name, label| format!("{name}.{}", release.name_segment(label)))
}
