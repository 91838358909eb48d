//! One purchase's evidence, in a file that can be checked with no network or database.

mod export;
mod file;
mod offer;
mod review;
mod staging;
mod summary;

pub(crate) use file::FORMAT;
pub(crate) use review::review;
pub(super) use staging::stage;
pub(crate) use summary::DisputeSummary;
