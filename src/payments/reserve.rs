//! Reserving: the purchase is on disk, with its evidence, before the rail hears of it.

use std::sync::Arc;

use super::lease::Leaseholder;
use crate::ap2::Usage;
use crate::authorize::{Approval, Approved, History, check_9_unspent};
use crate::id::MandateId;
use crate::model::{
    Attempt, AttemptDetails, AttemptRecord, Call, EncodedEvidence, Event, Grant, IdempotencyKey,
    PurchaseEvidence, Refusal,
};
use crate::store::{self, Command, Hold, NewAttempt, Tx};

pub(super) struct Reserve {
    approved: Approved,
    hold: Hold,
    holder: Leaseholder,
    details: Arc<AttemptDetails>,
    evidence: EncodedEvidence,
}

pub(super) enum Reserved {
    New(Attempt),
    /// The same purchase got there first.
    Repeat(Box<AttemptRecord>),
}

impl Reserve {
    pub fn new(approved: Approved, hold: Hold, holder: Leaseholder, call: &Call) -> store::Result<Self> {
        let Approval { offer, grant, charge, usage, .. } = &*approved;
        // One root can carry both mandates of a pair.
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
            quote_hash: offer.checkout.quote_hash(),
            ap2: grant.ap2.clone(),
            fulfillment: offer.fulfillment.clone(),
            mandates,
        };
        Ok(Self {
            evidence: evidence(&approved, usage.clone())?,
            details: details.into(),
            approved,
            hold,
            holder,
        })
    }
}

impl Command for Reserve {
    type Output = Result<Reserved, Refusal>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let Approval { offer, grant, charge, .. } = &*self.approved;
        let history = History::read(tx, &offer.quote_id, grant)?;
        if let Some(earlier) = history.repeat(grant, offer) {
            return Ok(Ok(Reserved::Repeat(earlier)));
        }
        if let Err(refusal) = check_9_unspent(&history, grant, offer, tx.now) {
            return Ok(Err(refusal));
        }
        if let Err(refusal) = tx.hold_goods(&offer.quote_id, &offer.fulfillment, &self.hold)? {
            return Ok(Err(refusal));
        }
        // The evidence states the usage that counted, which another purchase may just have changed.
        let usage = history.usage(grant);
        let revised = (usage != self.approved.usage).then(|| evidence(&self.approved, usage)).transpose()?;
        let evidence = revised.as_ref().unwrap_or(&self.evidence);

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
            charge,
            lease: &lease,
            counted_against: &counted_against,
            evidence: &evidence.text,
        })?;
        Ok(Ok(Reserved::New(attempt)))
    }
}

fn quotas(grant: &Grant, survives_decline: bool) -> impl Iterator<Item = MandateId> {
    grant
        .quotas
        .iter()
        .filter(move |quota| quota.survives_decline == survives_decline)
        .map(|quota| quota.id.clone())
}

fn evidence(approval: &Approval, earlier_usage: Vec<(MandateId, Usage)>) -> store::Result<EncodedEvidence> {
    let evidence = PurchaseEvidence {
        authorization: approval.grant.evidence.clone(),
        checked_at: approval.at,
        merchant: approval.merchant.clone(),
        quote_jws: approval.offer.checkout.jwt().into(),
        earlier_usage,
    };
    evidence.encode().map_err(store::failed)
}

/// Binds a second key to a payment under way, so that the payment's end is that key's answer too.
pub(super) struct Join(pub IdempotencyKey, pub Attempt);

impl Command for Join {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> store::Result<()> {
        tx.remember_joining(&self.0, &self.1.quote_id, &self.1.id)
    }
}
