//! Reading the ledger, with the keys and proofs that go with it.

mod keys;
mod reader;
mod views;
pub(crate) mod witness_client;
mod witnessing;

pub(crate) use keys::KeyRecord;
pub(crate) use reader::LedgerReader;
pub(crate) use witnessing::{WitnessHealth, Witnessing};
