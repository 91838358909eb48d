//! Refunds that the operator asks for.

use std::sync::Arc;

use anyhow::{Context as _, ensure};

use super::reversal::{self, RecordReversal};
use crate::clock::Clock;
use crate::jose::Digest;
use crate::model::{Call, Reversal, ReversalKind, ReversalState, Sale};
use crate::money::Money;
use crate::rail::{Rail, Refund, RefundError};
use crate::store::{self, Command, Store, Tx};

/// How many keys that the rail has refused one command passes over.
const MAX_USED_KEYS: usize = 3;

pub(crate) struct Refunds {
    pub store: Arc<Store>,
    pub rail: Arc<dyn Rail>,
    pub clock: Clock,
}

impl Refunds {
    /// Refunds `minor` units, or all that is left. The same `id` is the same refund, however often it is asked for.
    pub async fn refund(
        &self,
        sale: Sale,
        minor: Option<u64>,
        id: &str,
    ) -> anyhow::Result<Result<Reversal, RefundError>> {
        let paid_on = sale.attempt.details.rail;
        ensure!(
            paid_on == self.rail.mode(),
            "it was paid on the rail \"{paid_on}\", which is not the one now configured"
        );
        let asked = minor.map(|minor| Money::new(minor, sale.amount().currency())).transpose()?;
        let call = Call::internal(&self.clock, "refund", "cli");
        // The backup may lack refunds of this sale, this very one among them.
        if self.store.restored_at() > Some(sale.attempt.at) && sale.amount().minor() > 0 {
            let made = match self.rail.refunds(&sale.settlement.payment).await {
                Ok(made) => made,
                Err(why) => return Ok(Err(RefundError::Unknown(why))),
            };
            for found in made {
                self.store.run(RecordReversal(call.clone(), found)).await?;
            }
        }

        for _ in 0..MAX_USED_KEYS {
            match self.send(&sale, id, asked, &call).await? {
                Err(RefundError::KeyUsedUp(_)) => {}
                outcome => return Ok(outcome),
            }
        }
        self.send(&sale, id, asked, &call).await
    }

    async fn send(
        &self,
        sale: &Sale,
        id: &str,
        asked: Option<Money>,
        call: &Call,
    ) -> anyhow::Result<Result<Reversal, RefundError>> {
        // On disk before the rail hears of it, so that a crash cannot lead to a second one.
        let planned = match self
            .store
            .run(PlanRefund { sale: sale.clone(), name: format!("operator/{id}"), asked })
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
        recorded.context("the refund is not recorded yet; run the same command again")
    }
}

/// It gives the refund that `name` stands for, or why there can be none.
struct PlanRefund {
    sale: Sale,
    name: String,
    asked: Option<Money>,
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

    fn again(
        &self,
        tx: &mut Tx,
        (name, earlier): &(String, Reversal),
        left: Money,
    ) -> store::Result<Result<Reversal, String>> {
        let amount = earlier.amount;
        Ok(match self.asked {
            Some(asked) if asked != amount => {
                Err(format!("that id is a refund of {amount}; give another --id"))
            }
            None if left.minor() > 0 && earlier.state == ReversalState::Done => Err(format!(
                "this has refunded {amount} already, and {left} is left; give another --id to refund that"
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
        let left = paid.minor().saturating_sub(withheld().map(|(_, reversal)| reversal.amount.minor()).sum());
        let left = Money::new(left, paid.currency()).map_err(store::failed)?;
        let is_this = |(name, reversal): &&(String, Reversal)| {
            *name == self.name || reversal.key.as_ref().is_some_and(|key| key.starts_with(&stem))
        };
        if let Some(earlier) = withheld().find(is_this) {
            return self.again(tx, earlier, left);
        }
        let amount = self.asked.unwrap_or(left);
        if amount.minor() == 0 || !amount.is_within(left) {
            return Ok(Err(format!("{left} of the {paid} paid is left to refund")));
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
            kind: ReversalKind::Refund,
            id: String::new(),
            key,
            payment,
            amount,
            state,
            is_resumed: false,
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
