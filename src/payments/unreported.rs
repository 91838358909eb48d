//! Refunds and chargebacks that no `reconcile` has told of yet.

use std::collections::BTreeSet;

use counterfoil_verify::jose::json;
use counterfoil_verify::ledger::EntryType;
use serde::Deserialize;

use crate::model::id::PaymentId;
use crate::model::{Filter, Reversal};
use crate::store::{self, Command, Tx};

/// What an event or a poll brought is no news to the books, and must still reach whoever runs this.
pub(super) struct TakeUnreported;

#[derive(Deserialize)]
struct Reversed {
    door: String,
    payment_intent: PaymentId,
    reversal_id: Option<String>,
}

impl Command for TakeUnreported {
    type Output = Vec<Reversal>;

    fn run(&self, tx: &mut Tx) -> store::Result<Vec<Reversal>> {
        use EntryType::{PaymentDisputed, PaymentRefunded, RefundFailed, RefundReversed};
        let mut named = BTreeSet::new();
        for kind in [PaymentDisputed, PaymentRefunded, RefundFailed, RefundReversed] {
            let cursor = format!("{} reported through", kind.as_str());
            let (after, limit) = (tx.counter(&cursor)?, Some(Filter::MAX_LIMIT));
            let entries =
                tx.entries(&Filter { kind: Some(kind.as_str().into()), after, limit, ..Filter::default() })?;
            tx.count(&cursor, entries.last().map_or(0, |entry| entry.seq - after).cast_signed())?;
            for entry in &entries {
                let Reversed { door, payment_intent, reversal_id } = json::typed(&entry.facts)?;
                // A command has said so already.
                named.extend(reversal_id.filter(|_| door != "cli").map(|id| (payment_intent, id)));
            }
        }
        let mut found = Vec::new();
        for (payment, id) in named {
            let Some(sale) = tx.sale(payment.as_str())? else { continue };
            found.extend(
                tx.reversals(&sale.attempt.id)?
                    .into_iter()
                    .map(|(_, known)| known)
                    .find(|known| known.id == id),
            );
        }
        Ok(found)
    }
}
