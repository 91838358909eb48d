//! The queries that can be prefetched, and their prefetched results.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::sql::Row;

/// A query that takes one key, such as a quote id, and can be prefetched. Each table's file defines its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Lookup(pub(super) &'static str);

/// The lookups to prefetch, each with its key. One that is left out costs a round trip, and is still answered correctly.
#[derive(Default)]
pub(crate) struct Wanted(pub(super) BTreeSet<(Lookup, String)>);

impl Wanted {
    pub fn add(&mut self, lookup: Lookup, key: impl Into<String>) {
        self.0.insert((lookup, key.into()));
    }

    pub(super) fn remove_all(&mut self, unwanted: Lookup) {
        self.0.retain(|(lookup, _)| *lookup != unwanted);
    }
}

/// The prefetched results of one transaction, by lookup and key.
#[derive(Default)]
pub(super) struct Prefetched(pub BTreeMap<Lookup, HashMap<String, Vec<Row>>>);

impl Prefetched {
    /// Returns the results that `statement` could change. They are all of them, if its table cannot be told.
    pub fn affected_by(&mut self, statement: &str) -> impl Iterator<Item = &mut HashMap<String, Vec<Row>>> {
        let rest =
            ["INSERT INTO ", "UPDATE ", "DELETE FROM "].iter().find_map(|verb| statement.strip_prefix(verb));
        let table = rest.and_then(|rest| rest.split_whitespace().next()).unwrap_or_default();
        self.0.iter_mut().filter(move |(lookup, _)| lookup.0.contains(table)).map(|(_, results)| results)
    }
}
