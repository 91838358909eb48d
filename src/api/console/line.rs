//! Formats ledger entries for the console's tables.

use counterfoil_verify::ledger::{Entry, EntryType};

/// A ledger entry, shown as a row of a console table.
pub(super) struct Line(pub Entry);

impl Line {
    pub fn at(&self) -> jiff::Timestamp {
        self.0.at.parse().unwrap_or_default()
    }

    pub fn cause(&self) -> Option<&str> {
        self.0.fact("reason").and(self.0.fact("cause"))
    }

    pub fn what(&self) -> String {
        let words = self.0.kind.replace(['.', '_'], " ");
        let mut letters = words.chars();
        letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
    }

    /// Names the entry as a step in an order's history, for staff who do not know the ledger's types.
    pub fn step(&self) -> String {
        let steps = [
            (EntryType::SessionCreated, "Checkout started"),
            (EntryType::SessionUpdated, "Checkout changed"),
            (EntryType::HandoffOpened, "Payment page opened"),
            (EntryType::HandoffClosed, "Payment page closed"),
            (EntryType::PaymentIntentCreated, "Paid"),
            (EntryType::CheckoutCompleted, "Order placed"),
            (EntryType::OrderNoted, "Note added"),
        ];
        steps
            .into_iter()
            .find(|(kind, _)| self.0.is(*kind))
            .map_or_else(|| self.what(), |(_, step)| step.into())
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
}
