//! Reading one of the payment processor's account-wide lists, a few pages at a time.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::rail::Page;
use crate::util::clock;

/// The most pages of a payment processor's list that one job run reads. A page has up to 100 objects.
pub(super) const PAGES_A_TURN: usize = 5;

/// How far each pass over a list overlaps the previous pass, in case the payment processor's clock differs from ours.
const OVERLAP: SignedDuration = SignedDuration::from_mins(10);

/// A cursor for reading one of the payment processor's lists in repeated passes, each from newest to oldest.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Scan {
    /// The time up to which the payment processor's list has been read: every object created before it has been seen.
    pub through: Option<Timestamp>,
    /// The unfinished pass over the payment processor's list, if any, as (when it began, id of the last object read).
    under_way: Option<(Timestamp, String)>,
}

impl Scan {
    pub fn after(through: Timestamp) -> Self {
        Self { through: Some(through), under_way: None }
    }

    /// Returns the oldest creation time that this pass over the payment processor's newest-first list must reach. It
    /// slightly overlaps the previous pass.
    pub fn floor(&self) -> Timestamp {
        self.through.map_or(Timestamp::UNIX_EPOCH, |through| clock::after(through, -OVERLAP))
    }

    pub fn is_finished(&self) -> bool {
        self.under_way.is_none()
    }

    /// Reads up to `pages` more pages from `list`, and returns their objects, oldest first. The cursor moves only if
    /// every page could be read.
    pub async fn read<T, F>(
        &mut self,
        now: Timestamp,
        pages: usize,
        list: impl Fn(Option<String>) -> F,
    ) -> anyhow::Result<Vec<T>>
    where
        F: Future<Output = Result<Page<T>, String>>,
    {
        let (began_at, mut after) = self.under_way.clone().unzip();
        let began_at = began_at.unwrap_or(now);
        let mut all = Vec::new();
        for _ in 0..pages {
            let Page { items, next } = list(after).await.map_err(anyhow::Error::msg)?;
            all.extend(items);
            after = next.filter(|(_, oldest)| *oldest >= self.floor()).map(|(cursor, _)| cursor);
            if after.is_none() {
                break;
            }
        }
        *self = match after {
            Some(after) => Self { through: self.through, under_way: Some((began_at, after)) },
            None => Self::after(began_at),
        };
        all.reverse();
        Ok(all)
    }
}
