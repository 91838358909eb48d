//! The stages after the credential: audience, binding, terms, intents and usage.

use jiff::Timestamp;

use super::chain::{Chain, References};
use super::checkout::Checkout;
use super::constraint::{self, Constraint, ConstraintContext};
use super::error::{Error, ErrorKind};
use super::mandate::{ClosedCheckout, ClosedPayment, Instrument};
use super::open::Open;
use super::usage::{Allowance, Limit, Usage};
use crate::id::MandateId;
use crate::intent::Intent;
use crate::jose::json::Object;
use crate::jose::{CLOCK_SKEW_SECONDS, Digest, PublicKey};
use crate::text::quoted;

/// Two sound chains. Whether they allow a purchase is for the stages below to say.
pub(crate) struct Pair {
    pub checkout: Chain<ClosedCheckout>,
    pub payment: Chain<ClosedPayment>,
}

impl Pair {
    pub fn check_audience(&self, checkout: &[&str], payment: &[&str]) -> Result<(), Error> {
        self.checkout.check_audience(checkout)?;
        self.payment.check_audience(payment)
    }

    /// A payment hop that is addressed to someone else answers their nonce, which a seller does not know.
    pub fn check_nonce(&self, checkout: &str, payment: Option<&str>) -> Result<(), Error> {
        self.checkout.check_nonce(checkout)?;
        payment.map_or(Ok(()), |expected| self.payment.check_nonce(expected))
    }

    /// Both chains are for this checkout, and for each other.
    pub fn check_binding(&self, checkout: &Checkout, seller_id: Option<&str>) -> Result<(), Error> {
        let mismatch = |why: String| Err(ErrorKind::WrongPurchase.because(why));
        let (payment, hash) = (&self.payment.closed, checkout.hash());
        self.checkout.closed.check_binding(checkout)?;
        if !hash.is(&payment.transaction_id) {
            return mismatch(format!(
                "transaction_id is {}; expected {hash}, the checkout_hash",
                quoted(&payment.transaction_id)
            ));
        }
        if payment.payment_amount != checkout.total() {
            return mismatch(format!(
                "payment_amount is {}; expected {}",
                payment.payment_amount,
                checkout.total()
            ));
        }
        match seller_id.or(checkout.merchant_id.as_deref()).filter(|id| !id.is_empty()) {
            Some(id) if id == payment.payee.id => {}
            Some(id) => return mismatch(format!("payee.id is {}; expected {id}", quoted(&payment.payee.id))),
            None => return mismatch("the checkout names no merchant, so the payee cannot be checked".into()),
        }
        self.payment.open.iter().try_for_each(|mandate| {
            references(mandate).try_for_each(|cited| {
                self.check_reference(cited).map_err(|error| error.within(mandate.place))
            })
        })
    }

    pub(super) fn check_reference(&self, cited: &str) -> Result<(), Error> {
        if self.cites_checkout_root(cited) || self.checkout.open.iter().any(|mandate| mandate.hash.is(cited))
        {
            return Ok(());
        }
        let expected = match self.open_checkout_hash() {
            Some(_) if let Some(hash) = self.shared_hop_reference() => {
                format!(
                    "expected {hash}, the hash of the RFC 8785 form of the open checkout mandate in the same hop"
                )
            }
            Some(hash) => {
                format!("expected {hash}, the hash of the open checkout mandate exactly as presented")
            }
            None => "the checkout chain has no open mandate".into(),
        };
        Err(ErrorKind::WrongPurchase
            .because(format!("payment.reference cites {}; {expected}", quoted(cited))))
    }

    fn cites_checkout_root(&self, cited: &str) -> bool {
        self.open_checkout_hash().into_iter().chain(self.shared_hop_reference()).any(|hash| hash.is(cited))
    }

    /// A hop that holds both mandates cannot hold its own hash. This one has no salt, so it is good nowhere else.
    fn shared_hop_reference(&self) -> Option<Digest> {
        let (checkout, payment) = self.checkout.holder.as_ref().zip(self.payment.holder.as_ref())?;
        let is_shared = checkout.hop == payment.hop && checkout.key == payment.key;
        checkout.content_hash.filter(|_| is_shared && !self.checkout.open.is_empty())
    }

    /// Every time, preset claim and constraint of every mandate holds.
    pub fn check_terms(&self, checkout: &Checkout, now: Timestamp) -> Result<(), Error> {
        self.checkout.check_times(now)?;
        self.payment.check_times(now)?;
        let purchase = ConstraintContext { checkout, payment: &self.payment.closed, now };
        let mut unresolved = Ok(());
        for (mandate, closed) in self.open_mandates() {
            check_presets(mandate, closed).map_err(|error| error.within(mandate.place))?;
            for constraint in &mandate.constraints {
                let outcome = constraint
                    .check(&purchase)
                    .map_err(|e| e.within(constraint.name()).within(mandate.place));
                // What is withheld can make its neighbours look violated, so it answers first.
                match outcome {
                    Err(_)
                        if mandate.constraints.iter().any(Constraint::is_unresolved)
                            && !constraint.is_unresolved() => {}
                    Err(_) if constraint.is_unresolved() => unresolved = unresolved.and(outcome),
                    other => other?,
                }
            }
        }
        unresolved
    }

    /// The intents in both chains. Judging them takes facts about the merchant, so it is a stage of its own.
    pub fn intents(&self) -> Vec<&Intent> {
        let constraints = self.open_mandates().flat_map(|(mandate, _)| &mandate.constraints);
        constraints
            .filter_map(
                |constraint| if let Constraint::Intent(intent) = constraint { Some(intent) } else { None },
            )
            .collect()
    }

    pub(super) fn open_mandates(&self) -> impl Iterator<Item = (&Open, &Object)> {
        let checkout = self.checkout.open.iter().map(|mandate| (mandate, &self.checkout.content));
        checkout.chain(self.payment.open.iter().map(|mandate| (mandate, &self.payment.content)))
    }

    /// What a purchase is counted against: both roots, and any later mandate that sets a limit of its own.
    pub fn allowances(&self) -> Vec<Allowance> {
        let limits =
            |mandate: &Open| mandate.constraints.iter().filter_map(Constraint::limit).collect::<Vec<_>>();
        let recurs = |limits: &[Limit]| limits.iter().any(|limit| matches!(limit, Limit::Recurrence(_)));

        // Only the root can grant reuse, since the agent signs everything after it.
        let root = self.payment.open.first();
        let mut payment = root.map(limits).unwrap_or_default();
        // Nor can one cardholder free what another, or an authority, signed.
        let [checkout_holder, payment_holder] = [&self.checkout.holder, &self.payment.holder]
            .map(|holder| holder.as_ref().map(|holder| &holder.key));
        let checkout_recurs = recurs(&payment)
            && checkout_holder == payment_holder
            && root.is_some_and(|root| references(root).any(|cited| self.cites_checkout_root(cited)));
        if !recurs(&payment) {
            payment.insert(0, Limit::Once);
        }
        let checkout = if checkout_recurs { Vec::new() } else { vec![Limit::Once] };

        let roots = [(&self.checkout.root_id, checkout), (&self.payment.root_id, payment)];
        let hops =
            self.payment.open.iter().skip(1).map(|hop| (&hop.id, limits(hop))).filter(|(_, l)| !l.is_empty());
        roots.into_iter().chain(hops).map(|(id, limits)| Allowance { id: id.clone(), limits }).collect()
    }

    /// With no history, single use is left to the caller, but a budget or a recurrence cannot be shown to hold.
    pub fn check_usage(
        &self,
        history: &dyn Fn(&MandateId) -> Option<Usage>,
        now: Timestamp,
    ) -> Result<(), Error> {
        for Allowance { id, limits } in self.allowances() {
            let usage = history(&id);
            limits.iter().try_for_each(|limit| self.check_limit(limit, usage, now))?;
        }
        Ok(())
    }

    pub(super) fn check_limit(
        &self,
        limit: &Limit,
        usage: Option<Usage>,
        now: Timestamp,
    ) -> Result<(), Error> {
        match (limit, usage) {
            (_, Some(usage)) => limit.check(&usage, self.payment.closed.payment_amount, now),
            (Limit::Once, None) => Ok(()),
            (_, None) => Err(ErrorKind::ConstraintUnresolved
                .because("the mandate has a budget or a recurrence, and its usage so far is not known")),
        }
    }

    pub fn roots(&self) -> [&MandateId; 2] {
        [&self.checkout.root_id, &self.payment.root_id]
    }

    /// The keys of the agents that may present the two chains. A direct mandate names none.
    pub fn closing_keys(&self) -> [Option<&PublicKey>; 2] {
        [self.checkout.closing.agent.as_ref(), self.payment.closing.agent.as_ref()]
    }

    pub fn references(&self) -> [References; 2] {
        [self.checkout.closing.references, self.payment.closing.references]
    }

    pub fn open_checkout_hash(&self) -> Option<Digest> {
        self.checkout.open.first().map(|root| root.hash)
    }

    /// The checkout that the closed mandate says it is for.
    pub fn checkout_jwt(&self) -> &str {
        &self.checkout.closed.checkout_jwt
    }

    /// Whether either root could be from before that second. A direct mandate is no older than its checkout.
    pub fn may_predate(&self, seconds: i64) -> bool {
        [(self.checkout.issued_at(), &self.checkout.open), (self.payment.issued_at(), &self.payment.open)]
            .into_iter()
            .any(|(issued_at, open)| issued_at.map_or(!open.is_empty(), |at| at < seconds))
    }

    /// The payment's `execution_date`, if that is still to come.
    pub fn scheduled_for(&self, now: Timestamp) -> Result<Option<Timestamp>, Error> {
        let Some(date) = &self.payment.closed.execution_date else { return Ok(None) };
        let (start, _) = constraint::span(date)?;
        Ok((start.as_second() > now.as_second() + CLOCK_SKEW_SECONDS).then_some(start))
    }

    /// For a seller that charges at once, and so cannot keep a later date.
    pub fn check_immediate(&self, now: Timestamp) -> Result<(), Error> {
        if let Some(date) = self.scheduled_for(now)? {
            let why = format!("execution_date is {date}, and this seller charges at once");
            return Err(ErrorKind::ConstraintViolated.because(why));
        }
        self.check_not_backdated(now)
    }

    /// A payment that is dated in the past is made now, so the present must be inside each authorized window.
    pub fn check_not_backdated(&self, now: Timestamp) -> Result<(), Error> {
        if self.scheduled_for(now)?.is_some() {
            return Ok(());
        }
        self.payment.open.iter().flat_map(|mandate| &mandate.constraints).try_for_each(|constraint| {
            match constraint {
                Constraint::ExecutionDate(window) => {
                    window.check(None, now).map_err(|error| error.within(constraint.name()))
                }
                _ => Ok(()),
            }
        })
    }

    pub fn instrument(&self) -> &Instrument {
        &self.payment.closed.payment_instrument
    }

    /// Whether the authority itself signed the instrument, rather than leaving the choice to the agent.
    /// It says so only once the terms have been checked. A credential does not show whose instrument is named.
    pub fn root_names_instrument(&self) -> bool {
        self.payment.holder.is_none()
            && self.payment.open.first().is_none_or(|root| {
                root.presets.iter().any(|(name, _)| *name == "payment_instrument")
                    || root
                        .constraints
                        .iter()
                        .any(|constraint| matches!(constraint, Constraint::AllowedInstruments(_)))
            })
    }
}

impl ClosedCheckout {
    pub(super) fn check_binding(&self, checkout: &Checkout) -> Result<(), Error> {
        let (mismatch, hash) = (|why: String| Err(ErrorKind::WrongPurchase.because(why)), checkout.hash());
        if self.checkout_jwt != checkout.jwt {
            return mismatch(format!(
                "checkout_jwt is not the checkout that the seller signed; expected the one that hashes to {hash}"
            ));
        }
        if !hash.is(&self.checkout_hash) {
            return mismatch(format!(
                "checkout_hash is {}; expected {hash}, the hash of the whole checkout_jwt",
                quoted(&self.checkout_hash)
            ));
        }
        Ok(())
    }
}

fn references(mandate: &Open) -> impl Iterator<Item = &str> {
    mandate.constraints.iter().filter_map(|constraint| match constraint {
        Constraint::Reference(cited) => Some(cited.as_str()),
        _ => None,
    })
}

pub(super) fn check_presets(mandate: &Open, closed: &Object) -> Result<(), Error> {
    match mandate.presets.iter().find(|(name, value)| closed.get(*name) != Some(value)) {
        Some((name, _)) => Err(ErrorKind::ConstraintViolated
            .because(format!("it presets {name}, which the closed mandate must repeat unchanged"))),
        None => Ok(()),
    }
}
