//! A simulated payment processor, which moves no money.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use counterfoil_verify::money::Money;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::triggers::Trigger;
use super::{
    ChargeRequest, DisputeEvidence, HostedPages, Outcome, Page, PageError, PageState, Priority, Rail,
    RailCharge, RailEvent, Refund, RefundError, Search,
};
use crate::model::id::{AccountId, AttemptId, PaymentId, SellerId};
use crate::model::{
    Adjustment, AdjustmentId, AdjustmentKind, AdjustmentState, Charge, HostedPage, HostedPayment, Payment,
    RailMode, Released, Seller,
};

const SLOW_CHARGE: Duration = Duration::from_secs(6);
/// How long after its payment a chargeback opens, and how long after that it is lost.
const CHARGEBACK_DELAY: Duration = Duration::from_secs(2);
/// Ends the id of a payment whose refunds fail, since the simulation stores no payments.
const REFUNDS_FAIL: &str = "_refund_fails";

#[derive(Default)]
pub(crate) struct Simulation {
    /// Each change to a chargeback that is still to come, with its time.
    chargebacks: Mutex<Vec<(Instant, Adjustment)>>,
}

impl Simulation {
    pub fn payment_id(attempt: &AttemptId) -> PaymentId {
        PaymentId(format!("pi_sim_{}", attempt.as_str().replace('-', "")))
    }

    fn plan_chargeback(&self, charge: &Charge, is_lost: bool) {
        let id = AdjustmentId::Acknowledged(format!("dp_sim_{}", charge.key.as_str().replace('-', "")));
        let change = |state| {
            Adjustment::new(
                AdjustmentKind::Dispute,
                id.clone(),
                None,
                Self::payment_id(&charge.key),
                charge.amount,
                state,
            )
        };
        let opens_at = Instant::now() + CHARGEBACK_DELAY;
        let mut planned = self.chargebacks.lock();
        planned.push((opens_at, change(AdjustmentState::Pending)));
        planned.extend(is_lost.then(|| (opens_at + CHARGEBACK_DELAY, change(AdjustmentState::Done))));
    }
}

/// Simulated hosted payments. The shop serves the payment page itself, and that page reports a payment directly.
#[async_trait]
impl HostedPages for Simulation {
    async fn open_page(
        &self,
        hosted_payment: &HostedPayment,
        seller: &Seller,
        _: &SellerId,
    ) -> Result<HostedPage, PageError> {
        let url = format!("{}/test", hosted_payment.return_url(&seller.public_url)).parse();
        Ok(HostedPage {
            id: hosted_payment.id.to_string(),
            url: url.map_err(|error: url::ParseError| PageError::Failed(error.to_string()))?,
        })
    }

    async fn read_page(&self, _: &HostedPage, _: Priority) -> Result<PageState, String> {
        Ok(PageState::Open)
    }

    async fn paid_pages(&self, _: Timestamp) -> Result<Vec<AttemptId>, String> {
        Ok(Vec::new())
    }

    async fn close_page(&self, _: &HostedPage) -> Result<Released, String> {
        Ok(Released::Nothing)
    }
}

#[async_trait]
impl Rail for Simulation {
    fn mode(&self) -> RailMode {
        RailMode::Simulation
    }

    async fn account(&self) -> Result<Option<AccountId>, String> {
        Ok(None)
    }

    fn chargeable(&self, total: Money) -> Result<Money, String> {
        Ok(total)
    }

    fn prepare(&self, order: &ChargeRequest) -> Result<Charge, String> {
        let id = order.instrument.map_or("", |instrument| &instrument.id);
        Trigger::check_is_not_mistyped(id)?;
        let request = match Trigger::named(id) {
            Some(Trigger::Unaccepted) => {
                return Err("The simulation rail does not take this instrument.".into());
            }
            Some(_) => id.into(),
            None => String::new(),
        };
        Ok(Charge { request, ..Charge::without_request(order.attempt.clone(), order.amount, self.mode()) })
    }

    async fn charge(&self, charge: &Charge) -> Outcome {
        match Trigger::named(&charge.request) {
            Some(Trigger::Timeout(_)) => {
                return Outcome::Unknown { payment: None, why: "a simulated timeout".into(), resend: true };
            }
            Some(Trigger::Slow) => tokio::time::sleep(SLOW_CHARGE).await,
            Some(Trigger::Chargeback { is_lost }) => self.plan_chargeback(charge, is_lost),
            _ => {}
        }
        self.resend(charge).await
    }

    async fn resend(&self, charge: &Charge) -> Outcome {
        let mut id = Self::payment_id(&charge.key);
        match Trigger::named(&charge.request) {
            Some(Trigger::Decline(code) | Trigger::Timeout(Some(code))) => {
                return Outcome::Declined { payment: Some(id), code: code.into() };
            }
            Some(Trigger::RefundFails) => id.0 += REFUNDS_FAIL,
            _ => {}
        }
        Outcome::Paid(Payment {
            network_id: id.to_string(),
            id,
            status: "requires_payment_method".into(),
            was_captured_earlier: false,
        })
    }

    async fn find(
        &self,
        charge: &Charge,
        _: Option<&PaymentId>,
        _: std::ops::RangeInclusive<Timestamp>,
        _: Option<&str>,
    ) -> Result<Search, String> {
        Ok(Search::Found(self.resend(charge).await))
    }

    async fn release(&self, _: &PaymentId) -> Result<bool, String> {
        Ok(true)
    }

    async fn refund(&self, refund: &Refund<'_>) -> Result<Adjustment, RefundError> {
        let id = format!("re_sim_{}", refund.key.replace('-', ""));
        let key = Some(refund.key.into());
        Ok(Adjustment::new(
            AdjustmentKind::Refund,
            AdjustmentId::Acknowledged(id),
            key,
            refund.payment.clone(),
            refund.amount,
            if refund.payment.as_str().ends_with(REFUNDS_FAIL) {
                AdjustmentState::FailedOrWon
            } else {
                AdjustmentState::Done
            },
        ))
    }

    async fn refunds(&self, _: &PaymentId) -> Result<Vec<Adjustment>, String> {
        // The simulation stores no payments, and has no dashboard in which someone else could refund one.
        Ok(Vec::new())
    }

    async fn disputes(&self, _: &PaymentId) -> Result<Vec<Adjustment>, String> {
        Ok(Vec::new())
    }

    fn simulated_chargebacks(&self) -> Vec<Adjustment> {
        self.chargebacks
            .lock()
            .extract_if(.., |(at, _)| *at <= Instant::now())
            .map(|(_, change)| change)
            .collect()
    }

    async fn stage_evidence(&self, _: &str, _: &DisputeEvidence) -> Result<(), String> {
        Err("the simulation rail takes no evidence".into())
    }

    async fn adjustments(
        &self,
        _: AdjustmentKind,
        _: Timestamp,
        _: Option<&str>,
    ) -> Result<Page<Adjustment>, String> {
        Ok(Page { items: Vec::new(), next: None })
    }

    async fn charges(&self, _: Timestamp, _: Option<&str>) -> Result<Page<RailCharge>, String> {
        Err("the simulation rail keeps no books, so there is nothing to compare the ledger with".into())
    }

    async fn expand(&self, _: &str) -> Result<Option<RailEvent>, String> {
        Ok(None)
    }
}
