//! The database layer. A state change, its ledger entry and its webhooks commit in one transaction.
//!
//! Services write through [`Command`]s, which run one at a time, each seeing the changes of all earlier ones. Commands
//! that queue up during one commit share the next. A database backend implements only [`Sql`]; every statement is
//! written once, in this module.

mod adjustments;
mod alerts;
mod attempts;
mod backend_orders;
mod backup;
mod checkout_ends;
mod code_uses;
mod cold_attempts;
mod customers;
mod db;
mod entries;
mod error;
mod exercise_runs;
mod handle;
mod head;
mod high_water;
mod hosted_payments;
mod jobs;
mod key_changes;
mod live_sales;
mod location;
mod lookup;
mod new_entry;
mod order_index;
mod order_search;
mod orders;
mod outbox;
pub(crate) mod packing;
mod postgres;
mod postgres_url;
mod prefetch;
mod purge;
mod quotes;
mod readers;
mod replaced;
mod replies;
mod restore_mark;
mod schema;
mod sessions;
mod settings;
mod sign_ins;
mod signers;
mod sql;
mod sqlite;
mod sqlite_files;
mod stock;
mod strays;
mod tallies;
#[cfg(test)]
mod tests;
mod transfer;
mod tx;
mod upgrade;
mod usage;
mod witnessed;
mod writer;

pub(crate) use adjustments::UnansweredRefund;
pub(crate) use alerts::AlertMark;
pub(crate) use attempts::NewAttempt;
pub(crate) use backend_orders::{NoteBackendOrderChanges, NoteHandOversRead};
pub(crate) use backup::{back_up, before_migration, restore};
pub(crate) use db::Db;
pub(crate) use error::{Error, Result, failed};
pub(crate) use exercise_runs::SaveExerciseRun;
pub(crate) use handle::{Append, Store, StoreSettings};
pub(crate) use high_water::HighWaterFile;
pub(crate) use jobs::{EndTurn, Job};
pub(crate) use key_changes::ChangeKey;
pub(crate) use location::Location;
pub(crate) use lookup::{Lookup, Wanted};
pub(crate) use order_search::MakeSearchable;
pub(crate) use packing::StoredText;
pub(crate) use purge::Purge;
pub(crate) use quotes::StoredQuote;
pub(crate) use readers::Reads;
pub(crate) use replaced::{CarryOver, Lost, Replaced};
pub(crate) use restore_mark::MarkRestored;
pub(crate) use schema::open;
pub(crate) use sign_ins::{SignIn, SignOut};
pub(crate) use signers::AddSigner;
pub(crate) use sql::Connect;
pub(crate) use stock::{ApplyFigures, MarkEntered, SetStock};
pub(crate) use tallies::AddTallies;
pub(crate) use transfer::move_to_postgres;
pub(crate) use tx::{Command, Tx};
pub(crate) use witnessed::{AddCosignature, MarkRolledBack};
pub(crate) use writer::{Writer, WriterThread};
#[cfg(test)]
pub(crate) use {
    location::postgres,
    sql::{Migration, Param, Row, Sql},
    sqlite::Sqlite,
};
