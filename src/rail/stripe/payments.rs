//! The `Rail` implementation for Stripe, which charges through PaymentIntents.

use std::ops::RangeInclusive;

use async_trait::async_trait;
use counterfoil_verify::money::Money;
use jiff::Timestamp;
use serde::Deserialize;
use url::form_urlencoded;

use super::adjustments::{AdjustmentObject, path_of};
use super::errors::{CARD_TOKEN, PAYMENT_METHOD, SHARED_TOKEN, StripeError};
use super::http::{Post, Posted, Stripe, created_since};
use super::objects::PaymentIntent;
use super::{amount, events, labels};
use crate::model::id::{AccountId, PaymentId};
use crate::model::{Adjustment, AdjustmentKind, Charge, RailMode};
use crate::rail::{
    ChargeRequest, DisputeEvidence, Outcome, Page, Priority, Rail, RailCharge, RailEvent, Refund,
    RefundError, Search,
};

pub(super) const TEST_CARD: &str = "pm_card_visa";

/// A Stripe object from a response, of which only the id is read.
#[derive(Deserialize)]
pub(super) struct Made {
    pub id: String,
}

impl Stripe {
    pub(super) async fn intent(&self, id: &PaymentId, priority: Priority) -> Result<PaymentIntent, String> {
        self.get(&format!("payment_intents/{id}"), &[], priority).await
    }

    /// Cancels a PaymentIntent, and returns it if it is then cancelled or had already succeeded. Otherwise the error
    /// says why Stripe did not cancel it.
    pub(super) async fn cancel(&self, id: &PaymentId, priority: Priority) -> Result<PaymentIntent, String> {
        let why =
            match self.post(Post::new(&format!("payment_intents/{id}/cancel"), "", priority)).await.made() {
                Ok(canceled) => return Ok(canceled),
                Err(why) => why,
            };
        let latest = self.intent(id, priority).await?;
        if latest.is_canceled() || latest.has_succeeded() { Ok(latest) } else { Err(why) }
    }

    /// Returns the outcome of a PaymentIntent. If it is waiting for further action it is cancelled first, since no
    /// person is there to finish it.
    pub(super) async fn conclude(&self, intent: PaymentIntent, charge: &Charge) -> Outcome {
        let Some(code) = intent.awaited() else { return intent.outcome(charge) };
        let latest = self.cancel(&intent.id, Priority::Charge).await.unwrap_or(intent);
        match latest.is_canceled() {
            true => Outcome::Declined { payment: Some(latest.id), code: code.into() },
            false => latest.outcome(charge),
        }
    }

    /// Turns Stripe's error for a charge into an outcome. The error is a final decline only if the PaymentIntent inside
    /// it confirms that.
    async fn conclude_refusal(&self, mut error: StripeError, charge: &Charge) -> Outcome {
        if error.kind == "idempotency_error" {
            return Outcome::KeyTaken;
        }
        let decline = match error.is_a_decline() {
            true => Ok(error.decline_code()),
            false => self.token_decline(charge, &error).await.ok_or_else(|| error.describe()),
        };
        let intent = error
            .payment_intent
            .take()
            .and_then(|intent| serde_json::from_value::<PaymentIntent>(intent).ok());
        let Some(mut intent) = intent else {
            return decline.map_or_else(Outcome::NotTaken, Outcome::Rejected);
        };
        intent.last_payment_error = Some(error);
        match (self.conclude(intent, charge).await, decline) {
            (Outcome::Declined { payment, .. }, Ok(code)) => Outcome::Declined { payment, code },
            (Outcome::Declined { .. }, Err(why)) => Outcome::NotTaken(why),
            (outcome, _) => outcome,
        }
    }

    /// Returns the form body for a charge. A wallet's card token is first exchanged for a payment method, under an
    /// idempotency key so that every retry gets the same one.
    async fn request_body(&self, charge: &Charge) -> Result<String, Outcome> {
        let Some(token) = &charge.card_token else { return Ok(charge.request.clone()) };
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("type", "card"), (CARD_TOKEN, token)])
            .finish();
        let key = format!("{}-method", charge.key);
        let method: Made =
            match self.post(Post::new("payment_methods", &body, Priority::Charge).keyed(&key)).await {
                Posted::Refused(error) if error.is_a_decline() => {
                    return Err(Outcome::Rejected(error.decline_code()));
                }
                posted => posted.made().map_err(Outcome::NotTaken)?,
            };
        Ok(form_urlencoded::Serializer::for_suffix(charge.request.clone(), 0)
            .append_pair(PAYMENT_METHOD, &method.id)
            .finish())
    }

    /// Returns (form field name, value) to tell Stripe which payment method or token to charge. The error says why the
    /// order's payment instrument is not accepted.
    fn credential<'a>(&self, order: &ChargeRequest<'a>) -> Result<(&'static str, &'a str), String> {
        match order.instrument.map(|instrument| instrument.id.as_str()).unwrap_or_default() {
            id if id.starts_with("spt_") => Ok((SHARED_TOKEN, id)),
            id if id.starts_with("tok_") && order.vouched && self.takes_card_tokens => Ok((CARD_TOKEN, id)),
            _ if order.is_callers_token => Err(NOT_FOR_THIS_SELLER.into()),
            id if id.starts_with("pm_") && (order.vouched || !self.mode.is_live()) => {
                Ok((PAYMENT_METHOD, id))
            }
            _ if !self.mode.is_live() => Ok((PAYMENT_METHOD, TEST_CARD)),
            _ => Err(NOT_CHARGEABLE.into()),
        }
    }
}

const NOT_FOR_THIS_SELLER: &str = "Beside ap2.payment_mandate, send a token that is issued for this seller, \
    such as a shared payment token (spt_…).";
const NOT_CHARGEABLE: &str = "Pay with a shared payment token (spt_…), or with a payment method (pm_…) that the \
    authority itself has signed. Over UCP, a token may come beside a mandate that is in ap2.payment_mandate.";

#[async_trait]
impl Rail for Stripe {
    fn mode(&self) -> RailMode {
        self.mode
    }

    async fn account(&self) -> Result<Option<AccountId>, String> {
        self.account.get_or_try_init(|| self.read_account_id()).await.map(|id| Some(id.clone()))
    }

    fn chargeable(&self, total: Money) -> Result<Money, String> {
        amount::chargeable(total)
    }

    fn prepare(&self, order: &ChargeRequest) -> Result<Charge, String> {
        let (field, credential) = self.credential(order)?;
        let is_shared_token = field == SHARED_TOKEN;
        let request = form_urlencoded::Serializer::new(String::new())
            .append_pair("amount", &amount::to_charge(order.amount)?.to_string())
            .append_pair("currency", &order.amount.currency().code().to_ascii_lowercase())
            .extend_pairs((field != CARD_TOKEN).then_some((field, credential)))
            .append_pair("confirm", "true")
            .append_pair("allowed_payment_method_types[0]", "card")
            .extend_pairs(is_shared_token.then_some(("allowed_payment_method_types[1]", "link")))
            .extend_pairs(labels::fields(order.attempt, order.quote, order.seller, order.goods))
            .finish();
        let version = if is_shared_token { self.preview_version() } else { &self.api_version };
        Ok(Charge {
            request,
            api_version: Some(version.into()),
            card_token: (field == CARD_TOKEN).then(|| credential.into()),
            ..Charge::without_request(order.attempt.clone(), order.amount, self.mode)
        })
    }

    async fn charge(&self, charge: &Charge) -> Outcome {
        if let Some(payment) = &charge.captures {
            return self.capture(payment, charge).await;
        }
        let body = match self.request_body(charge).await {
            Ok(body) => body,
            Err(outcome) => return outcome,
        };
        let post = Post::new("payment_intents", &body, Priority::Charge).keyed(charge.idempotency_key());
        match self.post(Post { version: charge.api_version.as_deref(), ..post }).await {
            Posted::Made(intent) => self.conclude(intent, charge).await,
            Posted::Refused(error) => self.conclude_refusal(error, charge).await,
            Posted::Unknown { why, resend } => Outcome::Unknown { payment: None, why, resend },
            not_taken => Outcome::NotTaken(not_taken.made().err().unwrap_or_default()),
        }
    }

    async fn find(
        &self,
        charge: &Charge,
        payment: Option<&PaymentId>,
        made: RangeInclusive<Timestamp>,
        after: Option<&str>,
    ) -> Result<Search, String> {
        let intent = match payment.or(charge.captures.as_ref()) {
            Some(id) => self.intent(id, Priority::Charge).await?,
            None => {
                let window =
                    [created_since(*made.start()), ("created[lte]", made.end().as_second().to_string())];
                let Page { items, next } =
                    self.list::<PaymentIntent>("payment_intents", &window, after).await?;
                match items
                    .into_iter()
                    .find(|intent| intent.metadata.attempt_id.as_ref() == Some(&charge.key))
                {
                    Some(intent) => intent,
                    None => return Ok(next.map_or(Search::Absent, |(cursor, _)| Search::Unfinished(cursor))),
                }
            }
        };
        if charge.captures.is_some() && intent.awaits_capture() {
            return Ok(Search::Absent);
        }
        Ok(Search::Found(self.conclude(intent, charge).await))
    }

    async fn release(&self, payment: &PaymentId) -> Result<bool, String> {
        Ok(self.cancel(payment, Priority::Background).await?.is_canceled())
    }

    async fn refund(&self, refund: &Refund<'_>) -> Result<Adjustment, RefundError> {
        self.make_refund(refund).await
    }

    async fn refunds(&self, payment: &PaymentId) -> Result<Vec<Adjustment>, String> {
        self.adjustments_of(payment, AdjustmentKind::Refund).await
    }

    async fn disputes(&self, payment: &PaymentId) -> Result<Vec<Adjustment>, String> {
        self.adjustments_of(payment, AdjustmentKind::Dispute).await
    }

    async fn stage_evidence(&self, dispute: &str, evidence: &DisputeEvidence) -> Result<(), String> {
        self.fill_draft(dispute, evidence).await
    }

    async fn adjustments(
        &self,
        kind: AdjustmentKind,
        since: Timestamp,
        after: Option<&str>,
    ) -> Result<Page<Adjustment>, String> {
        let Page { items, next } =
            self.list::<AdjustmentObject>(path_of(kind), &[created_since(since)], after).await?;
        Ok(Page { items: items.into_iter().filter_map(|each| each.into_adjustment(kind)).collect(), next })
    }

    async fn charges(&self, since: Timestamp, after: Option<&str>) -> Result<Page<RailCharge>, String> {
        let Page { items, next } = self.list("payment_intents", &[created_since(since)], after).await?;
        Ok(Page { items: items.into_iter().filter_map(PaymentIntent::into_charge).collect(), next })
    }

    async fn expand(&self, path: &str) -> Result<Option<RailEvent>, String> {
        let object: events::Object = self.get(path, &[], Priority::Background).await?;
        Ok(object.concern(path.rsplit_once('/').map_or(path, |(collection, _)| collection)))
    }
}
