//! The reference buyer, the sandbox authority, the test vectors and the scenarios for agents. They reach a seller only
//! over HTTP.

mod agent_test;
mod any_seller;
mod client;
mod dishonest;
mod draft;
mod flight_vector;
mod platform;
mod repeat;
mod shop_vector;
mod shopping;
mod task;
mod vector;
mod wallet;
mod wanted;

pub use client::{Answer, Client, Protocol, Quote, Request};
pub use draft::{Draft, Form, Held};
pub use platform::Platform;
pub use wallet::Wallet;

pub(crate) use agent_test::{Judgment, Market, Scenario};
pub(crate) use any_seller::{AnySeller, Hints, SellerProfile};
pub(crate) use dishonest::{Front, Setup, Trap};
pub(crate) use repeat::until_final;
pub(crate) use shop_vector::ShopUnderTest;
pub(crate) use shopping::{Agent, Caller, Wish, is_about_shipping};
pub(crate) use task::{Journey, Outcome, Task, in_thirty_days};
pub(crate) use vector::{Need, Vector, Verdict};
pub(crate) use wanted::Wanted;
