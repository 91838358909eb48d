//! Money that goes back: refunds that the operator asks for, and whatever is reversed at the rail.

use std::sync::Arc;

use anyhow::{Context as _, ensure};
use serde_json::json;

use super::purchase::Purchase;
use super::{Seller, Trail};
use crate::id::AttemptId;
use crate::ledger::EntryType;
use crate::money::Money;
use crate::rail::{Refund, RefundError, Reversal, ReversalKind, ReversalState};
use crate::store::{self, Tx};
use crate::text::quoted;

impl Seller {
    /// The paid purchase with this quote id, order id or payment intent id.
    pub async fn purchase(&self, name: &str) -> anyhow::Result<Purchase> {
        let name = name.trim().to_owned();
        let wanted = name.clone();
        let found = self.store.read(move |db| db.paid_attempt(&wanted)).await?;
        found.with_context(|| {
            format!("no completed purchase has the quote id, order id or payment intent id {}", quoted(&name))
        })
    }

    /// Refunds `minor` units, or all that is left. The same `name` is the same refund, however often it is asked for.
    pub async fn refund(
        self: &Arc<Self>,
        purchase: Purchase,
        minor: Option<u64>,
        name: String,
    ) -> anyhow::Result<Result<Reversal, RefundError>> {
        ensure!(
            purchase.terms.rail == self.rail.mode(),
            "it was paid on the rail {}, which is not the one now configured",
            json!(purchase.terms.rail)
        );
        let amount = minor.map(|minor| Money::new(minor, purchase.terms.amount.currency())).transpose()?;
        let (purchase, name) = (Arc::new(purchase), format!("operator/{name}"));

        // On disk before the rail hears of it, so that a crash cannot lead to a second one.
        let (of, named) = (purchase.clone(), name.clone());
        let planned = match self.store.write(move |tx| plan(tx, &of, &named, amount)).await? {
            Ok(planned) if planned.state == ReversalState::Pending => planned,
            Ok(done) => return Ok(Ok(done)),
            Err(why) => return Ok(Err(RefundError::Refused(why))),
        };
        let request = Refund {
            key: planned.key.as_deref().unwrap_or_default(),
            payment: &planned.payment,
            amount: planned.amount,
        };
        let outcome = self.rail.refund(&request).await;
        let seller = self.clone();
        let recorded = self.store.write(move |tx| {
            if let Ok(made) = &outcome {
                seller.record_reversal(tx, &purchase, made, "refund")?;
            }
            // Another terminal may have sent the same refund meanwhile, so the store has the last word.
            let stored = tx.reversals(&purchase.id)?.into_iter().find(|(_, known)| known.key == planned.key);
            Ok(match (stored, outcome) {
                (Some((_, known)), _) if !known.id.is_empty() => Ok(known),
                (Some((_, known)), Err(RefundError::NotTaken(why))) if known.is_resumed => {
                    Err(RefundError::Unknown(why))
                }
                (Some((name, known)), Err(error @ (RefundError::NotTaken(_) | RefundError::Refused(_)))) => {
                    tx.put_reversal(&purchase.id, &name, &Reversal { state: ReversalState::Void, ..known })?;
                    Err(error)
                }
                (_, outcome) => outcome,
            })
        });
        recorded.await.context("the refund is not recorded yet; run the same command again")
    }

    /// Brings the books in line with what the rail says of one reversal. It returns whether that was news.
    pub(super) fn record_reversal(
        &self,
        tx: &mut Tx,
        purchase: &Purchase,
        found: &Reversal,
        operation: &str,
    ) -> store::Result<bool> {
        let same = |known: &Reversal| {
            if found.key.is_some() { known.key == found.key } else { known.id == found.id }
        };
        let known = tx.reversals(&purchase.id)?.into_iter().find(|(_, known)| same(known));
        if known.as_ref().is_some_and(|(_, known)| !is_news(known, found)) {
            return Ok(false);
        }
        let (name, before) = known
            .map_or_else(|| (format!("rail/{}", found.id), None), |(name, known)| (name, Some(known.state)));
        tx.put_reversal(&purchase.id, &name, found)?;
        let kind = match (found.kind, found.state) {
            (ReversalKind::Dispute | ReversalKind::Inquiry, _) => EntryType::PaymentDisputed,
            (_, ReversalState::Pending) => EntryType::RefundPending,
            (_, ReversalState::Done) => EntryType::PaymentRefunded,
            (_, ReversalState::Void) if before == Some(ReversalState::Done) => EntryType::RefundReversed,
            (_, ReversalState::Void) => EntryType::RefundFailed,
        };
        let facts = Trail::internal(operation, "cli").facts(json!({
            "quote_id": purchase.quote_id,
            "order_id": purchase.quote_id.order(),
            "payment_intent": found.payment,
            "rail": purchase.terms.rail,
            "reversal_id": found.id,
            "state": found.state,
            "inquiry": (found.kind == ReversalKind::Inquiry).then_some(true),
            "amount": found.amount.minor(),
            "currency": found.amount.currency(),
        }));
        tx.append(&self.instance(), kind, &purchase.terms.trail.correlation_id, facts)?;
        let now = tx.now;
        self.update_order(tx, purchase, |session| session.record_reversal(found, now)).map(|()| true)
    }
}

/// What was read from the rail a moment ago must not undo what was recorded since.
fn is_news(known: &Reversal, found: &Reversal) -> bool {
    match (known.kind, known.state) {
        _ if known.id.is_empty() => true,
        _ if (known.kind, known.state) == (found.kind, found.state) => false,
        (_, ReversalState::Pending) => true,
        (ReversalKind::Refund, ReversalState::Void) => false,
        (ReversalKind::Inquiry, _) if found.kind == ReversalKind::Dispute => true,
        _ => found.kind == known.kind && found.state != ReversalState::Pending,
    }
}

/// The refund that `name` stands for.
fn plan(
    tx: &mut Tx,
    purchase: &Purchase,
    name: &str,
    asked: Option<Money>,
) -> store::Result<Result<Reversal, String>> {
    let (reversals, voided): (Vec<_>, Vec<_>) =
        tx.reversals(&purchase.id)?.into_iter().partition(|(_, reversal)| reversal.withholds());
    let paid = purchase.terms.amount;
    let left =
        paid.minor().saturating_sub(reversals.iter().map(|(_, reversal)| reversal.amount.minor()).sum());
    let left = Money::new(left, paid.currency()).map_err(store::failed)?;
    if let Some((_, earlier)) = reversals.iter().find(|(known, _)| known == name) {
        let amount = earlier.amount;
        return Ok(match asked {
            Some(asked) if asked != amount => {
                Err(format!("that id is a refund of {amount}; give another --id"))
            }
            None if left.minor() > 0 && earlier.state == ReversalState::Done => Err(format!(
                "this has refunded {amount} already, and {left} is left; give another --id to refund that"
            )),
            _ if earlier.id.is_empty() => {
                let resumed = Reversal { is_resumed: true, ..earlier.clone() };
                tx.put_reversal(&purchase.id, name, &resumed).map(|()| Ok(resumed))?
            }
            _ => Ok(earlier.clone()),
        });
    }
    let amount = asked.unwrap_or(left);
    if amount.minor() == 0 || !amount.is_within(left) {
        return Ok(Err(format!("{left} of the {paid} paid is left to refund")));
    }
    let mut key = None;
    match voided.into_iter().find(|(known, _)| known == name) {
        Some((_, failed)) if !failed.id.is_empty() => {
            tx.rename_reversal(&purchase.id, name, &format!("rail/{}", failed.id))?
        }
        // Under its old key, a sending that did get through is found and not repeated.
        Some((_, unsent)) if unsent.amount == amount => key = unsent.key,
        _ => {}
    }
    let planned = Reversal {
        is_resumed: false,
        kind: ReversalKind::Refund,
        id: String::new(),
        key: key.or_else(|| Some(AttemptId::fresh().to_string())),
        payment: purchase
            .payment_id
            .clone()
            .ok_or_else(|| store::failed("a paid purchase has no payment id"))?,
        state: ReversalState::Pending,
        amount,
    };
    tx.put_reversal(&purchase.id, name, &planned).map(|()| Ok(planned))
}
