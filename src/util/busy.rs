//! Tracks the work in progress in this process, so that the same work is not started twice at once.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;

/// The set of work items that are in progress.
pub(crate) struct Busy<T>(Arc<Mutex<HashSet<T>>>);

/// A guard that marks one work item as in progress until it is dropped.
pub(crate) struct Turn<T: Eq + Hash>(Arc<Mutex<HashSet<T>>>, T);

impl<T: Clone + Eq + Hash> Busy<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn enter(&self, work: &T) -> Option<Turn<T>> {
        let is_new = self.0.lock().insert(work.clone());
        is_new.then(|| Turn(self.0.clone(), work.clone()))
    }

    pub fn count(&self) -> usize {
        self.0.lock().len()
    }
}

impl<T: Eq + Hash> Drop for Turn<T> {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}
