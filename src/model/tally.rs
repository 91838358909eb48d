//! Precomputed counts of sales, refunds, refusals and checkouts, for the console.

use jiff::Timestamp;

/// The count and total amount of one kind of ledger entry in one hour, kept so that the console never scans the ledger.
pub(crate) struct Tally {
    pub hour: Timestamp,
    pub kind: TallyKind,
    /// What this hourly count is grouped by: the error code for refused requests, the agent platform and stage reached
    /// for checkouts, and otherwise the currency.
    pub label: String,
    /// Which of the numbered purchase authorization checks (1 to 10) refused the counted requests, or 0 if none did.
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
    /// A refusal of a call that was tagged as a test.
    TestRefusal,
    /// A sale that the caller tagged as a test, and in which no real money moved.
    Exercise,
    /// Counts checkouts that have ended. The count's label is the agent platform and the stage
    /// reached, separated by a space.
    Checkout,
}

/// The number of one agent platform's checkouts that ended at a given stage, such as `cart` or `bought`.
pub(crate) struct CheckoutEnd {
    pub platform: String,
    pub stage: String,
    pub count: u64,
}
