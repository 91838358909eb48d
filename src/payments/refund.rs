//! Refunds that the operator asks for.

use std::sync::Arc;

use super::reversal::{self, RecordReversal};
use crate::jose::Digest;
use crate::model::{
    Call, Code, LineProgress, Order, Portion, RefundPurpose, RefundRequest, Refusal, Reversal, ReversalKind,
    ReversalState, Sale,
};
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
        // The backup may lack refunds of this sale, this very one among them.
        if self.store.restored_at() > Some(sale.attempt.at)
            && let Err(why) = self.catch_up(sale, call).await?
        {
            return Ok(Err(RefundError::Unknown(why)));
        }

        for _ in 0..MAX_USED_KEYS {
            match self.send(sale, id, asked, call).await? {
                Err(RefundError::KeyUsedUp(_)) => {}
                outcome => return Ok(outcome),
            }
        }
        self.send(sale, id, asked, call).await
    }

    /// Records the refunds that the rail has of a sale, or says why it could not be asked.
    pub async fn catch_up(&self, sale: &Sale, call: &Call) -> store::Result<Result<(), String>> {
        if sale.amount().minor() > 0 {
            let made = match self.rail.refunds(&sale.settlement.payment).await {
                Ok(made) => made,
                Err(why) => return Ok(Err(why)),
            };
            for found in made {
                self.store.run(RecordReversal(call.clone(), found)).await?;
            }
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
            .run(PlanRefund { sale: sale.clone(), name: format!("operator/{id}"), asked: asked.clone() })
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

/// It gives the refund that `name` stands for, or why there can be none.
struct PlanRefund {
    sale: Sale,
    name: String,
    asked: RefundRequest,
}

impl PlanRefund {
    /// How all this refund's keys begin. It follows from the name, so a store that was restored finds the same.
    fn key_stem(&self) -> String {
        let digest = Digest::of_json(&(&self.sale.attempt.id, &self.name));
        uuid::Builder::from_custom_bytes(digest.bytes().first_chunk().copied().unwrap_or_default())
            .into_uuid()
            .to_string()
    }

    /// A rail repeats its answer for a key, so a key whose refund failed or was refused for good is followed by a new one.
    fn unused_key(&self, known: &[(String, Reversal)]) -> Option<String> {
        let stem = self.key_stem();
        let mut keys = std::iter::once(stem.clone()).chain((1..).map(|number| format!("{stem}-{number}")));
        keys.find(|key| known.iter().all(|(_, reversal)| reversal.key.as_ref() != Some(key)))
    }

    fn asked_lines(&self) -> Option<Digest> {
        let RefundRequest { lines, restock, shipped, .. } = &self.asked;
        (*restock || !lines.is_empty()).then(|| Digest::of_json(&(lines, restock, shipped)))
    }

    /// What a new refund is for, and what it comes to at each tax rate.
    fn terms(&self, order: &Order, left: Money) -> Result<(RefundPurpose, Vec<Portion>), String> {
        let RefundRequest { amount, lines: wanted, restock, shipped, .. } = &self.asked;
        if *restock && wanted.is_empty() && amount.is_some() {
            return Err("name the lines to restock".into());
        }
        let names_lines = *restock || !wanted.is_empty();
        let room = |line: &LineProgress| if *shipped { line.to_take_back() } else { line.to_refund() };
        let lines = if names_lines { order.choose(wanted, room, "refund")? } else { Vec::new() };
        let portions = match amount {
            None if !wanted.is_empty() => order.worth_of(&lines),
            amount => order.share_of(amount.unwrap_or(left.minor())),
        };
        Ok((
            RefundPurpose { lines, restock: *restock, shipped: *shipped, asked: self.asked_lines() },
            portions,
        ))
    }

    fn again(
        &self,
        tx: &mut Tx,
        (name, earlier): &(String, Reversal),
        left: Money,
    ) -> store::Result<Result<Reversal, String>> {
        let amount = earlier.amount;
        let is_for_the_rest = self.asked.amount.is_none() && self.asked.lines.is_empty();
        let differs = self.asked.amount.is_some_and(|asked| asked != amount.minor())
            || self.asked_lines() != earlier.purpose.asked;
        Ok(match earlier.state {
            _ if differs && (!is_for_the_rest || self.asked.restock) => {
                Err(format!("that id is a refund of {amount}; give another --id or Idempotency-Key"))
            }
            ReversalState::Done if is_for_the_rest && left.minor() > 0 => Err(format!(
                "this has refunded {amount} already, and {left} is left; give another --id or Idempotency-Key to refund that"
            )),
            _ if earlier.id.is_empty() => {
                let resumed = Reversal { is_resumed: true, ..earlier.clone() };
                tx.put_reversal(&self.sale.attempt.id, name, &resumed).map(|()| Ok(resumed))?
            }
            _ => Ok(earlier.clone()),
        })
    }
}

impl Command for PlanRefund {
    type Output = Result<Reversal, String>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let (attempt, paid, stem) = (&self.sale.attempt.id, self.sale.amount(), self.key_stem());
        let known = tx.reversals(attempt)?;
        let withheld = || known.iter().filter(|(_, reversal)| reversal.withholds());
        // Where staff refund in their own system, what they have refunded there is all that may be paid.
        let allowed =
            tx.booking_of(&self.sale.attempt.quote_id)?.map(|booking| booking.refunded.min(paid.minor()));
        let left = allowed
            .unwrap_or(paid.minor())
            .saturating_sub(withheld().map(|(_, reversal)| reversal.amount.minor()).sum());
        let left = Money::new(left, paid.currency()).map_err(store::failed)?;
        let is_this = |(name, reversal): &&(String, Reversal)| {
            *name == self.name || reversal.key.as_ref().is_some_and(|key| key.starts_with(&stem))
        };
        if let Some(earlier) = withheld().find(is_this) {
            return self.again(tx, earlier, left);
        }
        if let Some((_, failed)) = known.iter().filter(|(_, each)| each.is_failed_refund()).rfind(is_this)
            && self.asked.is_once
        {
            return Ok(Ok(failed.clone()));
        }
        let (purpose, portions) = match self.terms(&tx.order(self.sale.clone())?, left) {
            Ok(terms) => terms,
            Err(why) => return Ok(Err(why)),
        };
        let minor = self.asked.amount.unwrap_or(portions.iter().map(|portion| portion.amount).sum());
        let amount = Money::new(minor, paid.currency()).map_err(store::failed)?;
        if amount.minor() == 0 || !amount.is_within(left) {
            return Ok(Err(match allowed {
                Some(_) => "this order is kept in your own shop system, so refund it there, and the buyer is then paid from here".into(),
                None => format!("{left} of the {paid} paid is left to refund"),
            }));
        }
        let mut key = self.unused_key(&known);
        match known.iter().find(|(name, _)| *name == self.name) {
            Some((name, failed)) if !failed.id.is_empty() => {
                tx.rename_reversal(attempt, name, &format!("rail/{}", failed.id))?
            }
            // Under its old key, a sending that did get through is found and not repeated.
            Some((_, unsent)) if unsent.amount == amount => key.clone_from(&unsent.key),
            Some((name, Reversal { key: Some(old), .. })) => {
                tx.rename_reversal(attempt, name, &format!("refused/{old}"))?
            }
            _ => {}
        }
        let (payment, state) = (self.sale.settlement.payment.clone(), ReversalState::Pending);
        let planned = Reversal {
            purpose,
            portions,
            ..Reversal::new(ReversalKind::Refund, String::new(), key, payment, amount, state)
        };
        tx.put_reversal(attempt, &self.name, &planned).map(|()| Ok(planned))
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
                    &format!("refused/{}", self.key),
                    &Reversal { state: ReversalState::Void, ..known },
                )?;
            }
            _ => {}
        }
        Ok(self.outcome.clone())
    }
}
