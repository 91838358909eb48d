//! An index from ids to row positions. It is a sorted list of hashes, because sorting accesses memory sequentially and
//! a large hash table does not.

use std::hash::{BuildHasher as _, RandomState};

#[derive(Default)]
pub(crate) struct IdIndex {
    hasher: RandomState,
    /// A (hash of the id, row position) pair for each id, sorted by hash and then by position.
    sorted: Vec<(u64, usize)>,
}

impl IdIndex {
    pub fn new<'a>(ids: impl Iterator<Item = (usize, &'a str)>) -> Self {
        let hasher = RandomState::new();
        let mut sorted: Vec<_> = ids.map(|(at, id)| (hasher.hash_one(id), at)).collect();
        sorted.sort_unstable();
        Self { hasher, sorted }
    }

    /// Returns the positions whose id has the same hash as `id`, lowest first. Hashes can collide, so the caller must
    /// compare the ids.
    pub fn candidates(&self, id: &str) -> impl Iterator<Item = usize> {
        let hash = self.hasher.hash_one(id);
        let from = self.sorted.iter().skip(self.sorted.partition_point(|(known, _)| *known < hash));
        from.take_while(move |(known, _)| *known == hash).map(|(_, at)| *at)
    }

    /// Finds duplicate ids, and returns (position of the duplicate, position of the first occurrence) for each. `id_at`
    /// returns the id at a position.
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
