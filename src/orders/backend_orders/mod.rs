//! Keeping orders in step with the merchant's own system, where there is one.

mod compare;
mod job;
mod mirror;
