//! The payment processor's hosted page, where a person authorizes a payment that is captured later.

use async_trait::async_trait;
use counterfoil_verify::money::Money;
use jiff::Timestamp;

use super::Priority;
use crate::model::id::{AttemptId, PaymentId, SellerId};
use crate::model::{HostedPage, HostedPayment, Released, Seller};

/// The state of a hosted payment page at the payment processor.
#[derive(Clone)]
pub(crate) enum PageState {
    Open,
    Authorized {
        payment: PaymentId,
        amount: Money,
    },
    /// The payment page has expired, or its authorization was cancelled.
    Ended,
}

/// Why a hosted payment page could not be opened.
pub(crate) enum PageError {
    /// The amount is below the payment processor's minimum, or otherwise cannot be charged.
    TotalNotPayable,
    /// Requests from the shop's visitors have used up their share of the payment processor's rate limit.
    Busy,
    Failed(String),
}

#[async_trait]
pub(crate) trait HostedPages: Send + Sync {
    /// Opens the payment processor's page on which a person pays. Repeated calls for one `hosted_payment` return the
    /// same page.
    async fn open_page(
        &self,
        hosted_payment: &HostedPayment,
        seller: &Seller,
        id: &SellerId,
    ) -> Result<HostedPage, PageError>;

    async fn read_page(&self, page: &HostedPage, priority: Priority) -> Result<PageState, String>;

    /// Returns the attempt ids of the newest paid pages that were opened since `since`. One request covers many pages.
    async fn paid_pages(&self, since: Timestamp) -> Result<Vec<AttemptId>, String>;

    /// Closes a payment page and cancels any authorization on it, so that it can no longer be paid. It is safe to
    /// repeat.
    async fn close_page(&self, page: &HostedPage) -> Result<Released, String>;
}
