//! Stripe's PaymentIntents.

use std::ops::RangeInclusive;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::form_urlencoded;

use super::stripe_http::{Posted, Stripe};
use super::stripe_objects::{CREDENTIAL_FIELDS, Fault, PaymentIntent, Reversed};
use super::{
    ChargeRequest, DisputeEvidence, Outcome, REVERSAL_LOOK_BACK, Rail, RailCharge, Refund, RefundError,
    stripe_amount,
};
use crate::id::PaymentId;
use crate::model::{Charge, RailMode, Reversal, ReversalKind};
use crate::money::Money;
use crate::text::clipped;

pub(super) const TEST_CARD: &str = "pm_card_visa";
/// For one field. Our seven together are then within the 150,000 for all.
const MAX_EVIDENCE_CHARACTERS: usize = 20_000;

impl Stripe {
    pub(super) async fn intent(&self, id: &PaymentId) -> Result<PaymentIntent, String> {
        let intent = PaymentIntent::deserialize(self.get(&format!("payment_intents/{id}"), &[]).await?);
        intent.map_err(|_| "Stripe's payment cannot be read".into())
    }

    /// For what can happen to an object only once. It has a new key each time, so that a failure is not replayed.
    pub(super) async fn act<T: DeserializeOwned>(&self, path: &str) -> Posted<T> {
        self.post(path, &uuid::Uuid::new_v4().to_string(), &self.api_version, "").await
    }

    /// Gives the payment as it then stands, which may not be cancelled.
    pub(super) async fn cancel(&self, id: &PaymentId) -> Result<PaymentIntent, String> {
        match self.act(&format!("payment_intents/{id}/cancel")).await {
            Posted::Made(latest) => Ok(latest),
            _ => self.intent(id).await,
        }
    }

    /// Oldest first, so that a refund is recorded after the one that it makes up for.
    async fn reversals(&self, kind: ReversalKind, filter: (&str, String)) -> Result<Vec<Reversal>, String> {
        let path = if kind == ReversalKind::Refund { "refunds" } else { "disputes" };
        let newest_first =
            self.list(path, vec![filter], usize::MAX, |found: Reversed| found.into_reversal(kind));
        Ok(newest_first.await?.into_iter().rev().collect())
    }

    /// What became of a payment. One that could still succeed is cancelled first, since no person is there to finish it.
    pub(super) async fn conclude(&self, intent: PaymentIntent, charge: &Charge) -> Outcome {
        let Some(code) = intent.awaited() else { return intent.outcome(charge) };
        let latest = self.cancel(&intent.id).await.unwrap_or(intent);
        match latest.is_canceled() {
            true => Outcome::Declined { payment: Some(latest.id), code: code.into() },
            false => latest.outcome(charge),
        }
    }

    /// An error is a payment's final word only if the PaymentIntent in it says so.
    async fn conclude_refusal(&self, mut fault: Fault, charge: &Charge) -> Outcome {
        let (code, own_fault) = (fault.code(), (!fault.blames_instrument()).then(|| fault.describe()));
        let outcome = match fault.payment_intent.take() {
            Some(mut intent) => {
                intent.last_payment_error = Some(fault);
                self.conclude(*intent, charge).await
            }
            None => Outcome::Rejected(code),
        };
        match (outcome, own_fault) {
            (Outcome::Declined { .. } | Outcome::Rejected(_), Some(why)) => Outcome::NotTaken(why),
            (outcome, _) => outcome,
        }
    }

    /// The form field and the value that name what is charged.
    fn credential<'a>(&self, order: &ChargeRequest<'a>) -> Result<(&'static str, &'a str), String> {
        let [method, token, card] = CREDENTIAL_FIELDS;
        match order.instrument.map(|instrument| instrument.id.as_str()).unwrap_or_default() {
            id if id.starts_with("spt_") => Ok((token, id)),
            id if id.starts_with("tok_") && order.vouched && self.takes_card_tokens => Ok((card, id)),
            _ if order.is_callers_token => Err(NOT_FOR_THIS_SELLER.into()),
            id if id.starts_with("pm_") && (order.vouched || !self.mode.is_live()) => Ok((method, id)),
            _ if !self.mode.is_live() => Ok((method, TEST_CARD)),
            _ => Err(NOT_CHARGEABLE.into()),
        }
    }
}

const NOT_FOR_THIS_SELLER: &str = "Beside ap2.payment_mandate, send a token that is issued for this seller, \
    such as a shared payment token (spt_…).";
const NOT_CHARGEABLE: &str = "Pay with a shared payment token (spt_…), or with a payment method (pm_…) that the \
    authority itself has signed. Over UCP, a token may come beside a mandate that is in ap2.payment_mandate.";

fn created_since(since: Timestamp) -> (&'static str, String) {
    ("created[gte]", since.as_second().max(0).to_string())
}

#[async_trait]
impl Rail for Stripe {
    fn mode(&self) -> RailMode {
        self.mode
    }

    fn chargeable(&self, total: Money) -> Result<Money, String> {
        stripe_amount::chargeable(total)
    }

    fn prepare(&self, order: &ChargeRequest) -> Result<Charge, String> {
        let (field, credential) = self.credential(order)?;
        let request = form_urlencoded::Serializer::new(String::new())
            .append_pair("amount", &stripe_amount::to_charge(order.amount)?.to_string())
            .append_pair("currency", &order.amount.currency().code().to_ascii_lowercase())
            .extend_pairs(credential.starts_with("tok_").then_some(("payment_method_data[type]", "card")))
            .append_pair(field, credential)
            .append_pair("confirm", "true")
            .append_pair("allowed_payment_method_types[]", "card")
            .append_pair("error_on_requires_action", "true")
            .append_pair("metadata[quote_id]", order.quote.as_str())
            .append_pair("metadata[attempt_id]", order.attempt.as_str())
            .finish();
        let version = if credential.starts_with("spt_") { self.preview_version() } else { &self.api_version };
        Ok(Charge {
            key: order.attempt.clone(),
            mode: self.mode,
            amount: order.amount,
            request,
            api_version: Some(version.into()),
            captures: None,
        })
    }

    async fn charge(&self, charge: &Charge, _: bool) -> Outcome {
        if let Some(payment) = &charge.captures {
            return self.capture(payment, charge).await;
        }
        let version = charge.api_version.as_ref().unwrap_or(&self.api_version);
        match self
            .post::<PaymentIntent>("payment_intents", charge.key.as_str(), version, &charge.request)
            .await
        {
            Posted::Made(intent) => self.conclude(intent, charge).await,
            Posted::Refused(fault) => self.conclude_refusal(fault, charge).await,
            Posted::NotTaken(why) => Outcome::NotTaken(why),
            Posted::Unknown { why, resend } => Outcome::Unknown { payment: None, why, resend },
        }
    }

    async fn find(
        &self,
        charge: &Charge,
        payment: Option<&PaymentId>,
        made: RangeInclusive<Timestamp>,
    ) -> Result<Option<Outcome>, String> {
        let ours = |intent: PaymentIntent| {
            (intent.metadata.attempt_id.as_ref() == Some(&charge.key)).then_some(intent)
        };
        let window = vec![created_since(*made.start()), ("created[lte]", made.end().as_second().to_string())];
        let found = match payment.or(charge.captures.as_ref()) {
            Some(id) => Some(self.intent(id).await?),
            None => self.list("payment_intents", window, 1, ours).await?.pop(),
        };
        let awaits_us = |intent: &PaymentIntent| charge.captures.is_some() && intent.awaits_capture();
        let Some(intent) = found.filter(|intent| !awaits_us(intent)) else { return Ok(None) };
        Ok(Some(self.conclude(intent, charge).await))
    }

    async fn refunds(&self, payment: &PaymentId) -> Result<Vec<Reversal>, String> {
        self.reversals(ReversalKind::Refund, ("payment_intent", payment.to_string())).await
    }

    async fn disputes(&self, payment: &PaymentId) -> Result<Vec<Reversal>, String> {
        self.reversals(ReversalKind::Dispute, ("payment_intent", payment.to_string())).await
    }

    async fn stage_evidence(&self, dispute: &str, evidence: &DisputeEvidence) -> Result<(), String> {
        let fields = [
            ("uncategorized_text", &evidence.account),
            ("product_description", &evidence.products),
            ("customer_email_address", &evidence.email),
            ("shipping_address", &evidence.address),
            ("shipping_carrier", &evidence.carriers),
            ("shipping_tracking_number", &evidence.tracking_numbers),
            ("shipping_date", &evidence.shipped_on),
        ];
        let given = fields.into_iter().filter(|(_, text)| !text.is_empty());
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(given.map(|(name, text)| {
                (format!("evidence[{name}]"), clipped(text, MAX_EVIDENCE_CHARACTERS - 1))
            }))
            // Stripe's default is to send it to the bank, which can be done only once.
            .append_pair("submit", "false")
            .finish();
        // Saving a draft twice does no harm, so it has a new key each time, and a failure is not replayed.
        let key = uuid::Uuid::new_v4().to_string();
        self.post::<Reversed>(&format!("disputes/{dispute}"), &key, &self.api_version, &body)
            .await
            .made()
            .map(drop)
    }

    async fn reversals_since(&self, since: Timestamp) -> Result<Vec<Reversal>, String> {
        let refunds = self.reversals(ReversalKind::Refund, created_since(since)).await?;
        Ok([refunds, self.reversals(ReversalKind::Dispute, created_since(since)).await?].concat())
    }

    async fn refund(&self, refund: &Refund<'_>) -> Result<Reversal, RefundError> {
        // A key lasts only a day, so an earlier sending is looked for rather than trusted to be replayed.
        let earlier = self.refunds(refund.payment).await.map_err(RefundError::NotTaken)?;
        let is_ours = |found: &Reversal| found.key.as_deref() == Some(refund.key);
        if let Some(made) = earlier.into_iter().find(is_ours) {
            return Ok(made);
        }
        let ours = |found: Reversed| found.into_reversal(ReversalKind::Refund).filter(is_ours);
        let body = form_urlencoded::Serializer::new(String::new())
            .append_pair("payment_intent", refund.payment.as_str())
            .append_pair(
                "amount",
                &stripe_amount::to_stripe(refund.amount).map_err(RefundError::Refused)?.to_string(),
            )
            .append_pair("metadata[refund_key]", refund.key)
            .finish();
        match self.post("refunds", refund.key, &self.api_version, &body).await {
            Posted::Made(made) => {
                ours(made).ok_or_else(|| RefundError::Unknown("Stripe's refund cannot be read".into()))
            }
            Posted::Refused(fault) if fault.is_replayed => Err(RefundError::KeyUsedUp(fault.describe())),
            Posted::Refused(fault) => Err(RefundError::Refused(fault.describe())),
            Posted::NotTaken(why) => Err(RefundError::NotTaken(why)),
            Posted::Unknown { why, .. } => Err(RefundError::Unknown(why)),
        }
    }

    async fn statement(&self, since: Timestamp) -> Result<(Vec<RailCharge>, Vec<Reversal>), String> {
        let charges = self
            .list("payment_intents", vec![created_since(since)], usize::MAX, PaymentIntent::into_charge)
            .await?;
        Ok((
            charges,
            self.reversals_since(since.saturating_sub(REVERSAL_LOOK_BACK).unwrap_or_default()).await?,
        ))
    }
}
