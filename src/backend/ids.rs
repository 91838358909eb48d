//! Finding rows by their ids. Sorting hashes touches memory in order, which a large hash table does not.

use std::hash::{BuildHasher as _, RandomState};

#[derive(Default)]
pub(super) struct IdIndex {
    hasher: RandomState,
    /// Each id's hash and position, in order.
    sorted: Vec<(u64, usize)>,
}

impl IdIndex {
    pub fn new<'a>(ids: impl Iterator<Item = (usize, &'a str)>) -> Self {
        let hasher = RandomState::new();
        let mut sorted: Vec<_> = ids.map(|(at, id)| (hasher.hash_one(id), at)).collect();
        sorted.sort_unstable();
        Self { hasher, sorted }
    }

    /// Where the id may be, lowest first. Another id can have its hash.
    pub fn candidates(&self, id: &str) -> impl Iterator<Item = usize> {
        let hash = self.hasher.hash_one(id);
        let from = self.sorted.iter().skip(self.sorted.partition_point(|(known, _)| *known < hash));
        from.take_while(move |(known, _)| *known == hash).map(|(_, at)| *at)
    }

    /// Each position whose id an earlier one has, with the first of those. `id_at` gives a position's id.
    pub fn repeats<T: PartialEq>(&self, id_at: impl Fn(usize) -> T) -> Vec<(usize, usize)> {
        let mut repeats = Vec::new();
        for run in self.sorted.chunk_by(|a, b| a.0 == b.0) {
            for (count, (_, at)) in run.iter().enumerate().skip(1) {
                let first = run.iter().take(count).find(|(_, earlier)| id_at(*earlier) == id_at(*at));
                repeats.extend(first.map(|(_, first)| (*at, *first)));
            }
        }
        repeats.sort_unstable();
        repeats
    }
}
