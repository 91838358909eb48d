//! Making and reading refunds at Stripe, and reading and answering disputes.

use counterfoil_verify::text::clipped;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use url::form_urlencoded;

use super::amount::{from_stripe, to_stripe};
use super::http::{Post, Posted, Stripe};
use super::labels::Metadata;
use crate::model::id::PaymentId;
use crate::model::{Adjustment, AdjustmentId, AdjustmentKind, AdjustmentState, DisputeStage};
use crate::rail::{DisputeEvidence, Priority, Refund, RefundError};

/// The most characters in one field of dispute evidence. The seven fields then fit in Stripe's total limit of 150,000.
const MAX_EVIDENCE_CHARACTERS: usize = 20_000;

/// A refund or a dispute, as Stripe's API returns it.
#[derive(Deserialize)]
pub(super) struct AdjustmentObject {
    id: String,
    payment_intent: Option<PaymentId>,
    amount: u64,
    currency: String,
    /// Stripe's status for the refund or dispute. A refund's status can be null, which is treated as pending.
    #[serde(default)]
    status: String,
    reason: Option<String>,
    #[serde(default)]
    metadata: Metadata,
    #[serde(default)]
    evidence: Value,
    evidence_details: Option<EvidenceDetails>,
}

#[derive(Deserialize)]
struct EvidenceDetails {
    due_by: Option<i64>,
}

pub(super) fn path_of(kind: AdjustmentKind) -> &'static str {
    if kind == AdjustmentKind::Refund { "refunds" } else { "disputes" }
}

impl AdjustmentObject {
    pub fn into_adjustment(self, kind: AdjustmentKind) -> Option<Adjustment> {
        let is_appeal = self.status.starts_with("appeal_");
        let state = match self.status.as_str() {
            "succeeded" | "lost" => AdjustmentState::Done,
            // An appeal follows a lost dispute, so the money has already been returned to the buyer.
            _ if is_appeal => AdjustmentState::Done,
            "failed" | "canceled" | "won" | "warning_closed" | "prevented" => AdjustmentState::FailedOrWon,
            _ => AdjustmentState::Pending,
        };
        let stage = (kind != AdjustmentKind::Refund).then(|| DisputeStage {
            reason: self.reason.as_deref().map(|reason| clipped(reason, 64)),
            is_appeal,
            is_answered: self.status.ends_with("under_review"),
        });
        let amount = from_stripe(self.amount, &self.currency)?;
        let kind = if self.status.starts_with("warning_") { AdjustmentKind::Inquiry } else { kind };
        // Stripe sends a deadline of 0 if the bank allows no response.
        let due_by = self.evidence_details.and_then(|details| details.due_by).filter(|at| *at > 0);
        let adjustment = Adjustment::new(
            kind,
            AdjustmentId::Acknowledged(self.id),
            self.metadata.refund_key,
            self.payment_intent?,
            amount,
            state,
        );
        Some(Adjustment {
            due_by: due_by.and_then(|at| Timestamp::from_second(at).ok()),
            stage,
            ..adjustment
        })
    }
}

impl Stripe {
    /// Fetches a payment's refunds or disputes, oldest first, so that a failed refund is recorded before its
    /// replacement.
    pub(super) async fn adjustments_of(
        &self,
        payment: &PaymentId,
        kind: AdjustmentKind,
    ) -> Result<Vec<Adjustment>, String> {
        let found: Vec<AdjustmentObject> =
            self.short_list(path_of(kind), &[("payment_intent", payment.to_string())]).await?;
        Ok(found.into_iter().rev().filter_map(|each| each.into_adjustment(kind)).collect())
    }

    pub(super) async fn make_refund(&self, refund: &Refund<'_>) -> Result<Adjustment, RefundError> {
        // An idempotency key lasts only a day, so look for an earlier refund with this key instead of relying on a
        // replay.
        let earlier = self
            .adjustments_of(refund.payment, AdjustmentKind::Refund)
            .await
            .map_err(RefundError::NotTaken)?;
        let is_ours = |found: &Adjustment| found.key.as_deref() == Some(refund.key);
        if let Some(made) = earlier.into_iter().find(is_ours) {
            return Ok(made);
        }
        let body = form_urlencoded::Serializer::new(String::new())
            .append_pair("payment_intent", refund.payment.as_str())
            .append_pair("amount", &to_stripe(refund.amount).map_err(RefundError::Refused)?.to_string())
            .append_pair("metadata[refund_key]", refund.key)
            .finish();
        match self
            .post::<AdjustmentObject>(Post::new("refunds", &body, Priority::Background).keyed(refund.key))
            .await
        {
            Posted::Made(made) => made
                .into_adjustment(AdjustmentKind::Refund)
                .filter(is_ours)
                .ok_or_else(|| RefundError::Unknown("Stripe's refund cannot be read".into())),
            // Another request with this idempotency key may still make its refund, so this refund must not move to a
            // new key.
            Posted::Refused(error) if error.kind == "idempotency_error" => {
                Err(RefundError::Unknown(error.describe()))
            }
            Posted::Refused(error) if error.is_replayed => Err(RefundError::KeyUsedUp(error.describe())),
            Posted::Refused(error) => Err(RefundError::Refused(error.describe())),
            Posted::Unknown { why, .. } => Err(RefundError::Unknown(why)),
            not_taken => Err(RefundError::NotTaken(not_taken.made().err().unwrap_or_default())),
        }
    }

    pub(super) async fn fill_draft(&self, dispute: &str, evidence: &DisputeEvidence) -> Result<(), String> {
        let path = format!("disputes/{dispute}");
        let draft: AdjustmentObject = self.get(&path, &[], Priority::Background).await?;
        let fields = match draft.status.as_str() {
            // During an appeal, Stripe lets nothing else be changed.
            "appeal_needs_response" => vec![("appeal/card/reason_for_filing", &evidence.account)],
            "needs_response" | "warning_needs_response" => vec![
                ("uncategorized_text", &evidence.account),
                ("product_description", &evidence.products),
                ("customer_email_address", &evidence.email),
                ("shipping_address", &evidence.address),
                ("shipping_carrier", &evidence.carriers),
                ("shipping_tracking_number", &evidence.tracking_numbers),
                ("shipping_date", &evidence.shipped_on),
            ],
            _ => return Err("Stripe takes no more evidence for this dispute".into()),
        };
        let is_empty =
            |name: &str| draft.evidence.pointer(&format!("/{name}")).is_none_or(|written| written == "");
        let new = fields.into_iter().filter(|(name, text)| !text.is_empty() && is_empty(name));
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(new.map(|(name, text)| {
                (format!("evidence[{}]", name.replace('/', "][")), clipped(text, MAX_EVIDENCE_CHARACTERS - 1))
            }))
            // By default Stripe submits the evidence to the bank, which can be done only once.
            .append_pair("submit", "false")
            .finish();
        self.post::<AdjustmentObject>(Post::new(&path, &body, Priority::Background)).await.made().map(drop)
    }
}
