//! Identifier types. Each kind of id has its own type, so that the compiler rejects one used in place of another.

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
            /// Returns the id as it is written in requests and replies.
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
    /// The id of something offered for sale: a flight's price quote, or a shop checkout.
    pub(crate) QuoteId
}
text_id! {
    /// The id of one request or command.
    pub(crate) RequestId
}
text_id! {
    /// The id shared by all the requests that belong to one purchase, for tracing it through the ledger.
    pub(crate) CorrelationId
}
text_id! {
    /// The id of one payment attempt.
    pub(crate) AttemptId
}
text_id! {
    /// The local id of one try at creating an order in the merchant's own system.
    pub(crate) BackendOrderId
}
text_id! {
    /// The payment processor's id for a payment.
    pub(crate) PaymentId
}
text_id! {
    /// The id of the merchant's account at the payment processor.
    pub(crate) AccountId
}
text_id! {
    /// The permanent id that distinguishes this seller's payments from those of other sellers on
    /// the same payment processor account.
    pub(crate) SellerId
}
text_id! {
    /// The id of a completed purchase.
    pub(crate) OrderId
}

text_id! {
    /// The id of one outgoing webhook or email. It stays the same across retries.
    pub(crate) WebhookId
}

/// A secret token that serves as a checkout's id, or as part of the URL of one of its pages. It consists of the UUID of
/// the checkout's internal id (`QuoteId`), followed by 122 random bits.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct SessionToken(String);

impl SessionToken {
    pub fn new(quote: &QuoteId, secret: Uuid) -> Self {
        Self(format!("{}_{}", quote.0.trim_start_matches("q_"), secret.simple()))
    }

    /// Extracts a checkout's internal id (`QuoteId`) from the text of its secret token, without
    /// verifying the secret part.
    pub fn quote_of(text: &str) -> Option<QuoteId> {
        QuoteId::parse(&format!("q_{}", text.split_once('_')?.0))
    }

    /// Creates the secret token for the URL that a payer returns to from the hosted payment page. It is the payment
    /// attempt's id followed by `secret`.
    pub fn for_hosted_payment(attempt: &AttemptId, secret: Uuid) -> Self {
        Self(format!("{attempt}_{}", secret.simple()))
    }

    pub fn hosted_payment_of(text: &str) -> Option<AttemptId> {
        text.split_once('_').filter(|(id, _)| is_lowercase_uuid(id)).map(|(id, _)| AttemptId(id.into()))
    }

    /// Whether `text` equals this token. It compares hashes, so that timing does not leak the secret.
    pub fn is(&self, text: &str) -> bool {
        DocumentHash::of(&self.0) == DocumentHash::of(text)
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl AttemptId {
    const REHEARSAL: &str = "rehearsal-";

    /// Creates an id for a trial payment that is not a sale and is not recorded in the ledger.
    pub fn rehearsal() -> Self {
        Self(format!("{}{}", Self::REHEARSAL, Uuid::new_v4()))
    }

    /// Returns when the payment attempt began, from the timestamp in its UUID.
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
    /// Derives a placeholder account id from an API key that lacks permission to read the real account id.
    pub fn of_key(key: &str) -> Self {
        Self(format!("key_{:.12}", counterfoil_verify::jose::Digest::of(key).to_string()))
    }

    /// Whether this account id is a placeholder derived from an API key, because the real id could not be read. Another
    /// key of the same account would produce a different placeholder.
    pub fn is_only_a_key(&self) -> bool {
        self.0.starts_with("key_")
    }
}

impl PaymentId {
    /// Whether `text` has the format of a payment id, whether real or simulated.
    pub fn could_be(text: &str) -> bool {
        text.starts_with("pi_")
    }
}

impl WebhookId {
    /// Returns when the webhook was queued, from the timestamp in its UUID. That is also when the event happened, since
    /// both are written in one database transaction.
    pub(crate) fn made_at(&self) -> Option<jiff::Timestamp> {
        time_of(&self.0)
    }
}

impl QuoteId {
    /// Parses a quote id. Returns `None` if `text` is not in the format that this seller issues.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        text.strip_prefix("q_").is_some_and(is_lowercase_uuid).then(|| Self(text.to_owned()))
    }

    pub(crate) fn issued_at(&self) -> Option<jiff::Timestamp> {
        time_of(self.0.strip_prefix("q_")?)
    }

    /// Parses either a quote id or an order id, and returns the quote id.
    pub(crate) fn of_purchase(name: &str) -> Option<Self> {
        Self::parse(&name.replacen("ord_", "q_", 1))
    }

    /// Returns the id of this quote's order. A quote is sold at most once, so the order shares its UUID.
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

/// Returns the UUID under which the ledger records an id that a caller chose. An id that is not a UUID is hashed, so
/// that it can be searched for and its text stays out of the ledger.
pub(crate) fn recorded_id(text: &str) -> Uuid {
    let hashed = |_| {
        let digest = counterfoil_verify::jose::Digest::of(text.trim());
        uuid::Builder::from_custom_bytes(digest.bytes().first_chunk().copied().unwrap_or_default())
            .into_uuid()
    };
    Uuid::try_parse(text.trim()).unwrap_or_else(hashed)
}
