//! Reserving a purchase: storing the payment attempt and its evidence before the payment processor is called.

use std::sync::Arc;

use counterfoil_verify::ap2::Usage;
use counterfoil_verify::evidence::PurchaseEvidence;
use counterfoil_verify::id::{DocumentHash, MandateId};

use super::Goods;
use super::lease::Leaseholder;
use crate::authorize::{Approval, Approved, History, Repeat, check_9_unspent};
use crate::model::id::AccountId;
use crate::model::{
    Attempt, AttemptDetails, Call, Charge, Event, Grant, IdempotencyKey, Refusal, StockLimits,
};
use crate::store::{self, Command, Lookup, NewAttempt, StoredText, Tx, Wanted};

/// A store command that checks the spending limits again, holds the goods, and stores a new payment attempt.
pub(super) struct Reserve {
    approved: Approved,
    goods: Arc<dyn Goods>,
    limits: StockLimits,
    holder: Leaseholder,
    details: Arc<AttemptDetails>,
    /// `details` as JSON, made beforehand to keep that work off the writer.
    terms: String,
    evidence: EncodedEvidence,
}

struct EncodedEvidence {
    hash: DocumentHash,
    text: StoredText,
}

/// The result of reserving a purchase, which holds its goods and stores a payment attempt before it is charged.
pub(super) enum Reserved {
    /// A new payment attempt was stored. The `Charge` is the request to send to the payment processor.
    New(Attempt, Box<Charge>),
    /// Another request has already stored an attempt at the same purchase.
    Repeat(Box<Repeat>),
}

impl Reserve {
    pub fn new(
        approved: Approved,
        goods: Arc<dyn Goods>,
        limits: StockLimits,
        holder: Leaseholder,
        account: Option<AccountId>,
        call: &Call,
    ) -> store::Result<Self> {
        let Approval { offer, grant, charge, usage, .. } = &*approved;
        // Both mandates of an AP2 pair can come from one root token, so an id can appear twice.
        let mut mandates: Vec<_> = grant.allowances.iter().map(|allowance| allowance.id.clone()).collect();
        mandates.sort();
        mandates.dedup();
        mandates.extend(quotas(grant, false));
        let details = AttemptDetails {
            call: call.clone(),
            repeat_key: grant.repeat_key,
            instrument_hash: AttemptDetails::hash_instrument(grant, offer),
            amount: offer.total(),
            rail: charge.mode,
            account,
            quote_hash: offer.checkout.quote_hash(),
            ap2: grant.ap2.clone(),
            fulfillment: offer.fulfillment.clone(),
            mandates,
        };
        Ok(Self {
            evidence: evidence(&approved, usage, StoredText::of)?,
            terms: serde_json::to_string(&details).map_err(store::failed)?,
            details: details.into(),
            approved,
            goods,
            limits,
            holder,
        })
    }
}

impl Command for Reserve {
    type Output = Result<Reserved, Refusal>;

    fn prefetch(&self, wanted: &mut Wanted) {
        let Approval { offer, grant, has_earlier_attempts, .. } = &*self.approved;
        History::prefetch(wanted, &offer.quote_id, grant);
        if *has_earlier_attempts {
            wanted.add(Lookup::ATTEMPTS, offer.quote_id.as_str());
        }
        self.goods.prefetch_hold(wanted, offer, &self.limits);
    }

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let Approval { offer, grant, charge, .. } = &*self.approved;
        let quote = &offer.quote_id;
        let history = History::read(tx, quote, grant)?;
        if let Some(earlier) = history.repeat(grant, offer) {
            return Ok(Ok(Reserved::Repeat(earlier)));
        }
        if let Err(refusal) = check_9_unspent(&history, grant, offer, tx.now) {
            return Ok(Err(refusal));
        }
        if let Err(refusal) = self.goods.hold(tx, offer, &self.limits)? {
            return Ok(Err(refusal));
        }
        history.settled(grant).try_for_each(|(mandate, settled)| tx.keep_spending(mandate, settled))?;
        // The evidence states each mandate's earlier spending, which another purchase may have changed since the checks
        // ran. Such evidence is stored uncompressed, since compressing would hold up the writer.
        let usage = history.usage(grant);
        let revised = (usage != self.approved.usage)
            .then(|| evidence(&self.approved, &usage, |text, _| Ok(StoredText::Plain(text))))
            .transpose()?;
        let evidence = revised.as_ref().unwrap_or(&self.evidence);

        // The idempotency key is the quote id and the attempt's number. If a restore has lost an attempt, the number is
        // reused, and the payment processor refuses the key instead of charging twice.
        let number = history.attempt_count + 1;
        let charge = Charge { quote_key: Some(format!("{quote}-{number}")), ..charge.clone() };
        let attempt = Attempt {
            id: charge.key.clone(),
            quote_id: offer.quote_id.clone(),
            at: tx.now,
            details: self.details.clone(),
        };
        tx.append(
            &self.details.call,
            &Event::Authorized { attempt: &attempt, evidence_hash: evidence.hash },
        )?;
        let counted_against: Vec<_> =
            self.details.mandates.iter().cloned().chain(quotas(grant, true)).collect();
        let lease = self.holder.lease(tx.now);
        tx.add_attempt(&NewAttempt {
            attempt: &attempt,
            terms: &self.terms,
            charge: &charge,
            lease: &lease,
            counted_against: &counted_against,
            evidence: &evidence.text,
        })?;
        Ok(Ok(Reserved::New(attempt, charge.into())))
    }
}

fn quotas(grant: &Grant, survives_decline: bool) -> impl Iterator<Item = MandateId> {
    grant
        .quotas
        .iter()
        .filter(move |quota| quota.survives_decline == survives_decline)
        .map(|quota| quota.id.clone())
}

fn evidence(
    approval: &Approval,
    earlier_usage: &[(MandateId, Usage)],
    encode: fn(String, &str) -> store::Result<StoredText>,
) -> store::Result<EncodedEvidence> {
    let Approval { grant, authorized, merchant, offer, .. } = approval;
    let text = PurchaseEvidence::canonical(
        &grant.evidence,
        authorized.checked_at(),
        earlier_usage,
        merchant,
        offer.checkout.jwt(),
    )?;
    Ok(EncodedEvidence {
        hash: DocumentHash::of(&text),
        text: encode(text, offer.stored_quote().unwrap_or_default())?,
    })
}

/// A store command that links another idempotency key to a payment attempt in progress, so that requests with that key
/// get the attempt's result too.
pub(super) struct Join(pub IdempotencyKey, pub Attempt);

impl Command for Join {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> store::Result<()> {
        tx.remember_joining(&self.0, &self.1.quote_id, &self.1.id)
    }
}
