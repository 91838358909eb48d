//! The WooCommerce back end. Prices, stock, shipping, coupons and tax come from a WooCommerce shop. With the plugin in
//! `integrations/woocommerce`, orders are created there. Without it, the buyer is sent to the shop's own checkout.

mod api;
mod carts;
mod hand_over;
mod orders;
mod products;
mod service;
mod settings;
mod setup;
mod shop;
mod totals;
mod wire;

pub(crate) use service::connect;
pub(crate) use setup::examine;
