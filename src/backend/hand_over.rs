//! The interface to a back end whose own checkout takes the buyer's money.

use async_trait::async_trait;
use jiff::Timestamp;
use url::Url;

use super::asker::Asker;
use crate::model::{Cart, Refusal, TaggedOrder};

#[async_trait]
pub(crate) trait HandOver: Send + Sync {
    /// Returns a link to the shop's own checkout with these goods in it. It creates no order and holds no stock. If the
    /// shop can tell, the order that follows carries `tag`.
    async fn link(&self, cart: &Cart, tag: &str, asker: Asker, now: Timestamp) -> Result<Url, Refusal>;

    /// Returns the tagged orders that have changed since `since`, and the time of the latest change to any order.
    async fn tagged_orders(&self, since: Timestamp) -> anyhow::Result<(Vec<TaggedOrder>, Option<Timestamp>)>;
}
