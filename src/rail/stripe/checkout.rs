//! Hosted payment pages through Stripe Checkout, with manual capture.

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Deserialize;
use url::{Url, form_urlencoded};

use super::amount;
use super::http::{Post, Posted, Stripe, created_since};
use super::labels::{self, Metadata};
use crate::model::id::{AttemptId, PaymentId, SellerId};
use crate::model::{Charge, HostedPage, HostedPayment, Payment, Released, Seller};
use crate::rail::{HostedPages, Outcome, PageError, PageState, Priority};

#[derive(Deserialize)]
struct CheckoutSession {
    id: String,
    url: Option<Url>,
    #[serde(default)]
    status: Status,
    payment_intent: Option<PaymentId>,
    #[serde(default)]
    metadata: Metadata,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    #[default]
    Open,
    Complete,
    Expired,
}

/// Returns the closest language of Stripe's page. Without one, the page follows the browser.
fn locale(language: &str) -> Option<&'static str> {
    const LOCALES: &str = "bg cs da de el en en-GB es et fi fil fr fr-CA hr hu id it ja ko lt lv ms mt nb nl pl pt pt-BR \
        ro ru sk sl sv th tr vi zh zh-HK zh-TW";
    let mut closest = [language, language.split('-').next()?].into_iter();
    closest.find_map(|wanted| LOCALES.split(' ').find(|known| *known == wanted))
}

/// Builds the form body that creates a Stripe Checkout Session. It has one line item for the whole total, so that
/// Stripe adds no tax, discount or currency conversion.
fn request(hosted_payment: &HostedPayment, seller: &Seller, id: &SellerId) -> Result<String, String> {
    let mut form = form_urlencoded::Serializer::new(String::new());
    let back = hosted_payment.return_url(&seller.public_url);
    form.append_pair("mode", "payment")
        .append_pair("line_items[0][quantity]", "1")
        .append_pair(
            "line_items[0][price_data][currency]",
            &hosted_payment.amount.currency().code().to_ascii_lowercase(),
        )
        .append_pair(
            "line_items[0][price_data][unit_amount]",
            &amount::to_charge(hosted_payment.amount)?.to_string(),
        )
        .append_pair(
            "line_items[0][price_data][product_data][name]",
            hosted_payment.title.as_ref().unwrap_or(&format!("Your order at {}", seller.name)),
        )
        // Some accounts enable managed payments by default. Stripe would then be the merchant of record, and refuse the
        // other parameters.
        .append_pair("managed_payments[enabled]", "false")
        .append_pair("adaptive_pricing[enabled]", "false")
        .append_pair("allowed_payment_method_types[0]", "card")
        .append_pair("payment_intent_data[capture_method]", "manual")
        .append_pair("client_reference_id", hosted_payment.id.as_str())
        .append_pair("expires_at", &hosted_payment.expires_at().as_second().to_string())
        .append_pair("success_url", &back)
        .append_pair("cancel_url", &back)
        .append_pair("metadata[quote_id]", hosted_payment.quote_id.as_str())
        .append_pair("metadata[attempt_id]", hosted_payment.id.as_str())
        .extend_pairs(hosted_payment.draft.language().and_then(locale).map(|locale| ("locale", locale)))
        // Stripe's page shows the email address in full, so it is left out if the buyer's details are masked.
        .extend_pairs(
            hosted_payment
                .draft
                .email()
                .filter(|_| !hosted_payment.draft.disclosure.is_masked())
                .map(|email| ("customer_email", email)),
        );
    for (name, value) in labels::fields(
        &hosted_payment.id,
        &hosted_payment.quote_id,
        id,
        Some((&hosted_payment.draft, &hosted_payment.priced)),
    ) {
        let (head, rest) = name.split_at(name.find('[').unwrap_or(name.len()));
        form.append_pair(&format!("payment_intent_data[{head}]{rest}"), &value);
    }
    Ok(form.finish())
}

impl Stripe {
    async fn checkout_session(
        &self,
        page: &HostedPage,
        priority: Priority,
    ) -> Result<CheckoutSession, String> {
        self.get(&format!("checkout/sessions/{}", page.id), &[], priority).await
    }

    /// Captures an authorized payment. Unless the PaymentIntent's status is final, the outcome is `Unknown`, because
    /// the authorization may still be open.
    pub(super) async fn capture(&self, payment: &PaymentId, charge: &Charge) -> Outcome {
        let unknown = |why, resend| Outcome::Unknown { payment: Some(payment.clone()), why, resend };
        let path = format!("payment_intents/{payment}/capture");
        match self.post(Post::new(&path, labels::CAPTURED_BY_SELLER, Priority::Charge)).await {
            Posted::Made(intent) => self.conclude(intent, charge).await,
            Posted::Refused(_) => match self.intent(payment, Priority::Charge).await {
                Ok(intent) => match self.conclude(intent, charge).await {
                    Outcome::Paid(paid) => Outcome::Paid(Payment { was_captured_earlier: true, ..paid }),
                    outcome => outcome,
                },
                Err(why) => unknown(why, false),
            },
            Posted::Unknown { why, resend } => unknown(why, resend),
            not_taken => unknown(not_taken.made().err().unwrap_or_default(), false),
        }
    }
}

#[async_trait]
impl HostedPages for Stripe {
    async fn open_page(
        &self,
        hosted_payment: &HostedPayment,
        seller: &Seller,
        id: &SellerId,
    ) -> Result<HostedPage, PageError> {
        let open = async |hosted_payment: &HostedPayment, name: &str| {
            let body = request(hosted_payment, seller, id).map_err(|_| PageError::TotalNotPayable)?;
            let key = format!("{}-{name}", hosted_payment.id);
            Ok(self.post(Post::new("checkout/sessions", &body, Priority::Visitor).keyed(&key)).await)
        };
        let mut posted = open(hosted_payment, "page").await?;
        // The page works without the buyer's details, so if Stripe rejects one of them, retry without them.
        if matches!(&posted, Posted::Refused(error) if error.is_about_the_buyer()) {
            let mut plain = hosted_payment.clone();
            plain.draft.forget_buyer();
            posted = open(&plain, "plain-page").await?;
        }
        let CheckoutSession { id, url, .. } = match posted {
            Posted::Refused(error) if error.is_about_the_total() => return Err(PageError::TotalNotPayable),
            Posted::OverBudget => return Err(PageError::Busy),
            posted => posted.made().map_err(PageError::Failed)?,
        };
        let url = url.ok_or_else(|| PageError::Failed("Stripe's Checkout session has no URL".into()))?;
        Ok(HostedPage { id, url })
    }

    /// Fetches the state of a Checkout page. With manual capture a complete Checkout Session still says `unpaid`, so
    /// its PaymentIntent is fetched too.
    async fn read_page(&self, page: &HostedPage, priority: Priority) -> Result<PageState, String> {
        let session = self.checkout_session(page, priority).await?;
        Ok(match (session.status, session.payment_intent) {
            (Status::Expired, _) => PageState::Ended,
            // Somebody has really paid, so this request gets the priority of a charge.
            (Status::Complete, Some(payment)) => self.intent(&payment, Priority::Charge).await?.page_state(),
            _ => PageState::Open,
        })
    }

    async fn paid_pages(&self, since: Timestamp) -> Result<Vec<AttemptId>, String> {
        let filters = [created_since(since), ("status", "complete".into())];
        let sessions = self.list::<CheckoutSession>("checkout/sessions", &filters, None).await?.items;
        let paid = sessions.into_iter().filter(|session| session.status == Status::Complete);
        Ok(paid.filter_map(|session| session.metadata.attempt_id).collect())
    }

    async fn close_page(&self, page: &HostedPage) -> Result<Released, String> {
        let path = format!("checkout/sessions/{}/expire", page.id);
        let why = match self.post::<CheckoutSession>(Post::new(&path, "", Priority::Background)).await.made()
        {
            Ok(_) => return Ok(Released::Nothing),
            Err(why) => why,
        };
        // The page may have ended already, perhaps by being paid just now.
        let session = self.checkout_session(page, Priority::Background).await?;
        let payment = match (session.status, session.payment_intent) {
            (Status::Expired, _) => return Ok(Released::Nothing),
            (Status::Complete, Some(payment)) => payment,
            _ => return Err(why),
        };
        match self.cancel(&payment, Priority::Background).await?.is_canceled() {
            true => Ok(Released::Canceled(payment)),
            false => Ok(Released::CapturedElsewhere(payment)),
        }
    }
}
