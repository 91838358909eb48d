//! Deciding whether a request may make a purchase: the ten checks, the kinds of mandate, and their spending so far.
//!
//! `checks.rs` is the place to start. Nothing here knows what is being sold.

mod authorizer;
mod caller;
mod checks;
mod envelope;
mod guest;
mod history;
mod intents;
mod mandate;
mod offer_source;
mod operator;
mod refusals;
mod restoration;
mod revocation;
pub(crate) mod trust;

pub(crate) use authorizer::{Authorizer, Rules};
pub(crate) use caller::Caller;
pub(crate) use checks::{
    Approval, Approved, Mandates, PresentedAuthorization, QUESTIONS, Verdict, check_9_unspent,
};
pub(crate) use envelope::Bearer;
pub(crate) use history::{History, Repeat};
pub(crate) use mandate::{Chains, PlatformKeys, PresentedPair, ReleasedToken};
pub(crate) use offer_source::OfferSource;
pub(crate) use refusals::RecordRefusal;
pub(crate) use restoration::first_trusted_iat;
