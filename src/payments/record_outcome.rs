//! Recording the outcome of a payment attempt. Only an attempt that is still reserved is changed.

use std::sync::Arc;

use counterfoil_verify::id::{DocumentHash, EntryHash, QuoteHash};
use counterfoil_verify::jose;
use counterfoil_verify::money::{Currency, Money};
use serde::Serialize;

use super::{Goods, OrderKeeper, Payments, lease};
use crate::keys::Instance;
use crate::keys::ReceiptSigner;
use crate::model::id::{CorrelationId, OrderId, PaymentId, QuoteId};
use crate::model::{
    Alert, Ap2Receipts, Attempt, Call, Decline, Event, PayResult, Payment, PaymentSearch, RailMode, Sale,
    SaleProof, Seller,
};
use crate::rail::Outcome;
use crate::store::{self, Command, Lookup, Tx, Wanted};

/// The payment processor's answer about a payment attempt.
pub(super) struct RailAnswer {
    pub outcome: Outcome,
    /// Where to continue the search, if the processor's list of payments has been searched only in part.
    pub search: Option<PaymentSearch>,
}

impl From<Outcome> for RailAnswer {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, search: None }
    }
}

impl Payments {
    /// Records a payment attempt's outcome, and returns the result for the buyer. If the write fails, the attempt stays
    /// reserved, and a buyer's retry or the recovery job resumes it.
    pub(super) async fn record_outcome(
        &self,
        attempt: Attempt,
        RailAnswer { outcome, search }: RailAnswer,
        call: Call,
    ) -> PayResult {
        let stops_selling = matches!(outcome, Outcome::KeyTaken);
        let signer = self.keyring.instance();
        let receipts = ReceiptSigner {
            key: &signer.key,
            issuer: self.seller.public_url.as_str(),
            now: self.clock.now(),
        };
        let Ok((success, failure)) = ap2_receipts(&receipts, &attempt, &outcome) else {
            return PayResult::Pending(None);
        };
        let command = RecordOutcome {
            attempt,
            outcome,
            search,
            call,
            goods: self.goods.clone(),
            orders: self.orders.clone(),
            seller: self.seller.clone(),
            signer,
            success,
            failure,
        };
        let result = self.store.run(command).await.unwrap_or(PayResult::Pending(None));
        if stops_selling {
            // If this fails, a background job reads the restore mark within a second.
            drop(self.store.refresh_restore_mark().await);
        }
        result
    }
}

/// Signs the receipts that AP2, the agent payments protocol, defines for a payment's outcome. Returns (the checkout and
/// payment receipts of a sale, the error receipt of a decline). They are discarded unless this outcome is recorded.
fn ap2_receipts(
    signer: &ReceiptSigner,
    attempt: &Attempt,
    outcome: &Outcome,
) -> Result<(Option<Ap2Receipts>, Option<String>), jose::Error> {
    let Some(cited) = &attempt.details.ap2 else { return Ok((None, None)) };
    let (payment, code) = match outcome {
        Outcome::Paid(payment) => {
            let checkout_receipt = signer.checkout_success(cited.checkout, &attempt.quote_id.order())?;
            let payment_receipt = signer.payment_success(cited.payment, &payment.id, &payment.network_id)?;
            return Ok((Some(Ap2Receipts { checkout_receipt, payment_receipt }), None));
        }
        Outcome::Declined { payment: Some(payment), code } => (payment.as_str(), code),
        Outcome::Declined { payment: None, code } | Outcome::Rejected(code) => (attempt.id.as_str(), code),
        _ => return Ok((None, None)),
    };
    Ok((None, Some(signer.payment_error(cited.payment, payment, "payment_declined", code)?)))
}

struct RecordOutcome {
    attempt: Attempt,
    outcome: Outcome,
    search: Option<PaymentSearch>,
    call: Call,
    goods: Arc<dyn Goods>,
    orders: Arc<dyn OrderKeeper>,
    seller: Arc<Seller>,
    signer: Arc<Instance>,
    success: Option<Ap2Receipts>,
    failure: Option<String>,
}

impl Command for RecordOutcome {
    type Output = PayResult;

    fn prefetch(&self, wanted: &mut Wanted) {
        wanted.add(Lookup::RESUMES, self.attempt.id.as_str());
        if matches!(self.outcome, Outcome::Paid(_)) {
            wanted.next_order_number();
        }
        self.goods.prefetch_outcome(wanted, &self.attempt);
    }

    fn run(&self, tx: &mut Tx) -> store::Result<PayResult> {
        let Some(resumes) = tx.resumes_if_reserved(&self.attempt.id)? else {
            return Ok(tx.attempt(&self.attempt.id)?.into());
        };
        match &self.outcome {
            Outcome::Paid(payment) => self.paid(tx, payment),
            Outcome::Declined { payment, code } => self.declined(tx, payment.as_ref(), code),
            Outcome::NeverMade => self.abandoned(tx, "the rail has no such payment"),
            Outcome::Returned { payment, amount } => self.returned(tx, payment, *amount),
            // A rejection is final only if nobody has resumed the attempt, because a resent request might have
            // succeeded.
            Outcome::Rejected(code) if resumes == 0 => self.declined(tx, None, code),
            Outcome::NotTaken(why) if resumes == 0 => {
                tx.raise_fault(&Alert::rail_refusing(Alert::CHARGES_REFUSED, tx.now, why), 1)?;
                self.abandoned(tx, why)
            }
            Outcome::KeyTaken => {
                let why = format!(
                    "Stripe has an earlier attempt to pay for {}, and the database does not",
                    self.attempt.quote_id
                );
                tx.raise_fault(&Alert::selling_stopped(tx.now, &why), 1)?;
                self.abandoned(tx, &why)
            }
            Outcome::NotTaken(why) | Outcome::Rejected(why) => self.unknown(tx, None, why, resumes),
            Outcome::WrongAmount { payment, why, .. } => self.unknown(tx, Some(payment), why, resumes),
            Outcome::Unknown { payment, why, .. } => self.unknown(tx, payment.as_ref(), why, resumes),
        }
    }
}

/// The claims of the signed sale receipt, `receipt_jws`.
#[derive(Serialize)]
struct Receipt<'a> {
    amount: u64,
    audit_hash: EntryHash,
    correlation_id: &'a CorrelationId,
    currency: Currency,
    iat: i64,
    iss: &'a str,
    jti: OrderId,
    livemode: bool,
    merchant_id: &'a str,
    payment_intent: &'a PaymentId,
    quote_hash: QuoteHash,
    quote_id: &'a QuoteId,
    rail: RailMode,
}

impl RecordOutcome {
    /// Records a successful payment: writes two ledger entries, signs the sale receipt and places the order.
    ///
    /// The receipt cites the first entry and the second entry cites the receipt, so the receipt must be signed inside
    /// the transaction.
    fn paid(&self, tx: &mut Tx, payment: &Payment) -> store::Result<PayResult> {
        let Self { attempt, call, seller, .. } = self;
        tx.check_signer(&self.signer)?;
        let payment_entry = tx.append(call, &Event::PaymentCreated { attempt, payment })?;
        let receipt = Receipt {
            amount: attempt.details.amount.minor(),
            audit_hash: payment_entry,
            correlation_id: &call.correlation_id,
            currency: attempt.details.amount.currency(),
            iat: tx.now.as_second(),
            iss: seller.public_url.as_str(),
            jti: attempt.quote_id.order(),
            livemode: attempt.details.rail.is_live(),
            merchant_id: &seller.id,
            payment_intent: &payment.id,
            quote_hash: attempt.details.quote_hash,
            quote_id: &attempt.quote_id,
            rail: attempt.details.rail,
        };
        let receipt_jws = self.signer.key.token(counterfoil_verify::receipt::TYPE, &receipt)?;
        let receipt_hash = DocumentHash::of(&receipt_jws);
        let proof = SaleProof {
            completion_entry: tx.append(
                call,
                &Event::Completed { attempt, payment: &payment.id, payment_entry, receipt_hash },
            )?,
            payment: payment.id.clone(),
            payment_status: payment.status.clone(),
            ap2: self.success.clone(),
            request_id: call.request_id.clone(),
            correlation_id: call.correlation_id.clone(),
            signed_by: seller.attribution(&self.signer.document.spiffe_id),
            receipt_jws,
            payment_entry,
        };
        tx.mark_paid(attempt, &proof)?;
        if attempt.details.is_charged() {
            tx.clear_fault(Alert::CHARGES_REFUSED)?;
        }
        let sale = Sale { attempt: attempt.clone(), proof: proof.into() };
        let session = self.goods.place(tx, &sale)?;
        self.orders.order_placed(tx, &sale, session).map(|()| PayResult::Paid(sale))
    }

    fn declined(&self, tx: &mut Tx, payment: Option<&PaymentId>, code: &str) -> store::Result<PayResult> {
        let attempt = &self.attempt;
        let decline = Decline { code: code.into(), payment_receipt: self.failure.clone() };
        self.goods.release(tx, attempt, Some(&decline))?;
        tx.mark_unpaid(attempt, payment, Some(&decline))?;
        Ok(PayResult::Declined(
            decline,
            Some(tx.append(&self.call, &Event::Declined { attempt, payment, code })?),
        ))
    }

    fn abandoned(&self, tx: &mut Tx, why: &str) -> store::Result<PayResult> {
        let attempt = &self.attempt;
        tracing::error!(attempt = %attempt.id, why, "the rail did not take a payment");
        self.goods.release(tx, attempt, None)?;
        tx.mark_unpaid(attempt, None, None)?;
        Ok(PayResult::NotTaken(Some(tx.append(&self.call, &Event::Abandoned { attempt, refunded: None })?)))
    }

    /// Records a payment that was fully refunded before it became an order. The buyer sees a decline, which is final,
    /// so that repeating the request does not charge again.
    fn returned(&self, tx: &mut Tx, payment: &PaymentId, amount: Money) -> store::Result<PayResult> {
        let attempt = &self.attempt;
        let decline = Decline { code: "refunded_by_merchant".into(), payment_receipt: None };
        self.goods.release(tx, attempt, Some(&decline))?;
        tx.mark_unpaid(attempt, Some(payment), Some(&decline))?;
        Ok(PayResult::Declined(
            decline,
            Some(tx.append(&self.call, &Event::Abandoned { attempt, refunded: Some((payment, amount)) })?),
        ))
    }

    fn unknown(
        &self,
        tx: &mut Tx,
        payment: Option<&PaymentId>,
        why: &str,
        resumes: u64,
    ) -> store::Result<PayResult> {
        let attempt = &self.attempt;
        tracing::warn!(attempt = %attempt.id, why, "a payment's outcome is unknown");
        let rest = lease::rest(tx.now, &attempt.id, resumes);
        tx.note_unsettled(&attempt.id, payment, why, self.search.clone())?;
        tx.lease_attempt(&attempt.id, &rest)?;
        Ok(PayResult::Pending(Some(tx.append(&self.call, &Event::Ambiguous { attempt, payment })?)))
    }
}
