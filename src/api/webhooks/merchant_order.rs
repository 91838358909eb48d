//! The JSON form of an order that the merchant's own system gets, by webhook or from the admin API.

use counterfoil_verify::ledger::timestamp;
use counterfoil_verify::money::Currency;
use jiff::Timestamp;
use serde::Serialize;

use crate::api::flights::Purchased;
use crate::api::ucp::{OrderView, Release};
use crate::model::id::{OrderId, PaymentId, QuoteId};
use crate::model::{
    Adjustment, AdjustmentKind, AdjustmentState, LineUnits, Note, Order, OrderEvent, OrderState, Person,
    RailMode, TaxAtRate, tax_by_rate,
};
use crate::orders::Acted;
use crate::util::base_url::BaseUrl;

/// An order as JSON for the merchant, used by the order webhook, the admin API and the `orders show` command.
#[derive(Serialize)]
pub(crate) struct MerchantOrder<'a> {
    amount: u64,
    at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    buyer: Option<&'a Person>,
    currency: Currency,
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<OrderEvent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    flight: Option<Purchased<'a>>,
    livemode: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    notes: &'a [Note],
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<OrderView<'a>>,
    order_id: OrderId,
    #[serde(skip_serializing_if = "Option::is_none")]
    order_number: Option<u64>,
    payment_intent: &'a PaymentId,
    quote_id: &'a QuoteId,
    rail: RailMode,
    receipt_jws: &'a str,
    #[serde(rename = "reversals")]
    adjustments: Vec<AdjustmentView<'a>>,
    state: OrderState,
    #[serde(skip_serializing_if = "Option::is_none")]
    tax: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    taxes: Vec<TaxAtRate>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    withdrawals: Vec<WithdrawalView<'a>>,
}

#[derive(Serialize)]
struct WithdrawalView<'a> {
    at: String,
    closed: bool,
    lines: &'a [crate::model::LineUnits],
    name: &'a str,
}

#[derive(Serialize)]
struct AdjustmentView<'a> {
    amount: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    due_by: Option<Timestamp>,
    id: &'a str,
    kind: AdjustmentKind,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    lines: &'a [LineUnits],
    state: AdjustmentState,
    tax: u64,
}

impl<'a> AdjustmentView<'a> {
    fn of(each: &'a Adjustment, order: &Order) -> Self {
        let Adjustment { id, kind, state, due_by, purpose, amount, .. } = each;
        let tax = order.portions_of(each).iter().map(|portion| portion.tax).sum();
        Self {
            amount: amount.minor(),
            due_by: *due_by,
            id: id.as_str(),
            kind: *kind,
            lines: &purpose.lines,
            state: *state,
            tax,
        }
    }
}

/// The reply to an action on an order: the updated order, whether the action changed it, and any refund made.
#[derive(Serialize)]
pub(crate) struct ActedOn<'a> {
    changed: bool,
    #[serde(flatten)]
    order: MerchantOrder<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    refund: Option<AdjustmentView<'a>>,
}

impl<'a> MerchantOrder<'a> {
    pub fn after(self, Acted { order, is_new, refund }: &'a Acted) -> ActedOn<'a> {
        ActedOn {
            changed: *is_new,
            order: self,
            refund: refund.as_ref().map(|refund| AdjustmentView::of(refund, order)),
        }
    }

    pub fn of(
        order @ Order { sale, session, adjustments, .. }: &'a Order,
        event: Option<OrderEvent>,
        url: &BaseUrl,
    ) -> Self {
        let session = session.as_ref();
        let rail = sale.attempt.details.rail;
        Self {
            amount: sale.amount().minor(),
            at: timestamp(sale.attempt.at),
            buyer: session.and_then(|session| session.cart.buyer.as_ref()),
            currency: sale.amount().currency(),
            event,
            flight: session.is_none().then(|| Purchased::of(sale)),
            livemode: rail.is_live(),
            order: session.and_then(|session| OrderView::of(session, Release::LATEST, url)),
            notes: order.placed().map_or(&[], |placed| &placed.notes),
            withdrawals: order
                .withdrawals()
                .iter()
                .map(|each| WithdrawalView {
                    at: timestamp(each.at),
                    closed: each.is_closed,
                    lines: &each.lines,
                    name: &each.name,
                })
                .collect(),
            order_id: sale.order_id(),
            order_number: order.number,
            payment_intent: &sale.proof.payment,
            quote_id: &sale.attempt.quote_id,
            rail,
            receipt_jws: &sale.proof.receipt_jws,
            adjustments: adjustments.iter().map(|each| AdjustmentView::of(each, order)).collect(),
            state: order.state(),
            tax: session.and_then(|session| session.priced.tax),
            taxes: session.map(|session| tax_by_rate(&session.priced.shares)).unwrap_or_default(),
        }
    }
}
