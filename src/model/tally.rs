//! The counts of calls, sales, refusals and money that the store keeps for each hour, day and month.

use counterfoil_verify::ledger::EntryType;
use counterfoil_verify::money::Currency;
use jiff::Timestamp;

use super::{Brief, Class};

/// What a set of stored counts is split by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Dimension {
    Nothing,
    Buyer,
    Issuer,
    /// The check that refused and the reason, as in `8 amount_exceeds_cap`. The check is 0 if none refused.
    Refusal,
}

impl Dimension {
    /// Returns the label that `entry` is counted under, which is empty if it has none.
    pub fn label(self, entry: &Brief) -> String {
        let facts = &entry.facts;
        match self {
            Self::Nothing => None,
            Self::Buyer => entry.buyer().map(str::to_owned),
            Self::Issuer => facts.mandate_issuer.clone(),
            Self::Refusal => {
                let reason = facts.reason.as_ref().filter(|_| entry.is_refusal());
                reason.map(|reason| format!("{} {reason}", facts.step.unwrap_or(0)))
            }
        }
        .unwrap_or_default()
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Counts {
    pub calls: u64,
    pub refusals: u64,
    pub sales: u64,
    /// The sum of the sales, in minor units.
    pub sold: i64,
    /// The sum of refunds and lost chargebacks, less those that came back, in minor units.
    pub returned: i64,
}

impl Counts {
    pub fn add(&mut self, other: Self) {
        self.calls += other.calls;
        self.refusals += other.refusals;
        self.sales += other.sales;
        self.sold = self.sold.saturating_add(other.sold);
        self.returned = self.returned.saturating_add(other.returned);
    }
}

/// The counts under one label, from one entry or from many.
pub(crate) struct Tally {
    pub at: Timestamp,
    pub label: String,
    pub class: Class,
    /// The currency of the money that moved, if any did.
    pub currency: Option<Currency>,
    pub counts: Counts,
}

/// Counts ledger entries, which must be given in order.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Counter {
    /// The request of the last entry that opened a call. A search writes several such entries in a row.
    last_request: String,
}

impl Counter {
    /// Returns the entry's counts with an empty label, or `None` if it counts as nothing.
    pub fn count(&mut self, entry: &Brief) -> Option<Tally> {
        let opens_a_call = entry.can_open_a_call() && entry.facts.request_id != self.last_request;
        if opens_a_call {
            self.last_request.clone_from(&entry.facts.request_id);
        }
        let is_sale = entry.is(EntryType::CheckoutCompleted);
        let moved = entry.moved();
        let minor = moved.map_or(0, |(sign, amount)| sign * amount.minor().cast_signed());
        let counts = Counts {
            calls: opens_a_call.into(),
            refusals: entry.is_refusal().into(),
            sales: is_sale.into(),
            sold: if is_sale { minor } else { 0 },
            returned: if is_sale { 0 } else { -minor },
        };
        let currency = moved.map(|(_, amount)| amount.currency());
        let tally = Tally { at: entry.at, label: String::new(), class: entry.class(), currency, counts };
        (counts != Counts::default()).then_some(tally)
    }
}

/// The number of one agent platform's checkouts that ended at a given stage, such as `cart` or `bought`.
pub(crate) struct CheckoutEnd {
    pub platform: String,
    pub stage: String,
    pub count: u64,
}
