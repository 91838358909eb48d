//! Reading one of the rail's account-wide lists, a few pages at a time.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::rail::Page;
use crate::util::clock;

/// For one turn of a job. A page has up to 100 objects.
pub(super) const PAGES_A_TURN: usize = 5;

/// How far the rail's clock may be from ours, when its lists are read from where the last reading began.
const OVERLAP: SignedDuration = SignedDuration::from_mins(10);

/// The cursor of a list that is read again and again, newest first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Scan {
    /// Everything that was created before this has been read.
    pub through: Option<Timestamp>,
    /// When the pass that is under way began, and the last object that it has read.
    under_way: Option<(Timestamp, String)>,
}

impl Scan {
    pub fn after(through: Timestamp) -> Self {
        Self { through: Some(through), under_way: None }
    }

    /// The oldest time that this pass must reach.
    pub fn floor(&self) -> Timestamp {
        self.through.map_or(Timestamp::UNIX_EPOCH, |through| clock::after(through, -OVERLAP))
    }

    pub fn is_finished(&self) -> bool {
        self.under_way.is_none()
    }

    /// Reads on, and gives what it read, oldest first. The cursor moves only if every page could be read.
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
