//! Stores payment attempts, with the mandate uses that they reserve and their dispute evidence.

use std::sync::Arc;

use counterfoil_verify::id::MandateId;
use jiff::Timestamp;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::packing::unpack;
use super::sql::{Param, Row, from_json, params, to_json};
use super::{Db, Lookup, Result, StoredText, Tx, failed};
use crate::model::id::{AttemptId, PaymentId, QuoteId};
use crate::model::{
    Attempt, AttemptDetails, AttemptRecord, Charge, Decline, Lease, PaymentSearch, Pending, Sale, SaleProof,
    Status,
};

pub(crate) struct NewAttempt<'a> {
    pub attempt: &'a Attempt,
    /// The attempt's `details` as JSON.
    pub terms: &'a str,
    pub charge: &'a Charge,
    pub lease: &'a Lease,
    pub counted_against: &'a [MandateId],
    pub evidence: &'a StoredText,
}

/// The content of the `outcome` column while a payment attempt is unfinished: why its result is not known yet.
#[derive(Serialize, Deserialize)]
struct Unsettled {
    why: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    search: Option<PaymentSearch>,
}

/// The `lease_holder` value of a payment attempt that no server instance has claimed, since that column cannot be null.
const NO_HOLDER: &str = "";
/// The start of a query whose rows [`record`] reads. It is a macro so that a constant can extend it.
macro_rules! select {
    () => {
        "SELECT id, quote_id, attempts.at, state, packed, (SELECT body FROM attempt_terms WHERE attempt_id = id),
         coalesce(outcome, 'null'), charge, lease_holder, lease_until, payment_id FROM attempts"
    };
}
const SELECT: &str = select!();
/// The SQL condition for a payment attempt whose outcome is overdue: it is unfinished, and has been retried or has
/// outlived its time limit (lease) at time `?1`. A first try that is still in progress does not match.
const UNRESOLVED: &str = "state = 'reserved' AND (resumes > 0 OR lease_until <= ?1)";

/// Reads a payment attempt's terms and its outcome, which are either compressed together or stored apart.
fn terms_and_outcome<T: DeserializeOwned>(row: &mut Row) -> Result<(Arc<AttemptDetails>, T)> {
    match row.optional(Row::blob)? {
        Some(packed) => from_json(&unpack(&packed)?),
        None => Ok((row.json()?, row.json()?)),
    }
}

fn record(row: &mut Row) -> Result<AttemptRecord> {
    let id = AttemptId(row.text()?);
    let quote_id = QuoteId(row.text()?);
    let at = row.time()?;
    let (details, status) = match row.text()?.as_str() {
        "reserved" => {
            let (details, unsettled) = terms_and_outcome::<Option<Unsettled>>(row)?;
            let (why, search) = unsettled.map(|Unsettled { why, search }| (why, search)).unzip();
            let pending = Pending {
                why,
                search: search.flatten(),
                charge: row.json()?,
                lease: Lease {
                    holder: Some(row.text()?).filter(|name| name != NO_HOLDER),
                    until: row.time()?,
                },
                payment: row.optional(Row::text)?.map(PaymentId),
            };
            (details, Status::Reserved(pending.into()))
        }
        "paid" => terms_and_outcome(row).map(|(details, proof)| (details, Status::Paid(proof)))?,
        "declined" => {
            terms_and_outcome(row).map(|(details, decline)| (details, Status::Declined(decline)))?
        }
        "abandoned" => (terms_and_outcome::<IgnoredAny>(row)?.0, Status::Abandoned),
        other => return Err(failed(format!("unknown state {other}"))),
    };
    Ok(AttemptRecord { attempt: Attempt { id, quote_id, at, details }, status })
}

fn sale(row: &mut Row) -> Result<Sale> {
    record(row)?.into_sale().ok_or_else(|| failed("an attempt is not paid"))
}

impl Lookup {
    /// The number of payment attempts, by quote id.
    pub const ATTEMPT_COUNT: Self = Self("SELECT count(*) FROM attempts WHERE quote_id = ?1");
    /// The payment attempts that were not abandoned, by quote id.
    pub const ATTEMPTS: Self = Self(concat!(select!(), " WHERE quote_id = ?1 AND state <> 'abandoned'"));
    /// The paid or unfinished payment attempts that used a closed checkout mandate, by that mandate's id.
    pub const ATTEMPTS_BY_CLOSING: Self =
        Self("SELECT id FROM attempts WHERE closing = ?1 AND state IN ('reserved', 'paid')");
    /// How often an unfinished payment attempt has been retried, by attempt id.
    pub const RESUMES: Self = Self("SELECT resumes FROM attempts WHERE id = ?1 AND state = 'reserved'");
}

impl Db {
    pub fn find_attempt(&mut self, id: &AttemptId) -> Result<Option<AttemptRecord>> {
        self.first(&format!("{SELECT} WHERE id = ?1"), params![id.as_str()], record)
    }

    pub fn attempt(&mut self, id: &AttemptId) -> Result<AttemptRecord> {
        self.find_attempt(id)?.ok_or_else(|| failed(format!("the attempt {id} is missing")))
    }

    /// Returns the payment attempts on a quote, except abandoned ones.
    pub fn attempts_on(&mut self, quote: &QuoteId) -> Result<Vec<AttemptRecord>> {
        self.look_up(Lookup::ATTEMPTS, quote.as_str())?.iter_mut().map(record).collect()
    }

    pub fn count_attempts(&mut self, quote: &QuoteId) -> Result<u64> {
        Ok(self.look_up_one(Lookup::ATTEMPT_COUNT, quote.as_str(), Row::number)?.unwrap_or(0))
    }

    /// Returns the times of the first and the newest payment attempt, if there are any. Attempt ids sort by time.
    pub fn attempts_span(&mut self) -> Result<Option<(Timestamp, Timestamp)>> {
        let first = self.first("SELECT at FROM attempts ORDER BY id LIMIT 1", &[], Row::time)?;
        Ok(first.zip(self.first("SELECT at FROM attempts ORDER BY id DESC LIMIT 1", &[], Row::time)?))
    }

    /// Finds a paid sale by `name`, which is its quote id, order id or payment id.
    pub fn sale(&mut self, name: &str) -> Result<Option<Sale>> {
        let quote = QuoteId::of_purchase(name);
        let (column, value) =
            quote.as_ref().map_or(("payment_id", name), |quote| ("quote_id", quote.as_str()));
        self.first(&format!("{SELECT} WHERE {column} = ?1 AND state = 'paid'"), params![value], sale)
    }

    /// Returns up to 256 sales whose attempt id sorts after `attempt`, in id order.
    pub(super) fn sales_after(&mut self, attempt: &str) -> Result<Vec<Sale>> {
        self.all(
            &format!("{SELECT} WHERE id > ?1 AND state = 'paid' ORDER BY id LIMIT 256"),
            params![attempt],
            sale,
        )
    }

    pub fn first_sale(&mut self, mandate: &MandateId) -> Result<Option<Sale>> {
        let statement = format!(
            "{SELECT} JOIN uses ON id = attempt_id WHERE mandate_id = ?1 AND state = 'paid' ORDER BY attempt_id LIMIT 1"
        );
        self.first(&statement, params![mandate.as_str()], sale)
    }

    /// Returns up to 256 unfinished payment attempts that the server instance `holder` may retry: it holds their lease
    /// (a time-limited claim), or the lease has expired.
    pub fn due_attempts(&mut self, now: Timestamp, holder: &str) -> Result<Vec<AttemptId>> {
        let statement =
            "SELECT id FROM attempts WHERE state = 'reserved' AND (lease_until <= ?1 OR lease_holder = ?2)
                         ORDER BY lease_until LIMIT 256";
        self.all(statement, params![now, holder], |row| row.text().map(AttemptId))
    }

    /// Returns the number of unresolved payment attempts, and the time of the oldest.
    pub fn count_unresolved(&mut self, now: Timestamp) -> Result<(u64, Option<Timestamp>)> {
        let statement = format!("SELECT count(*), min(at) FROM attempts WHERE {UNRESOLVED}");
        Ok(self
            .first(&statement, params![now], |row| Ok((row.number()?, row.optional(Row::time)?)))?
            .unwrap_or_default())
    }

    /// Returns the unresolved payment attempts, oldest first.
    pub fn unresolved(&mut self, now: Timestamp) -> Result<Vec<AttemptRecord>> {
        let mut found = self.all(&format!("{SELECT} WHERE {UNRESOLVED}"), params![now], record)?;
        found.sort_by(|a, b| a.attempt.id.cmp(&b.attempt.id));
        Ok(found)
    }

    /// Returns how many times an unfinished payment attempt has been taken up again, or `None` if it is finished or
    /// unknown.
    pub fn resumes_if_reserved(&mut self, id: &AttemptId) -> Result<Option<u64>> {
        self.look_up_one(Lookup::RESUMES, id.as_str(), Row::number)
    }

    pub fn evidence(&mut self, Attempt { id, quote_id, .. }: &Attempt) -> Result<Option<String>> {
        let quote = self.quote(quote_id)?.map(|quote| quote.jws).unwrap_or_default();
        self.first("SELECT body, packed FROM evidence WHERE attempt_id = ?1", params![id.as_str()], |row| {
            StoredText::read(row, &quote)
        })
    }

    /// Returns one page of the payment attempts that were made before `cutoff` and still have dispute evidence stored.
    /// The page covers the next 256 attempts with evidence after the id `after`; ids sort by time.
    pub fn with_evidence_before(
        &mut self,
        cutoff: Timestamp,
        after: &str,
    ) -> Result<Vec<(AttemptId, QuoteId)>> {
        let statement = "SELECT id, quote_id FROM attempts WHERE at < ?1
            AND id IN (SELECT attempt_id FROM evidence WHERE attempt_id > ?2 ORDER BY attempt_id LIMIT 256) ORDER BY id";
        self.all(statement, params![cutoff, after], |row| Ok((AttemptId(row.text()?), QuoteId(row.text()?))))
    }
}

impl Tx<'_> {
    /// Runs a write to one payment attempt's rows. The caller updates any prefetched spending that it changes.
    fn execute_on(&mut self, attempt: &Attempt, statement: &str, params: &[Param]) -> Result<()> {
        let closing = attempt.details.ap2.as_ref().map_or("", |cited| cited.closing.as_str());
        self.execute_for(&[attempt.id.as_str(), attempt.quote_id.as_str(), closing], statement, params)
    }

    pub fn add_attempt(&mut self, new: &NewAttempt) -> Result<()> {
        let attempt @ Attempt { id, quote_id, at, details } = new.attempt;
        self.execute_on(
            attempt,
            "INSERT INTO attempts (id, quote_id, state, at, closing, lease_holder, lease_until, resumes, charge, is_live)
             VALUES (?1, ?2, 'reserved', ?3, ?4, ?5, ?6, 0, ?7, ?8)",
            params![
                id.as_str(),
                quote_id.as_str(),
                *at,
                details.ap2.as_ref().map(|cited| cited.closing.as_str()),
                new.lease.holder.as_deref().unwrap_or(NO_HOLDER),
                new.lease.until,
                &to_json(new.charge)?,
                u64::from(details.rail.is_live()),
            ],
        )?;
        let statement = "INSERT INTO attempt_terms (attempt_id, body) VALUES (?1, ?2)";
        self.execute_on(attempt, statement, params![id.as_str(), new.terms])?;
        new.counted_against.iter().try_for_each(|mandate| self.add_use(mandate, attempt))?;
        let [body, packed] = new.evidence.columns();
        self.execute(
            "INSERT INTO evidence (attempt_id, body, packed) VALUES (?1, ?2, ?3)",
            params![id.as_str(), body, packed],
        )
    }

    /// Lets a server instance claim an unfinished payment attempt for a limited time (`lease`). This counts as a retry,
    /// since the charge may now be sent again.
    pub fn lease_attempt(&mut self, id: &AttemptId, lease: &Lease) -> Result<()> {
        self.execute(
            "UPDATE attempts SET lease_holder = ?2, lease_until = ?3, resumes = resumes + 1 WHERE id = ?1",
            params![id.as_str(), lease.holder.as_deref().unwrap_or(NO_HOLDER), lease.until],
        )
    }

    pub fn note_unsettled(
        &mut self,
        id: &AttemptId,
        payment: Option<&PaymentId>,
        why: &str,
        search: Option<PaymentSearch>,
    ) -> Result<()> {
        self.execute(
            "UPDATE attempts SET payment_id = coalesce(?2, payment_id), outcome = ?3 WHERE id = ?1",
            params![
                id.as_str(),
                payment.map(PaymentId::as_str),
                &to_json(&Unsettled { why: why.into(), search })?
            ],
        )
    }

    pub fn note_payment_id(&mut self, id: &AttemptId, payment: &PaymentId) -> Result<()> {
        let statement =
            "UPDATE attempts SET payment_id = ?2 WHERE id = ?1 AND state = 'reserved' AND payment_id IS NULL";
        self.execute(statement, params![id.as_str(), payment.as_str()])
    }

    pub fn mark_paid(&mut self, attempt: &Attempt, proof: &SaleProof) -> Result<()> {
        self.add_to_spending(attempt)?;
        self.close_attempt(attempt, "paid", Some(&proof.payment), proof)
    }

    /// Closes a payment attempt as declined or abandoned, so that it no longer counts against the buyer's spending
    /// authorizations (mandates). Its dispute evidence is deleted too, because there is no sale to dispute.
    pub fn mark_unpaid(
        &mut self,
        attempt: &Attempt,
        payment: Option<&PaymentId>,
        decline: Option<&Decline>,
    ) -> Result<()> {
        attempt.details.mandates.iter().try_for_each(|mandate| self.drop_use(mandate, &attempt.id))?;
        self.drop_evidence(&attempt.id)?;
        self.close_attempt(
            attempt,
            if decline.is_some() { "declined" } else { "abandoned" },
            payment,
            &decline,
        )
    }

    fn close_attempt(
        &mut self,
        attempt: &Attempt,
        state: &str,
        payment: Option<&PaymentId>,
        outcome: &impl Serialize,
    ) -> Result<()> {
        self.settle_prefetched_uses(&attempt.id);
        self.execute_on(
            attempt,
            "UPDATE attempts SET state = ?2, payment_id = ?3, outcome = ?4, charge = NULL WHERE id = ?1",
            params![attempt.id.as_str(), state, payment.map(PaymentId::as_str), &to_json(outcome)?],
        )
    }

    pub fn drop_evidence(&mut self, id: &AttemptId) -> Result<()> {
        self.execute("DELETE FROM evidence WHERE attempt_id = ?1", params![id.as_str()])
    }
}
