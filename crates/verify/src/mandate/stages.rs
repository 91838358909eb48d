//! The verification stages of a mandate. The server, `verify`, `--explain` and the review of a dispute all run these.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Checklist, Mandate, Recipient};
use crate::ap2::{Allowance, Checkout, Error, ErrorKind, Instrument, Limit, StatusReference, Usage};
use crate::id::MandateId;
use crate::intent::{Code, Decision, Judgment, MerchantFacts};
use crate::jose::{CLOCK_SKEW_SECONDS, Digest};
use crate::money::Money;

/// A well-formed mandate whose signatures have been verified.
pub struct Signed<M: ?Sized = dyn Mandate> {
    mandate: Arc<M>,
    list: Checklist,
}

/// A mandate that is addressed to this seller, and is presented by the right agent.
pub struct Addressed<'a, M: ?Sized = dyn Mandate> {
    signed: Signed<M>,
    recipient: Recipient<'a>,
}

/// A mandate that has been verified to be for the checkout being paid. Its expiry and constraints are checked next.
pub struct Bound<'a, M: ?Sized = dyn Mandate> {
    signed: Signed<M>,
    checkout: &'a Checkout,
    may_be_scheduled: bool,
}

/// A mandate whose validity times and constraints allow the purchase.
pub struct Allowed<'a, M: ?Sized = dyn Mandate> {
    signed: Signed<M>,
    checkout: &'a Checkout,
    checked_at: Timestamp,
    execution_date: Option<Timestamp>,
}

/// A mandate whose buyer's spending rules (intents), if it has any, allow the purchase. Earlier use is checked next.
pub struct Intended<'a, M: ?Sized = dyn Mandate> {
    allowed: Allowed<'a, M>,
    judgment: Option<Judgment>,
}

/// Proof that a mandate has passed every check, so that the purchase may be charged.
pub struct Authorized<M: ?Sized = dyn Mandate> {
    mandate: Arc<M>,
    amount: Money,
    checked_at: Timestamp,
    execution_date: Option<Timestamp>,
    judgment: Option<Judgment>,
    ids: Vec<MandateId>,
    statuses: Vec<StatusReference>,
}

impl<M: Mandate + 'static> Signed<M> {
    pub(crate) fn new(mandate: M) -> Self {
        Self { mandate: Arc::new(mandate), list: Checklist::default() }
    }

    pub(crate) fn reporting_to(self, list: &Checklist) -> Self {
        Self { list: list.clone(), ..self }
    }

    /// Forgets which kind of mandate this is, for code that handles every kind.
    pub fn into_any(self) -> Signed {
        Signed { mandate: self.mandate, list: self.list }
    }
}

impl<M: Mandate + ?Sized> Signed<M> {
    /// Returns the mandate's contents.
    pub fn mandate(&self) -> &M {
        &self.mandate
    }

    /// Checks the mandate's audience, and that the agent key which it names is the caller's.
    pub fn addressed_to(self, recipient: Recipient<'_>) -> Result<Addressed<'_, M>, Error> {
        self.list.heading("This purchase");
        self.mandate.check_recipient(&recipient, &self.list)?;
        Ok(Addressed { signed: self, recipient })
    }
}

impl<M: Mandate + ?Sized> Addressed<'_, M> {
    /// Returns the mandate's contents.
    pub fn mandate(&self) -> &M {
        &self.signed.mandate
    }

    /// Whether the agent presented the mandate for `checkout`, judged by the nonce alone. A seller can use this to
    /// recognise a repeated request before it checks anything that may have expired since.
    pub fn was_presented_for(&self, checkout: &Checkout) -> bool {
        self.mandate().has_nonce_for(&self.recipient, checkout)
    }

    /// Checks that the mandate is for `checkout`: its nonce, hash, amount, currency and payee.
    pub fn bound_to(self, checkout: &Checkout) -> Result<Bound<'_, M>, Error> {
        self.mandate().check_binding(&self.recipient, checkout, &self.signed.list)?;
        Ok(Bound { signed: self.signed, checkout, may_be_scheduled: false })
    }
}

impl<'a, M: Mandate + ?Sized> Bound<'a, M> {
    /// Returns the mandate's contents.
    pub fn mandate(&self) -> &M {
        &self.signed.mandate
    }

    /// Accepts a payment that is dated in the future. The caller must then wait for [`Authorized::scheduled_for`].
    #[must_use]
    pub fn allow_scheduled_payment(self) -> Self {
        Self { may_be_scheduled: true, ..self }
    }

    /// Checks that neither the checkout nor the mandate has expired at `now`, and that every constraint holds.
    pub fn allowed_at(self, now: Timestamp) -> Result<Allowed<'a, M>, Error> {
        let Signed { mandate, list } = &self.signed;
        list.check("the checkout has not expired", self.checkout.check_current(now))?;
        mandate.check_terms(self.checkout, now, list)?;

        let execution_date = mandate.execution_date().and_then(|date| match in_the_future(date, now) {
            Some(date) if !self.may_be_scheduled => Err(ErrorKind::ConstraintViolated
                .stating(format!("execution_date is {date}, and this seller charges at once"))),
            _ => Ok(date),
        });
        list.check("execution_date", execution_date.clone().map(drop))?;
        let execution_date = execution_date.unwrap_or_default();
        Ok(Allowed { signed: self.signed, checkout: self.checkout, checked_at: now, execution_date })
    }
}

impl<'a, M: Mandate + ?Sized> Allowed<'a, M> {
    /// Checks the purchase against the buyer's spending rules (intents) in the mandate. A refusal carries the findings,
    /// in [`Error::judgment`].
    pub fn within_intents(self, merchant: &MerchantFacts) -> Result<Intended<'a, M>, Error> {
        self.judged(merchant, check_judgment)
    }

    /// The same, for a purchase that was already made. Releases 0.1 and 0.2 ignored an Intent Mandate's unknown members,
    /// so those are left in the judgment for the reader, and fail nothing.
    pub(crate) fn was_within_intents(self, merchant: &MerchantFacts) -> Result<Intended<'a, M>, Error> {
        self.judged(merchant, |judgment| {
            let mut findings = judgment.evaluation.findings.iter();
            let is_stopped =
                findings.any(|found| found.decision >= Decision::StepUp && found.code != Code::UnknownLimit);
            if is_stopped { check_judgment(judgment) } else { Ok(()) }
        })
    }

    fn judged(
        self,
        merchant: &MerchantFacts,
        check: fn(&Judgment) -> Result<(), Error>,
    ) -> Result<Intended<'a, M>, Error> {
        let Signed { mandate, list } = &self.signed;
        let intents = mandate.intents();
        if intents.is_empty() {
            return Ok(Intended { allowed: self, judgment: None });
        }
        let action = self.checkout.as_action(merchant, self.checked_at)?;
        let judgment = Judgment::new(&intents, &action, mandate.is_confirmed());
        list.check("counterfoil.intent", check(&judgment))?;
        Ok(Intended { allowed: self, judgment: Some(judgment) })
    }
}

fn check_judgment(judgment: &Judgment) -> Result<(), Error> {
    let kind = match judgment.evaluation.decision {
        Decision::Block if judgment.has_lapsed => ErrorKind::Expired,
        Decision::Block => ErrorKind::ConstraintViolated,
        Decision::StepUp if !judgment.is_confirmed => ErrorKind::ConstraintUnresolved,
        Decision::StepUp | Decision::AllowWithMonitoring | Decision::Allow => return Ok(()),
    };
    let findings: Vec<_> = judgment
        .evaluation
        .findings
        .iter()
        .map(|found| format!("{}: {}", found.code, found.message))
        .collect();
    Err(kind.because(format!("counterfoil.intent: {}", findings.join(" "))).with_judgment(judgment.clone()))
}

impl<M: Mandate + ?Sized> Intended<'_, M> {
    /// Returns the result of checking the purchase against the buyer's spending rules (intents). `None` if the mandate
    /// has no such rules.
    pub fn judgment(&self) -> Option<&Judgment> {
        self.judgment.as_ref()
    }

    /// Checks that earlier purchases have not used up the mandate's single use, budget or recurrence limit. `history`
    /// returns what has been bought under a mandate id so far.
    ///
    /// If `history` returns `None`, a budget or a recurrence is refused as unresolved, and replay is not detected.
    pub fn unspent_at(
        self,
        now: Timestamp,
        history: &dyn Fn(&MandateId) -> Option<Usage>,
    ) -> Result<Authorized<M>, Error> {
        let Allowed { signed: Signed { mandate, list }, checkout, checked_at, execution_date } = self.allowed;
        let amount = checkout.total();
        let mut ids = Vec::new();
        for Allowance { id, limits } in mandate.allowances() {
            let usage = history(&id);
            for limit in limits {
                let outcome = match (limit, &usage) {
                    (_, Some(usage)) => limit.check(usage, amount, now),
                    (Limit::Once, None) => continue,
                    (_, None) => Err(ErrorKind::ConstraintUnresolved.because(
                        "the mandate has a budget or a recurrence, and its usage so far is not known",
                    )),
                };
                list.check(limit.name(), outcome)?;
            }
            ids.push(id);
        }
        list.conclude()?;
        ids.dedup();
        let statuses = mandate.statuses();
        Ok(Authorized { mandate, amount, checked_at, execution_date, judgment: self.judgment, ids, statuses })
    }
}

impl<M: Mandate + ?Sized> Authorized<M> {
    /// Returns the mandate's contents.
    pub fn mandate(&self) -> &M {
        &self.mandate
    }

    /// The amount that may be charged.
    pub fn amount(&self) -> Money {
        self.amount
    }

    /// The means of payment that the mandate names. Its id can be a credential, so keep it out of logs.
    pub fn instrument(&self) -> Option<&Instrument> {
        self.mandate.instrument()
    }

    /// The thumbprint of the agent's key. `None` if the mandate names no agent, so that anyone could present it.
    pub fn agent_key(&self) -> Option<Digest> {
        self.mandate.agent_key()
    }

    /// The time at which the mandate's terms were checked.
    pub fn checked_at(&self) -> Timestamp {
        self.checked_at
    }

    /// The payment's `execution_date`, past or future, if it has one.
    pub fn execution_date(&self) -> Option<Timestamp> {
        self.execution_date
    }

    /// The payment's `execution_date`, if that is still to come. Charge nothing before it.
    pub fn scheduled_for(&self) -> Option<Timestamp> {
        in_the_future(self.execution_date, self.checked_at)
    }

    /// Returns the ids of the mandates that this purchase is counted against. Record their use in the same database
    /// transaction that read their earlier purchases.
    pub fn mandates(&self) -> &[MandateId] {
        &self.ids
    }

    /// Returns the revocation (status) list entries to look up before charging. Each must show the mandate or
    /// credential as valid, in a list that its issuer signed.
    pub fn statuses(&self) -> &[StatusReference] {
        &self.statuses
    }

    /// Returns the result of checking the purchase against the buyer's spending rules (intents). `None` if the mandate
    /// has no such rules.
    pub fn judgment(&self) -> Option<&Judgment> {
        self.judgment.as_ref()
    }
}

impl<M: ?Sized> Clone for Authorized<M> {
    fn clone(&self) -> Self {
        Self {
            mandate: self.mandate.clone(),
            judgment: self.judgment.clone(),
            ids: self.ids.clone(),
            statuses: self.statuses.clone(),
            ..*self
        }
    }
}

/// Omits the mandate from the debug output, because it can contain a payment credential.
impl<M: ?Sized> std::fmt::Debug for Authorized<M> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Authorized")
            .field("amount", &self.amount)
            .field("mandates", &self.ids)
            .finish_non_exhaustive()
    }
}

/// Returns `date` if it is later than `now` by more than the allowed clock skew.
pub(crate) fn in_the_future(date: Option<Timestamp>, now: Timestamp) -> Option<Timestamp> {
    date.filter(|date| date.as_second() > now.as_second() + CLOCK_SKEW_SECONDS)
}
