//! The types that the protocol layer passes to the shop, and the replies that it gets back.

use counterfoil_verify::ap2::Checkout;
use counterfoil_verify::jose::{Digest, KeySet};
use counterfoil_verify::money::Money;
use url::Url;

use crate::backend::Asker;
use crate::model::{IdempotencyKey, OrderChannel, Refusal, RefusalReply, Session};

/// The agent platform (the service that runs a buyer's AI agent) that is making a request, as the API layer identified
/// it.
pub(crate) struct Shopper {
    /// The URL of the calling agent platform's public profile, which identifies it. Set only if the caller proved that
    /// it is that platform.
    pub identity: Option<Url>,
    /// The host name in the profile URL by which the calling agent platform identifies itself. It is not verified.
    pub host: Option<String>,
    /// The most that the merchant lets this agent platform spend on one checkout without the buyer's signed
    /// authorization (an AP2 mandate). `None` means that a mandate is always required.
    pub cap_without_ap2: Option<Money>,
    pub listed_platform: Option<ListedPlatform>,
    pub uses_ap2: bool,
    pub channel: OrderChannel,
    pub key: Option<IdempotencyKey>,
}

impl Shopper {
    pub fn is_listed_owner_of(&self, session: &Session) -> bool {
        self.listed_platform.is_some() && self.identity.is_some() && self.identity == session.owner
    }

    pub(super) fn asker(&self) -> Asker {
        if self.listed_platform.is_some() { Asker::Known } else { Asker::Stranger }
    }
}

/// The signing keys of a calling agent platform that the merchant's configuration lists as trusted.
pub(crate) struct ListedPlatform {
    /// The thumbprint of the key that signed this request.
    pub signing_key: Option<Digest>,
    /// The public keys that verify the purchase authorizations (mandates) signed by this agent platform. `None` unless
    /// the merchant trusts the platform to sign them.
    pub mandate_keys: Option<KeySet>,
}

/// The protocol-specific operations on a checkout: rendering, signing, comparing and rate limiting. None of them runs
/// inside a store transaction.
pub(crate) trait Presenter: Sync {
    /// Renders the checkout as the response body for a create, update or cancel request. The body is stored, so that a
    /// retry with the same idempotency key gets it again.
    fn render(&self, session: &Session) -> Result<String, Refusal>;

    /// Signs the checkout's current terms with the seller's key. Used when the request has no buyer authorization
    /// (mandate), which would already contain a signed checkout.
    fn sign(&self, session: &Session) -> Result<Checkout, Refusal>;

    /// Returns the name of a field in which the current checkout differs from the `signed` one that the buyer
    /// authorized, or `None` if they match.
    fn changed_term(&self, session: &Session, signed: &Checkout) -> Result<Option<&'static str>, Refusal>;

    /// Checks that the caller's rate limits allow pricing a cart with this many lines.
    fn admit(&self, lines: usize) -> Result<(), Refusal>;

    /// Checks that the caller's rate limits allow saving this checkout in the database.
    fn admit_storing(&self, session: &Session) -> Result<(), Refusal>;
}

/// Signs checkouts for a purchase by a person, where no agent platform is calling.
pub(crate) trait CheckoutSigner: Sync {
    fn sign(&self, session: &Session) -> Result<Checkout, Refusal>;

    /// Returns the protocol version and webhook URL to use for order updates when a checkout has none of its own.
    fn default_channel(&self) -> OrderChannel;
}

/// The reply to a request that writes to a checkout. Its outcome is already recorded in the ledger.
pub(crate) enum Reply {
    Rendered(String),
    Checkout(Box<Session>),
    Refused(Box<RefusalReply>, Option<Box<Session>>),
}

/// A refusal that is not yet recorded in the ledger, with the checkout to show in the reply, if any.
pub(crate) struct SessionRefusal(pub Refusal, pub Option<Box<Session>>);

impl<E: Into<Refusal>> From<E> for SessionRefusal {
    fn from(error: E) -> Self {
        Self(error.into(), None)
    }
}

impl Refusal {
    pub(super) fn beside(self, session: Session) -> SessionRefusal {
        SessionRefusal(self, Some(Box::new(session)))
    }
}

impl Session {
    /// Returns who asks for a price when this checkout's person is at the pay page.
    pub(super) fn payer(&self) -> Asker {
        Asker::Payer { checkout: Digest::of(self.quote_id.as_str()), is_listed: self.is_owner_listed }
    }
}
