//! Gives the shop a checkout's UCP form, to store or to sign.

use counterfoil_verify::ap2::Checkout;
use counterfoil_verify::jose::Jws;
use counterfoil_verify::money::Money;
use serde_json::{Value, json};

use super::checkout::CheckoutView;
use super::offering::Agreement;
use super::platform_auth::PlatformContext;
use super::release::{Capability, Release};
use super::{fulfillment, terms};
use crate::api::Services;
use crate::model::{OrderChannel, Refusal, Session, stored_size};
use crate::shop::{CheckoutSigner, Presenter, Shopper};

const ORDINARY_BYTES: usize = 4096;

impl Presenter for CheckoutView<'_> {
    fn render(&self, session: &Session) -> Result<String, Refusal> {
        self.show(session, None)
    }

    fn sign(&self, session: &Session) -> Result<Checkout, Refusal> {
        let jwt = self.services.keyring.instance().key.token("JWT", &self.body(session, None))?;
        Ok(Checkout::from_own_jws(&Jws::parse(&jwt)?)?)
    }

    fn changed_term(&self, session: &Session, signed: &Checkout) -> Result<Option<&'static str>, Refusal> {
        let signed = Value::from(Jws::parse(signed.jwt())?.claims()?);
        let release = signed["ucp"]["version"].as_str().and_then(Release::parse).unwrap_or(Release::LATEST);
        let t = self.services.site.languages.other_than_english(session.cart.language());
        let terms = [
            ("currency", json!(session.priced.currency)),
            ("fulfillment", json!(fulfillment::of(session, release))),
            ("id", json!(session.id)),
            ("line_items", json!(terms::lines(&session.priced, |_, quantity| (quantity, None)))),
            ("totals", json!(terms::totals(&session.priced, t.as_ref()))),
        ];
        Ok(terms.into_iter().find(|(name, value)| signed[name] != *value).map(|(name, _)| name))
    }

    fn admit(&self, lines: usize) -> Result<(), Refusal> {
        self.anonymous_client
            .map_or(Ok(()), |client| self.services.admission.spend_anonymous_lines(client, lines))
    }

    /// Counts a checkout's stored size against the storage allowance for anonymous callers. The size is doubled,
    /// because a reply of similar length is stored with it. An ordinary-sized checkout costs nothing extra.
    fn admit_storing(&self, session: &Session) -> Result<(), Refusal> {
        let Some(client) = self.anonymous_client else { return Ok(()) };
        self.services
            .admission
            .spend_anonymous_bytes(client, (2 * stored_size(session)).saturating_sub(ORDINARY_BYTES))
    }
}

/// Signs the terms of a checkout that a person pays for in the browser. No agent platform is calling, so the checkout
/// is rendered in the latest UCP release, as if for a platform allowed to spend its total.
impl CheckoutSigner for Services {
    fn sign(&self, session: &Session) -> Result<Checkout, Refusal> {
        let shopper = Shopper {
            identity: None,
            host: None,
            cap_without_ap2: Money::new(session.priced.total(), session.priced.currency).ok(),
            listed_platform: None,
            uses_ap2: false,
            channel: self.default_channel(),
            key: None,
        };
        let active = self
            .offering
            .load()
            .capabilities
            .iter()
            .copied()
            .filter(|offered| *offered != Capability::Ap2)
            .collect();
        let platform =
            &PlatformContext { agreement: Agreement { release: Release::LATEST, active }, shopper };
        CheckoutView { services: self, platform, anonymous_client: None, is_cart: false }.sign(session)
    }

    fn default_channel(&self) -> OrderChannel {
        OrderChannel { protocol_version: Release::LATEST.version().into(), webhook: None }
    }
}
