//! A simulated payment processor, which moves no money.

use async_trait::async_trait;
use counterfoil_verify::money::Money;
use jiff::Timestamp;

use super::{
    ChargeRequest, DisputeEvidence, HostedPages, Outcome, Page, PageError, PageState, Priority, Rail,
    RailCharge, RailEvent, Refund, RefundError, Search,
};
use crate::model::id::{AccountId, AttemptId, PaymentId, SellerId};
use crate::model::{
    Adjustment, AdjustmentId, AdjustmentKind, AdjustmentState, Charge, HostedPage, HostedPayment, Payment,
    RailMode, Released, Seller,
};

/// The payment instrument id that the simulation always declines.
const DECLINE: &str = "sim_decline";
/// The payment instrument id for which the simulated charge times out. The outcome stays unknown until it is retried.
const TIMEOUT: &str = "sim_timeout";
/// The payment instrument id that the simulation declines as needing 3-D Secure.
const AUTHENTICATE: &str = "sim_authenticate";
/// The payment instrument id that the simulation treats as unsupported, so that the purchase is refused before any
/// charge.
const UNACCEPTED: &str = "sim_unaccepted";

pub(crate) struct Simulation;

impl Simulation {
    pub fn payment_id(attempt: &AttemptId) -> PaymentId {
        PaymentId(format!("pi_sim_{}", attempt.as_str().replace('-', "")))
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
        if order.instrument.is_some_and(|instrument| instrument.id == UNACCEPTED) {
            return Err("The simulation rail does not take this instrument.".into());
        }
        let rehearsal = order
            .instrument
            .map(|instrument| instrument.id.as_str())
            .filter(|id| [DECLINE, TIMEOUT, AUTHENTICATE].contains(id));
        let request = rehearsal.unwrap_or_default().into();
        Ok(Charge { request, ..Charge::without_request(order.attempt.clone(), order.amount, self.mode()) })
    }

    async fn charge(&self, charge: &Charge) -> Outcome {
        if charge.request == TIMEOUT {
            return Outcome::Unknown { payment: None, why: "a simulated timeout".into(), resend: true };
        }
        self.resend(charge).await
    }

    async fn resend(&self, charge: &Charge) -> Outcome {
        let id = Self::payment_id(&charge.key);
        match charge.request.as_str() {
            DECLINE => Outcome::Declined { payment: Some(id), code: "generic_decline".into() },
            AUTHENTICATE => Outcome::Declined { payment: Some(id), code: "authentication_required".into() },
            _ => Outcome::Paid(Payment {
                network_id: id.to_string(),
                id,
                status: "requires_payment_method".into(),
                was_captured_earlier: false,
            }),
        }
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
            AdjustmentState::Done,
        ))
    }

    async fn refunds(&self, _: &PaymentId) -> Result<Vec<Adjustment>, String> {
        // The simulation stores no payments, and has no dashboard in which someone else could refund one.
        Ok(Vec::new())
    }

    async fn disputes(&self, _: &PaymentId) -> Result<Vec<Adjustment>, String> {
        Ok(Vec::new())
    }

    async fn stage_evidence(&self, _: &str, _: &DisputeEvidence) -> Result<(), String> {
        Err("the simulation rail has no disputes".into())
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
