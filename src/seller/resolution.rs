//! Payments whose outcome has stayed unknown, and ending them at an operator's word.

use std::sync::Arc;

use anyhow::Context as _;
use serde::Serialize;

use super::purchase::Purchase;
use super::{Seller, recovery, settlement};
use crate::id::{AttemptId, OrderId, PaymentId, QuoteId};
use crate::ledger::timestamp;
use crate::money::Money;
use crate::rail::{Outcome, Refund, RefundError, ReversalState};
use crate::store::{self, State};
use crate::text::quoted;

#[derive(Serialize)]
pub(crate) struct StuckPayment {
    pub attempt_id: AttemptId,
    pub quote_id: QuoteId,
    pub payment_intent: Option<PaymentId>,
    pub at: String,
    #[serde(flatten)]
    pub total: Money,
    pub reason: String,
}

pub(crate) enum Resolution {
    Paid(OrderId),
    Released,
    Refunded(Money),
    Held(String),
}

fn reason(purchase: &Purchase) -> String {
    purchase
        .outcome
        .as_ref()
        .and_then(|outcome| outcome["why"].as_str())
        .unwrap_or("the rail has not answered")
        .into()
}

impl Seller {
    async fn unresolved(&self) -> store::Result<Vec<Purchase>> {
        let now = self.clock.now();
        self.store.read(move |db| db.unresolved_attempts(now)).await
    }

    pub async fn stuck_payments(&self) -> store::Result<Vec<StuckPayment>> {
        let describe = |purchase: Purchase| StuckPayment {
            reason: reason(&purchase),
            attempt_id: purchase.id,
            quote_id: purchase.quote_id,
            payment_intent: purchase.payment_id,
            at: timestamp(purchase.at),
            total: purchase.terms.amount,
        };
        Ok(self.unresolved().await?.into_iter().map(describe).collect())
    }

    /// It never sends the charge again, and frees nothing that may have been paid.
    pub async fn resolve(self: &Arc<Self>, name: &str) -> anyhow::Result<Resolution> {
        let (name, quote) = (name.trim(), QuoteId::of_purchase(name.trim()));
        let is_named = |purchase: &Purchase| {
            purchase.id.as_str() == name
                || quote.as_ref() == Some(&purchase.quote_id)
                || purchase.payment_id.as_ref().is_some_and(|id| id.as_str() == name)
        };
        let purchase = self.unresolved().await?.into_iter().find(is_named).with_context(|| {
            format!("no unresolved payment has the id {}; see `counterfoil payments list`", quoted(name))
        })?;
        let outcome = match recovery::inquire(self, &purchase, false).await {
            // No real money can have moved on a test rail, and this seller can no longer ask it.
            _ if purchase.terms.rail != self.rail.mode() && !purchase.terms.rail.is_live() => {
                Outcome::NeverMade
            }
            Outcome::WrongAmount { payment, taken: Some(amount), .. } => {
                match self.give_back(&purchase.id, &payment, amount).await {
                    Ok(()) => Outcome::Returned { payment, amount },
                    Err(why) => Outcome::Unknown {
                        payment: Some(payment),
                        why: format!("it took {amount}, and {why}"),
                        resend: false,
                    },
                }
            }
            outcome => outcome,
        };
        let returned = if let Outcome::Returned { amount, .. } = outcome { Some(amount) } else { None };
        let (id, mut trail) = (purchase.id.clone(), purchase.terms.trail.clone());
        trail.note("operation", "payments resolve");
        trail.note("door", "cli");
        trail.note("recovered", true);
        drop(settlement::settle(self, purchase, outcome, trail).await);
        let ended: Purchase = self.store.read(move |db| db.attempt(&id)).await?;
        Ok(match ended.state {
            State::Paid => Resolution::Paid(ended.quote_id.order()),
            State::Reserved => Resolution::Held(reason(&ended)),
            State::Declined | State::Abandoned => returned.map_or(Resolution::Released, Resolution::Refunded),
        })
    }

    /// Succeeds once all of `taken` has gone back. The rail's own list is the record, so this is safe to repeat.
    async fn give_back(&self, attempt: &AttemptId, payment: &PaymentId, taken: Money) -> Result<(), String> {
        let (refunds, pending) = (self.rail.refunds(payment).await?, || "its refund is pending".to_owned());
        let done = refunds.iter().filter(|refund| refund.state == ReversalState::Done);
        let left = taken.minor().saturating_sub(done.map(|refund| refund.amount.minor()).sum());
        if left == 0 {
            return Ok(());
        }
        if refunds.iter().any(|refund| refund.state == ReversalState::Pending) {
            return Err(pending());
        }
        let amount = Money::new(left, taken.currency()).map_err(|error| error.to_string())?;
        let key = format!("{attempt}-refund-{}", refunds.len());
        match self.rail.refund(&Refund { key: &key, payment, amount }).await.map(|refund| refund.state) {
            Ok(ReversalState::Done) => Ok(()),
            Ok(ReversalState::Pending) => Err(pending()),
            Ok(ReversalState::Void) => Err("its refund failed".into()),
            Err(RefundError::Refused(why) | RefundError::NotTaken(why) | RefundError::Unknown(why)) => {
                Err(why)
            }
        }
    }
}
