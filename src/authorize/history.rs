//! Earlier attempts and spending, which decide whether a purchase is a repeat and whether it is within limits (check
//! 9).

use counterfoil_verify::ap2::{Limit, Usage};
use counterfoil_verify::id::MandateId;
use counterfoil_verify::money::Money;
use jiff::Timestamp;

use crate::model::id::QuoteId;
use crate::model::{
    AttemptDetails, AttemptRecord, Code, FirstUse, Grant, Offer, QuotaLimit, Refusal, Status,
};
use crate::store::{self, Db, Lookup, Wanted};

/// An earlier attempt at the purchase that a request is repeating.
pub(crate) struct Repeat {
    pub earlier: AttemptRecord,
    pub has_same_instrument: bool,
}

/// A snapshot of the payment attempts on a quote, and of what has been spent against the buyer's mandate limits and the
/// merchant's daily quotas.
pub(crate) struct History {
    /// The number of payment attempts on the quote, including abandoned ones.
    pub attempt_count: u64,
    attempts: Vec<AttemptRecord>,
    /// The spending so far under each of the buyer's mandates, in the order of `Grant::allowances`.
    spent: Vec<Spent>,
    /// The spending so far against each of the merchant's daily quotas, in the order of `Grant::quotas`.
    counted: Vec<Spent>,
}

struct Spent {
    with_pending: Usage,
    settled: Usage,
    first_use: Option<FirstUse>,
}

impl History {
    /// Adds to `wanted` the rows that [`History::read`] needs for a quote that has no payment attempt.
    pub fn prefetch(wanted: &mut Wanted, quote: &QuoteId, grant: &Grant) {
        wanted.add(Lookup::ATTEMPT_COUNT, quote.as_str());
        grant.counted_ids().for_each(|id| wanted.add(Lookup::USAGE, id.as_str()));
    }

    pub fn read(db: &mut Db, quote: &QuoteId, grant: &Grant) -> store::Result<Self> {
        let mut wanted = Wanted::default();
        Self::prefetch(&mut wanted, quote, grant);
        db.prefetch(wanted)?;
        let mut read = |id: &MandateId, is_single_use: bool| {
            let (settled, with_pending) = db.usage(id)?;
            let first_sale = if is_single_use && settled.total_uses > 0 { db.first_sale(id)? } else { None };
            Ok(Spent { settled, with_pending, first_use: first_sale.map(|sale| (&sale.attempt).into()) })
        };
        let spent = grant.allowances.iter().map(|allowance| {
            read(&allowance.id, allowance.limits.iter().any(|limit| matches!(limit, Limit::Once)))
        });
        let spent = spent.collect::<store::Result<_>>()?;
        let counted =
            grant.quotas.iter().map(|quota| read(&quota.id, false)).collect::<store::Result<_>>()?;
        let attempt_count = db.count_attempts(quote)?;
        let attempts = if attempt_count == 0 { Vec::new() } else { db.attempts_on(quote)? };
        Ok(Self { attempt_count, attempts, spent, counted })
    }

    /// Returns the earlier payment attempt that this request retries: one on the same quote, with the same mandates and
    /// signing key. A declined attempt counts only if its payment instrument and total are also the same.
    pub fn repeat(&self, grant: &Grant, offer: &Offer) -> Option<Box<Repeat>> {
        let is_declined = |earlier: &&AttemptRecord| matches!(earlier.status, Status::Declined(_));
        let has_same_instrument = |earlier: &AttemptRecord| {
            earlier.attempt.details.instrument_hash == AttemptDetails::hash_instrument(grant, offer)
        };
        let ours =
            self.attempts.iter().filter(|earlier| earlier.attempt.details.repeat_key == grant.repeat_key);
        let earlier = ours
            .filter(|earlier| !is_declined(earlier) || has_same_instrument(earlier))
            .min_by_key(is_declined)?;
        Some(Box::new(Repeat { has_same_instrument: has_same_instrument(earlier), earlier: earlier.clone() }))
    }

    /// Refuses if completed purchases rule this one out: the quote is already bought, or a limit or quota would be
    /// exceeded.
    pub fn check_settled(&self, grant: &Grant, amount: Money, now: Timestamp) -> Result<(), Refusal> {
        let mut refusals = self.breaches(grant, amount, now, |spent| &spent.settled);
        if self.attempts.iter().any(|earlier| matches!(earlier.status, Status::Paid(_))) {
            refusals.push(Code::QuoteConsumed.because("The quote has been bought already."));
        }
        refusals.into_iter().min_by_key(|refusal| refusal.code).map_or(Ok(()), Err)
    }

    /// Refuses, with a retryable error, if a payment in progress is for the same quote or uses up the remaining
    /// spending limit. That payment may still fail and free them.
    pub fn check_pending(&self, grant: &Grant, amount: Money, now: Timestamp) -> Result<(), Refusal> {
        if self.attempts.iter().any(|earlier| matches!(earlier.status, Status::Reserved(_))) {
            return Err(Code::CheckoutInProgress.because("Another payment for this quote is under way."));
        }
        if !self.breaches(grant, amount, now, |spent| &spent.with_pending).is_empty() {
            return Err(Code::CheckoutInProgress.because("Another payment under this mandate is under way."));
        }
        Ok(())
    }

    fn breaches(
        &self,
        grant: &Grant,
        amount: Money,
        now: Timestamp,
        usage: fn(&Spent) -> &Usage,
    ) -> Vec<Refusal> {
        let mut refusals = Vec::new();
        for (allowance, spent) in grant.allowances.iter().zip(&self.spent) {
            for error in
                allowance.limits.iter().filter_map(|limit| limit.check(usage(spent), amount, now).err())
            {
                refusals.push(
                    Refusal::from(error).with(|details| details.first_use.clone_from(&spent.first_use)),
                );
            }
        }
        for (quota, spent) in grant.quotas.iter().zip(&self.counted) {
            let Usage { total_uses, total_amount, .. } = *usage(spent);
            refusals.extend(match &quota.limit {
                QuotaLimit::Count(max, counts) => (total_uses >= *max).then(|| {
                    let why = format!("This merchant allows {max} {counts} a day (UTC), and they are used up.");
                    Code::BudgetExhausted.stating(why)
                }),
                QuotaLimit::Amount(cap) => (total_amount.saturating_add(amount.minor()) > cap.minor()).then(|| {
                    let why = format!("This merchant lets this platform spend {cap} a day (UTC), and this purchase would pass that.");
                    let spent = Money::new(total_amount, cap.currency()).ok();
                    Code::BudgetExhausted.stating(why).over("daily_cap", *cap, spent).remedied("Hand the checkout to the buyer, or try again tomorrow.").with(|details| details.needs_buyer = true)
                }),
            });
        }
        refusals
    }

    /// Returns (id, completed spending) for each of the buyer's mandates in `grant`, and then for each of the
    /// merchant's daily quotas that count only successful payments.
    pub fn settled<'a>(&'a self, grant: &'a Grant) -> impl Iterator<Item = (&'a MandateId, &'a Usage)> {
        let allowances = grant.allowances.iter().map(|allowance| &allowance.id).zip(&self.spent);
        // Quotas that count declines are left out, because the stored running totals grow only when a payment succeeds.
        let quotas = grant.quotas.iter().zip(&self.counted).filter(|(quota, _)| !quota.survives_decline);
        allowances
            .chain(quotas.map(|(quota, spent)| (&quota.id, spent)))
            .map(|(id, spent)| (id, &spent.settled))
    }

    /// Returns (mandate id, spending before this purchase) for each of the buyer's mandates in `grant`, including
    /// payments in progress. Dispute evidence needs these amounts.
    pub fn usage(&self, grant: &Grant) -> Vec<(MandateId, Usage)> {
        grant
            .allowances
            .iter()
            .zip(&self.spent)
            .map(|(allowance, spent)| (allowance.id.clone(), spent.with_pending))
            .collect()
    }
}
