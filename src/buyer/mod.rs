//! The reference buyer and the sandbox authority. They know the seller only through its wire protocol.

mod client;
mod draft;
mod wallet;

pub use client::{Answer, Client, Door, Quote};
pub use draft::{Draft, Form, Held, Request};
pub use wallet::Wallet;
