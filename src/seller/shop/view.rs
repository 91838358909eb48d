//! A session as UCP's checkout and order objects.

use serde_json::{Value, json};

use super::message::Message;
use super::pricing::{Delivery, Line};
use super::session::{Session, State};
use super::visit::Visit;
use crate::jose::json::{Object, canonical, members, without_nulls};
use crate::money::Money;
use crate::rail::{ReversalKind, ReversalState};
use crate::seller::{Refusal, Seller};
use crate::ucp::{Agreement, Capability, Release};

fn line_id(index: usize) -> String {
    format!("line_{}", index + 1)
}

fn line(index: usize, line: &Line) -> Value {
    json!({
        "id": line_id(index),
        "item": without_nulls(json!({"id": line.item, "title": line.title, "price": line.price, "image_url": line.image})),
        "quantity": line.quantity,
        "totals": [{"type": "subtotal", "amount": line.amount()}, {"type": "total", "amount": line.amount()}],
    })
}

impl Session {
    /// What a mandate agrees to. A change in any of it voids the mandate.
    pub(super) fn terms(&self, release: Release) -> Object {
        members(json!({
            "id": self.id,
            "currency": self.priced.currency,
            "line_items": self.priced.lines.iter().enumerate().map(|(index, each)| line(index, each)).collect::<Value>(),
            "totals": self.totals(),
            "fulfillment": self.priced.options.as_ref().map(|options| json!({"methods": [self.method(options, release)]})),
        }))
    }

    pub(super) fn totals(&self) -> Value {
        let priced = &self.priced;
        let total = match priced
            .tax
            .filter(|_| priced.tax_is_included)
            .and_then(|tax| Money::new(tax, priced.currency).ok())
        {
            Some(tax) => format!("Total, including {tax} of tax"),
            None => "Total".into(),
        };
        let entries = [
            ("subtotal", "Subtotal", Some(priced.subtotal().cast_signed())),
            ("discount", "Discount", priced.discount.as_ref().map(|(_, amount)| -amount.cast_signed())),
            (
                "fulfillment",
                "Shipping",
                priced.delivery.as_ref().map(|delivery| delivery.price.cast_signed()),
            ),
            ("tax", "Tax", priced.tax.filter(|_| !priced.tax_is_included).map(u64::cast_signed)),
            ("rounding", "Rounding", priced.rounding.map(|less| -less.cast_signed())),
            ("total", &total, Some(priced.total().cast_signed())),
        ];
        entries
            .into_iter()
            .filter_map(|(kind, text, amount)| {
                Some(json!({"type": kind, "display_text": text, "amount": amount?}))
            })
            .collect()
    }

    fn method(&self, options: &[Delivery], release: Release) -> Value {
        let lines: Vec<_> = (0..self.priced.lines.len()).map(line_id).collect();
        let option = |option: &Delivery| json!({"id": option.id, "title": option.title, "totals": [{"type": "total", "amount": option.price}]});
        let group = without_nulls(json!({
            "id": "group_1",
            "line_item_ids": lines,
            "options": options.iter().map(option).collect::<Value>(),
            "selected_option_id": self.priced.delivery.as_ref().map(|delivery| &delivery.id),
        }));
        let destination = self.cart.destination.as_ref().map(|destination| {
            let mut destination = json!(destination);
            destination["type"] = json!(release.destination_type());
            without_nulls(destination)
        });
        without_nulls(json!({
            "id": "shipping_1",
            "type": "shipping",
            "line_item_ids": lines,
            "selected_destination_id": destination.as_ref().map(|destination| &destination["id"]),
            "destinations": destination.as_slice(),
            "groups": (!options.is_empty()).then_some([group]),
        }))
    }

    pub fn buyer(&self) -> Option<Value> {
        self.cart.buyer.as_ref().map(|buyer| without_nulls(json!(buyer)))
    }

    pub fn tax(&self) -> Option<u64> {
        self.priced.tax
    }
}

impl Seller {
    fn permalink(&self, session: &Session) -> String {
        format!("{}/shop/order/{}", self.config.public_url, session.order_page.reveal())
    }

    /// The checkout without `ap2`. `outcome` is a message about this one call.
    pub(super) fn checkout_body(&self, session: &Session, visit: &Visit, outcome: Option<Value>) -> Value {
        let (Visit { agreement, .. }, priced, config) = (visit, &session.priced, &self.config);
        let state = session.state_at(self.clock.now());
        let mut messages: Vec<_> =
            outcome.into_iter().chain(priced.messages.iter().map(Message::wire)).collect();
        let has_a_way = session.is_locked
            || agreement.has(Capability::Ap2)
            || visit.cap_without_ap2.is_some_and(|cap| priced.total() <= cap.minor());
        if state == State::Open && !has_a_way {
            let allowed = visit.cap_without_ap2.map_or("nothing".into(), |cap| format!("at most {cap}"));
            let why = format!(
                "Without AP2 mandates this platform may buy {allowed}, and the shop's and the platform's profiles do not both offer AP2."
            );
            messages.push(json!({"type": "error", "code": "mandate_required", "severity": "requires_buyer_review", "content": why}));
        }
        let status = match state {
            State::Open if priced.first_error().is_some() => "incomplete",
            State::Open if messages.iter().any(|message| message["severity"] == "requires_buyer_review") => {
                "requires_escalation"
            }
            State::Open => "ready_for_complete",
            State::Paying => "complete_in_progress",
            State::Completed => "completed",
            State::Canceled => "canceled",
        };
        let mut ucp = agreement.header(Capability::Checkout);
        ucp["payment_handlers"] = self.payment_handlers(agreement.release);
        let applied = priced
            .discount
            .as_ref()
            .map(|(code, amount)| json!({"code": code, "title": format!("Code {code}"), "amount": amount}));
        let page = || format!("{}/shop/checkout/{}", config.public_url, session.checkout_page.reveal());
        let order = |order: &super::session::Order| json!({"id": session.quote_id.order(), "permalink_url": self.permalink(session), "receipt_jws": order.receipt_jws});
        let mut body = session.terms(agreement.release);
        body.extend(members(json!({
            "ucp": ucp,
            "status": status,
            "merchant": {"id": config.merchant.id, "name": config.merchant.name, "website": config.public_url},
            "buyer": session.buyer(),
            "discounts": (!session.cart.codes.is_empty()).then(|| json!({"codes": session.cart.codes, "applied": applied.as_slice()})),
            "messages": (!messages.is_empty()).then_some(messages),
            "links": config.links,
            "expires_at": format!("{:.0}", session.expires_at),
            "continue_url": matches!(state, State::Open | State::Paying).then(page),
            "order": session.order.as_ref().map(order),
        })));
        without_nulls(body.into())
    }

    /// The checkout, signed in both of AP2's forms where that extension applies.
    pub(super) fn checkout_view(
        &self,
        session: &Session,
        visit: &Visit,
        outcome: Option<Value>,
    ) -> Result<Value, Refusal> {
        let mut receipts =
            members(session.order.as_ref().map(|order| order.ap2_receipts.clone()).unwrap_or_default());
        for name in ["checkout_receipt", "payment_receipt"] {
            receipts.extend(
                outcome
                    .as_ref()
                    .and_then(|message| message["refusal"]["error"].get(name))
                    .map(|receipt| (name.into(), receipt.clone())),
            );
        }
        let mut body = self.checkout_body(session, visit, outcome);
        if session.is_locked || visit.agreement.has(Capability::Ap2) || !receipts.is_empty() {
            let instance = self.instance();
            body["ap2"] = json!({"merchant_authorization": instance.key.detached(&canonical(&body)?)?});
            receipts.insert("checkout_jwt".into(), instance.key.token("JWT", &body)?.into());
            receipts.extend(members(body["ap2"].take()));
            body["ap2"] = receipts.into();
        }
        Ok(body)
    }

    /// `None` until the session is completed.
    pub fn order_view(&self, session: &Session, release: Release) -> Option<Value> {
        let (order, lines) = (session.order.as_ref()?, || session.priced.lines.iter().enumerate());
        let everything: Value =
            lines().map(|(index, line)| json!({"id": line_id(index), "quantity": line.quantity})).collect();
        let order_line = |(index, each): (usize, &Line)| {
            let (mut line, is_shipped) = (line(index, each), order.shipment.is_some());
            line["quantity"] =
                json!({"total": each.quantity, "fulfilled": if is_shipped { each.quantity } else { 0 }});
            line["status"] = json!(if is_shipped { "fulfilled" } else { "processing" });
            line
        };
        let expectation = session.priced.delivery.as_ref().zip(session.cart.destination.as_ref()).map(|(delivery, destination)| {
            let destination = without_nulls(json!(destination));
            json!({"id": delivery.id, "line_items": everything, "method_type": "shipping", "destination": destination, "description": delivery.title})
        });
        let event = order.shipment.as_ref().map(|shipment| {
            let mut event = members(json!({"id": "shipment_1", "type": "shipped", "line_items": everything}));
            event.extend(members(without_nulls(json!(shipment))));
            event
        });
        let adjustments = order.reversals.iter().filter(|(_, reversal)| reversal.kind != ReversalKind::Inquiry).map(|(at, reversal)| {
            let status = match reversal.state {
                ReversalState::Pending => "pending",
                ReversalState::Done => "completed",
                ReversalState::Void => "failed",
            };
            let kind = if reversal.kind == ReversalKind::Refund { "refund" } else { "dispute" };
            let totals = json!([{"type": "total", "amount": -reversal.amount.minor().cast_signed()}]);
            json!({"id": reversal.id, "type": kind, "occurred_at": at, "status": status, "totals": totals})
        });
        Some(json!({
            "ucp": Agreement { release, active: vec![Capability::Order] }.header(Capability::Order),
            "id": session.quote_id.order(),
            "checkout_id": session.id,
            "permalink_url": self.permalink(session),
            "currency": session.priced.currency,
            "line_items": lines().map(order_line).collect::<Value>(),
            "fulfillment": {"expectations": expectation.as_slice(), "events": event.as_slice()},
            "adjustments": adjustments.collect::<Value>(),
            "totals": session.totals(),
        }))
    }
}
