//! The events that can be appended to the ledger. `contracts/ledger.md` documents each one for the ledger's readers.

use counterfoil_verify::id::{DocumentHash, EntryHash, QuoteHash};
use counterfoil_verify::ledger::{EntryType, timestamp};
use counterfoil_verify::money::Money;
use counterfoil_verify::spiffe::KeyRole;
use jiff::Timestamp;

use super::facts::Facts;
use super::id::{PaymentId, QuoteId};
use super::{
    Adjustment, AdjustmentKind, AdjustmentState, Alert, Attempt, Call, CancelReason, Code, HostedPayment,
    Payment, Refusal, Released, Shipment, ShopOrder, Who,
};

pub(crate) enum Event<'a> {
    Quoted(&'a QuoteFacts),
    Refused(&'a Refusal),
    Authorized {
        attempt: &'a Attempt,
        evidence_hash: DocumentHash,
    },
    PaymentCreated {
        attempt: &'a Attempt,
        payment: &'a Payment,
    },
    Completed {
        attempt: &'a Attempt,
        payment: &'a PaymentId,
        payment_entry: EntryHash,
        receipt_hash: DocumentHash,
    },
    Declined {
        attempt: &'a Attempt,
        payment: Option<&'a PaymentId>,
        code: &'a str,
    },
    Ambiguous {
        attempt: &'a Attempt,
        payment: Option<&'a PaymentId>,
    },
    /// A payment attempt ended without a sale. If it did take a payment, that was refunded in full, and `refunded` has
    /// its id and amount.
    Abandoned {
        attempt: &'a Attempt,
        refunded: Option<(&'a PaymentId, Money)>,
    },
    /// A refund or a dispute has begun or changed state. `was_done` is whether its money had already been returned to
    /// the buyer before this change.
    Adjusted {
        attempt: &'a Attempt,
        adjustment: &'a Adjustment,
        was_done: bool,
    },
    SessionCreated,
    SessionUpdated,
    SessionCanceled,
    HandoffOpened(&'a HostedPayment),
    /// A payment on Stripe's hosted page ended without a sale. The fields are the hosted payment, why it ended, and
    /// what happened to any card authorization.
    HandoffClosed(&'a HostedPayment, CancelReason, &'a Released),
    ShopOrderPlaced(&'a ShopOrder),
    ShopOrderPaid(&'a ShopOrder),
    Replayed,
    /// A parcel was shipped. `parcel` is its number in the order, and `units` is how many units it contains.
    Shipped {
        quote: &'a QuoteId,
        parcel: usize,
        units: u64,
    },
    TrackingCorrected(&'a QuoteId, usize),
    ShipmentUndone {
        quote: &'a QuoteId,
        parcel: usize,
        units: u64,
    },
    AddressCorrected(&'a QuoteId),
    Noted(&'a QuoteId),
    Withdrawn {
        quote: &'a QuoteId,
        units: u64,
    },
    WithdrawalClosed(&'a QuoteId),
    Delivered(&'a QuoteId),
    Canceled(&'a QuoteId),
    Restocked {
        quote: &'a QuoteId,
        units: u64,
    },
    /// Evidence for a dispute was saved at the payment processor. The fields are the purchase's quote
    /// id and the dispute's id.
    EvidenceStaged(&'a QuoteId, &'a str),
    CustomerExported {
        orders: u64,
    },
    StockEntered {
        units: u64,
    },
    StockSet {
        item: &'a str,
        on_hand: u64,
    },
    Erased {
        quote: &'a QuoteId,
        is_sold: bool,
    },
    AlertDismissed(&'a Alert),
    KeyRotated {
        key: KeyRole,
        previous_kid: String,
        kid: String,
    },
    KeyRevoked {
        key: KeyRole,
        kid: &'a str,
    },
    Shed {
        rate_limited: u64,
        overloaded: u64,
    },
    Restored {
        at: Timestamp,
        /// The ledger's public name (origin) as `[before, after]`, if the database restore changed it. Witnesses, the
        /// outside services that cosign the ledger, know it by this name.
        origins: Option<&'a [String; 2]>,
    },
    ClockCorrected {
        previous_at: Timestamp,
    },
}

/// What the ledger records about one price quote that a flight search returned.
pub(crate) struct QuoteFacts {
    pub id: QuoteId,
    pub hash: QuoteHash,
    pub total: Money,
    pub item_id: String,
    pub offer_id: String,
    pub basis: Vec<&'static str>,
    pub provider: &'static str,
}

impl Event<'_> {
    pub fn kind(&self) -> EntryType {
        match self {
            Self::Quoted(_) => EntryType::QuoteCreated,
            Self::Refused(_) => EntryType::RequestRefused,
            Self::Authorized { .. } => EntryType::CheckoutAuthorized,
            Self::PaymentCreated { .. } => EntryType::PaymentIntentCreated,
            Self::Completed { .. } => EntryType::CheckoutCompleted,
            Self::Declined { .. } => EntryType::PaymentDeclined,
            Self::Ambiguous { .. } => EntryType::PaymentAmbiguous,
            Self::Abandoned { .. } => EntryType::PaymentAbandoned,
            Self::Adjusted { adjustment, was_done, .. } => match (adjustment.kind, adjustment.state) {
                (AdjustmentKind::Dispute | AdjustmentKind::Inquiry, _) => EntryType::PaymentDisputed,
                (_, AdjustmentState::Pending) => EntryType::RefundPending,
                (_, AdjustmentState::Done) => EntryType::PaymentRefunded,
                (_, AdjustmentState::FailedOrWon) if *was_done => EntryType::RefundReversed,
                (_, AdjustmentState::FailedOrWon) => EntryType::RefundFailed,
            },
            Self::SessionCreated => EntryType::SessionCreated,
            Self::SessionUpdated => EntryType::SessionUpdated,
            Self::SessionCanceled => EntryType::SessionCanceled,
            Self::HandoffOpened(_) => EntryType::HandoffOpened,
            Self::HandoffClosed(..) => EntryType::HandoffClosed,
            Self::ShopOrderPlaced(_) => EntryType::ShopOrderPlaced,
            Self::ShopOrderPaid(_) => EntryType::ShopOrderPaid,
            Self::Replayed => EntryType::RequestReplayed,
            Self::Shipped { .. } => EntryType::OrderShipped,
            Self::TrackingCorrected(..) => EntryType::TrackingCorrected,
            Self::ShipmentUndone { .. } => EntryType::ShipmentUndone,
            Self::AddressCorrected(_) => EntryType::AddressCorrected,
            Self::Noted(_) => EntryType::OrderNoted,
            Self::Withdrawn { .. } => EntryType::OrderWithdrawn,
            Self::WithdrawalClosed(_) => EntryType::WithdrawalClosed,
            Self::Delivered(_) => EntryType::OrderDelivered,
            Self::Canceled(_) => EntryType::OrderCanceled,
            Self::Restocked { .. } => EntryType::StockReturned,
            Self::EvidenceStaged(..) => EntryType::EvidenceStaged,
            Self::CustomerExported { .. } => EntryType::EvidenceExported,
            Self::StockEntered { .. } => EntryType::StockEntered,
            Self::StockSet { .. } => EntryType::StockSet,
            Self::Erased { .. } => EntryType::EvidenceErased,
            Self::AlertDismissed(_) => EntryType::AlertDismissed,
            Self::KeyRotated { .. } => EntryType::KeyRotated,
            Self::KeyRevoked { .. } => EntryType::KeyRevoked,
            Self::Shed { .. } => EntryType::RequestsShed,
            Self::Restored { .. } => EntryType::StoreRestored,
            Self::ClockCorrected { .. } => EntryType::ClockCorrected,
        }
    }

    pub fn reason(&self) -> Option<Code> {
        match self {
            Self::Refused(refusal) => Some(refusal.code),
            Self::Declined { .. } | Self::Abandoned { refunded: Some(_), .. } => Some(Code::PaymentDeclined),
            Self::Ambiguous { .. } => Some(Code::PaymentAmbiguous),
            Self::Abandoned { .. } => Some(Code::RailUnavailable),
            _ => None,
        }
    }

    /// Returns the id of the quote or checkout that this event is about. `None` for events that have none, or that take
    /// it from their request's context.
    pub fn quote(&self) -> Option<&QuoteId> {
        match self {
            Self::Quoted(quote) => Some(&quote.id),
            Self::Shipped { quote, .. }
            | Self::TrackingCorrected(quote, _)
            | Self::ShipmentUndone { quote, .. }
            | Self::AddressCorrected(quote)
            | Self::Noted(quote)
            | Self::Withdrawn { quote, .. }
            | Self::WithdrawalClosed(quote)
            | Self::Delivered(quote)
            | Self::Canceled(quote)
            | Self::Restocked { quote, .. }
            | Self::EvidenceStaged(quote, _)
            | Self::Erased { quote, .. } => Some(quote),
            Self::Adjusted { attempt, .. } => Some(&attempt.quote_id),
            Self::HandoffOpened(hosted_payment) | Self::HandoffClosed(hosted_payment, ..) => {
                Some(&hosted_payment.quote_id)
            }
            _ => None,
        }
    }

    /// Returns the buyer that this event is listed under. A refund or a dispute belongs to whoever made the purchase.
    pub fn who<'a>(&'a self, call: &'a Call) -> Who<'a> {
        match self {
            Self::Adjusted { attempt, .. } => attempt.details.call.facts.who(),
            _ => call.facts.who(),
        }
    }

    /// Returns the details of this event and of its request, as the canonical JSON (RFC 8785) of a
    /// ledger entry's `facts` object.
    pub fn facts(&self, call: &Call) -> serde_json::Result<String> {
        let mut facts = Facts::of(call, self.who(call));
        self.add_own_facts(call, facts.put_some("reason", self.reason()).put_some("quote_id", self.quote()));
        facts.finish()
    }

    fn add_own_facts(&self, call: &Call, facts: &mut Facts) {
        match *self {
            Self::Quoted(quote) => money(facts, quote.total)
                .put("quote_hash", quote.hash)
                .put("item_id", &quote.item_id)
                .put("offer_id", &quote.offer_id)
                .put("basis", &quote.basis)
                .put("provider", quote.provider),
            Self::Refused(refusal) => {
                let cause = &refusal.details.cause;
                let over_by = call.facts.total().and_then(|total| cause.over_by(total));
                let excess = over_by.map(|excess| format!(" That is {excess} too much.")).unwrap_or_default();
                let minor = |money: Option<Money>| {
                    money
                        .filter(|money| call.facts.currency == Some(money.currency()))
                        .map(|money| money.minor())
                };
                facts
                    .put("step", refusal.step)
                    .put("cause", format!("{}{excess}", cause.sentence))
                    .put_some("constraint", cause.constraint)
                    .put_some("limit", minor(cause.limit))
                    .put_some("spent", minor(cause.spent))
                    .put_some("over_by", minor(over_by))
                    .put_some("item_id", cause.item_id.as_ref())
                    .put_some("first_use", refusal.details.first_use.as_ref())
            }
            Self::Authorized { attempt, evidence_hash } => {
                of_attempt(facts, attempt).put("evidence_hash", evidence_hash)
            }
            Self::PaymentCreated { attempt, payment } => of_attempt(facts, attempt)
                .put("payment_intent", &payment.id)
                .put("payment_status", &payment.status),
            Self::Completed { attempt, payment, payment_entry, receipt_hash } => of_attempt(facts, attempt)
                .put("order_id", attempt.quote_id.order())
                .put("payment_intent", payment)
                .put("payment_entry", payment_entry)
                .put("receipt_hash", receipt_hash)
                .put("outcome", attempt.details.outcome())
                .put("charged", attempt.details.is_charged()),
            Self::Declined { attempt, payment, code } => {
                of_attempt(facts, attempt).put_some("payment_intent", payment).put("decline_code", code)
            }
            Self::Ambiguous { attempt, payment } => {
                of_attempt(facts, attempt).put_some("payment_intent", payment)
            }
            Self::Abandoned { attempt, refunded: None } => of_attempt(facts, attempt),
            Self::Abandoned { attempt, refunded: Some((payment, amount)) } => of_attempt(facts, attempt)
                .put("payment_intent", payment)
                .put("refunded", amount.minor())
                .put("refunded_currency", amount.currency()),
            Self::Adjusted { attempt, adjustment, was_done } => money(facts, adjustment.amount)
                .put("order_id", attempt.quote_id.order())
                .put("payment_intent", &adjustment.payment)
                .put("rail", attempt.details.rail)
                .put("reversal_id", &adjustment.id)
                .put("state", adjustment.state)
                .flag(
                    "won_back",
                    was_done
                        && adjustment.kind == AdjustmentKind::Dispute
                        && adjustment.state == AdjustmentState::FailedOrWon,
                )
                .flag("inquiry", adjustment.kind == AdjustmentKind::Inquiry),
            Self::SessionCreated | Self::SessionUpdated | Self::SessionCanceled | Self::Replayed => facts,
            Self::ShopOrderPlaced(order) | Self::ShopOrderPaid(order) => {
                money(facts, order.total).put("shop_order", &order.number)
            }
            Self::HandoffOpened(hosted_payment) => of_hosted_payment(facts, hosted_payment),
            Self::HandoffClosed(hosted_payment, why, released) => match released {
                Released::Nothing => of_hosted_payment(facts, hosted_payment),
                Released::Canceled(id) => {
                    of_hosted_payment(facts, hosted_payment).put("payment_intent", id).flag("canceled", true)
                }
                Released::CapturedElsewhere(id) => {
                    of_hosted_payment(facts, hosted_payment).put("payment_intent", id).flag("captured", true)
                }
            }
            .put("cause", why),
            Self::Shipped { quote, parcel, units } | Self::ShipmentUndone { quote, parcel, units } => facts
                .put("order_id", quote.order())
                .put("shipment_id", Shipment::id(parcel))
                .put("units", units),
            Self::TrackingCorrected(quote, parcel) => {
                facts.put("order_id", quote.order()).put("shipment_id", Shipment::id(parcel))
            }
            Self::Delivered(quote)
            | Self::Canceled(quote)
            | Self::AddressCorrected(quote)
            | Self::WithdrawalClosed(quote)
            | Self::Noted(quote) => facts.put("order_id", quote.order()),
            Self::Restocked { quote, units } | Self::Withdrawn { quote, units } => {
                facts.put("order_id", quote.order()).put("units", units)
            }
            Self::EvidenceStaged(quote, dispute) => {
                facts.put("order_id", quote.order()).put("reversal_id", dispute)
            }
            Self::CustomerExported { orders } => facts.put("orders", orders),
            Self::StockEntered { units } => facts.put("units", units),
            Self::StockSet { item, on_hand } => facts.put("item_id", item).put("on_hand", on_hand),
            Self::Erased { quote, is_sold } => facts.put_some("order_id", is_sold.then(|| quote.order())),
            Self::AlertDismissed(alert) => facts
                .put("alert_id", &alert.id)
                .put("alert_kind", alert.kind)
                .put_some("order_id", alert.order_id.as_ref())
                .put_some("payment_intent", alert.payment_intent.as_ref()),
            Self::KeyRotated { key, ref previous_kid, ref kid } => {
                facts.put("previous_kid", previous_kid).put("kid", kid).put("key", key)
            }
            Self::KeyRevoked { key, kid } => facts.put("kid", kid).put("key", key),
            Self::Shed { rate_limited, overloaded } => facts
                .put("count", rate_limited + overloaded)
                .put("rate_limited", rate_limited)
                .put("overloaded", overloaded),
            Self::Restored { at, origins } => facts
                .put("restored_at", at)
                .put_some("previous_origin", origins.map(|[old, _]| old))
                .put_some("origin", origins.map(|[_, new]| new)),
            Self::ClockCorrected { previous_at } => facts.put("previous_at", timestamp(previous_at)),
        };
    }
}

fn money(facts: &mut Facts, amount: Money) -> &mut Facts {
    facts.put("amount", amount.minor()).put("currency", amount.currency())
}

/// Adds a payment attempt's id, amount, quote hash and payment mode to a ledger entry's details (`facts`). They come
/// from the attempt, because the current request may be a retry that saw a different version of the checkout.
fn of_attempt<'a>(facts: &'a mut Facts, Attempt { id, details, .. }: &Attempt) -> &'a mut Facts {
    money(facts, details.amount)
        .put("quote_hash", details.quote_hash)
        .put("attempt_id", id)
        .put("rail", details.rail)
}

fn of_hosted_payment<'a>(facts: &'a mut Facts, hosted_payment: &HostedPayment) -> &'a mut Facts {
    money(facts, hosted_payment.amount).put("attempt_id", &hosted_payment.id).put("rail", hosted_payment.rail)
}
