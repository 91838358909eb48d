//! The `doctor --rehearse` steps, which pay and refund with a Stripe test key through the same calls as a real sale.

use std::time::{Duration, Instant};

use anyhow::ensure;
use counterfoil_verify::ap2::Instrument;
use counterfoil_verify::money::Money;
use jiff::{SignedDuration, Timestamp};
use url::{Url, form_urlencoded};
use uuid::Uuid;

use super::amount::to_charge;
use super::http::{Post, Stripe};
use super::payments::{Made, TEST_CARD};
use crate::model::id::{AttemptId, PaymentId, QuoteId, SellerId, SessionToken};
use crate::model::{
    Charge, Decline, HostedPage, HostedPayment, HostedPaymentState, PricedCart, RailMode, Released, Seller,
};
use crate::rail::{
    ChargeRequest, HostedPages as _, Outcome, PageError, PageState, Priority, Rail as _, Refund, Search,
};
use crate::util::clock;

/// The amount of each test payment, in major units. It is above Stripe's minimum even in rupiah, and within eight
/// digits in every currency.
const AMOUNT: u64 = 50_000;

type Step = Result<(), String>;

/// Makes and refunds test payments at Stripe, to check that each way of paying works.
pub(crate) struct Rehearsal {
    stripe: Stripe,
    seller: Seller,
    amount: Money,
}

impl Rehearsal {
    pub fn new(stripe: Stripe, seller: Seller) -> anyhow::Result<Self> {
        ensure!(stripe.mode() == RailMode::StripeTest, "--rehearse makes payments, so give it a test key");
        let minor = AMOUNT * 10_u64.pow(seller.currency.exponent());
        let amount = stripe.chargeable(Money::new(minor, seller.currency)?).map_err(anyhow::Error::msg)?;
        Ok(Self { stripe, seller, amount })
    }

    pub async fn card(&self) -> Step {
        self.pay_with(TEST_CARD).await
    }

    pub async fn card_token(&self) -> Step {
        self.pay_with("tok_visa").await
    }

    pub async fn declined_card(&self) -> Step {
        match self.stripe.charge(&self.prepare("pm_card_visa_chargeDeclined")?).await {
            Outcome::Declined { .. } => Ok(()),
            other => Err(unexpected(other)),
        }
    }

    pub async fn shared_token(&self) -> Step {
        self.pay_with(&self.grant_token(to_charge(self.amount)?).await?).await
    }

    /// Checks that Stripe's errors for a used shared payment token (an agent's limited-use card token), and for one
    /// whose limit is too low, are recognised as declines. They have no error code, so only a real request can show
    /// that.
    pub async fn unusable_tokens(&self) -> Step {
        let spent = self.grant_token(to_charge(self.amount)?).await?;
        self.pay_with(&spent).await?;
        for token in [spent, self.grant_token(to_charge(self.amount)? / 2).await?] {
            match self.stripe.charge(&self.prepare(&token)?).await {
                Outcome::Rejected(code) | Outcome::Declined { code, .. }
                    if code.starts_with(Decline::SHARED_TOKEN) => {}
                other => return Err(unexpected(other)),
            }
        }
        Ok(())
    }

    async fn grant_token(&self, max_amount: u64) -> Result<String, String> {
        let expiry = clock::after(Timestamp::now(), SignedDuration::from_hours(1));
        let body = form_urlencoded::Serializer::new(String::new())
            .append_pair("payment_method", TEST_CARD)
            .append_pair("usage_limits[currency]", &self.amount.currency().code().to_ascii_lowercase())
            .append_pair("usage_limits[max_amount]", &max_amount.to_string())
            .append_pair("usage_limits[expires_at]", &expiry.as_second().to_string())
            .finish();
        let post = Post::new("test_helpers/shared_payment/granted_tokens", &body, Priority::Charge);
        let Made { id } =
            self.stripe.post(Post { version: Some(self.stripe.preview_version()), ..post }).await.made()?;
        Ok(id)
    }

    /// Checks that one authorization can be captured and another cancelled. Both are created through the API, as
    /// Stripe's hosted page would create them.
    pub async fn capture(&self) -> Step {
        let authorize = async || {
            let Charge { key, request, .. } = self.prepare(TEST_CARD)?;
            let body = request + "&capture_method=manual";
            let Made { id } =
                self.stripe.post(Post::new("payment_intents", &body, Priority::Charge)).await.made()?;
            Ok::<_, String>((key, PaymentId(id)))
        };
        let (attempt, payment) = authorize().await?;
        self.take(attempt, payment).await?;
        let is_released = self.stripe.release(&authorize().await?.1).await?;
        is_released.then_some(()).ok_or("the authorization was not cancelled".into())
    }

    pub async fn unpaid_page(&self) -> Step {
        let (_, page) = self.open_page().await?;
        let is_open = matches!(self.stripe.read_page(&page, Priority::Background).await?, PageState::Open);
        let is_closed = self.stripe.close_page(&page).await? == Released::Nothing;
        (is_open && is_closed).then_some(()).ok_or("it was not open, and then closed".into())
    }

    pub async fn paid_page(&self, time_limit: Duration, show: impl Fn(&Url)) -> Step {
        let (attempt, page) = self.open_page().await?;
        let start = Instant::now();
        show(&page.url);
        while start.elapsed() < time_limit {
            if let PageState::Authorized { payment, .. } =
                self.stripe.read_page(&page, Priority::Background).await?
            {
                return self.take(attempt, payment).await;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        self.stripe.close_page(&page).await.and(Err("nobody paid in time".into()))
    }

    async fn open_page(&self) -> Result<(AttemptId, HostedPage), String> {
        let id = AttemptId::rehearsal();
        let hosted_payment = HostedPayment {
            token: SessionToken::for_hosted_payment(&id, Uuid::new_v4()),
            id: id.clone(),
            quote_id: Uuid::new_v4().into(),
            correlation_id: Uuid::new_v4().into(),
            version: 0,
            draft: Default::default(),
            title: None,
            priced: PricedCart::empty(self.amount.currency(), true),
            amount: self.amount,
            rail: RailMode::StripeTest,
            opened_at: Timestamp::now(),
            account: None,
            page: None,
            state: HostedPaymentState::Waiting,
        };
        match self.stripe.open_page(&hosted_payment, &self.seller, &rehearser()).await {
            Ok(page) => Ok((id, page)),
            Err(PageError::Failed(why)) => Err(why),
            Err(PageError::TotalNotPayable) => Err(format!("Stripe takes no payment of {}", self.amount)),
            Err(PageError::Busy) => Err("Stripe is limiting this account's calls".into()),
        }
    }

    fn prepare(&self, credential: &str) -> Result<Charge, String> {
        self.stripe.prepare(&ChargeRequest {
            attempt: &AttemptId::rehearsal(),
            quote: &QuoteId::from(Uuid::new_v4()),
            seller: &rehearser(),
            goods: None,
            amount: self.amount,
            instrument: Some(&Instrument {
                id: credential.into(),
                kind: "card".into(),
                details: Default::default(),
            }),
            vouched: true,
            is_callers_token: false,
        })
    }

    async fn pay_with(&self, credential: &str) -> Step {
        self.charge_and_refund(self.prepare(credential)?).await
    }

    async fn take(&self, attempt: AttemptId, payment: PaymentId) -> Step {
        let charge = Charge::without_request(attempt, self.amount, RailMode::StripeTest);
        self.charge_and_refund(Charge { captures: Some(payment), ..charge }).await
    }

    /// Makes a test charge and refunds it. In between, it searches for the payment as recovery would after a lost
    /// response.
    async fn charge_and_refund(&self, charge: Charge) -> Step {
        let payment = match self.stripe.charge(&charge).await {
            Outcome::Paid(payment) => payment.id,
            other => return Err(unexpected(other)),
        };
        let around = |hours| clock::after(Timestamp::now(), SignedDuration::from_hours(hours));
        let found = self.stripe.find(&charge, None, around(-1)..=around(1), None).await;
        let refund =
            Refund { key: &format!("{}-refund", charge.key), payment: &payment, amount: charge.amount };
        let refund = self.stripe.refund(&refund).await;
        let refund =
            refund.map_err(|error| format!("{payment} was not refunded: {}", error.into_reason()))?;
        if !matches!(found?, Search::Found(Outcome::Paid(found)) if found.id == payment) {
            return Err(format!("{payment} could not be found again"));
        }
        let listed = self.stripe.refunds(&payment).await?;
        let is_done = listed.iter().any(|listed| listed.id == refund.id && !listed.is_failed_refund());
        is_done.then_some(()).ok_or(format!("the refund of {payment} has failed, or is not listed"))
    }
}

fn rehearser() -> SellerId {
    SellerId("rehearsal".into())
}

fn unexpected(outcome: Outcome) -> String {
    match outcome {
        Outcome::Declined { code, .. } | Outcome::Rejected(code) => format!("it was declined as {code}"),
        Outcome::NotTaken(why) | Outcome::WrongAmount { why, .. } | Outcome::Unknown { why, .. } => why,
        Outcome::Paid(_) | Outcome::Returned { .. } => "it was charged".into(),
        Outcome::NeverMade | Outcome::KeyTaken => "it was never made".into(),
    }
}
