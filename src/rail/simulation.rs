//! A rail that moves no money.

use async_trait::async_trait;
use jiff::Timestamp;

use super::{ChargeRequest, Outcome, Rail, RailCharge, Refund, RefundError};
use crate::id::PaymentId;
use crate::model::{Charge, Payment, RailMode, Reversal, ReversalKind, ReversalState};
use crate::money::Money;

/// The instrument id that is always declined.
const DECLINE: &str = "sim_decline";
/// The instrument id that gets no answer until the purchase is resumed.
const TIMEOUT: &str = "sim_timeout";
/// The instrument id that check 8 refuses.
const UNACCEPTED: &str = "sim_unaccepted";

pub(crate) struct Simulation;

fn payment_id(charge: &Charge) -> PaymentId {
    PaymentId(format!("pi_sim_{}", charge.key.as_str().replace('-', "")))
}

#[async_trait]
impl Rail for Simulation {
    fn mode(&self) -> RailMode {
        RailMode::Simulation
    }

    fn chargeable(&self, total: Money) -> Result<Money, String> {
        Ok(total)
    }

    fn prepare(&self, order: &ChargeRequest) -> Result<Charge, String> {
        if order.instrument.is_some_and(|instrument| instrument.id == UNACCEPTED) {
            return Err("The simulation rail does not take this instrument.".into());
        }
        let rehearsal = order
            .instrument
            .map(|instrument| instrument.id.as_str())
            .filter(|id| [DECLINE, TIMEOUT].contains(id));
        let request = rehearsal.unwrap_or_default().into();
        Ok(Charge {
            key: order.attempt.clone(),
            mode: self.mode(),
            amount: order.amount,
            request,
            api_version: None,
        })
    }

    async fn charge(&self, charge: &Charge, resumed: bool) -> Outcome {
        let id = payment_id(charge);
        match charge.request.as_str() {
            DECLINE => Outcome::Declined { payment: Some(id), code: "generic_decline".into() },
            TIMEOUT if !resumed => {
                Outcome::Unknown { payment: None, why: "a simulated timeout".into(), resend: true }
            }
            _ => Outcome::Paid(Payment {
                network_id: id.to_string(),
                id,
                status: "requires_payment_method".into(),
            }),
        }
    }

    async fn find(
        &self,
        charge: &Charge,
        _: Option<&PaymentId>,
        _: std::ops::RangeInclusive<Timestamp>,
    ) -> Result<Option<Outcome>, String> {
        Ok(Some(self.charge(charge, true).await))
    }

    async fn refund(&self, refund: &Refund<'_>) -> Result<Reversal, RefundError> {
        Ok(Reversal {
            kind: ReversalKind::Refund,
            id: format!("re_sim_{}", refund.key.replace('-', "")),
            key: Some(refund.key.into()),
            payment: refund.payment.clone(),
            amount: refund.amount,
            state: ReversalState::Done,
            is_resumed: false,
        })
    }

    async fn refunds(&self, _: &PaymentId) -> Result<Vec<Reversal>, String> {
        // It keeps no books, and nothing is refunded there behind the seller's back.
        Ok(Vec::new())
    }

    async fn statement(&self, _: Timestamp) -> Result<(Vec<RailCharge>, Vec<Reversal>), String> {
        Err("the simulation rail keeps no books, so there is nothing to compare the ledger with".into())
    }
}
