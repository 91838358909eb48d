//! Syncing orders with the merchant's own system (the back end), if one is configured.

mod compare;
mod job;
mod mirror;
