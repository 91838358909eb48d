//! The routes that belong to no buying protocol: the home page, discovery, feeds, the ledger, health, and the rail's events.

pub(super) mod feed;
pub(super) mod home;
pub(super) mod ledger;
pub(super) mod monitoring;
pub(super) mod openapi;
pub(super) mod rail_events;
pub(super) mod well_known;
