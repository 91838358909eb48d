//! Hosted payments: a person paying for a checkout on the payment processor's own page.

use counterfoil_verify::money::Money;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use url::Url;

use super::id::{AccountId, AttemptId, CorrelationId, PaymentId, QuoteId, SessionToken};
use super::{Cart, PricedCart, RailMode};
use crate::util::base_url::BaseUrl;
use crate::util::clock;

/// How long a hosted payment page stays open. Stripe's minimum is 30 minutes, and the rest allows for clock skew.
pub(crate) const PAGE_LIFE: SignedDuration = SignedDuration::from_mins(40);

/// One try by a person at paying for a checkout on the payment processor's page. It reserves no stock, and does not
/// change the checkout until it is paid.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HostedPayment {
    /// The hosted payment's id. Its payment attempt uses the same id, so that the payment is captured at most once.
    pub id: AttemptId,
    pub quote_id: QuoteId,
    pub correlation_id: CorrelationId,
    /// The secret in the URL that the payer returns to after paying. The agent never sees it.
    pub token: SessionToken,
    /// The checkout's version number when the person went to pay on the hosted payment page.
    pub version: u64,
    /// The checkout's cart as the person edited it. A line that they removed has a quantity of zero.
    pub draft: Cart,
    pub priced: PricedCart,
    pub amount: Money,
    /// What the payment processor's page calls the purchase, in the person's language.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub rail: RailMode,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<AccountId>,
    pub opened_at: Timestamp,
    /// The payment processor's hosted payment page, once it has been created. The payer is redirected only after this
    /// is stored, so while it is `None` the card is untouched.
    pub page: Option<HostedPage>,
    pub state: HostedPaymentState,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HostedPage {
    pub id: String,
    pub url: Url,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum HostedPaymentState {
    Waiting,
    /// The payment may no longer be captured, but it has yet to be canceled at the payment processor.
    #[serde(rename = "withdrawn")]
    Canceling(CancelReason),
    Closed(CancelReason, Released),
    Paid,
}

/// The reason why a hosted payment was canceled instead of becoming a sale.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CancelReason {
    Replaced,
    Changed,
    SoldOut,
    /// The checkout has expired or was canceled.
    Expired,
    /// The hosted payment page has expired.
    PageEnded,
    AlreadyPaid,
    Declined,
    RailUnavailable,
    TotalNotPayable,
}

/// What happened to a hosted page's payment, if it had one, when the page was finally closed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Released {
    Nothing,
    Canceled(PaymentId),
    /// The payment had already been captured. Either someone captured it at the payment processor, or a database
    /// restore lost the sale. Only a person can tell which.
    CapturedElsewhere(PaymentId),
}

impl HostedPayment {
    pub fn expires_at(&self) -> Timestamp {
        clock::after(self.opened_at, PAGE_LIFE)
    }

    pub fn return_url(&self, seller: &BaseUrl) -> String {
        format!("{seller}/shop/payment/{}", self.token.reveal())
    }

    pub fn is_over(&self) -> bool {
        matches!(self.state, HostedPaymentState::Closed(..) | HostedPaymentState::Paid)
    }

    /// Returns when to next poll the payment page. Each poll counts against the account's monthly
    /// read limit, so the interval grows with age: from 2 seconds to 5 minutes, and up to an hour
    /// for a page that has been stuck for hours.
    pub fn next_poll(&self, now: Timestamp) -> Timestamp {
        let age = now.duration_since(self.opened_at);
        let longest = (age / 24).clamp(SignedDuration::from_mins(5), SignedDuration::from_hours(1));
        clock::after(now, (age / 2).clamp(SignedDuration::from_secs(2), longest))
    }
}
