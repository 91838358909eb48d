//! Hourly counts of the stages at which checkouts ended.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::sql::{Row, params};
use super::{Db, Result};
use crate::model::{CheckoutEnd, Period, Session};

const HOUR_MILLISECONDS: i64 = 3_600_000;

/// The checkouts that have ended in one transaction, counted by platform and stage.
#[derive(Default)]
pub(super) struct PendingEnds(BTreeMap<String, u64>);

impl PendingEnds {
    pub fn add(&mut self, session: &Session) {
        *self.0.entry(end_label(session)).or_default() += 1;
    }

    pub fn write(self, db: &mut Db, now: Timestamp) -> Result<()> {
        let hour = now.as_millisecond() / HOUR_MILLISECONDS * HOUR_MILLISECONDS;
        self.0.into_iter().try_for_each(|(label, count)| {
            db.execute(
                "INSERT INTO checkout_ends (hour, label, checkouts) VALUES (?1, ?2, ?3)
                 ON CONFLICT (hour, label) DO UPDATE SET checkouts = checkout_ends.checkouts + ?3",
                params![hour, &label, count],
            )
        })
    }
}

fn end_label(session: &Session) -> String {
    format!("{} {}", session.platform.as_deref().unwrap_or_default(), session.stage())
}

impl Db {
    /// Counts checkouts by the buyer agent's platform and by the stage that they reached. It covers those that ended
    /// in `period`. A period with an open end also has the newest 500 unsold checkouts that have not been purged.
    pub fn checkout_ends(&mut self, Period { from, until }: Period) -> Result<Vec<CheckoutEnd>> {
        let ended = "SELECT label, CAST(sum(checkouts) AS BIGINT) AS total FROM checkout_ends WHERE hour >= ?1 AND hour < ?2
                     GROUP BY label ORDER BY total DESC LIMIT 200";
        let bounds = params![from.unwrap_or(Timestamp::UNIX_EPOCH), until.unwrap_or(Timestamp::MAX)];
        let mut counts =
            BTreeMap::from_iter(self.all(ended, bounds, |row| Ok((row.text()?, row.number()?)))?);
        let live = "SELECT body FROM sessions WHERE purge_at IS NOT NULL ORDER BY purge_at DESC LIMIT 500";
        let live = if until.is_none() { self.all(live, &[], Row::json::<Session>)? } else { Vec::new() };
        for session in live.iter().filter(|session| !session.is_tagged) {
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
}
