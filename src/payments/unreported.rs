//! Finding the refunds and chargebacks that `counterfoil reconcile` has not reported yet.

use std::collections::BTreeSet;

use counterfoil_verify::jose::json;
use counterfoil_verify::ledger::EntryType;
use serde::Deserialize;

use crate::model::id::PaymentId;
use crate::model::{Adjustment, Filter};
use crate::store::{self, Command, Tx};

/// A store command that returns the refunds and chargebacks that no `reconcile` has reported yet, and marks them as
/// reported. A webhook or a poll has already put them in the ledger, but the operator must still be told.
pub(super) struct TakeUnreported;

#[derive(Deserialize)]
struct AdjustmentFacts {
    #[serde(rename = "door")]
    protocol: String,
    payment_intent: PaymentId,
    #[serde(rename = "reversal_id")]
    adjustment_id: Option<String>,
}

impl Command for TakeUnreported {
    type Output = Vec<Adjustment>;

    fn run(&self, tx: &mut Tx) -> store::Result<Vec<Adjustment>> {
        use EntryType::{PaymentDisputed, PaymentRefunded, RefundFailed, RefundReversed};
        let mut named = BTreeSet::new();
        for kind in [PaymentDisputed, PaymentRefunded, RefundFailed, RefundReversed] {
            let cursor = format!("{} reported through", kind.as_str());
            let after = tx.counter(&cursor)?;
            let limit = Some(Filter::MAX_LIMIT);
            let entries =
                tx.entries(&Filter { kind: Some(kind.as_str().into()), after, limit, ..Filter::default() })?;
            tx.count(&cursor, entries.last().map_or(0, |entry| entry.seq - after).cast_signed())?;
            for entry in &entries {
                let AdjustmentFacts { protocol, payment_intent, adjustment_id } = json::typed(&entry.facts)?;
                // Skip what a CLI command recorded, because that command has already reported it.
                named.extend(adjustment_id.filter(|_| protocol != "cli").map(|id| (payment_intent, id)));
            }
        }
        let mut found = Vec::new();
        for (payment, id) in named {
            let Some(sale) = tx.sale(payment.as_str())? else { continue };
            found.extend(
                tx.adjustments(&sale.attempt.id)?
                    .into_iter()
                    .map(|(_, known)| known)
                    .find(|known| known.id.as_str() == id),
            );
        }
        Ok(found)
    }
}
