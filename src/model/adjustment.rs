use counterfoil_verify::jose::Digest;
use counterfoil_verify::money::Money;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::id::PaymentId;
use super::{LineUnits, Portion, WantedUnits};

/// Without the rail's events a failure is found by the hourly poll. This allows for a missed turn.
const FAILURE_LAG: SignedDuration = SignedDuration::from_hours(2);

/// A refund or a chargeback.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Adjustment {
    pub kind: AdjustmentKind,
    pub id: AdjustmentId,
    /// Our idempotency key, if we asked for it.
    pub key: Option<String>,
    pub payment: PaymentId,
    pub amount: Money,
    pub state: AdjustmentState,
    /// Whether more than one command has taken it up, so that none can say that it was never sent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_resumed: bool,
    /// When a dispute's evidence is due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due_by: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<DisputeStage>,
    /// This and the rest are ours, and not the rail's.
    #[serde(flatten)]
    pub purpose: RefundPurpose,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub portions: Vec<Portion>,
    /// When the rail first told of a refund, and of its failure. Release 0.1 kept neither.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seen_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_at: Option<Timestamp>,
}

/// The rail's id for a refund or a dispute. It is stored as a string, or as null.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum AdjustmentId {
    Acknowledged(String),
    /// A refund of ours that the rail has not answered about. It may or may not have been sent.
    Unacknowledged,
}

impl AdjustmentId {
    pub fn is_acknowledged(&self) -> bool {
        matches!(self, Self::Acknowledged(_))
    }

    /// The id as replies and pages show it, which is blank until the rail has answered.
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

/// Where a dispute stands, apart from who has the money.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct DisputeStage {
    pub reason: Option<String>,
    /// The dispute was lost, and the bank lets the merchant appeal.
    pub is_appeal: bool,
    /// The evidence has been sent, and the bank is reviewing it.
    pub is_answered: bool,
}

/// What a reversal is stored under, among its sale's.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct AdjustmentName(pub String);

impl AdjustmentName {
    pub fn asked_for(id: &str) -> Self {
        Self(format!("operator/{id}"))
    }

    pub fn at_the_rail(id: &str) -> Self {
        Self(format!("rail/{id}"))
    }

    /// Keeps a key that the rail has refused from being used again.
    pub fn refused(key: &str) -> Self {
        Self(format!("refused/{key}"))
    }

    /// The id that it was asked for under.
    pub fn asked_id(&self) -> Option<&str> {
        self.0.strip_prefix("operator/")
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RefundPurpose {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<LineUnits>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restock: bool,
    /// The units had been shipped, so the refund takes nothing from what is still to be.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shipped: bool,
    /// The hash of the lines as they were asked for, by which a repeat is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked: Option<Digest>,
}

/// With neither an amount nor lines, it is for all that is left.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RefundRequest {
    /// In minor units. Beside lines, it takes the place of what they are worth.
    pub amount: Option<u64>,
    pub lines: Vec<WantedUnits>,
    pub restock: bool,
    /// Whether the lines are units that have been shipped. It must be given for part of a line that has both kinds.
    pub shipped: Option<bool>,
    /// Whether to make a new refund when the earlier one with the same id has failed. If false, a repeated request
    /// returns the failed refund.
    pub retry: bool,
}

impl RefundRequest {
    /// A hash of the lines that the request names, by which a repeat of it is recognised. `None` if it names none.
    pub fn lines_digest(&self) -> Option<Digest> {
        let Self { lines, restock, shipped, .. } = self;
        (*restock || !lines.is_empty()).then(|| Digest::of_json(&(lines, restock, *shipped == Some(true))))
    }
}

impl Adjustment {
    /// A chargeback, the inquiry before one, or the appeal after one.
    pub fn is_open_dispute(&self) -> bool {
        self.kind != AdjustmentKind::Refund && (self.state == AdjustmentState::Pending || self.is_appeal())
    }

    pub fn is_appeal(&self) -> bool {
        self.stage.as_ref().is_some_and(|stage| stage.is_appeal)
    }

    pub fn awaits_evidence(&self) -> bool {
        self.is_open_dispute() && !self.stage.as_ref().is_some_and(|stage| stage.is_answered)
    }

    /// As the rail tells of it.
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

    /// The minor units that have gone back.
    pub fn returned<'a>(all: impl IntoIterator<Item = &'a Self>) -> u64 {
        all.into_iter()
            .filter(|each| each.state == AdjustmentState::Done)
            .map(|each| each.amount.minor())
            .sum()
    }

    /// The minor units of failed refunds that later ones have not made up for. `all` is oldest first.
    pub fn owed(all: &[Self]) -> u64 {
        let mut failures = Vec::<(&Self, u64)>::new();
        for refund in all.iter().filter(|each| each.kind == AdjustmentKind::Refund) {
            let mut rest = refund.amount.minor();
            for (_, owed) in failures.iter_mut().filter(|(failed, _)| refund.may_make_up_for(failed)) {
                let covered = rest.min(*owed);
                rest = rest - covered;
                *owed = *owed - covered;
            }
            failures.retain(|(_, owed)| *owed > 0);
            failures.extend(refund.is_failed_refund().then(|| (refund, refund.amount.minor())));
        }
        failures.iter().map(|(_, owed)| owed).sum()
    }

    /// Before a refund of ours, the rail is asked for failures. One from its dashboard can get ahead of us.
    fn may_make_up_for(&self, failed: &Self) -> bool {
        let lag = if self.key.is_some() { SignedDuration::ZERO } else { FAILURE_LAG };
        self.seen_at.and_then(|at| at.checked_add(lag).ok()) >= failed.failed_at
    }

    /// Whether its amount has gone back, or may.
    pub fn withholds(&self) -> bool {
        self.state != AdjustmentState::FailedOrWon && self.kind != AdjustmentKind::Inquiry
    }

    /// What was read from the rail a moment ago must not undo what was recorded since.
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

    /// Whether `found` is the same dispute at another stage, with the money where it was.
    pub fn has_moved_to(&self, found: &Self) -> bool {
        (self.kind, self.state) == (found.kind, found.state)
            && (self.stage != found.stage || (found.is_appeal() && self.due_by != found.due_by))
    }

    /// Whether it is a refund of ours that may have been sent, and that the rail has not acknowledged.
    pub fn is_unanswered(&self) -> bool {
        !self.id.is_acknowledged() && self.state == AdjustmentState::Pending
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
    /// A bank's question before a chargeback. It takes no money, and a refund ends it.
    Inquiry,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum AdjustmentState {
    Pending,
    /// The money has gone back.
    Done,
    /// The money stays with the merchant.
    #[serde(rename = "void")]
    #[strum(serialize = "void")]
    FailedOrWon,
}
