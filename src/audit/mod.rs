//! Reading the ledger, with the keys and proofs that go with it.

mod reader;
mod views;

pub(crate) use reader::LedgerReader;
