//! Reserve, charge, settle: the only path to money.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::checks::{self, Approval, Approved, Verdict};
use super::dossier::{Dossier, Filed};
use super::history::{History, Repeat};
use super::mandate::{Ap2Citations, Grant};
use super::offer::{Goods, Offer};
use super::{Refusal, Seller, Trail, recovery, settlement};
use crate::id::{AttemptId, MandateId, QuoteHash};
use crate::jose::Digest;
use crate::ledger::EntryType;
use crate::money::Money;
use crate::rail::{Mode, Outcome};
use crate::store::{self, Attempt, NewAttempt, State, Tx};

pub(crate) type Purchase = Attempt<Terms>;

/// All that is needed to finish a purchase when its buyer is gone.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub trail: Trail,
    pub holder: Digest,
    pub tender: Digest,
    pub amount: Money,
    pub rail: Mode,
    pub quote_hash: QuoteHash,
    /// What a decline gives back.
    pub mandates: Vec<MandateId>,
    pub ap2: Option<Ap2Citations>,
    pub goods: Goods,
}

impl Terms {
    /// Stands for the instrument and the total, without holding the credential.
    pub fn tender(grant: &Grant, offer: &Offer) -> Digest {
        let instrument = grant.instrument.as_ref().map(|instrument| (&instrument.kind, &instrument.id));
        Digest::of(json!([instrument, offer.total()]).to_string())
    }
}

/// What this process is sending right now.
pub(super) struct InFlight<T>(Arc<Mutex<HashSet<T>>>);

pub(super) struct Sending<T: Eq + Hash>(Arc<Mutex<HashSet<T>>>, T);

impl<T> Default for InFlight<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Clone + Eq + Hash> InFlight<T> {
    pub fn enter(&self, id: &T) -> Option<Sending<T>> {
        let entered = self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(id.clone());
        entered.then(|| Sending(self.0.clone(), id.clone()))
    }

    pub fn len(&self) -> usize {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).len()
    }
}

impl<T: Eq + Hash> Drop for Sending<T> {
    fn drop(&mut self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).remove(&self.1);
    }
}

pub(super) async fn complete(
    seller: &Arc<Seller>,
    verdict: Verdict,
    trail: &Trail,
) -> Result<Value, Refusal> {
    let repeat = match verdict {
        Verdict::Repeat(repeat) => repeat,
        Verdict::Approved(approved) => match reserve(seller, approved, trail).await? {
            Reserved::Repeat(repeat) => repeat,
            Reserved::New(purchase, _sending) => return charge(seller, *purchase, trail).await,
        },
    };
    match repeat.0.state {
        State::Reserved => recovery::resume(seller, &repeat.0.id, trail).await,
        _ => Err(settlement::already_settled(&repeat.0)),
    }
}

enum Reserved {
    New(Box<Purchase>, Option<Sending<AttemptId>>),
    Repeat(Repeat),
}

async fn reserve(seller: &Arc<Seller>, approved: Approved, trail: &Trail) -> Result<Reserved, Refusal> {
    let mut approval = approved.into_inner();
    // Written out here, since every purchase waits for the writer.
    let mut evidence = Dossier::file(seller, &approval)?;
    let (sending, owner, trail) =
        (seller.in_flight.enter(&approval.charge.key), seller.clone(), trail.clone());
    let reserved = seller.store.write(move |tx| {
        let Approval { offer, grant, .. } = &approval;
        let history = History::read(tx, &offer.quote_id, grant)?;
        if let Some(repeat) = history.repeat(grant, offer) {
            return Ok(Ok(Reserved::Repeat(repeat)));
        }
        if let Err(refusal) = checks::check_9_unspent(&history, grant, offer, tx.now) {
            return Ok(Err(refusal));
        }
        if let Offer { goods: Goods::Basket(basket), quote_id, .. } = &mut approval.offer
            && let Err(refusal) = basket.reserve(tx, &owner, quote_id)?
        {
            return Ok(Err(refusal));
        }
        let usage = history.usage(&approval.grant);
        if usage != approval.usage {
            approval.usage = usage;
            evidence = Dossier::file(&owner, &approval)?;
        }
        let purchase = record_reservation(tx, &owner, approval, &evidence, trail)?;
        Ok(Ok(Reserved::New(Box::new(purchase), sending)))
    });
    reserved.await?
}

fn record_reservation(
    tx: &mut Tx,
    seller: &Seller,
    Approval { offer, grant, charge, .. }: Approval,
    evidence: &Filed,
    trail: Trail,
) -> store::Result<Purchase> {
    // One root can carry both mandates of a pair.
    let mut mandates: Vec<_> = grant.allowances.iter().map(|allowance| allowance.id.clone()).collect();
    mandates.sort();
    mandates.dedup();
    let quotas = |lasting| {
        grant
            .quotas
            .iter()
            .filter(move |quota| quota.survives_decline == lasting)
            .map(|quota| quota.id.clone())
    };
    mandates.extend(quotas(false));
    let counted_against: Vec<_> = mandates.iter().cloned().chain(quotas(true)).collect();
    let facts =
        trail.facts(json!({"attempt_id": charge.key, "rail": charge.mode, "evidence_hash": evidence.hash}));
    tx.append(&seller.instance(), EntryType::CheckoutAuthorized, &trail.correlation_id, facts)?;

    let terms = Terms {
        holder: grant.holder,
        tender: Terms::tender(&grant, &offer),
        amount: offer.total(),
        rail: charge.mode,
        quote_hash: offer.checkout.quote_hash(),
        ap2: grant.ap2.clone(),
        goods: offer.goods,
        mandates,
        trail,
    };
    let purchase = Purchase {
        id: charge.key.clone(),
        quote_id: offer.quote_id,
        state: State::Reserved,
        at: tx.now,
        lease: seller.lease(tx.now),
        resumes: 0,
        payment_id: None,
        charge: Some(charge),
        outcome: None,
        terms,
    };
    tx.add_attempt(&NewAttempt {
        attempt: &purchase,
        amount: purchase.terms.amount,
        counted_against: &counted_against,
        closing: grant.ap2.as_ref().map(|cited| &cited.closing),
        evidence: &evidence.text,
    })?;
    Ok(purchase)
}

/// The first sending, and one more if that gets no answer.
async fn charge(seller: &Arc<Seller>, purchase: Purchase, trail: &Trail) -> Result<Value, Refusal> {
    let charge = purchase.charge.as_ref().ok_or_else(settlement::ambiguous)?;
    if let Some(free) = charge.without_rail() {
        return settlement::settle(seller, purchase, free, trail.clone()).await;
    }
    let outcome = match seller.rail.charge(charge, false).await {
        Outcome::Unknown { resend: true, .. } => seller.rail.charge(charge, false).await.in_doubt(),
        outcome => outcome,
    };
    settlement::settle(seller, purchase, outcome, trail.clone()).await
}
