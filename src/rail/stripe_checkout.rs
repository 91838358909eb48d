//! Stripe Checkout, with manual capture.

use async_trait::async_trait;
use serde::Deserialize;
use url::{Url, form_urlencoded};

use super::stripe_http::{Posted, Stripe};
use super::{HostedPages, Outcome, PageState, stripe_amount};
use crate::id::PaymentId;
use crate::model::{Charge, Handoff, HostedPage, Released, Seller};

#[derive(Deserialize)]
struct CheckoutSession {
    id: String,
    url: Option<Url>,
    status: Status,
    payment_intent: Option<PaymentId>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Open,
    Complete,
    Expired,
}

/// One line for our own total, so that Stripe adds no tax, discount or conversion.
fn request(handoff: &Handoff, seller: &Seller) -> Result<String, String> {
    let (mut form, back) =
        (form_urlencoded::Serializer::new(String::new()), handoff.return_url(&seller.public_url));
    form.append_pair("mode", "payment")
        .append_pair("line_items[0][quantity]", "1")
        .append_pair(
            "line_items[0][price_data][currency]",
            &handoff.amount.currency().code().to_ascii_lowercase(),
        )
        .append_pair(
            "line_items[0][price_data][unit_amount]",
            &stripe_amount::to_charge(handoff.amount)?.to_string(),
        )
        .append_pair(
            "line_items[0][price_data][product_data][name]",
            &format!("Your order at {}", seller.name),
        )
        .append_pair("adaptive_pricing[enabled]", "false")
        .append_pair("allowed_payment_method_types[0]", "card")
        .append_pair("payment_intent_data[capture_method]", "manual")
        .append_pair("client_reference_id", handoff.id.as_str())
        .append_pair("expires_at", &handoff.expires_at().as_second().to_string())
        .append_pair("success_url", &back)
        .append_pair("cancel_url", &back)
        .extend_pairs(handoff.draft.email().map(|email| ("customer_email", email)));
    for place in ["metadata", "payment_intent_data[metadata]"] {
        form.append_pair(&format!("{place}[quote_id]"), handoff.quote_id.as_str());
        form.append_pair(&format!("{place}[attempt_id]"), handoff.id.as_str());
    }
    Ok(form.finish())
}

impl Stripe {
    async fn checkout_session(&self, page: &HostedPage) -> Result<CheckoutSession, String> {
        let found = self.get(&format!("checkout/sessions/{}", page.id), &[]).await?;
        CheckoutSession::deserialize(found).map_err(|_| "Stripe's Checkout session cannot be read".into())
    }

    /// Short of the payment's own final word the outcome is unknown, since the authorization may still stand.
    pub(super) async fn capture(&self, payment: &PaymentId, charge: &Charge) -> Outcome {
        let unknown = |why, resend| Outcome::Unknown { payment: Some(payment.clone()), why, resend };
        match self.act(&format!("payment_intents/{payment}/capture")).await {
            Posted::Made(intent) => self.conclude(intent, charge).await,
            Posted::Refused(_) => match self.intent(payment).await {
                Ok(intent) => self.conclude(intent, charge).await,
                Err(why) => unknown(why, false),
            },
            Posted::NotTaken(why) => unknown(why, false),
            Posted::Unknown { why, resend } => unknown(why, resend),
        }
    }
}

#[async_trait]
impl HostedPages for Stripe {
    async fn open_page(&self, handoff: &Handoff, seller: &Seller) -> Result<HostedPage, String> {
        let (body, key) = (request(handoff, seller)?, format!("{}-page", handoff.id));
        let CheckoutSession { id, url, .. } =
            self.post("checkout/sessions", &key, &self.api_version, &body).await.made()?;
        Ok(HostedPage { id, url: url.ok_or("Stripe's Checkout session has no URL")? })
    }

    /// With manual capture a complete session still says `unpaid`, so its payment is read.
    async fn read_page(&self, page: &HostedPage) -> Result<PageState, String> {
        let session = self.checkout_session(page).await?;
        Ok(match (session.status, session.payment_intent) {
            (Status::Expired, _) => PageState::Ended,
            (Status::Complete, Some(payment)) => self.intent(&payment).await?.page_state(),
            _ => PageState::Open,
        })
    }

    async fn close_page(&self, page: &HostedPage) -> Result<Released, String> {
        let session = match self.act(&format!("checkout/sessions/{}/expire", page.id)).await {
            Posted::Made(session) => session,
            // It has ended already, perhaps by being paid just now.
            _ => self.checkout_session(page).await?,
        };
        let payment = match (session.status, session.payment_intent) {
            (Status::Expired, _) => return Ok(Released::Nothing),
            (Status::Complete, Some(payment)) => payment,
            _ => return Err("Stripe's page is still open".into()),
        };
        match self.cancel(&payment).await? {
            intent if intent.is_canceled() => Ok(Released::Canceled(payment)),
            intent if intent.has_succeeded() => Ok(Released::CapturedElsewhere(payment)),
            _ => Err("Stripe has not cancelled the authorization".into()),
        }
    }
}
