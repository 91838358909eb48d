//! Mandate limits that depend on earlier purchases: single use, budgets and recurrence.

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use serde::{Deserialize, Serialize};

use super::error::{Error, ErrorKind};
use crate::id::MandateId;
use crate::money::Money;

/// What has been bought under one mandate so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// The number of purchases made under the mandate.
    pub total_uses: u64,
    /// The total spent under the mandate, in minor units.
    pub total_amount: u64,
    /// When the latest purchase under the mandate was made.
    #[serde(default, with = "jiff::fmt::serde::timestamp::second::optional")]
    pub last_used_at: Option<Timestamp>,
}

impl Usage {
    /// Creates a mandate's usage record. For a mandate that was never used, use [`Usage::default`].
    pub fn new(total_uses: u64, total_amount: u64, last_used_at: Option<Timestamp>) -> Self {
        Self { total_uses, total_amount, last_used_at }
    }

    /// Returns the usage once one more purchase of `amount` has been made at `now`.
    #[must_use]
    pub fn after(self, amount: Money, now: Timestamp) -> Self {
        Self::new(
            self.total_uses.saturating_add(1),
            self.total_amount.saturating_add(amount.minor()),
            Some(now),
        )
    }
}

/// A mandate's id, with the limits on the purchases that are counted under it.
#[derive(Clone, Debug)]
pub struct Allowance {
    /// The id of the mandate, under which its purchases are counted.
    pub id: MandateId,
    /// The mandate's limits across purchases: single use, a budget or a recurrence.
    pub limits: Vec<Limit>,
}

/// A limit that depends on a mandate's earlier purchases.
#[derive(Clone, Copy, Debug)]
pub enum Limit {
    /// The mandate pays for one purchase.
    Once,
    /// All purchases under the mandate together may cost at most this amount.
    Budget(Money),
    /// The mandate can be reused, with limits on how often and how many times.
    Recurrence(Recurrence),
}

/// AP2's `payment.agent_recurrence` constraint: the minimum time between purchases, and the maximum number of them.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Recurrence {
    pub(super) frequency: Frequency,
    pub(super) max_occurrences: Option<u64>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum Frequency {
    OnDemand,
    Daily,
    Weekly,
    Biweekly,
    Monthly,
    Quarterly,
    Annually,
}

impl Limit {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Once => "single use",
            Self::Budget(_) => "payment.budget",
            Self::Recurrence(_) => "payment.agent_recurrence",
        }
    }

    /// Checks that one more purchase of `amount`, made at `now`, stays within this limit.
    pub fn check(&self, usage: &Usage, amount: Money, now: Timestamp) -> Result<(), Error> {
        let outcome = match self {
            Self::Once if usage.total_uses == 0 => Ok(()),
            Self::Once => Err(ErrorKind::Spent.because("the mandate buys once, and it has been used")),
            Self::Budget(max) => {
                let spent = Money::new(usage.total_amount, max.currency()).unwrap_or(*max);
                match spent.checked_add(amount) {
                    Some(total) if total.is_within(*max) && usage.total_amount <= max.minor() => Ok(()),
                    _ => Err(ErrorKind::BudgetExhausted
                        .stating(format!(
                            "{spent} of the budget of {max} is spent, and this purchase is {amount}"
                        ))
                        .over(*max, Some(spent))),
                }
            }
            Self::Recurrence(recurrence) => recurrence.check(usage, now),
        };
        outcome.map_err(|error| error.of_constraint(self.name()))
    }
}

impl Recurrence {
    fn check(&self, usage: &Usage, now: Timestamp) -> Result<(), Error> {
        let exceeded = |why: String| Err(ErrorKind::RecurrenceExceeded.stating(why));
        if let Some(max) = self.max_occurrences.filter(|max| usage.total_uses >= *max) {
            return exceeded(format!(
                "the mandate allows {max} purchase(s), and has made {}",
                usage.total_uses
            ));
        }
        let spacing = match self.frequency {
            Frequency::OnDemand => return Ok(()),
            Frequency::Daily => Span::new().days(1),
            Frequency::Weekly => Span::new().days(7),
            Frequency::Biweekly => Span::new().days(14),
            Frequency::Monthly => Span::new().months(1),
            Frequency::Quarterly => Span::new().months(3),
            Frequency::Annually => Span::new().months(12),
        };
        match usage.last_used_at {
            None if usage.total_uses == 0 => Ok(()),
            None => {
                Err(ErrorKind::ConstraintUnresolved
                    .because("the time of the mandate's last use is not known"))
            }
            Some(last) => match last.to_zoned_datetime(TimeZone::UTC).saturating_add(spacing).timestamp() {
                next if next <= now => Ok(()),
                next => {
                    exceeded(format!("the mandate was last used at {last}, and can be used again at {next}"))
                }
            },
        }
    }
}
