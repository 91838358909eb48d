//! Ledger and store queries for the console and the health check.

use counterfoil_verify::ledger::{Entry, EntryType};
use jiff::Timestamp;

use super::LedgerReader;
use crate::model::id::{QuoteId, recorded_id};
use crate::model::{CheckoutEnd, ExerciseRun, Filter, Period};
use crate::store::{self, Db, SaveExerciseRun};

/// The ledger's size and the amount of unfinished work, for the health check.
pub(crate) struct Backlog {
    pub entries: u64,
    pub unresolved_payments: u64,
    pub oldest_unresolved_at: Option<Timestamp>,
    pub undelivered_webhooks: u64,
    pub undelivered_mail: u64,
}

impl LedgerReader {
    /// Returns the counts of unresolved payments and undelivered messages. Fails if the store cannot be written to.
    pub async fn backlog(&self, now: Timestamp) -> store::Result<Backlog> {
        self.store.check_writable().await?;
        let read = move |db: &mut Db| {
            let (unresolved_payments, oldest_unresolved_at) = db.count_unresolved(now)?;
            let (undelivered_webhooks, undelivered_mail) = db.count_undelivered()?;
            Ok(Backlog {
                entries: db.last_seq()?,
                undelivered_webhooks,
                undelivered_mail,
                unresolved_payments,
                oldest_unresolved_at,
            })
        };
        self.store.read(read).await
    }

    pub async fn size(&self) -> store::Result<u64> {
        self.store.read(Db::last_seq).await
    }

    pub async fn checkout_ends(&self, period: Period) -> store::Result<Vec<CheckoutEnd>> {
        self.store.read(move |db| db.checkout_ends(period)).await
    }

    /// Returns the ledger entries that match `filter` and, if given, `id`. The id may be that of a payment, a quote, an
    /// order, a transaction or a request.
    pub async fn search(&self, filter: Filter, id: Option<String>) -> store::Result<Vec<Entry>> {
        let read = move |db: &mut Db| {
            let Some(id) = id else { return db.entries(&filter) };
            let sale = if crate::model::id::PaymentId::could_be(&id) {
                db.sale(&id.replace('\0', ""))?
            } else {
                None
            };
            if let Some(quote) = QuoteId::of_purchase(&id).or(sale.map(|sale| sale.attempt.quote_id)) {
                return db.entries(&Filter { quote_id: Some(quote.to_string()), ..filter });
            }
            let id = recorded_id(&id).to_string();
            let found = db.entries(&Filter { correlation_id: Some(id.clone()), ..filter.clone() })?;
            if found.is_empty() { db.entries(&Filter { request_id: Some(id), ..filter }) } else { Ok(found) }
        };
        self.store.read(read).await
    }

    pub async fn exercise_runs(&self) -> store::Result<Vec<ExerciseRun>> {
        self.store.read(Db::exercise_runs).await
    }

    pub async fn save_exercise_run(&self, run: ExerciseRun) -> store::Result<()> {
        self.store.run(SaveExerciseRun(run)).await
    }

    /// Returns `(entries, (seq, proof))` for one purchase: the ledger entries with the correlation id `id`, and the
    /// Merkle inclusion proof of entry `seq`. That entry is the sale if there is one, and otherwise the last.
    pub async fn transaction(
        &self,
        id: String,
        limit: u64,
    ) -> store::Result<Option<(Vec<Entry>, (u64, String))>> {
        let entries = self.store.read(move |db| transaction(db, id, limit)).await?;
        let sale = entries.iter().find(|entry| entry.is(EntryType::CheckoutCompleted));
        let seq = sale.or(entries.last()).map_or(0, |entry| entry.seq);
        Ok(self.inclusion_proof(seq).await?.map(|proof| (entries, (seq, proof))))
    }
}

/// Returns the ledger entries with the correlation id `id`, preceded by their quote's first entry. That entry is
/// fetched separately because a checkout may use a different correlation id than its search did.
fn transaction(db: &mut Db, id: String, limit: u64) -> store::Result<Vec<Entry>> {
    let mut entries =
        db.entries(&Filter { correlation_id: Some(id), limit: Some(limit), ..Filter::default() })?;
    if let Some(quote) = entries.iter().rev().find_map(|entry| entry.fact("quote_id")) {
        let first = Filter {
            quote_id: Some(quote.into()),
            limit: Some(1),
            before: entries.first().map(|entry| entry.seq),
            ..Filter::default()
        };
        entries.splice(..0, db.entries(&first)?);
    }
    Ok(entries)
}
