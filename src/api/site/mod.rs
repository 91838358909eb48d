//! The routes outside the buying protocols: the home page, discovery documents, the product feed, the ledger,
//! monitoring, and Stripe's webhooks.

pub(super) mod feed;
pub(super) mod home;
pub(super) mod ledger;
pub(super) mod monitoring;
pub(super) mod openapi;
pub(super) mod rail_events;
pub(super) mod well_known;
