//! Holding, releasing and selling a checkout's stock and discount codes, in step with its payment.

use std::collections::HashMap;

use crate::model::id::{AttemptId, QuoteId};
use crate::model::{
    Attempt, BackendOrder, BackendOrderState, Cart, Code, Decline, Fulfillment, HostedPayment,
    HostedPaymentState, IdempotencyRecord, Offer, Refusal, Sale, SentDetails, Session, SessionState,
    StockLimits, StockReservation, shortage,
};
use crate::payments::Goods;
use crate::store::{Lookup, Result, Tx, Wanted, failed};
use crate::util::clock;

/// Reserves, releases and sells the shop's stock as a payment progresses. It does nothing for a flight purchase, which
/// goes through the same payment code but has no stock.
pub(crate) struct ShopGoods;

impl Goods for ShopGoods {
    fn prefetch_hold(&self, wanted: &mut Wanted, offer: &Offer, limits: &StockLimits) {
        let Fulfillment::Stock(stock) = &offer.fulfillment else { return };
        wanted.add(Lookup::OPEN_VERSION, offer.quote_id.as_str());
        wanted.idempotency_record(stock.key.as_ref());
        wanted.stock(&limits.limits.stock);
        stock.code_counters.iter().for_each(|code| wanted.code_uses(code));
        stock.hosted_payment.iter().for_each(|id| wanted.add(Lookup::HOSTED_PAYMENT, id.as_str()));
        limits.backend_order.iter().for_each(|order| wanted.add(Lookup::BACKEND_ORDER, order.id.as_str()));
    }

    fn prefetch_outcome(&self, wanted: &mut Wanted, attempt: &Attempt) {
        let Fulfillment::Stock(stock) = &attempt.details.fulfillment else { return };
        wanted.add(Lookup::SESSION, attempt.quote_id.as_str());
        wanted.add(Lookup::LIVE_BACKEND_ORDER, attempt.quote_id.as_str());
        stock.hosted_payment.iter().for_each(|id| wanted.add(Lookup::HOSTED_PAYMENT, id.as_str()));
    }

    /// Reserves the stock and the discount codes, marks the idempotency key as used and freezes the checkout for
    /// payment. On a refusal it does none of these.
    fn hold(
        &self,
        tx: &mut Tx,
        offer: &Offer,
        limits: &StockLimits,
    ) -> Result<std::result::Result<(), Refusal>> {
        let Fulfillment::Stock(stock) = &offer.fulfillment else { return Ok(Ok(())) };
        let quote = &offer.quote_id;
        if tx.open_version(quote)? != Some(stock.version) {
            match tx.session(quote)? {
                None => return Ok(Err(Code::CheckoutClosed.because("The checkout has expired."))),
                Some(session) if session.state != SessionState::Open => return Ok(Err(session.closed())),
                Some(session) if session.version == stock.version => {}
                Some(_) => {
                    return Ok(Err(
                        Code::PriceChanged.because("The checkout was changed while it was being completed.")
                    ));
                }
            }
        }
        if let Some(id) = &stock.hosted_payment
            && tx
                .hosted_payment(id)?
                .is_none_or(|hosted_payment| hosted_payment.state != HostedPaymentState::Waiting)
        {
            return Ok(Err(Code::CheckoutClosed.because("That payment has been called off.")));
        }
        match tx.idempotency_record(stock.key.as_ref())? {
            IdempotencyRecord::Unused | IdempotencyRecord::Lapsed => {}
            IdempotencyRecord::OtherRequest => return Ok(Err(Refusal::key_conflict())),
            // The code does not matter: any final refusal is replaced by the key's stored reply.
            _ => return Ok(Err(Code::PriceChanged.because("This key was answered meanwhile."))),
        }
        let units: HashMap<_, _> =
            stock.taken.iter().map(|(item, units)| (item, units.cast_unsigned())).collect();
        for (reading, level) in limits.limits.stock.iter().zip(tx.apply_figures(&limits.limits.stock)?) {
            if let Some(left) = level.left.filter(|left| units.get(&reading.item) > Some(left)) {
                return Ok(Err(Code::OutOfStock
                    .stating(shortage(&reading.item, left))
                    .with(|details| details.cause.item_id = Some(reading.item.clone()))));
            }
        }
        for (counter, most) in &limits.limits.code_uses {
            if tx.code_uses(counter)? >= *most {
                return Ok(Err(Code::PriceChanged.because("A discount code has just been used up.")));
            }
        }
        if let Some(BackendOrder { id, reference, .. }) = &limits.backend_order {
            let Some(backend_order) =
                tx.backend_order(id)?.filter(|stored| stored.state == BackendOrderState::Opening)
            else {
                return Ok(Err(
                    Code::BackendUnavailable.because("The shop's own system was too slow to hold the goods.")
                ));
            };
            tx.save_backend_order(&BackendOrder {
                state: BackendOrderState::Held,
                reference: reference.clone(),
                due_at: None,
                ..backend_order
            })?;
        }
        stock.taken.iter().try_for_each(|(item, units)| tx.take_stock(quote, item, *units))?;
        stock.code_counters.iter().try_for_each(|code| tx.count_code_use(code, 1))?;
        stock.key.iter().try_for_each(|key| tx.remember_attempt(key, quote))?;
        limits.repriced.iter().try_for_each(|session| tx.save_session(session))?;
        tx.mark_paying(quote).map(Ok)
    }

    fn release(&self, tx: &mut Tx, attempt: &Attempt, decline: Option<&Decline>) -> Result<()> {
        let Fulfillment::Stock(stock) = &attempt.details.fulfillment else { return Ok(()) };
        put_back(tx, &attempt.quote_id, stock)?;
        let session = session_of(tx, attempt)?;
        tx.save_session(&Session {
            state: SessionState::Open,
            awaits_cardholder: decline.is_some_and(Decline::needs_authentication),
            ..session
        })
    }

    fn place(&self, tx: &mut Tx, sale: &Sale) -> Result<Option<Session>> {
        let Fulfillment::Stock(stock) = &sale.attempt.details.fulfillment else { return Ok(None) };
        let mut session = session_of(tx, &sale.attempt)?;
        match &stock.hosted_payment {
            Some(id) => adopt_draft(tx, id, &mut session)?,
            None => tx.poll_hosted_payment_at(&session.quote_id, tx.now)?,
        }
        let mut session = session.completed(sale);
        if let Some(order) = session.order.as_mut().filter(|_| sale.attempt.details.is_exercise()) {
            // A test purchase is never shipped, so its goods stay on sale.
            put_back(tx, &session.quote_id, stock)?;
            order.restocked = session.priced.lines.iter().map(|line| line.quantity).collect();
        } else {
            end_hold(tx, &session.quote_id, BackendOrderState::Paid)?;
            tx.count_checkout_end(&session);
        }
        Ok(Some(session))
    }
}

/// Releases the stock and the discount codes that a payment reserved.
fn put_back(tx: &mut Tx, quote: &QuoteId, stock: &StockReservation) -> Result<()> {
    stock.taken.iter().try_for_each(|(item, units)| tx.return_stock(quote, item, *units))?;
    stock.code_counters.iter().try_for_each(|code| tx.count_code_use(code, -1))?;
    end_hold(tx, quote, BackendOrderState::Abandoned)
}

/// Sets the state of the order that reserves this checkout's stock in the merchant's own system, once the payment has
/// succeeded or failed. Also schedules the job that updates that system.
fn end_hold(tx: &mut Tx, quote: &QuoteId, state: BackendOrderState) -> Result<()> {
    let Some(held) = tx.backend_order_of(quote)? else { return Ok(()) };
    let due_at = if state == BackendOrderState::Abandoned {
        clock::after(tx.now, BackendOrder::HEAD_START)
    } else {
        tx.now
    };
    tx.save_backend_order(&BackendOrder { state, due_at: Some(due_at), ..held })
}

/// Copies the edits that a person made on the checkout's web page (the draft) into the checkout, and marks their
/// payment `id` as paid. Called only after payment succeeds, so that a failed payment leaves the agent's cart
/// unchanged.
fn adopt_draft(tx: &mut Tx, id: &AttemptId, session: &mut Session) -> Result<()> {
    let hosted_payment =
        tx.hosted_payment(id)?.ok_or_else(|| failed(format!("the hand-off {id} is missing")))?;
    session.sent_details = Some(SentDetails::new(&session.cart, &hosted_payment.draft));
    session.cart = hosted_payment.draft.without_removed_lines();
    session.priced = hosted_payment.priced.clone();
    session.version += 1;
    tx.save_hosted_payment(&HostedPayment {
        state: HostedPaymentState::Paid,
        draft: Cart::default(),
        ..hosted_payment
    })
}

fn session_of(tx: &mut Tx, Attempt { quote_id, .. }: &Attempt) -> Result<Session> {
    tx.session(quote_id)?.ok_or_else(|| failed(format!("the session of {quote_id} is missing")))
}
