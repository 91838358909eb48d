//! The rail's own page, where a person authorizes a payment that is captured later.

use async_trait::async_trait;

use crate::id::PaymentId;
use crate::model::{Handoff, HostedPage, Released, Seller};
use crate::money::Money;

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

#[async_trait]
pub(crate) trait HostedPages: Send + Sync {
    /// For one hand-off, any number of calls give the same page.
    async fn open_page(&self, handoff: &Handoff, seller: &Seller) -> Result<HostedPage, String>;

    async fn read_page(&self, page: &HostedPage) -> Result<PageState, String>;

    /// Once this succeeds, the page cannot be paid and holds no authorization. It is safe to repeat.
    async fn close_page(&self, page: &HostedPage) -> Result<Released, String>;
}
