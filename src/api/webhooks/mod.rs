//! Outgoing order webhooks, to the merchant and to platforms.

mod merchant_order;
mod sender;

pub(crate) use merchant_order::MerchantOrder;
pub(crate) use sender::{ListedWebhook, WebhookSender};
