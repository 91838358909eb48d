//! What every back end that is a separate shop system shares: a local copy of its products, and a cache of its prices.

mod copy;
pub(super) mod holds;
mod price_cache;
mod service;
mod shares;

pub(super) use copy::LocalCopy;
pub(super) use price_cache::PriceCache;
pub(crate) use service::RemoteSettings;
pub(super) use service::{Remote, ShopSystem};
pub(super) use shares::{ItemFigures, share_among_lines};
