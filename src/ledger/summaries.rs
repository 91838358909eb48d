//! Summing the ledger: keeping the stored counts up to date, and answering from them.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use strum::IntoEnumIterator as _;

use super::LedgerReader;
use crate::model::{Bucket, Code, Counter, Dimension, Filter, GroupBy, Period, Refusal, Summary, Summing};
use crate::store::{self, AddTallies, Db};

/// The entries that are read at once. Whichever thread reads a page keeps its memory, so pages are small.
const PAGE: u64 = 100;
/// The entries whose counts are stored in one transaction.
const BATCH: u64 = 20 * PAGE;
/// The most entries that a filtered summary reads. The stored counts cannot answer it, since they know no filters.
const MAX_FILTERED: u64 = 200_000;

/// How a period is read: as whole buckets of stored counts, and as the entries in the ends that are shorter than an hour.
#[derive(Default)]
struct Plan {
    buckets: Vec<(Bucket, Timestamp, Timestamp)>,
    ends: Vec<Period>,
}

impl Plan {
    fn new(Period { from, until }: Period, by: GroupBy, zone: &TimeZone) -> Self {
        let too_long = |bucket: &Bucket| match by {
            GroupBy::Hour => *bucket < Bucket::Hour,
            GroupBy::Day => *bucket < Bucket::Day,
            _ => false,
        };
        let buckets: Vec<_> = Bucket::LONGEST_FIRST.into_iter().filter(|bucket| !too_long(bucket)).collect();
        // No entry is near either limit, and both are clear of the ends of the calendar.
        let [first, last] = [0, 200_000_000_000]
            .map(|seconds| Bucket::Month.floor(Timestamp::from_second(seconds).unwrap_or_default(), zone));
        let mut plan = Self::default();
        plan.cover(from.unwrap_or(first).max(first), until.unwrap_or(last).min(last), &buckets, zone);
        plan
    }

    fn cover(&mut self, from: Timestamp, until: Timestamp, buckets: &[Bucket], zone: &TimeZone) {
        if from >= until {
            return;
        }
        let Some((bucket, shorter)) = buckets.split_first() else {
            return self.ends.push(Period { from: Some(from), until: Some(until) });
        };
        let (start, end) = (bucket.ceil(from, zone), bucket.floor(until, zone));
        if start >= end {
            return self.cover(from, until, shorter, zone);
        }
        self.buckets.push((*bucket, start, end));
        self.cover(from, start, shorter, zone);
        self.cover(end, until, shorter, zone);
    }
}

impl LedgerReader {
    fn zone_name(&self) -> String {
        self.zone.iana_name().unwrap_or("UTC").into()
    }

    /// Adds the entries that are not counted yet to the stored counts.
    pub async fn count_new_entries(&self) -> store::Result<()> {
        loop {
            let (zone, name) = (self.zone.clone(), self.zone_name());
            let (command, count) = self.store.read(move |db| count_a_batch(db, &zone, &name)).await?;
            if count > 0 {
                self.store.run(command).await?;
            }
            if count < BATCH {
                return Ok(());
            }
        }
    }

    /// Sums the entries that match the conditions and the period of `filter`.
    pub async fn summary(&self, filter: Filter, by: GroupBy) -> Result<Summary, Refusal> {
        let is_filtered = filter.conditions().next().is_some() || filter.after > 0 || filter.before.is_some();
        let period = Period { from: filter.from, until: filter.until };
        let Plan { buckets, ends } = Plan::new(period, by, &self.zone);
        let name = self.zone_name();
        let read = move |db: &mut Db| {
            let tallied = if is_filtered { Default::default() } else { db.tallied(&name)? };
            let mut tallies = Vec::new();
            for span in buckets.into_iter().filter(|_| tallied.seq > 0) {
                tallies.extend(db.tallies(by.dimension(), span)?);
            }
            Ok((tallied, tallies, db.last_seq()?, db.has_live_sales()?))
        };
        let (tallied, tallies, size, has_live_sales) = self.store.read(read).await?;
        let mut sum = Summing::new(by, self.zone.clone());
        tallies.into_iter().for_each(|tally| sum.add(tally));
        for end in ends.into_iter().filter(|_| tallied.seq > 0) {
            let counted = Filter { before: Some(tallied.seq + 1), ..Filter::default() }.during(end);
            self.add_entries(&mut sum, counted, Counter::default(), u64::MAX).await?;
        }
        if tallied.seq < size {
            let before = Some(filter.before.unwrap_or(u64::MAX).min(size + 1));
            let rest = Filter { after: filter.after.max(tallied.seq), before, ..filter };
            self.add_entries(
                &mut sum,
                rest,
                tallied.counter,
                if is_filtered { MAX_FILTERED } else { u64::MAX },
            )
            .await?;
        }
        Ok(sum.finish(has_live_sales, self.is_live))
    }

    async fn add_entries(
        &self,
        sum: &mut Summing,
        mut filter: Filter,
        mut counter: Counter,
        most: u64,
    ) -> Result<(), Refusal> {
        filter.limit = Some(PAGE);
        for _ in 0..=most / PAGE {
            let page = filter.clone();
            let entries = self.store.read(move |db| db.briefs(&page)).await?;
            entries.iter().for_each(|(entry, _)| sum.add_entry(&mut counter, entry));
            match entries.last() {
                Some((last, _)) if entries.len() as u64 == PAGE => filter.after = last.seq,
                _ => return Ok(()),
            }
        }
        Err(Code::RequestTooLarge
            .because(format!("A filtered summary may cover {MAX_FILTERED} entries."))
            .remedied("Choose a shorter period, or leave out the filter."))
    }
}

/// Counts the next entries. Returns the command that stores the counts, and the number of entries.
fn count_a_batch(db: &mut Db, zone: &TimeZone, zone_name: &str) -> store::Result<(AddTallies, u64)> {
    let mut command = AddTallies::new(db.tallied(zone_name)?);
    let mut count = 0;
    loop {
        let entries =
            db.briefs(&Filter { after: command.reached.seq, limit: Some(PAGE), ..Filter::default() })?;
        for (entry, _) in &entries {
            command.reached.seq = entry.seq;
            let Some(tally) = command.reached.counter.count(entry) else { continue };
            for bucket in Bucket::LONGEST_FIRST {
                let start = bucket.floor(entry.at, zone);
                Dimension::iter().for_each(|by| command.add((bucket, start), by, by.label(entry), &tally));
            }
        }
        count += entries.len() as u64;
        if count >= BATCH || (entries.len() as u64) < PAGE {
            return Ok((command, count));
        }
    }
}
