//! The types that the protocol layer passes to the shop, and the replies that it gets back.

use counterfoil_verify::ap2::Checkout;
use counterfoil_verify::jose::{Digest, KeySet};
use counterfoil_verify::money::Money;
use url::Url;

use crate::backend::Asker;
use crate::model::{IdempotencyKey, OrderChannel, Refusal, RefusalReply, Session};

/// The agent platform that is making a request, as the protocol layer identified it.
pub(crate) struct Shopper {
    /// The URL of the platform's profile, set only if the caller proved that it is that platform.
    pub identity: Option<Url>,
    /// The host of the profile URL that the caller claims. It is not verified.
    pub host: Option<String>,
    /// The most that the merchant lets this platform spend on a checkout without an AP2 mandate.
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

/// The keys of a calling platform that is listed in the merchant's configuration.
pub(crate) struct ListedPlatform {
    /// The thumbprint of the key that signed this request.
    pub signing_key: Option<Digest>,
    /// The keys in the platform's profile, if the merchant trusts the platform to sign mandates.
    pub mandate_keys: Option<KeySet>,
}

/// The protocol-specific operations on a checkout: rendering, signing, comparing and rate limiting. None of them runs
/// inside a store transaction.
pub(crate) trait Presenter: Sync {
    /// Renders the checkout as the reply to an edit. The reply is stored for replay under the idempotency key.
    fn render(&self, session: &Session) -> Result<String, Refusal>;

    /// Signs the checkout as an offer, for a purchase that has no mandate with a signed checkout in it.
    fn sign(&self, session: &Session) -> Result<Checkout, Refusal>;

    /// Returns the name of a term in which the current checkout differs from the `signed` one, or `None` if they match.
    fn changed_term(&self, session: &Session, signed: &Checkout) -> Result<Option<&'static str>, Refusal>;

    /// Checks that this caller's limits allow pricing this many cart lines.
    fn admit(&self, lines: usize) -> Result<(), Refusal>;

    /// Checks that this caller's limits allow storing this checkout.
    fn admit_storing(&self, session: &Session) -> Result<(), Refusal>;
}

/// Signs checkouts for a purchase by a person, where no agent platform is calling.
pub(crate) trait CheckoutSigner: Sync {
    fn sign(&self, session: &Session) -> Result<Checkout, Refusal>;

    /// Returns the order notification channel to use for a checkout that has none of its own.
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
