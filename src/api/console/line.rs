//! Formats ledger entries for the console's tables.

use counterfoil_verify::ledger::{Entry, EntryType};

/// A ledger entry, shown as a row of a console table.
pub(super) struct Line(pub Entry);

impl Line {
    pub fn local_time(&self, site: &crate::api::common::services::Site) -> String {
        self.0.at.parse().map_or_else(|_| self.time(), |at| site.minute(&at))
    }

    pub fn time(&self) -> String {
        self.0.at.get(..19).unwrap_or(&self.0.at).replace('T', " ")
    }

    pub fn what(&self) -> String {
        let words = self.0.kind.replace(['.', '_'], " ");
        let mut letters = words.chars();
        letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
    }

    pub fn tone(&self) -> &'static str {
        match self.0.fact("reason") {
            Some(_) => "bad",
            None if self.0.is(EntryType::CheckoutCompleted) => "good",
            None => "",
        }
    }

    pub fn amount(&self) -> String {
        self.0.amount().map(|amount| amount.to_string()).unwrap_or_default()
    }

    pub fn fact(&self, name: &str) -> &str {
        self.0.fact(name).unwrap_or_default()
    }

    pub fn caller(&self) -> &str {
        self.0.facts.get("actor").and_then(|actor| actor["domain"].as_str()).unwrap_or_default()
    }
}
