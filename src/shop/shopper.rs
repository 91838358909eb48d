//! What a door tells the shop, and what it gets back.

use counterfoil_verify::ap2::Checkout;
use counterfoil_verify::jose::{Digest, KeySet};
use counterfoil_verify::money::Money;
use url::Url;

use crate::backend::Asker;
use crate::model::{IdempotencyKey, OrderChannel, Refusal, RefusalReply, Session};

/// The platform that is calling, as its door has found it to be.
pub(crate) struct Shopper {
    /// Its profile's URL, if the caller proved that it is that platform.
    pub identity: Option<Url>,
    /// The host of the profile that it names, which proves nothing.
    pub host: Option<String>,
    /// What the merchant lets it spend on its own word.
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

/// What is known of a platform that the merchant lists.
pub(crate) struct ListedPlatform {
    /// The thumbprint of the key that signed this call.
    pub signing_key: Option<Digest>,
    /// The keys of its profile, if the merchant lets it sign mandates.
    pub mandate_keys: Option<KeySet>,
}

/// A checkout's form on the wire, which only its door knows. None of this runs in a transaction.
pub(crate) trait Presenter: Sync {
    /// The reply to an edit, which is kept as its key's answer.
    fn render(&self, session: &Session) -> Result<String, Refusal>;

    /// The checkout as a signed offer, for a purchase that brings none in a mandate.
    fn sign(&self, session: &Session) -> Result<Checkout, Refusal>;

    /// The name of a term in which the session differs from a checkout that was signed earlier.
    fn changed_term(&self, session: &Session, signed: &Checkout) -> Result<Option<&'static str>, Refusal>;

    /// Whether this caller may have so many lines priced.
    fn admit(&self, lines: usize) -> Result<(), Refusal>;

    /// Whether this caller may have this checkout stored.
    fn admit_storing(&self, session: &Session) -> Result<(), Refusal>;
}

/// The same, for a person's purchase, where no platform is calling.
pub(crate) trait CheckoutSigner: Sync {
    fn sign(&self, session: &Session) -> Result<Checkout, Refusal>;

    /// For a session that does not say how its platform hears of orders.
    fn default_channel(&self) -> OrderChannel;
}

/// The answer to a write, which the ledger has.
pub(crate) enum Reply {
    Rendered(String),
    Checkout(Box<Session>),
    Refused(Box<RefusalReply>, Option<Box<Session>>),
}

/// A refusal that is still to be recorded, with the session to show beside it if there is one.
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
