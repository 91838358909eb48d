//! The stages that every kind of mandate goes through. Each stage consumes the result of the one before, so code that
//! skips a stage does not compile, and only [`Authorized`] permits a charge.
//!
//! | Stage | Checks that | Gives |
//! |---|---|---|
//! | [`Pair::verify_signatures`](crate::ap2::Pair::verify_signatures), or the like for another kind | A trusted issuer signed the mandate, and it is well formed | [`Signed`] |
//! | [`Signed::addressed_to`] | It is for this seller and this agent | [`Addressed`] |
//! | [`Addressed::bound_to`] | It is for this checkout | [`Bound`] |
//! | [`Bound::allowed_at`] | Nothing has expired, and every constraint holds | [`Allowed`] |
//! | [`Allowed::within_intents`] | The purchase is within the person's intents, if there are any | [`Intended`] |
//! | [`Intended::unspent_at`] | Earlier purchases have not used the mandate up | [`Authorized`] |
//!
//! ```
//! use counterfoil_verify::ap2::{Checkout, Error, Pair, Recipient, Trust, Usage};
//! use counterfoil_verify::{intent::MerchantFacts, jose::KeySet, money::Money};
//!
//! fn amount_to_charge(
//!     [checkout_chain, payment_chain]: [&str; 2],
//!     issuers: &KeySet,
//!     checkout: &Checkout,
//!     usage: Usage,
//!     now: jiff::Timestamp,
//! ) -> Result<Money, Error> {
//!     let authorized = Pair::parse(checkout_chain, payment_chain)?
//!         .verify_signatures(&Trust::new(issuers, now))?
//!         .addressed_to(Recipient::seller("https://shop.example", "shop"))?
//!         .bound_to(checkout)?
//!         .allowed_at(now)?
//!         .within_intents(&MerchantFacts::default())?
//!         .unspent_at(now, &|_| Some(usage))?;
//!     Ok(authorized.amount())
//! }
//! ```
//!
//! A mandate whose recipient has not been checked cannot be bound to a checkout:
//!
//! ```compile_fail,E0599
//! use counterfoil_verify::{ap2::Checkout, mandate::Signed};
//!
//! fn skip_a_stage(mandate: Signed, checkout: &Checkout) {
//!     mandate.bound_to(checkout);
//! }
//! ```

mod checklist;
mod kind;
mod recipient;
mod stages;

pub(crate) use checklist::Checklist;
pub(crate) use kind::Checks;
pub use kind::Mandate;
pub(crate) use recipient::Nonce;
pub use recipient::Recipient;
pub(crate) use stages::in_the_future;
pub use stages::{Addressed, Allowed, Authorized, Bound, Intended, Signed};
