//! What a buyer reads, in their language: the messages of pages and emails, amounts and dates, and the seller's legal
//! texts. Start with `languages.rs`.

mod bill;
mod formats;
mod languages;
mod legal;
mod problems;
mod words;

pub(crate) use bill::{Row, Sum};
pub(crate) use languages::Languages;
pub(crate) use legal::Legal;
pub(crate) use words::Words;
