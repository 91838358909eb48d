//! What a reading has to say about its file.

use std::collections::BTreeMap;

/// So that a file of nothing but faults costs no more memory than a good one.
const MAX_FAULTS: usize = 1000;

#[derive(Default)]
pub(crate) struct Findings {
    /// How many rows are off sale for a fault.
    pub bad_rows: usize,
    /// The first of those, each with its place.
    pub faults: Vec<String>,
    /// Drafts, and other rows that are not meant to be sold here.
    pub not_offered: usize,
    /// A last row that is off sale, since the file may still be being written.
    pub held_back: Option<String>,
    pub ignored_columns: Vec<String>,
    /// By their kind: the first, and how many more there were.
    warnings: BTreeMap<String, (String, usize)>,
}

impl Findings {
    pub(super) fn fault(&mut self, fault: String) {
        self.bad_rows += 1;
        if self.faults.len() < MAX_FAULTS {
            self.faults.push(fault);
        }
    }

    pub(super) fn warn(&mut self, kind: &str, warning: impl FnOnce() -> String) {
        match self.warnings.get_mut(kind) {
            Some((_, more)) => *more += 1,
            None => drop(self.warnings.insert(kind.into(), (warning(), 0))),
        }
    }

    /// What takes nothing off sale, and may not be what the merchant means.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.warnings.values().map(|(first, more)| match more {
            0 => first.clone(),
            more => format!("{first} ({more} more like it)"),
        })
    }
}
