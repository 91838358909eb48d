//! Precomputed counts of sales, refunds, refusals and checkouts, for the console.

use jiff::Timestamp;

/// The count and total amount of one kind of ledger entry in one hour, kept so that the console never scans the ledger.
pub(crate) struct Tally {
    pub hour: Timestamp,
    pub kind: TallyKind,
    /// The reason code for refusals, the platform and stage for checkouts, and otherwise the currency.
    pub label: String,
    /// The number of the authorization check that refused the requests, or 0 if no check did.
    pub step: u64,
    pub entries: u64,
    pub amount: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum TallyKind {
    Sale,
    /// Money returned to a buyer: a refund, or a chargeback that was lost.
    Return,
    /// Money that came back to the merchant after being counted as returned, as when a completed refund later fails.
    Recovery,
    Refusal,
    /// A sale that the caller tagged as a test, and in which no real money moved.
    Exercise,
    /// A checkout that has ended. The tally's label is the platform and the stage reached, separated by a space.
    Checkout,
}

/// The number of one platform's checkouts that ended at a given stage.
pub(crate) struct CheckoutEnd {
    pub platform: String,
    pub stage: String,
    pub count: u64,
}
