//! Making the refunds that the operator asks for.

use std::sync::Arc;

use counterfoil_verify::money::Money;
use jiff::Timestamp;

use super::OrderKeeper;
use super::account::check_same_account;
use super::adjustment;
use super::refund_plan::{CallOffSurplus, KeepUnlessSuperseded, PlanRefund, ResumeRefund};
use crate::model::{
    Adjustment, AdjustmentName, AdjustmentState, Alert, Call, Code, RefundRequest, Refusal, Sale,
};
use crate::rail::{Rail, Refund, RefundError};
use crate::store::{self, Command, Store, Tx};

/// The most times that one refund is retried with a fresh idempotency key, when the payment processor replays an old
/// refusal for the current key.
const MAX_USED_KEYS: usize = 3;

/// The service that sends refunds to the payment processor and records their outcomes.
pub(crate) struct Refunds {
    pub store: Arc<Store>,
    pub rail: Arc<dyn Rail>,
    pub orders: Arc<dyn OrderKeeper>,
}

impl Refunds {
    /// Fails unless the sale was paid with the payment processor mode and account that are configured.
    pub async fn check_rail(&self, sale: &Sale) -> Result<(), Refusal> {
        let details = &sale.attempt.details;
        if details.rail == self.rail.mode() {
            self.rail
                .account()
                .await
                .map_err(|why| Code::RailUnavailable.because(format!("Nothing was changed: {why}.")))?;
        }
        // If the account was identified only by its API key, skip the comparison. The processor itself refuses to
        // refund another account's payment.
        let account = details.account.as_ref().filter(|account| !account.is_only_a_key());
        check_same_account(&*self.rail, details.rail, account)
            .await
            .map_err(|why| Code::RequestInvalid.because(why))
    }

    /// Resends a refund that got no answer, under the same idempotency key. It never creates a different refund.
    pub async fn resend(
        &self,
        sale: &Sale,
        name: &AdjustmentName,
        call: &Call,
    ) -> Result<Result<Adjustment, RefundError>, Refusal> {
        self.check_rail(sale).await?;
        match self.store.run(ResumeRefund(sale.attempt.id.clone(), name.clone())).await? {
            Some(refund) => self.send_planned(sale, refund, true, call).await,
            None => Ok(Err(RefundError::Refused("that refund has been answered meanwhile".into()))),
        }
    }

    /// Resends a refund that got no answer, like [`Self::resend`], unless staff have refunded the order in the payment
    /// processor's dashboard since `asked_at`.
    pub async fn resend_unattended(
        &self,
        sale: &Sale,
        name: &AdjustmentName,
        asked_at: Timestamp,
        call: &Call,
    ) -> Result<Result<(), RefundError>, Refusal> {
        self.check_rail(sale).await?;
        if let Err(why) = self.catch_up(sale, call).await? {
            return Ok(Err(RefundError::Unknown(why)));
        }
        match self
            .store
            .run(KeepUnlessSuperseded { sale: sale.clone(), name: name.clone(), asked_at })
            .await?
        {
            true => Ok(self.resend(sale, name, call).await?.map(drop)),
            false => Ok(Ok(())),
        }
    }

    /// Refunds all or part of a sale. Calls with the same `id` are the same refund, so retrying is safe.
    pub async fn refund(
        &self,
        sale: &Sale,
        asked: &RefundRequest,
        id: &str,
        call: &Call,
    ) -> Result<Result<Adjustment, RefundError>, Refusal> {
        self.check_rail(sale).await?;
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

    /// Fetches a sale's refunds from the payment processor before refunding, if the stored list may be out of date.
    ///
    /// The list may be stale after a restore from backup, for an order in the merchant's own shop system (staff may
    /// have made this refund in the dashboard), and after an earlier refund (which may have failed since).
    async fn catch_up_if_due(
        &self,
        sale: &Sale,
        id: &str,
        call: &Call,
    ) -> store::Result<Result<(), RefundError>> {
        let attempt = sale.attempt.id.clone();
        let quote = sale.attempt.quote_id.clone();
        let (known, backend_order) = self
            .store
            .read(move |db| Ok((db.adjustments(&attempt)?, db.live_backend_order(&quote)?)))
            .await?;
        let is_restored = self.store.restored_at() > Some(sale.attempt.at);
        let is_new = !is_restored && known.iter().all(|(name, _)| name.asked_id() != Some(id));
        let follows_another = is_new && known.iter().any(|(_, earlier)| earlier.withholds());
        if !(is_restored || backend_order.is_some() || follows_another) {
            return Ok(Ok(()));
        }
        Ok(self.catch_up(sale, call).await?.map_err(if is_new {
            RefundError::NotTaken
        } else {
            RefundError::Unknown
        }))
    }

    /// Fetches a sale's refunds from the payment processor and records them. The inner error says why the fetch failed.
    pub async fn catch_up(&self, sale: &Sale, call: &Call) -> store::Result<Result<(), String>> {
        if sale.amount().minor() > 0 {
            let made = match self.rail.refunds(&sale.proof.payment).await {
                Ok(made) => made,
                Err(why) => return Ok(Err(why)),
            };
            adjustment::record_news(&self.store, &self.orders, made, call).await?;
            self.store.run(CallOffSurplus(self.orders.clone(), sale.clone())).await?;
        }
        Ok(Ok(()))
    }

    async fn send(
        &self,
        sale: &Sale,
        id: &str,
        asked: &RefundRequest,
        call: &Call,
    ) -> Result<Result<Adjustment, RefundError>, Refusal> {
        // Store the refund before sending it, so that a crash cannot lead to a second refund.
        let planned = match self
            .store
            .run(PlanRefund {
                orders: self.orders.clone(),
                sale: sale.clone(),
                name: AdjustmentName::asked_for(id),
                asked: asked.clone(),
            })
            .await?
        {
            Ok(planned) if planned.state == AdjustmentState::Pending => planned,
            Ok(done) => return Ok(Ok(done)),
            Err(why) => return Ok(Err(RefundError::Refused(why))),
        };
        self.send_planned(sale, planned, false, call).await
    }

    async fn send_planned(
        &self,
        sale: &Sale,
        planned: Adjustment,
        is_resend: bool,
        call: &Call,
    ) -> Result<Result<Adjustment, RefundError>, Refusal> {
        let key = planned.key.unwrap_or_default();
        let outcome =
            self.rail.refund(&Refund { key: &key, payment: &planned.payment, amount: planned.amount }).await;
        let recorded = self
            .store
            .run(RecordRefundOutcome {
                orders: self.orders.clone(),
                sale: sale.clone(),
                key,
                outcome,
                is_resend,
                call: call.clone(),
            })
            .await;
        recorded.map_err(|error| {
            Code::RefundUnknown.because(format!(
                "the refund is not recorded yet; run the same command again: {}",
                Refusal::from(error)
            ))
        })
    }
}

/// A store command that records the payment processor's answer to a refund. Another process may have sent the same
/// refund meanwhile, so an outcome that is already stored takes precedence.
struct RecordRefundOutcome {
    orders: Arc<dyn OrderKeeper>,
    sale: Sale,
    key: String,
    outcome: Result<Adjustment, RefundError>,
    /// Whether this was a retry of a refund that got no answer. If so, nobody is waiting for the result, so a refusal
    /// must raise an alert.
    is_resend: bool,
    call: Call,
}

impl Command for RecordRefundOutcome {
    type Output = Result<Adjustment, RefundError>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        if let Ok(made) = &self.outcome {
            adjustment::record(tx, &*self.orders, &self.call, &self.sale, made)?;
        }
        let attempt = &self.sale.attempt.id;
        let stored =
            tx.adjustments(attempt)?.into_iter().find(|(_, known)| known.key.as_ref() == Some(&self.key));
        if let (Some((_, known)), Err(RefundError::Refused(why) | RefundError::KeyUsedUp(why))) = (&stored, &self.outcome)
            && self.is_resend
            && known.is_unanswered()
            && let order = tx.order(self.sale.clone())?
            // A canceled order needs no alert, because its refund stays owed in any case.
            && !order.is_canceled()
        {
            tx.raise_fault(&Alert::refund_refused(&order, known, tx.now, why), 1)?;
        }
        match (stored, &self.outcome) {
            (Some((_, known)), _) if known.id.is_acknowledged() => return Ok(Ok(known)),
            (Some((_, known)), Err(RefundError::NotTaken(why))) if known.is_resumed => {
                return Ok(Err(RefundError::Unknown(why.clone())));
            }
            (Some((name, known)), Err(RefundError::NotTaken(_) | RefundError::Refused(_))) => {
                tx.put_adjustment(attempt, &name, &known.called_off())?;
            }
            // The processor has stored a refusal under this key, so no other process can succeed with it. Only then is
            // it safe to give the refund a new key.
            (Some((name, known)), Err(RefundError::KeyUsedUp(_))) => {
                tx.drop_adjustment(attempt, &name)?;
                tx.put_adjustment(attempt, &AdjustmentName::refused(&self.key), &known.called_off())?;
            }
            _ => {}
        }
        Ok(self.outcome.clone())
    }
}
