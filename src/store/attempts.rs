//! Attempts to pay, and the mandates that they hold or have spent.

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::sql::{Row, params, to_json};
use super::{Db, Result, Tx, failed};
use crate::ap2::Usage;
use crate::id::{AttemptId, MandateId, PaymentId, QuoteId};
use crate::money::Money;
use crate::rail::Charge;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// The rail may or may not have charged.
    Reserved,
    Paid,
    Declined,
    /// The rail is known never to have taken the request.
    Abandoned,
}

impl State {
    fn as_str(self) -> &'static str {
        match self {
            Self::Reserved => "reserved",
            Self::Paid => "paid",
            Self::Declined => "declined",
            Self::Abandoned => "abandoned",
        }
    }

    fn read(row: &mut Row) -> Result<Self> {
        let text = row.text()?;
        let all = [Self::Reserved, Self::Paid, Self::Declined, Self::Abandoned];
        all.into_iter()
            .find(|state| state.as_str() == text)
            .ok_or_else(|| failed(format!("unknown state {text}")))
    }
}

/// Which instance is talking to the rail about an attempt. It saves duplicate work; safety never rests on it.
#[derive(Clone, Debug)]
pub(crate) struct Lease {
    pub holder: String,
    pub until: Timestamp,
}

/// `T` is what the seller needs to finish the purchase without the buyer.
#[derive(Clone, Debug)]
pub(crate) struct Attempt<T> {
    pub id: AttemptId,
    pub quote_id: QuoteId,
    pub state: State,
    pub at: Timestamp,
    pub lease: Lease,
    /// How often it was taken up again after its first sending.
    pub resumes: u64,
    pub payment_id: Option<PaymentId>,
    pub terms: T,
    pub charge: Option<Charge>,
    /// The reply, or the decline.
    pub outcome: Option<Value>,
}

pub(crate) struct NewAttempt<'a, T> {
    pub attempt: &'a Attempt<T>,
    pub amount: Money,
    pub counted_against: &'a [MandateId],
    /// The closed AP2 checkout mandate, if there is one.
    pub closing: Option<&'a MandateId>,
    pub evidence: &'a str,
}

const COLUMNS: &str = "id, quote_id, state, attempts.at, lease_holder, lease_until, resumes, payment_id, terms, charge, outcome";

fn attempt<T: DeserializeOwned>(row: &mut Row) -> Result<Attempt<T>> {
    Ok(Attempt {
        id: AttemptId(row.text()?),
        quote_id: QuoteId(row.text()?),
        state: State::read(row)?,
        at: row.time()?,
        lease: Lease { holder: row.text()?, until: row.time()? },
        resumes: row.number()?,
        payment_id: row.optional(Row::text)?.map(PaymentId),
        terms: row.json()?,
        charge: row.optional(Row::json)?,
        outcome: row.optional(Row::json)?,
    })
}

fn usage(row: &mut Row) -> Result<Usage> {
    Ok(Usage::new(row.number()?, row.optional(Row::number)?.unwrap_or(0), row.optional(Row::time)?))
}

impl Db {
    pub fn find_attempt<T: DeserializeOwned>(&mut self, id: &AttemptId) -> Result<Option<Attempt<T>>> {
        self.first(&format!("SELECT {COLUMNS} FROM attempts WHERE id = ?1"), params![id.as_str()], attempt)
    }

    pub fn attempt<T: DeserializeOwned>(&mut self, id: &AttemptId) -> Result<Attempt<T>> {
        self.find_attempt(id)?.ok_or_else(|| failed(format!("the attempt {id} is missing")))
    }

    /// By its quote id, order id or payment id.
    pub fn paid_attempt<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<Attempt<T>>> {
        let quote = QuoteId::of_purchase(name);
        let (column, value) =
            quote.as_ref().map_or(("payment_id", name), |quote| ("quote_id", quote.as_str()));
        self.first(
            &format!("SELECT {COLUMNS} FROM attempts WHERE {column} = ?1 AND state = 'paid'"),
            params![value],
            attempt,
        )
    }

    /// The latest purchases, newest first.
    pub fn paid_attempts<T: DeserializeOwned>(&mut self, limit: u64) -> Result<Vec<Attempt<T>>> {
        self.all(
            &format!("SELECT {COLUMNS} FROM attempts WHERE state = 'paid' ORDER BY id DESC LIMIT ?1"),
            params![limit],
            attempt,
        )
    }

    /// Unsettled attempts whose lease has run out, or is in the name of `holder`.
    pub fn due_attempts(&mut self, now: Timestamp, holder: &str) -> Result<Vec<AttemptId>> {
        let statement =
            "SELECT id FROM attempts WHERE state = 'reserved' AND (lease_until <= ?1 OR lease_holder = ?2)
                         ORDER BY lease_until LIMIT 256";
        self.all(statement, params![now, holder], |row| row.text().map(AttemptId))
    }

    /// How many attempts are unsettled, other than in their first sending, and since when.
    pub fn unresolved(&mut self, now: Timestamp) -> Result<(u64, Option<Timestamp>)> {
        let statement = "SELECT count(*), min(at) FROM attempts WHERE state = 'reserved' AND (resumes > 0 OR lease_until <= ?1)";
        Ok(self
            .first(statement, params![now], |row| Ok((row.number()?, row.optional(Row::time)?)))?
            .unwrap_or_default())
    }

    /// An attempt's state, and how often it was resumed.
    pub fn progress(&mut self, id: &AttemptId) -> Result<(State, u64)> {
        let read = |row: &mut Row| Ok((State::read(row)?, row.number()?));
        let found =
            self.first("SELECT state, resumes FROM attempts WHERE id = ?1", params![id.as_str()], read)?;
        found.ok_or_else(|| failed(format!("the attempt {id} is missing")))
    }

    /// The attempts on a quote that can still decide anything.
    pub fn attempts_on<T: DeserializeOwned>(&mut self, quote: &QuoteId) -> Result<Vec<Attempt<T>>> {
        let statement =
            format!("SELECT {COLUMNS} FROM attempts WHERE quote_id = ?1 AND state <> 'abandoned'");
        self.all(&statement, params![quote.as_str()], attempt)
    }

    pub fn evidence(&mut self, id: &AttemptId) -> Result<Option<String>> {
        self.first("SELECT body FROM evidence WHERE attempt_id = ?1", params![id.as_str()], Row::text)
    }

    /// Of the next attempts that still have their evidence, those from before `cutoff`. Attempt ids sort by time.
    pub fn with_evidence_before<T: DeserializeOwned>(
        &mut self,
        cutoff: Timestamp,
        after: &str,
    ) -> Result<Vec<Attempt<T>>> {
        let statement = format!(
            "SELECT {COLUMNS} FROM attempts WHERE at < ?1
             AND id IN (SELECT attempt_id FROM evidence WHERE attempt_id > ?2 ORDER BY attempt_id LIMIT 256) ORDER BY id"
        );
        self.all(&statement, params![cutoff, after], attempt)
    }

    /// Those that [`Db::unresolved`] counts, oldest first.
    pub fn unresolved_attempts<T: DeserializeOwned>(&mut self, now: Timestamp) -> Result<Vec<Attempt<T>>> {
        let statement = format!(
            "SELECT {COLUMNS} FROM attempts WHERE state = 'reserved' AND (resumes > 0 OR lease_until <= ?1)"
        );
        let mut found: Vec<Attempt<T>> = self.all(&statement, params![now], attempt)?;
        found.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(found)
    }

    /// Whether nothing was ever tried on the quote, nor counted against any of the mandates.
    pub fn is_unused<'a>(
        &mut self,
        quote: &'a QuoteId,
        mandates: impl Iterator<Item = &'a MandateId>,
    ) -> Result<bool> {
        let mut statement = String::from("SELECT id FROM attempts WHERE quote_id = ?1");
        let mut params = params![quote.as_str()].to_vec();
        for mandate in mandates {
            params.push(mandate.as_str().into());
            statement +=
                &format!(" UNION ALL SELECT attempt_id FROM uses WHERE mandate_id = ?{}", params.len());
        }
        Ok(self.first(&(statement + " LIMIT 1"), &params, Row::text)?.is_none())
    }

    /// Paid and reserved purchases together.
    pub fn usage(&mut self, mandate: &MandateId) -> Result<Usage> {
        let statement =
            "SELECT count(*), CAST(sum(amount) AS BIGINT), max(at) FROM uses WHERE mandate_id = ?1";
        Ok(self.first(statement, params![mandate.as_str()], usage)?.unwrap_or_default())
    }

    /// Leaves out reservations, which may yet be released.
    pub fn settled_usage(&mut self, mandate: &MandateId) -> Result<Usage> {
        let statement =
            "SELECT count(*), CAST(sum(amount) AS BIGINT), max(at) FROM uses WHERE mandate_id = ?1
                         AND attempt_id NOT IN (SELECT id FROM attempts WHERE state = 'reserved')";
        Ok(self.first(statement, params![mandate.as_str()], usage)?.unwrap_or_default())
    }

    pub fn first_purchase<T: DeserializeOwned>(&mut self, mandate: &MandateId) -> Result<Option<Attempt<T>>> {
        let statement = format!(
            "SELECT {COLUMNS} FROM uses JOIN attempts ON id = attempt_id
             WHERE mandate_id = ?1 AND state = 'paid' ORDER BY attempt_id LIMIT 1"
        );
        self.first(&statement, params![mandate.as_str()], attempt)
    }

    /// Whether this closed mandate has paid, or may have; or another closing of its root has, for the same quote.
    pub fn may_have_paid(
        &mut self,
        root: &MandateId,
        closing: &MandateId,
        quote: Option<&str>,
    ) -> Result<bool> {
        let statement = "SELECT id FROM attempts WHERE closing = ?2 AND state IN ('reserved', 'paid') UNION ALL
                         SELECT id FROM attempts JOIN uses ON attempt_id = id WHERE quote_id = ?3 AND mandate_id = ?1";
        Ok(self.first(statement, params![root.as_str(), closing.as_str(), quote], Row::text)?.is_some())
    }
}

impl Tx<'_> {
    pub fn add_attempt<T: Serialize>(&mut self, new: &NewAttempt<T>) -> Result<()> {
        let Attempt { id, quote_id, at, lease, terms, charge, .. } = new.attempt;
        self.execute(
            "INSERT INTO attempts (id, quote_id, state, at, closing, lease_holder, lease_until, resumes, terms, charge)
             VALUES (?1, ?2, 'reserved', ?3, ?4, ?5, ?6, 0, ?7, ?8)",
            params![
                id.as_str(),
                quote_id.as_str(),
                *at,
                new.closing.map(MandateId::as_str),
                &lease.holder,
                lease.until,
                &to_json(terms)?,
                &to_json(charge)?,
            ],
        )?;
        for mandate in new.counted_against {
            self.execute(
                "INSERT INTO uses (mandate_id, attempt_id, at, amount) VALUES (?1, ?2, ?3, ?4)",
                params![mandate.as_str(), id.as_str(), *at, new.amount.minor()],
            )?;
        }
        self.execute(
            "INSERT INTO evidence (attempt_id, body) VALUES (?1, ?2)",
            params![id.as_str(), new.evidence],
        )
    }

    /// Hands an unsettled attempt to `lease`, and counts that it may now have been sent more than once.
    pub fn lease_attempt(
        &mut self,
        id: &AttemptId,
        lease: &Lease,
        payment: Option<&PaymentId>,
    ) -> Result<()> {
        self.execute(
            "UPDATE attempts SET lease_holder = ?2, lease_until = ?3, resumes = resumes + 1,
             payment_id = coalesce(?4, payment_id) WHERE id = ?1",
            params![id.as_str(), &lease.holder, lease.until, payment.map(PaymentId::as_str)],
        )
    }

    /// Until an attempt ends, its outcome is why it has not.
    pub fn note_outcome(&mut self, id: &AttemptId, outcome: &Value) -> Result<()> {
        self.execute(
            "UPDATE attempts SET outcome = ?2 WHERE id = ?1",
            params![id.as_str(), &to_json(outcome)?],
        )
    }

    pub fn close_attempt(
        &mut self,
        id: &AttemptId,
        state: State,
        payment: Option<&PaymentId>,
        outcome: &Value,
    ) -> Result<()> {
        self.execute(
            "UPDATE attempts SET state = ?2, payment_id = ?3, outcome = ?4, charge = NULL WHERE id = ?1",
            params![id.as_str(), state.as_str(), payment.map(PaymentId::as_str), &to_json(outcome)?],
        )
    }

    /// Gives back what an attempt that charged nothing was holding. With no purchase there is no dispute, so its evidence goes too.
    pub fn release_mandates(&mut self, id: &AttemptId, mandates: &[MandateId]) -> Result<()> {
        for mandate in mandates {
            self.execute(
                "DELETE FROM uses WHERE mandate_id = ?1 AND attempt_id = ?2",
                params![mandate.as_str(), id.as_str()],
            )?;
        }
        self.drop_evidence(id)
    }

    pub fn drop_evidence(&mut self, id: &AttemptId) -> Result<()> {
        self.execute("DELETE FROM evidence WHERE attempt_id = ?1", params![id.as_str()])
    }
}
