use jiff::Timestamp;

/// One hour's count of one kind of entry, so that the console never scans the ledger.
pub(crate) struct Tally {
    pub hour: Timestamp,
    pub kind: TallyKind,
    /// A refusal's reason, or else the currency.
    pub label: String,
    /// 0 outside the checks.
    pub step: u64,
    pub entries: u64,
    pub amount: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum TallyKind {
    Sale,
    /// A refund, or a chargeback that was lost.
    Return,
    /// Of a refund that failed after all.
    Recovery,
    Refusal,
    /// A tagged sale in which no real money moved.
    Exercise,
    /// A checkout's end. Its label is the platform and the stage, with a space between.
    Checkout,
}

/// How many of one platform's checkouts got to one stage and no further.
pub(crate) struct CheckoutEnd {
    pub platform: String,
    pub stage: String,
    pub count: u64,
}
