//! The reference buyer and the sandbox authority, for tests and demos. They use only the seller's public API.

mod client;
mod draft;
mod platform;
mod repeat;
mod shop_vector;
mod shopping;
mod vector;
mod wallet;

pub use client::{Answer, Client, Protocol, Quote, Request};
pub use draft::{Draft, Form, Held};
pub use platform::Platform;
pub use wallet::Wallet;

pub(crate) use repeat::until_final;
pub(crate) use shop_vector::ShopUnderTest;
pub(crate) use shopping::{Agent, Caller, Wish, is_about_shipping};
pub(crate) use vector::{Need, Vector};

pub(crate) fn in_thirty_days() -> jiff::civil::Date {
    crate::util::clock::day(jiff::Timestamp::now()).saturating_add(jiff::Span::new().days(30))
}
pub(crate) use client::check_lines;
