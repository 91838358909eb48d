//! Ids. Each has its own type, so that one cannot stand in for another.

use std::fmt;

use counterfoil_verify::id::DocumentHash;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

macro_rules! text_id {
    ($(#[$doc:meta])* $vis:vis $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        $vis struct $name(pub(crate) String);

        impl $name {
            /// The id as it is written on the wire.
            #[allow(dead_code, reason = "some ids are only ever printed")]
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

text_id! {
    /// Names a quote.
    pub(crate) QuoteId
}
text_id! {
    /// Names one call.
    pub(crate) RequestId
}
text_id! {
    /// Joins the calls of one transaction.
    pub(crate) CorrelationId
}
text_id! {
    /// Names one attempt to pay.
    pub(crate) AttemptId
}
text_id! {
    /// Names one try at an order in the merchant's own system.
    pub(crate) BackendOrderId
}
text_id! {
    /// The rail's name for a payment.
    pub(crate) PaymentId
}
text_id! {
    /// The merchant's account at the rail.
    pub(crate) AccountId
}
text_id! {
    /// Tells this seller's payments from those of other sellers on the same account. It never changes.
    pub(crate) SellerId
}
text_id! {
    /// Names a completed purchase.
    pub(crate) OrderId
}

text_id! {
    /// Names one webhook, however often it is sent.
    pub(crate) WebhookId
}

/// A session's id, or the address of one of its pages. It is a secret: its quote's UUID, then 122 random bits.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct SessionToken(String);

impl SessionToken {
    pub fn new(quote: &QuoteId, secret: Uuid) -> Self {
        Self(format!("{}_{}", quote.0.trim_start_matches("q_"), secret.simple()))
    }

    /// The quote that `text` would be a token of.
    pub fn quote_of(text: &str) -> Option<QuoteId> {
        QuoteId::parse(&format!("q_{}", text.split_once('_')?.0))
    }

    /// A hand-off's begins with its attempt's UUID instead.
    pub fn for_hosted_payment(attempt: &AttemptId, secret: Uuid) -> Self {
        Self(format!("{attempt}_{}", secret.simple()))
    }

    pub fn hosted_payment_of(text: &str) -> Option<AttemptId> {
        text.split_once('_').filter(|(id, _)| is_lowercase_uuid(id)).map(|(id, _)| AttemptId(id.into()))
    }

    /// Hashes are compared, so that the time taken tells nothing.
    pub fn is(&self, text: &str) -> bool {
        DocumentHash::of(&self.0) == DocumentHash::of(text)
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl AttemptId {
    const REHEARSAL: &str = "rehearsal-";

    /// For a test payment that is no sale, and that no ledger records.
    pub fn rehearsal() -> Self {
        Self(format!("{}{}", Self::REHEARSAL, Uuid::new_v4()))
    }

    /// When the attempt began, by this seller's clock.
    pub fn made_at(&self) -> Option<jiff::Timestamp> {
        time_of(&self.0)
    }

    pub fn is_rehearsal(&self) -> bool {
        self.0.starts_with(Self::REHEARSAL)
    }
}

fn is_lowercase_uuid(text: &str) -> bool {
    Uuid::try_parse(text).is_ok_and(|uuid| uuid.hyphenated().to_string() == text)
}

fn time_of(uuid: &str) -> Option<jiff::Timestamp> {
    let (seconds, nanoseconds) = Uuid::try_parse(uuid).ok()?.get_timestamp()?.to_unix();
    jiff::Timestamp::new(seconds.try_into().ok()?, nanoseconds.try_into().ok()?).ok()
}

impl AccountId {
    /// Stands in for the account of a key that is not allowed to read the account's own id.
    pub fn of_key(key: &str) -> Self {
        Self(format!("key_{:.12}", counterfoil_verify::jose::Digest::of(key).to_string()))
    }

    /// Whether this came from [`AccountId::of_key`], so that another key of the same account would give another id.
    pub fn is_only_a_key(&self) -> bool {
        self.0.starts_with("key_")
    }
}

impl PaymentId {
    /// Whether `text` has the form of a payment's id, on any rail.
    pub fn could_be(text: &str) -> bool {
        text.starts_with("pi_")
    }
}

impl WebhookId {
    /// It is made in the transaction that it tells of.
    pub(crate) fn made_at(&self) -> Option<jiff::Timestamp> {
        time_of(&self.0)
    }
}

impl QuoteId {
    /// `None` for text that this seller could not have issued.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        text.strip_prefix("q_").is_some_and(is_lowercase_uuid).then(|| Self(text.to_owned()))
    }

    pub(crate) fn issued_at(&self) -> Option<jiff::Timestamp> {
        time_of(self.0.strip_prefix("q_")?)
    }

    /// From a quote's id, or its order's.
    pub(crate) fn of_purchase(name: &str) -> Option<Self> {
        Self::parse(&name.replacen("ord_", "q_", 1))
    }

    /// A quote is sold at most once, so its order shares its UUID.
    pub(crate) fn order(&self) -> OrderId {
        OrderId(self.0.replacen("q_", "ord_", 1))
    }
}

impl CorrelationId {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        is_lowercase_uuid(text).then(|| Self(text.to_owned()))
    }
}

macro_rules! from_uuid {
    ($($name:ident $prefix:literal),+) => {$(
        impl From<Uuid> for $name {
            fn from(uuid: Uuid) -> Self {
                Self([$prefix, uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer())].concat())
            }
        }
    )+};
}

from_uuid!(QuoteId "q_", RequestId "", CorrelationId "", AttemptId "", BackendOrderId "", WebhookId "");
