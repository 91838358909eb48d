//! Hourly counts of sales, refunds and refusals.

use std::borrow::Cow;
use std::collections::BTreeMap;

use jiff::Timestamp;

use super::sql::{Row, params};
use super::{Db, Result, failed};
use crate::model::{CheckoutEnd, Event, Session, Tally, TallyKind};

const HOUR_MILLISECONDS: i64 = 3_600_000;

/// The increments that one transaction makes to the hourly statistics. The key is `(kind of event, label such as a
/// currency or refusal code, number of the check that refused or 0)`, and the value is `(count, amount)`.
#[derive(Default)]
pub(super) struct PendingTallies(BTreeMap<(TallyKind, Cow<'static, str>, u8), (u64, u64)>);

impl PendingTallies {
    pub fn add(&mut self, event: &Event, is_tagged: bool) {
        if let Some((kind, label, step, amount)) = event.tally() {
            let kind = if is_tagged && kind == TallyKind::Refusal { TallyKind::TestRefusal } else { kind };
            let (entries, sum) = self.0.entry((kind, label.into(), step)).or_default();
            *entries += 1;
            *sum = sum.saturating_add(amount);
        }
    }

    pub fn add_end(&mut self, session: &Session) {
        self.0.entry((TallyKind::Checkout, end_label(session).into(), 0)).or_default().0 += 1;
    }

    pub fn write(self, db: &mut Db, now: Timestamp) -> Result<()> {
        let hour = now.as_millisecond() / HOUR_MILLISECONDS * HOUR_MILLISECONDS;
        self.0.into_iter().try_for_each(|((kind, label, step), (entries, amount))| {
            db.execute(
                "INSERT INTO tallies (hour, kind, label, step, entries, amount) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                 ON CONFLICT (hour, kind, label, step)
                 DO UPDATE SET entries = tallies.entries + ?5, amount = tallies.amount + ?6",
                params![hour, <&str>::from(kind), &*label, u64::from(step), entries, amount],
            )
        })
    }
}

fn end_label(session: &Session) -> String {
    format!("{} {}", session.platform.as_deref().unwrap_or_default(), session.stage())
}

impl Db {
    /// Counts checkouts by the buyer agent's platform and by the stage that they reached. It covers those that ended
    /// since `from`, and the newest 500 unsold ones that have not been purged.
    pub fn checkout_ends(&mut self, from: Timestamp) -> Result<Vec<CheckoutEnd>> {
        let ended = "SELECT label, CAST(sum(entries) AS BIGINT) AS total FROM tallies WHERE hour >= ?1 AND kind = 'checkout'
                     GROUP BY label ORDER BY total DESC LIMIT 200";
        let mut counts =
            BTreeMap::from_iter(self.all(ended, params![from], |row| Ok((row.text()?, row.number()?)))?);
        let live = "SELECT body FROM sessions WHERE purge_at IS NOT NULL ORDER BY purge_at DESC LIMIT 500";
        for session in self.all(live, &[], Row::json::<Session>)?.iter().filter(|session| !session.is_tagged)
        {
            *counts.entry(end_label(session)).or_default() += 1;
        }
        let end = |(label, count): (String, u64)| {
            label.split_once(' ').map(|(platform, stage)| CheckoutEnd {
                platform: platform.into(),
                stage: stage.into(),
                count,
            })
        };
        Ok(counts.into_iter().filter_map(end).collect())
    }

    pub fn tallies(&mut self, from: Timestamp) -> Result<Vec<Tally>> {
        let statement = "SELECT hour, kind, label, step, entries, amount FROM tallies WHERE hour >= ?1 AND kind <> 'checkout'";
        self.all(statement, params![from], |row| {
            let hour = row.time()?;
            let kind = row.text()?.parse().map_err(failed)?;
            let label = row.text()?;
            Ok(Tally {
                hour,
                kind,
                label,
                step: row.number()?,
                entries: row.number()?,
                amount: row.number()?,
            })
        })
    }
}
