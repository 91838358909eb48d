//! Reading and summing the ledger, with the keys and proofs that go with it.

mod csv;
mod keys;
mod reader;
mod summaries;
mod views;
pub(crate) mod witness_client;
mod witnessing;

pub(crate) use csv::{CSV_HEADER, csv_line};
pub(crate) use keys::KeyRecord;
pub(crate) use reader::LedgerReader;
pub(crate) use witnessing::{WitnessHealth, Witnessing};
