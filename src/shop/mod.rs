//! The shop's carts and checkouts. A checkout ends as one signed offer, which is authorized and paid in the same way as
//! a flight quote.
//!
//! `completion.rs` is the place to start for an agent's purchase, and `hosted_payment.rs` for a person's.

mod answers;
mod carts;
mod changes;
mod completion;
mod details;
mod draft;
mod editing;
mod goods;
mod hand_over;
mod holding;
mod hosted_payment;
mod intents;
mod own_checkout;
mod request;
mod saved_draft;
mod service;
mod shopper;
mod stock_reason;
mod unmasking;

pub(crate) use completion::{AP2_CREDENTIAL, Completion, Credential};
pub(crate) use details::DetailRules;
pub(crate) use draft::Review;
pub(crate) use editing::Edit;
pub(crate) use goods::ShopGoods;
pub(crate) use hosted_payment::Progress;
pub(crate) use request::{CartRequest, ShippingRequest};
pub(crate) use saved_draft::{Change, SavedDraft};
pub(crate) use service::Shop;
pub(crate) use shopper::{CheckoutSigner, ListedPlatform, Presenter, Reply, SessionRefusal, Shopper};
