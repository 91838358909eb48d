//! Recording what the rail said. Each change is a compare-and-set on a reserved attempt.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};

use super::history::first_use;
use super::offer::Goods;
use super::purchase::Purchase;
use super::{Code, Refusal, Seller, Trail, recovery};
use crate::id::{DocumentHash, PaymentId};
use crate::identity::Instance;
use crate::jose;
use crate::jose::json::{Object, members, without_nulls};
use crate::ledger::EntryType;
use crate::rail::{Mode, Outcome, Payment};
use crate::store::{self, State, Tx};

pub(super) async fn settle(
    seller: &Arc<Seller>,
    purchase: Purchase,
    outcome: Outcome,
    trail: Trail,
) -> Result<Value, Refusal> {
    let (owner, instance) = (seller.clone(), seller.instance());
    // Signed here, since every purchase waits for the writer. They are dropped unless the sale is recorded.
    let ap2 = ap2_receipts(seller, &instance, &purchase, &outcome).map_err(|_| ambiguous())?;
    if matches!(outcome, Outcome::NotTaken(_) | Outcome::Paid(_)) && purchase.terms.amount.minor() > 0 {
        seller.is_rail_refusing.store(matches!(outcome, Outcome::NotTaken(_)), Relaxed);
    }
    let settled = seller.store.write(move |tx| {
        let (state, resumes) = tx.progress(&purchase.id)?;
        if state != State::Reserved {
            return Ok(Err(already_settled(&tx.attempt(&purchase.id)?)));
        }
        let mut books = Books { tx, instance, seller: &owner, purchase: &purchase, trail: &trail };
        Ok(match outcome {
            Outcome::Paid(payment) => Ok(books.paid(&payment, ap2)?),
            Outcome::Declined { payment, code } => Err(books.declined(payment.as_ref(), &code)?),
            Outcome::NeverMade => Err(books.abandoned("the rail has no such payment")?),
            Outcome::Returned { payment, amount } => Err(books.returned(&payment, amount)?),
            Outcome::WrongAmount { payment, why, .. } => Err(books.unknown(Some(&payment), &why)?),
            // Had anyone resumed it meanwhile, that sending might have got through.
            Outcome::Rejected(code) if resumes == 0 => Err(books.declined(None, &code)?),
            Outcome::NotTaken(why) if resumes == 0 => Err(books.abandoned(&why)?),
            Outcome::NotTaken(why) | Outcome::Rejected(why) => Err(books.unknown(None, &why)?),
            Outcome::Unknown { payment, why, .. } => Err(books.unknown(payment.as_ref(), &why)?),
        })
    });
    // The reservation stands, so the purchase is resumed by a repeat or by recovery.
    settled.await.map_err(|_| ambiguous())?
}

fn ap2_receipts(
    seller: &Seller,
    by: &Instance,
    purchase: &Purchase,
    outcome: &Outcome,
) -> Result<Option<Value>, jose::Error> {
    let (Some(cited), Outcome::Paid(payment)) = (&purchase.terms.ap2, outcome) else { return Ok(None) };
    let receipts = seller.receipts(by);
    Ok(Some(json!({
        "checkout_receipt": receipts.checkout_success(cited.checkout, &purchase.quote_id.order())?,
        "payment_receipt": receipts.payment_success(cited.payment, &payment.id, &payment.network_id)?,
    })))
}

pub(super) fn ambiguous() -> Refusal {
    Code::PaymentAmbiguous.because("It is not yet known whether the payment was made.")
}

fn not_charged() -> Refusal {
    Code::RailUnavailable.because("The payment processor did not take the request. It is not your card.")
}

fn decline(outcome: &Value) -> Refusal {
    let code = outcome["decline_code"].as_str().unwrap_or_default();
    Refusal {
        details: members(outcome.clone()).into_iter().collect(),
        ..Code::PaymentDeclined.because(format!("The payment was declined: {code}."))
    }
}

/// The answer to a repeat of an attempt that has ended.
pub(super) fn already_settled(purchase: &Purchase) -> Refusal {
    match (purchase.state, &purchase.outcome) {
        (State::Paid, original) => Code::MandateConsumed
            .because("This purchase has been made already.")
            .with("first_use", first_use(purchase))
            .with("original", original),
        (State::Declined, Some(outcome)) => decline(outcome),
        (State::Abandoned, _) => not_charged(),
        _ => ambiguous(),
    }
}

struct Books<'a, 'tx> {
    tx: &'a mut Tx<'tx>,
    seller: &'a Seller,
    instance: Arc<Instance>,
    purchase: &'a Purchase,
    trail: &'a Trail,
}

impl Books<'_, '_> {
    fn append(&mut self, kind: EntryType, more: Value) -> store::Result<crate::id::EntryHash> {
        let mut facts = self.trail.facts(more);
        facts.extend(members(json!({"attempt_id": self.purchase.id, "rail": self.purchase.terms.rail})));
        self.tx.append(&self.instance, kind, &self.trail.correlation_id, facts)
    }

    fn paid(&mut self, payment: &Payment, ap2: Option<Value>) -> store::Result<Value> {
        let Purchase { id, quote_id, terms, .. } = self.purchase;
        let (config, order_id) = (&self.seller.config, quote_id.order());
        let audit_hash = self.append(
            EntryType::PaymentIntentCreated,
            json!({"payment_intent": payment.id, "payment_status": payment.status}),
        )?;
        let receipt = self.instance.key.token(
            "receipt+jwt",
            &json!({
                "iss": config.public_url,
                "jti": order_id,
                "iat": self.tx.now.as_second(),
                "merchant_id": config.merchant.id,
                "quote_id": quote_id,
                "quote_hash": terms.quote_hash,
                "amount": terms.amount.minor(),
                "currency": terms.amount.currency(),
                "correlation_id": self.trail.correlation_id,
                "payment_intent": payment.id,
                "rail": terms.rail,
                "livemode": terms.rail.is_live(),
                "audit_hash": audit_hash,
            }),
        )?;
        let (charged, outcome) = match (terms.amount.minor(), terms.rail) {
            (0, _) => (false, "free"),
            (_, Mode::Simulation) => (false, "simulated"),
            _ => (true, "captured"),
        };
        let completion_hash = self.append(
            EntryType::CheckoutCompleted,
            json!({
                "order_id": order_id,
                "payment_intent": payment.id,
                "payment_entry": audit_hash,
                "receipt_hash": DocumentHash::of(&receipt),
                "outcome": outcome,
                "charged": charged,
            }),
        )?;
        let hashes = json!({"quote_hash": terms.quote_hash, "audit_hash": audit_hash, "completion_hash": completion_hash});
        let mut reply = without_nulls(json!({
            "correlation_id": self.trail.correlation_id,
            "request_id": self.trail.request_id,
            "order_id": order_id,
            "payment_intent": {"source": terms.rail, "id": payment.id, "status": payment.status, "idempotency_key": id},
            "settlement": {"rail": terms.rail, "outcome": outcome, "payment_status": payment.status, "charged": charged},
            "receipt_jws": receipt,
            "ap2": ap2,
        }));
        reply["checkout"] = self.summary().into();
        reply["evidence"] = self.seller.evidence(&self.instance, hashes).into();
        self.tx.close_attempt(id, State::Paid, Some(&payment.id), &reply)?;
        let session = match &terms.goods {
            Goods::Basket(basket) => Some(basket.settle(self.tx, quote_id, &reply)?),
            Goods::Flight(_) => None,
        };
        self.seller.announce(self.tx, "order.created", self.purchase, &reply, session.as_ref())?;
        Ok(reply)
    }

    fn summary(&self) -> Object {
        let Purchase { quote_id, terms, .. } = self.purchase;
        let mut summary = members(json!({
            "quote_id": quote_id,
            "quote_hash": terms.quote_hash,
            "merchant_id": self.seller.config.merchant.id,
            "currency": terms.amount.currency(),
            "amount": terms.amount.minor(),
        }));
        if let Goods::Flight(flight) = &terms.goods {
            summary.extend(members(
                json!({"offer_id": flight.offer_id, "basis": flight.basis, "itinerary": flight.itinerary}),
            ));
        }
        summary
    }

    fn declined(&mut self, payment: Option<&PaymentId>, code: &str) -> store::Result<Refusal> {
        let payment_name = payment.map_or(self.purchase.id.as_str(), PaymentId::as_str);
        let cited = self.purchase.terms.ap2.as_ref();
        let receipt = cited.map(|cited| {
            self.seller.receipts(&self.instance).payment_error(
                cited.payment,
                payment_name,
                "payment_declined",
                code,
            )
        });
        let outcome = without_nulls(json!({"decline_code": code, "payment_receipt": receipt.transpose()?}));
        self.release(State::Declined, payment, &outcome)?;
        self.refuse(
            EntryType::PaymentDeclined,
            decline(&outcome),
            json!({"payment_intent": payment, "decline_code": code}),
        )
    }

    fn abandoned(&mut self, why: &str) -> store::Result<Refusal> {
        tracing::error!(attempt = %self.purchase.id, why, "the rail did not take a payment");
        self.release(State::Abandoned, None, &Value::Null)?;
        self.refuse(EntryType::PaymentAbandoned, not_charged(), Value::Null)
    }

    fn returned(&mut self, payment: &PaymentId, amount: crate::money::Money) -> store::Result<Refusal> {
        self.release(State::Abandoned, Some(payment), &Value::Null)?;
        let facts = json!({"payment_intent": payment, "refunded": amount.minor(), "refunded_currency": amount.currency()});
        self.refuse(EntryType::PaymentAbandoned, not_charged(), facts)
    }

    fn unknown(&mut self, payment: Option<&PaymentId>, why: &str) -> store::Result<Refusal> {
        tracing::warn!(attempt = %self.purchase.id, why, "a payment's outcome is unknown");
        let rest = recovery::rest(self.tx.now, self.purchase);
        self.tx.note_outcome(&self.purchase.id, &json!({"why": why}))?;
        self.tx.lease_attempt(&self.purchase.id, &rest, payment)?;
        self.refuse(EntryType::PaymentAmbiguous, ambiguous(), json!({"payment_intent": payment}))
    }

    fn release(&mut self, state: State, payment: Option<&PaymentId>, outcome: &Value) -> store::Result<()> {
        if let Goods::Basket(basket) = &self.purchase.terms.goods {
            basket.release(self.tx, &self.purchase.quote_id)?;
        }
        self.tx.release_mandates(&self.purchase.id, &self.purchase.terms.mandates)?;
        self.tx.close_attempt(&self.purchase.id, state, payment, outcome)
    }

    fn refuse(&mut self, kind: EntryType, refusal: Refusal, more: Value) -> store::Result<Refusal> {
        let mut more = members(more);
        more.insert("reason".into(), refusal.code.rule().name.into());
        Ok(Refusal { audit_hash: Some(self.append(kind, more.into())?), ..refusal })
    }
}
