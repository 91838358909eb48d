//! Staff actions on an order, such as shipping, canceling and refunding. The console, the API and the command line all
//! call [`Orders::act`].

use serde::Serialize;

use super::Orders;
use super::action_key::ActionKey;
use super::change::{Change, ChangeOrder};
use super::dispute::stage;
use crate::model::{
    Adjustment, AdjustmentName, AdjustmentState, Call, Code, Order, RefundRequest, Refusal, Tracking,
};
use crate::rail::RefundError;

const MAX_ID_BYTES: usize = 255;
const MAX_TEXT_BYTES: usize = 256;
const MAX_NOTE_CHARS: usize = 1000;
const MAX_URL_BYTES: usize = 2048;
const MAX_LINES: usize = 500;
/// The idempotency id that is reserved for the refund made when an order is canceled.
const CANCELLATION: &str = "cancellation";

#[derive(Serialize)]
pub(crate) enum Action {
    Change(Change),
    Refund(RefundRequest),
    /// Resends an earlier refund request that the payment processor never answered, identified by its idempotency id.
    /// Never creates a new refund.
    ResendRefund,
    /// Uploads evidence to the order's open dispute at the payment processor, as a draft for a person to submit.
    StageEvidence,
}

/// The result of an action on an order.
pub(crate) struct Acted {
    /// The order as it is after the action, such as a shipment or refund, was applied.
    pub order: Order,
    /// Whether this request performed the action on the order. False if it repeated an earlier request's idempotency
    /// id.
    pub is_new: bool,
    pub refund: Option<Adjustment>,
}

impl Action {
    /// Returns the operation name under which the ledger records this action.
    pub fn operation(&self) -> &'static str {
        match self {
            Self::Change(Change::Ship(..) | Change::Report(_)) => "orders ship",
            Self::Change(Change::Track(..) | Change::TrackWithoutLink(..)) => "orders track",
            Self::Change(Change::Deliver(_)) => "orders deliver",
            Self::Change(Change::Unship(_)) => "orders unship",
            Self::Change(Change::Readdress(_)) => "orders address",
            Self::Change(Change::Note(_)) => "orders note",
            Self::Change(Change::Withdraw(..)) => "withdraw",
            Self::Change(Change::CloseWithdrawals) => "orders close-withdrawal",
            Self::Change(Change::Cancel) => "orders cancel",
            Self::Refund(_) | Self::ResendRefund => "refund",
            Self::StageEvidence => "dispute stage",
        }
    }

    pub fn check(&self, id: &str) -> Result<(), String> {
        let (lines, tracking) = match self {
            Self::Change(Change::Ship(lines, tracking)) => (lines.len(), Some(tracking)),
            Self::Change(Change::Track(_, tracking) | Change::TrackWithoutLink(_, tracking)) => {
                (0, Some(tracking))
            }
            Self::Refund(request) => (request.lines.len(), None),
            _ => (0, None),
        };
        let texts = tracking
            .into_iter()
            .flat_map(|tracking| [&tracking.carrier, &tracking.tracking_number])
            .flatten();
        let url = tracking.and_then(|tracking| tracking.tracking_url.as_ref());
        if matches!(self, Self::Change(Change::Track(_, tracking)) if *tracking == Tracking::default()) {
            Err("it gives no carrier, tracking number or tracking URL".into())
        } else if id.len() > MAX_ID_BYTES || id.contains(char::is_control) {
            Err(format!("its id must be one line of at most {MAX_ID_BYTES} bytes"))
        } else if id == CANCELLATION && matches!(self, Self::Refund(asked) if !asked.is_for_the_rest()) {
            Err(format!("the id {CANCELLATION} is kept for a canceled order's refund"))
        } else if matches!(self, Self::Change(Change::Note(text)) if !(1..=MAX_NOTE_CHARS).contains(&text.trim().chars().count()))
        {
            Err(format!("a note must have between 1 and {MAX_NOTE_CHARS} characters"))
        } else if lines > MAX_LINES {
            Err(format!("it may name {MAX_LINES} lines"))
        } else if texts.into_iter().any(|text| text.len() > MAX_TEXT_BYTES)
            || url.is_some_and(|url| url.as_str().len() > MAX_URL_BYTES)
        {
            Err(format!(
                "a carrier or a tracking number may have {MAX_TEXT_BYTES} bytes, and a URL {MAX_URL_BYTES}"
            ))
        } else {
            Ok(())
        }
    }
}

impl Orders {
    /// Validates and performs an action, such as shipping or refunding, on an order. `name` is the order's number
    /// or any of its ids, `id` is an idempotency key within the order, and `call` identifies who is acting.
    pub async fn act(&self, name: &str, action: &Action, id: &str, call: &Call) -> Result<Acted, Refusal> {
        action
            .check(id)
            .map_err(|why| Code::RequestInvalid.because(format!("Nothing was changed: {why}.")))?;
        // Refunds skip this check. They have their own limit, which allows a failed refund to be made again.
        if matches!(action, Action::Change(change) if !matches!(change, Change::Note(_) | Change::Withdraw(..) | Change::CloseWithdrawals))
            && self.backend.orders().is_some()
            && let Some(super::KeptIn { system, .. }) = self.kept_in(&self.find(name).await?).await?
        {
            let refusal =
                Code::ActionRefused.because(format!("Nothing was changed: this order is kept in {system}."));
            return Err(refusal.remedied("Ship or cancel it there, and it follows here."));
        }
        if matches!(action, Action::Change(Change::Ship(..)))
            && !self.find(name).await?.sale.attempt.details.rail.is_live()
            && self.store.read(|db| db.is_last_sale_live()).await? == Some(true)
        {
            return Err(Code::ActionRefused
                .because("Nothing was changed: this is a test order, for which no money was paid."));
        }
        self.perform(name, action, id, call).await
    }

    pub(super) async fn perform(
        &self,
        name: &str,
        action: &Action,
        id: &str,
        call: &Call,
    ) -> Result<Acted, Refusal> {
        let order = self.find(name).await?;
        let sale = order.sale.clone();
        let call = call.within(&order.sale.attempt.details.call.correlation_id);
        let key = ActionKey::new(id, action);
        let change = |change: &Change| {
            self.store.run(ChangeOrder {
                bookkeeper: self.bookkeeper,
                sale: sale.clone(),
                change: change.clone(),
                key,
                call: call.clone(),
            })
        };
        let (is_new, refund) = match action {
            Action::Change(cancel @ Change::Cancel) => {
                self.refunds.check_rail(&sale).await?;
                (change(cancel).await??, self.refund_canceled(name, &call).await?)
            }
            Action::Change(other) => (change(other).await??, None),
            Action::Refund(request) => {
                let made = self.refunds.refund(&sale, request, id, &call).await?.map_err(refusal)?;
                (order.adjustments.iter().all(|known| known.id != made.id), Some(made))
            }
            Action::ResendRefund => (
                true,
                Some(
                    self.refunds
                        .resend(&sale, &AdjustmentName::asked_for(id), &call)
                        .await?
                        .map_err(refusal)?,
                ),
            ),
            Action::StageEvidence => (stage(self, &order, key, &call).await?, None),
        };
        Ok(Acted { order: self.find(name).await?, is_new, refund })
    }

    /// Refunds whatever remains of a canceled order's payment, and returns the refund, or `None` if nothing remains.
    /// The refund has a fixed idempotency id, so a retry finishes the first attempt instead of refunding twice.
    pub(super) async fn refund_canceled(
        &self,
        name: &str,
        call: &Call,
    ) -> Result<Option<Adjustment>, Refusal> {
        let is_settled = |order: &Order| order.refundable() == 0 && order.unanswered.is_empty();
        let order = self.find(name).await?;
        if is_settled(&order) {
            return Ok(None);
        }
        let the_rest = RefundRequest { retry: true, ..RefundRequest::default() };
        match self.refunds.refund(&order.sale, &the_rest, CANCELLATION, call).await? {
            Ok(made) => Ok(Some(made)),
            // A concurrent refund has already returned the remaining amount.
            Err(_) if is_settled(&self.find(name).await?) => Ok(None),
            Err(error) => {
                let refused = refusal(error);
                Err(refused.code.because(format!(
                    "The order is canceled, and Counterfoil will keep trying its refund. {}",
                    refused.message
                )))
            }
        }
    }
}

pub(super) fn refusal(error: RefundError) -> Refusal {
    match error {
        RefundError::Refused(why) | RefundError::KeyUsedUp(why) => {
            Code::ActionRefused.because(format!("Not refunded: {why}."))
        }
        RefundError::NotTaken(why) => {
            Code::RailUnavailable.because(format!("Not refunded: {why}.")).remedied("Repeat this later.")
        }
        RefundError::Unknown(why) => {
            Code::RefundUnknown.because(format!("The refund's outcome is unknown: {why}."))
        }
    }
}

impl Acted {
    /// Whether the action made a refund that the payment processor accepted but that failed immediately.
    pub fn has_failed(&self) -> bool {
        self.refund.as_ref().is_some_and(|refund| refund.state == AdjustmentState::FailedOrWon)
    }
}
