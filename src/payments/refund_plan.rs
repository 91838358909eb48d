//! Deciding and storing a refund's amount and idempotency key, before the payment processor is called.

use std::collections::HashSet;
use std::sync::Arc;

use counterfoil_verify::jose::Digest;
use counterfoil_verify::money::Money;
use jiff::Timestamp;

use super::OrderKeeper;
use crate::model::id::AttemptId;
use crate::model::{
    Adjustment, AdjustmentId, AdjustmentKind, AdjustmentName, AdjustmentState, Alert, RefundRequest, Sale,
};
use crate::store::{self, Command, Tx};

/// A store command that saves a requested refund under `name` before it is sent, or finds the one already saved under
/// that name. It returns the refund, or the reason why none can be made.
pub(super) struct PlanRefund {
    pub orders: Arc<dyn OrderKeeper>,
    pub sale: Sale,
    pub name: AdjustmentName,
    pub asked: RefundRequest,
}

impl PlanRefund {
    /// Returns the prefix of all this refund's idempotency keys. It is derived from the attempt id and the refund's
    /// name, so a restored store computes the same prefix.
    fn key_stem(&self) -> String {
        let digest = Digest::of_json(&(&self.sale.attempt.id, &self.name));
        uuid::Builder::from_custom_bytes(digest.bytes().first_chunk().copied().unwrap_or_default())
            .into_uuid()
            .to_string()
    }

    /// Returns the first idempotency key for this refund that is not in `known`. The payment processor replays its
    /// answer for a key, so a refund that failed or was refused for good needs a new one.
    fn unused_key(&self, known: &[(AdjustmentName, Adjustment)]) -> Option<String> {
        let stem = self.key_stem();
        let mut keys = std::iter::once(stem.clone()).chain((1..).map(|number| format!("{stem}-{number}")));
        let used: HashSet<_> = known.iter().filter_map(|(_, adjustment)| adjustment.key.as_ref()).collect();
        keys.find(|key| !used.contains(key))
    }

    fn again(
        &self,
        tx: &mut Tx,
        (name, earlier): &(AdjustmentName, Adjustment),
        left: Money,
    ) -> store::Result<Result<Adjustment, String>> {
        let amount = earlier.amount;
        let is_for_the_rest = self.asked.is_for_the_rest();
        let differs = self.asked.amount.is_some_and(|asked| asked != amount.minor())
            || self.asked.lines_digest() != earlier.purpose.asked;
        Ok(match earlier.state {
            _ if differs && (!is_for_the_rest || self.asked.restock) => {
                Err(format!("that id is a refund of {amount}; give another --id or Idempotency-Key"))
            }
            AdjustmentState::Done if is_for_the_rest && left.minor() > 0 => Err(format!(
                "this has refunded {amount} already, and {left} is left; give another --id or Idempotency-Key to refund that"
            )),
            _ if !earlier.id.is_acknowledged() => {
                let resumed = Adjustment { is_resumed: true, ..earlier.clone() };
                tx.put_adjustment(&self.sale.attempt.id, name, &resumed).map(|()| Ok(resumed))?
            }
            _ => Ok(earlier.clone()),
        })
    }
}

impl Command for PlanRefund {
    type Output = Result<Adjustment, String>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let attempt = &self.sale.attempt.id;
        let paid = self.sale.amount();
        let stem = self.key_stem();
        let known = tx.adjustments(attempt)?;
        let withheld = || known.iter().filter(|(_, adjustment)| adjustment.withholds());
        let allowed = self.orders.refund_limit(tx, &self.sale)?;
        let left = allowed
            .unwrap_or(paid.minor())
            .saturating_sub(withheld().map(|(_, adjustment)| adjustment.amount.minor()).sum());
        let left = Money::new(left, paid.currency()).map_err(store::failed)?;
        let is_this = |(name, adjustment): &&(AdjustmentName, Adjustment)| {
            *name == self.name || adjustment.key.as_ref().is_some_and(|key| key.starts_with(&stem))
        };
        if let Some(earlier) = withheld().find(is_this) {
            return self.again(tx, earlier, left);
        }
        if let Some((_, failed)) = known.iter().filter(|(_, each)| each.is_failed_refund()).rfind(is_this)
            && !self.asked.retry
        {
            return Ok(Ok(failed.clone()));
        }
        let (purpose, portions) =
            match self.orders.refund_terms(&tx.order(self.sale.clone())?, &self.asked, left) {
                Ok(terms) => terms,
                Err(why) => return Ok(Err(why)),
            };
        let minor = self.asked.amount.unwrap_or(portions.iter().map(|portion| portion.amount).sum());
        let amount = Money::new(minor, paid.currency()).map_err(store::failed)?;
        if amount.minor() == 0 || !amount.is_within(left) {
            return Ok(Err(match allowed {
                Some(_) => "this order is kept in your own shop system, so refund it there, and the buyer is then paid from here".into(),
                None if minor == 0 && left.minor() > 0 => "the refund must be for more than zero".into(),
                None if left.minor() > 0 => format!("{amount} is too much, as {left} of the {paid} paid is left to refund"),
                None => format!("{left} of the {paid} paid is left to refund"),
            }));
        }
        let mut key = self.unused_key(&known);
        match known.iter().find(|(name, _)| *name == self.name) {
            Some((name, failed)) if failed.id.is_acknowledged() => {
                tx.rename_adjustment(attempt, name, &AdjustmentName::at_the_rail(failed.id.as_str()))?
            }
            // Reuse the old idempotency key, so that an earlier request that did succeed is found and not repeated.
            Some((_, unsent)) if unsent.amount == amount => key.clone_from(&unsent.key),
            Some((name, Adjustment { key: Some(old), .. })) => {
                tx.rename_adjustment(attempt, name, &AdjustmentName::refused(old))?
            }
            _ => {}
        }
        let payment = self.sale.proof.payment.clone();
        let state = AdjustmentState::Pending;
        let planned = Adjustment {
            purpose,
            portions,
            ..Adjustment::new(
                AdjustmentKind::Refund,
                AdjustmentId::Unacknowledged,
                key,
                payment,
                amount,
                state,
            )
        };
        tx.put_adjustment(attempt, &self.name, &planned).map(|()| Ok(planned))
    }
}

/// A store command that marks the named refund as being resent and returns it, if the payment processor has not
/// answered it yet.
pub(super) struct ResumeRefund(pub AttemptId, pub AdjustmentName);

impl Command for ResumeRefund {
    type Output = Option<Adjustment>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let Self(attempt, wanted) = self;
        let found = tx
            .adjustments(attempt)?
            .into_iter()
            .find(|(name, refund)| name == wanted && refund.is_unanswered());
        let Some((_, refund)) = found else { return Ok(None) };
        let resumed = Adjustment { is_resumed: true, ..refund };
        tx.put_adjustment(attempt, wanted, &resumed).map(|()| Some(resumed))
    }
}

/// A store command that returns whether an unanswered refund should still be sent. If a refund made in the processor's
/// dashboard may have replaced it, the command cancels it and raises an alert.
pub(super) struct KeepUnlessSuperseded {
    pub sale: Sale,
    pub name: AdjustmentName,
    pub asked_at: Timestamp,
}

impl Command for KeepUnlessSuperseded {
    type Output = bool;

    fn run(&self, tx: &mut Tx) -> store::Result<bool> {
        let order = tx.order(self.sale.clone())?;
        let Some((name, refund)) = order.unanswered.iter().find(|(name, _)| *name == self.name) else {
            return Ok(false);
        };
        let is_by_hand = |made: &Adjustment| made.kind == AdjustmentKind::Refund && made.key.is_none();
        if !order.withholding().any(|made| is_by_hand(made) && made.seen_at >= Some(self.asked_at)) {
            return Ok(true);
        }
        tx.put_adjustment(&self.sale.attempt.id, name, &refund.clone().called_off())?;
        // A canceled order needs no alert, because whatever is left of it is refunded in any case.
        if !order.is_canceled() {
            tx.raise_fault(&Alert::refund_superseded(&order, refund, tx.now), 1)?;
        }
        Ok(false)
    }
}

/// A store command that cancels a sale's refunds that have no answer from the payment processor, if they would exceed
/// the sale's refund limit. Run it just after confirming that the processor never received them.
pub(super) struct CallOffSurplus(pub Arc<dyn OrderKeeper>, pub Sale);

impl Command for CallOffSurplus {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> store::Result<()> {
        let Self(orders, sale) = self;
        let Some(allowed) = orders.refund_limit(tx, sale)? else { return Ok(()) };
        let order = tx.order(sale.clone())?;
        let mut surplus = order.refunded().saturating_sub(allowed);
        for (name, unanswered) in order.unanswered.into_iter().rev() {
            if surplus > 0 {
                surplus = surplus.saturating_sub(unanswered.amount.minor());
                tx.put_adjustment(&sale.attempt.id, &name, &unanswered.called_off())?;
            }
        }
        Ok(())
    }
}
