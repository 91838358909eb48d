//! Adjustments: refunds, chargebacks and the inquiries that precede chargebacks.

use counterfoil_verify::jose::Digest;
use counterfoil_verify::money::Money;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::id::PaymentId;
use super::{LineUnits, Portion, WantedUnits};

/// The longest expected delay in noticing that a refund has failed. If no webhook arrives, the hourly poll finds the
/// failure, and this allows for one missed poll.
const FAILURE_LAG: SignedDuration = SignedDuration::from_hours(2);

/// A refund, chargeback or bank inquiry on a payment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Adjustment {
    pub kind: AdjustmentKind,
    pub id: AdjustmentId,
    /// The idempotency key sent to the payment processor, if this server requested the refund.
    pub key: Option<String>,
    pub payment: PaymentId,
    pub amount: Money,
    pub state: AdjustmentState,
    /// Whether this refund request has been retried. If so, a failure to send does not prove that the payment processor
    /// never received it, because another try may have got through.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_resumed: bool,
    /// The deadline for submitting evidence, if this is a dispute.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due_by: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<DisputeStage>,
    /// The order lines that this refund covers, and whether to restock them. Recorded locally, not reported by the
    /// payment processor.
    #[serde(flatten)]
    pub purpose: RefundPurpose,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub portions: Vec<Portion>,
    /// When the payment processor first reported this refund. `None` in data stored by Counterfoil 0.1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seen_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_at: Option<Timestamp>,
}

/// The payment processor's id for a refund or a dispute. It is stored as a string, or as null until it is known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum AdjustmentId {
    Acknowledged(String),
    /// The refund has no id yet: this server requested it, and the payment processor may or may not have received it.
    Unacknowledged,
}

impl AdjustmentId {
    pub fn is_acknowledged(&self) -> bool {
        matches!(self, Self::Acknowledged(_))
    }

    /// Returns the id for display in replies and pages. It is empty until the payment processor has answered.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Acknowledged(id) => id,
            Self::Unacknowledged => "",
        }
    }
}

impl std::fmt::Display for AdjustmentId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.as_str())
    }
}

/// A dispute's reason and its progress through the bank's review, separate from whether it was won or lost.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct DisputeStage {
    pub reason: Option<String>,
    /// Whether the dispute was lost and the bank lets the merchant appeal.
    pub is_appeal: bool,
    /// Whether the evidence has been submitted and the bank is reviewing it.
    pub is_answered: bool,
}

/// The database key of a refund or dispute, unique within its sale.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct AdjustmentName(pub String);

impl AdjustmentName {
    pub fn asked_for(id: &str) -> Self {
        Self(format!("operator/{id}"))
    }

    pub fn at_the_rail(id: &str) -> Self {
        Self(format!("rail/{id}"))
    }

    /// Returns the database key for a refund that the payment processor refused. The refund is kept so that its
    /// idempotency key, `key`, is never reused.
    pub fn refused(key: &str) -> Self {
        Self(format!("refused/{key}"))
    }

    /// Returns the id that the merchant's operator chose when requesting this refund, or `None` if this database key
    /// was not made from such an id.
    pub fn asked_id(&self) -> Option<&str> {
        self.0.strip_prefix("operator/")
    }
}

/// The order lines that a refund covers, and whether to restock them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RefundPurpose {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<LineUnits>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restock: bool,
    /// Whether the refunded units had already been shipped, so that the refund does not reduce what is left to ship.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shipped: bool,
    /// Whether the refund includes the order's shipping.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shipping: bool,
    /// The hash of the lines in the original refund request, used to recognize a retry of that request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked: Option<Digest>,
}

/// An operator's request for a refund. With no amount, lines or shipping, it refunds all that is still refundable.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RefundRequest {
    /// The amount to refund, in minor units. With `lines`, it must be their value, or all that is left to refund.
    pub amount: Option<u64>,
    pub lines: Vec<WantedUnits>,
    pub restock: bool,
    /// Whether the units to refund have been shipped. Required when refunding part of a line that
    /// has both shipped and unshipped units.
    pub shipped: Option<bool>,
    /// Whether to refund what was paid for shipping as well.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shipping: bool,
    /// Whether to make a new refund when the earlier one with the same id has failed. If false, a repeated request
    /// returns the failed refund.
    pub retry: bool,
}

impl RefundRequest {
    /// Returns a hash of what is refunded apart from an amount, used to recognize a retry. `None` if that is nothing.
    pub fn lines_digest(&self) -> Option<Digest> {
        let Self { lines, restock, shipped, .. } = self;
        let goods = (*restock || !lines.is_empty())
            .then(|| Digest::of_json(&(lines, restock, *shipped == Some(true))));
        if self.shipping { Some(Digest::of_json(&(goods, "shipping"))) } else { goods }
    }

    pub fn is_for_the_rest(&self) -> bool {
        self.amount.is_none() && self.lines.is_empty() && !self.shipping
    }
}

impl Adjustment {
    /// Whether this is an unresolved dispute: a pending chargeback or inquiry, or a lost chargeback
    /// that is open to appeal.
    pub fn is_open_dispute(&self) -> bool {
        self.kind != AdjustmentKind::Refund && (self.state == AdjustmentState::Pending || self.is_appeal())
    }

    pub fn is_appeal(&self) -> bool {
        self.stage.as_ref().is_some_and(|stage| stage.is_appeal)
    }

    pub fn awaits_evidence(&self) -> bool {
        self.is_open_dispute() && !self.stage.as_ref().is_some_and(|stage| stage.is_answered)
    }

    /// Creates a refund or dispute record from the fields that the payment processor reports. The
    /// other fields start empty.
    pub fn new(
        kind: AdjustmentKind,
        id: AdjustmentId,
        key: Option<String>,
        payment: PaymentId,
        amount: Money,
        state: AdjustmentState,
    ) -> Self {
        Self {
            kind,
            id,
            key,
            payment,
            amount,
            state,
            is_resumed: false,
            due_by: None,
            stage: None,
            purpose: RefundPurpose::default(),
            portions: Vec::new(),
            seen_at: None,
            failed_at: None,
        }
    }

    /// Returns the total of the completed refunds and lost chargebacks in `all`, in minor units.
    pub fn returned<'a>(all: impl IntoIterator<Item = &'a Self>) -> u64 {
        all.into_iter()
            .filter(|each| each.state == AdjustmentState::Done)
            .map(|each| each.amount.minor())
            .sum()
    }

    /// Returns the amount of failed refunds that later refunds have not made up for, in minor units. `all` must be
    /// sorted oldest first.
    pub fn owed(all: &[Self]) -> u64 {
        let mut failures = Vec::<(&Self, u64)>::new();
        for refund in all.iter().filter(|each| each.kind == AdjustmentKind::Refund) {
            let mut rest = refund.amount.minor();
            for (_, owed) in failures.iter_mut().filter(|(failed, _)| refund.may_make_up_for(failed)) {
                let covered = rest.min(*owed);
                rest -= covered;
                *owed -= covered;
            }
            failures.retain(|(_, owed)| *owed > 0);
            failures.extend(refund.is_failed_refund().then(|| (refund, refund.amount.minor())));
        }
        failures.iter().map(|(_, owed)| owed).sum()
    }

    /// Whether this refund was made after the `failed` refund failed, and so counts as its replacement. A refund made
    /// in the payment processor's dashboard counts even if it was seen up to `FAILURE_LAG` earlier, because this server
    /// can be late in noticing a failure.
    fn may_make_up_for(&self, failed: &Self) -> bool {
        let lag = if self.key.is_some() { SignedDuration::ZERO } else { FAILURE_LAG };
        self.seen_at.and_then(|at| at.checked_add(lag).ok()) >= failed.failed_at
    }

    /// Whether this refund or dispute has returned money to the buyer, or still may. False for failed refunds, won
    /// disputes and bank inquiries.
    pub fn withholds(&self) -> bool {
        self.state != AdjustmentState::FailedOrWon && self.kind != AdjustmentKind::Inquiry
    }

    /// Whether `found`, a copy just read from the payment processor, should replace this stored refund or dispute.
    /// False if `found` is stale, so that a slow read never undoes a later state.
    pub fn is_outdated_by(&self, found: &Self) -> bool {
        match (self.kind, self.state) {
            _ if !self.id.is_acknowledged() => true,
            _ if (self.kind, self.state) == (found.kind, found.state) => {
                self.state == AdjustmentState::Pending && found.due_by > self.due_by
            }
            (_, AdjustmentState::Pending) => true,
            (AdjustmentKind::Refund, AdjustmentState::FailedOrWon) => false,
            (AdjustmentKind::Inquiry, _) if found.kind == AdjustmentKind::Dispute => true,
            _ => found.kind == self.kind && found.state != AdjustmentState::Pending,
        }
    }

    /// Whether `found`, a fresh copy of this dispute, has the same won, lost or pending state but a different review
    /// stage or appeal deadline.
    pub fn has_moved_to(&self, found: &Self) -> bool {
        (self.kind, self.state) == (found.kind, found.state)
            && (self.stage != found.stage || (found.is_appeal() && self.due_by != found.due_by))
    }

    /// Whether this is a refund that this server may have sent, and that the payment processor has not acknowledged.
    pub fn is_unanswered(&self) -> bool {
        !self.id.is_acknowledged() && self.state == AdjustmentState::Pending
    }

    /// Returns this refund as one that will not be paid.
    pub fn called_off(self) -> Self {
        Self { state: AdjustmentState::FailedOrWon, ..self }
    }

    pub fn is_failed_refund(&self) -> bool {
        self.kind == AdjustmentKind::Refund
            && self.state == AdjustmentState::FailedOrWon
            && self.id.is_acknowledged()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum AdjustmentKind {
    Refund,
    Dispute,
    /// A bank's inquiry before a possible chargeback. It moves no money, and a refund closes it.
    Inquiry,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum AdjustmentState {
    Pending,
    /// The money has gone back to the buyer: the refund succeeded, or the dispute was lost.
    Done,
    /// The merchant keeps the money: the refund failed, or the dispute was won.
    #[serde(rename = "void")]
    #[strum(serialize = "void")]
    FailedOrWon,
}
