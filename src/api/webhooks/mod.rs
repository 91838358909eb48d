//! Outgoing webhooks.

mod merchant_order;
mod sender;

pub(crate) use merchant_order::MerchantOrder;
pub(crate) use sender::{ListedWebhook, WebhookSender};
