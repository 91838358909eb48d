//! A person's try at paying for a checkout on the rail's own page.

use counterfoil_verify::money::Money;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use url::Url;

use super::id::{AccountId, AttemptId, CorrelationId, PaymentId, QuoteId, SessionToken};
use super::{Cart, PricedCart, RailMode};
use crate::util::base_url::BaseUrl;
use crate::util::clock;

/// Stripe's least is 30 minutes. The rest is a margin for clocks.
pub(crate) const PAGE_LIFE: SignedDuration = SignedDuration::from_mins(40);

/// It holds no stock, and changes nothing in its checkout until it is paid.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HostedPayment {
    /// Its attempt's id too, so that it is captured at most once.
    pub id: AttemptId,
    pub quote_id: QuoteId,
    pub correlation_id: CorrelationId,
    /// The address that the payer returns to. The agent never sees it.
    pub token: SessionToken,
    /// The session's version that the person saw.
    pub version: u64,
    /// The session's cart as the person edited it. A line that they removed has a quantity of zero.
    pub draft: Cart,
    pub priced: PricedCart,
    pub amount: Money,
    pub rail: RailMode,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<AccountId>,
    pub opened_at: Timestamp,
    /// Nobody is sent to a page before it is stored, so without one there can be no authorization.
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
    /// It can no longer be captured, and the rail is still to be told.
    #[serde(rename = "withdrawn")]
    Canceling(CancelReason),
    Closed(CancelReason, Released),
    Paid,
}

/// Why a hand-off is not to become a sale.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CancelReason {
    Replaced,
    Changed,
    SoldOut,
    /// The checkout has expired, or was cancelled.
    Expired,
    /// Its own page has run out of time.
    PageEnded,
    AlreadyPaid,
    Declined,
    RailUnavailable,
    TotalNotPayable,
}

/// What was found when a page was closed for good.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Released {
    Nothing,
    Canceled(PaymentId),
    /// Someone captured it at the rail, or a restore lost the sale. Only a person can tell which.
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

    /// Polls thin out with age, since each is a read from the account's monthly allowance: from every 2 seconds to
    /// every 5 minutes, and towards every hour for a page that has been stuck for hours.
    pub fn next_poll(&self, now: Timestamp) -> Timestamp {
        let age = now.duration_since(self.opened_at);
        let longest = (age / 24).clamp(SignedDuration::from_mins(5), SignedDuration::from_hours(1));
        clock::after(now, (age / 2).clamp(SignedDuration::from_secs(2), longest))
    }
}
