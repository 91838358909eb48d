//! The goods' part in reserving, settling and releasing, so that `payments` need not know what is sold.

use std::collections::HashMap;

use super::{OrderChange, Result, Tx, failed};
use crate::model::id::{AttemptId, QuoteId};
use crate::model::{
    Attempt, BackendOrder, BackendOrderState, Call, Cart, Code, Decline, Event, Fulfillment, HostedPayment,
    HostedPaymentState, IdempotencyRecord, Limits, Refusal, Sale, Session, SessionState, shortage,
};

/// What a reservation must respect, beside its offer.
#[derive(Default)]
pub(crate) struct StockLimits {
    pub limits: Limits,
    /// The session at the terms that were checked, where those are newer than the stored ones.
    pub repriced: Option<Session>,
    /// The order that holds the goods in the merchant's own system.
    pub backend_order: Option<BackendOrder>,
}

impl Tx<'_> {
    /// Takes the stock and the code, marks the key and freezes the session, or does none of those.
    pub fn hold_goods(
        &mut self,
        quote: &QuoteId,
        goods: &Fulfillment,
        hold: &StockLimits,
    ) -> Result<std::result::Result<(), Refusal>> {
        let Fulfillment::Stock(stock) = goods else { return Ok(Ok(())) };
        let session = match self.session(quote)? {
            None => return Ok(Err(Code::CheckoutClosed.because("The checkout has expired."))),
            Some(session) if session.state != SessionState::Open => return Ok(Err(session.closed())),
            Some(session) if session.version == stock.version => hold.repriced.clone().unwrap_or(session),
            Some(_) => {
                return Ok(Err(
                    Code::PriceChanged.because("The checkout was changed while it was being completed.")
                ));
            }
        };
        if let Some(id) = &stock.hosted_payment
            && self
                .hosted_payment(id)?
                .is_none_or(|hosted_payment| hosted_payment.state != HostedPaymentState::Waiting)
        {
            return Ok(Err(Code::CheckoutClosed.because("That payment has been called off.")));
        }
        match self.idempotency_record(stock.key.as_ref())? {
            IdempotencyRecord::Unused | IdempotencyRecord::Lapsed => {}
            IdempotencyRecord::OtherRequest => return Ok(Err(Refusal::key_conflict())),
            // Any final refusal gives way to the answer that the key has.
            _ => return Ok(Err(Code::PriceChanged.because("This key was answered meanwhile."))),
        }
        let units: HashMap<_, _> =
            stock.taken.iter().map(|(item, units)| (item, units.cast_unsigned())).collect();
        for (reading, level) in hold.limits.stock.iter().zip(self.apply_figures(&hold.limits.stock)?) {
            if let Some(left) = level.left.filter(|left| units.get(&reading.item) > Some(left)) {
                return Ok(Err(Code::OutOfStock.because(shortage(&reading.item, left))));
            }
        }
        if let Some((code, most)) = stock.code.as_ref().zip(hold.limits.code_uses)
            && self.code_uses(code)? >= most
        {
            return Ok(Err(Code::PriceChanged.because("The discount code has just been used up.")));
        }
        if let Some(theirs) = stock.customer_code.as_ref().filter(|_| hold.limits.is_code_once_per_customer)
            && self.code_uses(theirs)? > 0
        {
            return Ok(Err(Code::PriceChanged.because("This buyer has just used the discount code.")));
        }
        if let Some(BackendOrder { id, reference, .. }) = &hold.backend_order {
            let Some(backend_order) =
                self.backend_order(id)?.filter(|stored| stored.state == BackendOrderState::Opening)
            else {
                return Ok(Err(
                    Code::BackendUnavailable.because("The shop's own system was too slow to hold the goods.")
                ));
            };
            self.save_backend_order(&BackendOrder {
                state: BackendOrderState::Held,
                reference: reference.clone(),
                due_at: None,
                ..backend_order
            })?;
        }
        stock.taken.iter().try_for_each(|(item, units)| self.take_stock(quote, item, *units))?;
        stock.code.iter().chain(&stock.customer_code).try_for_each(|code| self.count_code_use(code, 1))?;
        stock.key.iter().try_for_each(|key| self.remember(key, quote, None))?;
        self.save_session(&Session { state: SessionState::Paying, ..session }).map(Ok)
    }

    pub fn release_goods(&mut self, attempt: &Attempt, decline: Option<&Decline>) -> Result<()> {
        let Fulfillment::Stock(stock) = &attempt.details.fulfillment else { return Ok(()) };
        stock
            .taken
            .iter()
            .try_for_each(|(item, units)| self.return_stock(&attempt.quote_id, item, *units))?;
        stock.code.iter().chain(&stock.customer_code).try_for_each(|code| self.count_code_use(code, -1))?;
        self.end_hold(&attempt.quote_id, BackendOrderState::CancelOrder)?;
        let session = self.session_of(attempt)?;
        self.save_session(&Session {
            state: SessionState::Open,
            awaits_cardholder: decline.is_some_and(Decline::needs_authentication),
            ..session
        })
    }

    /// Makes the sale an order, and queues the messages that tell of it.
    pub fn place_order(&mut self, sale: &Sale) -> Result<()> {
        let Fulfillment::Stock(stock) = &sale.attempt.details.fulfillment else {
            return self.save_order(OrderChange::Placed, sale, None);
        };
        let mut session = self.session_of(&sale.attempt)?;
        self.end_hold(&session.quote_id, BackendOrderState::Paid)?;
        match &stock.hosted_payment {
            Some(id) => self.adopt_draft(id, &mut session)?,
            None => self.poll_hosted_payment_at(&session.quote_id, self.now)?,
        }
        let session = session.completed(sale);
        if !sale.attempt.details.is_exercise() {
            self.tallies.add_end(&session);
        }
        self.save_order(OrderChange::Placed, sale, Some(session))
    }

    /// Puts back on sale what the order's cancellation or refunds say should be, less what has been put back before.
    pub fn restock(&mut self, call: &Call, session: &mut Session) -> Result<()> {
        let Some(placed) = &session.order else { return Ok(()) };
        let (mut restocked, mut units) = (placed.restocked.clone(), 0);
        restocked.resize(session.priced.lines.len(), 0);
        for (line, before) in session
            .progress(placed.adjustments.iter().map(|(_, adjustment)| adjustment))
            .iter()
            .zip(&mut restocked)
        {
            if let Some(more @ 1..) = line.restocked.checked_sub(*before) {
                self.restock_units(&session.quote_id, line.line.stock_id(), more.into())?;
                (*before, units) = (line.restocked, units + u64::from(more));
            }
        }
        let Some(placed) = session.order.as_mut().filter(|_| units > 0) else { return Ok(()) };
        placed.restocked = restocked;
        self.append(call, &Event::Restocked { quote: &session.quote_id, units }).map(drop)
    }

    /// Only now does a person's draft reach the checkout, so a payment that fails leaves the agent's cart as it was.
    fn adopt_draft(&mut self, id: &AttemptId, session: &mut Session) -> Result<()> {
        let hosted_payment =
            self.hosted_payment(id)?.ok_or_else(|| failed(format!("the hand-off {id} is missing")))?;
        session.sent_details = Some(crate::model::SentDetails::new(&session.cart, &hosted_payment.draft));
        (session.cart, session.priced) =
            (hosted_payment.draft.without_removed_lines(), hosted_payment.priced.clone());
        session.version += 1;
        self.save_hosted_payment(&HostedPayment {
            state: HostedPaymentState::Paid,
            draft: Cart::default(),
            ..hosted_payment
        })
    }

    fn session_of(&mut self, Attempt { quote_id, .. }: &Attempt) -> Result<Session> {
        self.session(quote_id)?.ok_or_else(|| failed(format!("the session of {quote_id} is missing")))
    }
}
