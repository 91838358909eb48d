//! Refunds that the operator asks for.

use std::sync::Arc;

use super::refund_plan::{CallOffSurplus, PlanRefund};
use super::reversal;
use crate::model::{Call, Code, RefundRequest, Refusal, Reversal, ReversalName, ReversalState, Sale};
use crate::money::Money;
use crate::rail::{Rail, Refund, RefundError};
use crate::store::{self, Command, Store, Tx};

/// How many keys that the rail has refused one command passes over.
const MAX_USED_KEYS: usize = 3;

pub(crate) struct Refunds {
    pub store: Arc<Store>,
    pub rail: Arc<dyn Rail>,
}

impl Refunds {
    pub fn check_rail(&self, sale: &Sale) -> Result<(), Refusal> {
        let paid_on = sale.attempt.details.rail;
        let why = || format!("it was paid on the rail \"{paid_on}\", which is not the one now configured");
        (paid_on == self.rail.mode()).then_some(()).ok_or_else(|| Code::RequestInvalid.because(why()))
    }

    /// The same `id` is the same refund, however often it is asked for.
    pub async fn refund(
        &self,
        sale: &Sale,
        asked: &RefundRequest,
        id: &str,
        call: &Call,
    ) -> Result<Result<Reversal, RefundError>, Refusal> {
        self.check_rail(sale)?;
        asked
            .amount
            .map(|minor| Money::new(minor, sale.amount().currency()))
            .transpose()
            .map_err(Refusal::invalid)?;
        if let Err(error) = self.catch_up_if_due(sale, id, call).await? {
            return Ok(Err(error));
        }
        for _ in 0..MAX_USED_KEYS {
            match self.send(sale, id, asked, call).await? {
                Err(RefundError::KeyUsedUp(_)) => {}
                outcome => return Ok(outcome),
            }
        }
        self.send(sale, id, asked, call).await
    }

    /// A backup may lack refunds, staff may have made this one in the rail's dashboard, and it may be meant to make up for
    /// an earlier one whose failure is not known yet.
    async fn catch_up_if_due(
        &self,
        sale: &Sale,
        id: &str,
        call: &Call,
    ) -> store::Result<Result<(), RefundError>> {
        let (attempt, quote) = (sale.attempt.id.clone(), sale.attempt.quote_id.clone());
        let (known, booking) =
            self.store.read(move |db| Ok((db.reversals(&attempt)?, db.live_booking(&quote)?))).await?;
        let is_restored = self.store.restored_at() > Some(sale.attempt.at);
        let is_new = !is_restored && known.iter().all(|(name, _)| name.asked_id() != Some(id));
        let follows_another = is_new && known.iter().any(|(_, earlier)| earlier.withholds());
        if !(is_restored || booking.is_some() || follows_another) {
            return Ok(Ok(()));
        }
        Ok(self.catch_up(sale, call).await?.map_err(if is_new {
            RefundError::NotTaken
        } else {
            RefundError::Unknown
        }))
    }

    /// Records the refunds that the rail has of a sale, or says why it could not be asked.
    pub async fn catch_up(&self, sale: &Sale, call: &Call) -> store::Result<Result<(), String>> {
        if sale.amount().minor() > 0 {
            let made = match self.rail.refunds(&sale.settlement.payment).await {
                Ok(made) => made,
                Err(why) => return Ok(Err(why)),
            };
            reversal::record_news(&self.store, made, call).await?;
            self.store.run(CallOffSurplus(sale.clone())).await?;
        }
        Ok(Ok(()))
    }

    async fn send(
        &self,
        sale: &Sale,
        id: &str,
        asked: &RefundRequest,
        call: &Call,
    ) -> Result<Result<Reversal, RefundError>, Refusal> {
        // On disk before the rail hears of it, so that a crash cannot lead to a second one.
        let planned = match self
            .store
            .run(PlanRefund { sale: sale.clone(), name: ReversalName::asked_for(id), asked: asked.clone() })
            .await?
        {
            Ok(planned) if planned.state == ReversalState::Pending => planned,
            Ok(done) => return Ok(Ok(done)),
            Err(why) => return Ok(Err(RefundError::Refused(why))),
        };
        let key = planned.key.unwrap_or_default();
        let outcome =
            self.rail.refund(&Refund { key: &key, payment: &planned.payment, amount: planned.amount }).await;
        let recorded =
            self.store.run(SettleRefund { sale: sale.clone(), key, outcome, call: call.clone() }).await;
        recorded.map_err(|error| {
            Code::RefundUnknown.because(format!(
                "the refund is not recorded yet; run the same command again: {}",
                Refusal::from(error)
            ))
        })
    }
}

/// Another terminal may have sent the same refund meanwhile, so the store has the last word on how it ended.
struct SettleRefund {
    sale: Sale,
    key: String,
    outcome: Result<Reversal, RefundError>,
    call: Call,
}

impl Command for SettleRefund {
    type Output = Result<Reversal, RefundError>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        if let Ok(made) = &self.outcome {
            reversal::record(tx, &self.call, &self.sale, made)?;
        }
        let attempt = &self.sale.attempt.id;
        let stored =
            tx.reversals(attempt)?.into_iter().find(|(_, known)| known.key.as_ref() == Some(&self.key));
        match (stored, &self.outcome) {
            (Some((_, known)), _) if !known.id.is_empty() => return Ok(Ok(known)),
            (Some((_, known)), Err(RefundError::NotTaken(why))) if known.is_resumed => {
                return Ok(Err(RefundError::Unknown(why.clone())));
            }
            (Some((name, known)), Err(RefundError::NotTaken(_) | RefundError::Refused(_))) => {
                tx.put_reversal(attempt, &name, &Reversal { state: ReversalState::Void, ..known })?;
            }
            // Only now can no other terminal get through under this key, so only now may the refund have another.
            (Some((name, known)), Err(RefundError::KeyUsedUp(_))) => {
                tx.drop_reversal(attempt, &name)?;
                tx.put_reversal(
                    attempt,
                    &ReversalName::refused(&self.key),
                    &Reversal { state: ReversalState::Void, ..known },
                )?;
            }
            _ => {}
        }
        Ok(self.outcome.clone())
    }
}
