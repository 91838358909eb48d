//! The rail's own page, where a person authorizes a payment that is captured later.

use async_trait::async_trait;
use counterfoil_verify::money::Money;
use jiff::Timestamp;

use super::Priority;
use crate::model::id::{AttemptId, PaymentId, SellerId};
use crate::model::{HostedPage, HostedPayment, Released, Seller};

#[derive(Clone)]
pub(crate) enum PageState {
    Open,
    Authorized {
        payment: PaymentId,
        amount: Money,
    },
    /// It has expired, or its authorization was cancelled.
    Ended,
}

/// Why no page was opened.
pub(crate) enum PageError {
    /// The rail takes no payment of that size.
    TotalNotPayable,
    /// Visitors have used up their share of the rate limit.
    Busy,
    Failed(String),
}

#[async_trait]
pub(crate) trait HostedPages: Send + Sync {
    /// For one hand-off, any number of calls give the same page.
    async fn open_page(
        &self,
        hosted_payment: &HostedPayment,
        seller: &Seller,
        id: &SellerId,
    ) -> Result<HostedPage, PageError>;

    async fn read_page(&self, page: &HostedPage, priority: Priority) -> Result<PageState, String>;

    /// The newest of the pages opened since a time that somebody has paid on. One call covers many pages.
    async fn paid_pages(&self, since: Timestamp) -> Result<Vec<AttemptId>, String>;

    /// Once this succeeds, the page cannot be paid and holds no authorization. It is safe to repeat.
    async fn close_page(&self, page: &HostedPage) -> Result<Released, String>;
}
