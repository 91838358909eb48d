//! Stripe's PaymentIntents.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::Context as _;
use async_trait::async_trait;
use jiff::Timestamp;
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::form_urlencoded;

use super::stripe_objects::{CREDENTIAL_FIELDS, Fault, PaymentIntent, Reversed};
use super::{
    ChargeRequest, DisputeEvidence, Outcome, REVERSAL_LOOK_BACK, Rail, RailCharge, Refund, RefundError,
    stripe_amount,
};
use crate::config::{self, Secret};
use crate::id::PaymentId;
use crate::model::{Charge, RailMode, Reversal, ReversalKind};
use crate::money::Money;
use crate::outbound::http;
use crate::text::clipped;

const API_VERSION: &str = "2026-12-16.endive";
/// Shared payment tokens exist only in preview versions.
const PREVIEW_VERSION: &str = "2026-09-30.preview";
pub(super) const TEST_CARD: &str = "pm_card_visa";
pub(super) const MAX_REPLY_BYTES: usize = 8 << 20;
/// For one field. Our seven together are then within the 150,000 for all.
const MAX_EVIDENCE_CHARACTERS: usize = 20_000;
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_millis(750)];

pub(crate) struct Stripe {
    client: reqwest::Client,
    base_url: String,
    key: Secret,
    pub(super) api_version: String,
    mode: RailMode,
    takes_card_tokens: bool,
}

/// How a POST ended.
pub(super) enum Posted<T> {
    Made(T),
    /// A 4xx that is this request's own answer.
    Refused(Fault),
    NotTaken(String),
    Unknown {
        why: String,
        resend: bool,
    },
}

impl<T> Posted<T> {
    /// For a request whose failure leaves nothing in doubt.
    pub fn made(self) -> Result<T, String> {
        match self {
            Self::Made(made) => Ok(made),
            Self::Refused(fault) => Err(fault.describe()),
            Self::NotTaken(why) | Self::Unknown { why, .. } => Err(why),
        }
    }
}

impl Stripe {
    pub fn new(settings: &config::Rail, key: Option<Secret>) -> anyhow::Result<Self> {
        let key = key.context("rail.kind is \"stripe\", so set STRIPE_SECRET_KEY")?;
        let mode = Self::mode_of(&key)
            .context("STRIPE_SECRET_KEY must start with sk_test_, sk_live_, rk_test_ or rk_live_")?;
        let base_url =
            settings.base_url.as_ref().map_or("https://api.stripe.com".into(), ToString::to_string);
        let client = http::client_for(&base_url, Duration::from_secs(settings.timeout_seconds.get().into()))?;
        Ok(Self {
            client,
            base_url,
            key,
            mode,
            takes_card_tokens: settings.google_pay.is_some(),
            api_version: settings.api_version.clone().unwrap_or(API_VERSION.into()),
        })
    }

    pub fn mode_of(key: &Secret) -> Option<RailMode> {
        match key.0.get(..8)? {
            "sk_test_" | "rk_test_" => Some(RailMode::StripeTest),
            "sk_live_" | "rk_live_" => Some(RailMode::Stripe),
            _ => None,
        }
    }

    /// The API version to use for shared payment tokens.
    pub(super) fn preview_version(&self) -> &str {
        if self.api_version.ends_with(".preview") { &self.api_version } else { PREVIEW_VERSION }
    }

    pub(super) fn request(&self, method: Method, path: &str, version: &str) -> RequestBuilder {
        self.client
            .request(method, format!("{}/v1/{path}", self.base_url))
            .bearer_auth(&self.key.0)
            .header("stripe-version", version)
    }

    /// Sends the same bytes under the same key, a few times if Stripe asks for that.
    pub(super) async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        key: &str,
        version: &str,
        body: &str,
    ) -> Posted<T> {
        let (mut pauses, mut in_doubt) = (PAUSES.into_iter(), false);
        loop {
            let request = self.request(Method::POST, path, version).header("idempotency-key", key);
            let request =
                request.header("content-type", "application/x-www-form-urlencoded").body(body.to_owned());
            let reply = match http::send(request, MAX_REPLY_BYTES).await {
                Ok(reply) => reply,
                Err(error @ http::Error::Unreachable) if !in_doubt => {
                    return Posted::NotTaken(error.to_string());
                }
                Err(error) => return Posted::Unknown { why: error.to_string(), resend: true },
            };
            let (status, advice) = (
                reply.status.as_u16(),
                reply.headers.get("stripe-should-retry").map(|value| value == "true"),
            );
            in_doubt |= !matches!(status, 400..=404 | 429);
            if status != 200
                && advice.unwrap_or(matches!(status, 409 | 429))
                && let Some(pause) = pauses.next()
            {
                tokio::time::sleep(pause).await;
                continue;
            }
            let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
            let mut fault = Fault::deserialize(&body["error"]).unwrap_or_default();
            fault.is_replayed = reply.headers.get("idempotent-replayed").is_some_and(|value| value == "true");
            let why = format!("Stripe answered {status} {}", fault.code());
            return match status {
                200 if let Ok(made) = T::deserialize(&body) => Posted::Made(made),
                402 if fault.payment_intent.is_some() || !(in_doubt || fault.kind.is_empty()) => {
                    Posted::Refused(fault)
                }
                400 | 404 if !in_doubt && fault.kind == "invalid_request_error" => Posted::Refused(fault),
                401 | 403 | 429 if !in_doubt => Posted::NotTaken(why),
                _ => Posted::Unknown { why, resend: advice != Some(false) },
            };
        }
    }

    pub(super) async fn get(&self, path: &str, query: &[(&str, String)]) -> Result<Value, String> {
        let request = self.request(Method::GET, path, &self.api_version).query(query);
        let reply = http::send(request, MAX_REPLY_BYTES).await.map_err(|error| format!("Stripe: {error}"))?;
        let body = serde_json::from_slice(&reply.body).ok().filter(|_| reply.status == 200);
        body.ok_or_else(|| format!("Stripe answered {} to GET /v1/{path}", reply.status))
    }

    /// Pages until `wanted` are kept. Lists are read-after-write consistent, which Stripe's search is not.
    pub(super) async fn list<T: DeserializeOwned, U>(
        &self,
        path: &str,
        mut query: Vec<(&str, String)>,
        wanted: usize,
        keep: impl Fn(T) -> Option<U>,
    ) -> Result<Vec<U>, String> {
        query.push(("limit", "100".into()));
        let (mut kept, filters) = (Vec::new(), query.len());
        loop {
            let page = self.get(path, &query).await?;
            let unreadable = || format!("Stripe's list of {path} cannot be read");
            let objects = page["data"].as_array().ok_or_else(unreadable)?;
            for object in objects {
                kept.extend(keep(T::deserialize(object).map_err(|_| unreadable())?));
            }
            match (page["has_more"].as_bool(), objects.last().and_then(|last| last["id"].as_str())) {
                (has_more, _) if has_more == Some(false) || kept.len() >= wanted => return Ok(kept),
                (Some(true), Some(last)) if query.last().is_none_or(|(_, previous)| previous != last) => {
                    query.truncate(filters);
                    query.push(("starting_after", last.into()));
                }
                _ => return Err(unreadable()),
            }
        }
    }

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

    async fn reversals(&self, kind: ReversalKind, filter: (&str, String)) -> Result<Vec<Reversal>, String> {
        let path = if kind == ReversalKind::Refund { "refunds" } else { "disputes" };
        self.list(path, vec![filter], usize::MAX, |found: Reversed| found.into_reversal(kind)).await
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
