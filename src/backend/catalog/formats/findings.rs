//! The errors and warnings found while parsing a catalog.

use std::collections::BTreeMap;

/// The maximum number of row errors to keep, so that a file full of errors uses no more memory than a valid file.
const MAX_FAULTS: usize = 1000;

#[derive(Default)]
pub(crate) struct Findings {
    /// The number of catalog rows that are not for sale because of an error.
    pub bad_rows: usize,
    /// The error messages for the first invalid catalog rows, each with its location in the file.
    pub faults: Vec<String>,
    /// The number of catalog rows that are valid but intentionally not for sale, such as unpublished products.
    pub not_offered: usize,
    /// The location and text of a last row that was skipped because the file may be only partly written.
    pub held_back: Option<String>,
    pub ignored_columns: Vec<String>,
    /// The catalog's warnings by kind, as (first message, number of further warnings of that kind).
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

    /// Returns one message for each kind of warning. A warning marks a likely mistake that does not reject a row.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.warnings.values().map(|(first, more)| match more {
            0 => first.clone(),
            more => format!("{first} ({more} more like it)"),
        })
    }
}
