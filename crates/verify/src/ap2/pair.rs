//! The checks on a pair of AP2 chains whose signatures have been verified.

use jiff::Timestamp;

use super::chain::{Chain, References, Signer};
use super::checkout::Checkout;
use super::constraint::{self, Constraint, ConstraintContext};
use super::error::{Error, ErrorKind};
use super::mandate::{ClosedCheckout, ClosedPayment, Instrument};
use super::open::Open;
use super::status::StatusReference;
use super::usage::{Allowance, Limit};
use crate::id::MandateId;
use crate::intent::Intent;
use crate::jose::json::Object;
use crate::jose::{Anchor, CertificatePath, Digest, PublicKey};
use crate::mandate::{Checklist, Checks, Mandate, Nonce, Recipient, in_the_future};
use crate::text::quoted;

/// A purchase's two AP2 mandate chains, checkout (what to buy) and payment (how to pay), whose signatures, disclosures
/// and hash links have been verified.
///
/// Each array that a method returns has the checkout chain's value first.
pub struct VerifiedPair {
    pub(super) checkout: Chain<ClosedCheckout>,
    pub(super) payment: Chain<ClosedPayment>,
    /// The `x5c` certificates of each user's credential that has them, paired with their trusted root certificate.
    pub(super) certificates: Vec<(CertificatePath, Anchor)>,
}

impl VerifiedPair {
    /// Returns the id of the first (root) mandate of the checkout chain, then that of the payment chain.
    pub fn roots(&self) -> [&MandateId; 2] {
        [&self.checkout.root_id, &self.payment.root_id]
    }

    /// Returns the id of the checkout chain's final (closed) mandate, which approves this specific checkout.
    pub fn closing_id(&self) -> &MandateId {
        &self.checkout.closing.id
    }

    /// Returns the key of the agent that may present the checkout chain, then the same for the payment chain. An entry
    /// is `None` if that chain names no agent.
    pub fn agents(&self) -> [Option<&PublicKey>; 2] {
        [self.checkout.closing.agent.as_ref(), self.payment.closing.agent.as_ref()]
    }

    /// Returns the signers of the checkout chain, then those of the payment chain, each from first token to last.
    pub fn signers(&self) -> [Vec<Signer>; 2] {
        [self.checkout.signers(), self.payment.signers()]
    }

    /// Returns the hashes that an AP2 receipt can use to identify the final mandate of the checkout chain, then those
    /// for the payment chain.
    pub fn references(&self) -> [References; 2] {
        [self.checkout.closing.references, self.payment.closing.references]
    }

    /// Returns the hash of the checkout chain's first mandate, if it delegates the purchase to an agent (an open
    /// mandate). `None` if it approves the checkout directly.
    pub fn open_checkout_hash(&self) -> Option<Digest> {
        self.checkout.open.first().map(|root| root.hash)
    }

    /// Returns the audience (`aud`) of the last JWT that the agent signed in the payment chain. `None` if it signed
    /// none.
    pub fn payment_audience(&self) -> Option<&str> {
        self.payment.audience()
    }

    /// Returns the means of payment, such as a card, that the final payment mandate names.
    pub fn payment_instrument(&self) -> &Instrument {
        &self.payment.closed.payment_instrument
    }

    /// Whether a user's wallet signed the final checkout or payment mandate without naming an agent, so that anyone
    /// with a copy can use it.
    pub fn is_bearer_presentation(&self) -> bool {
        self.checkout.is_bearer_presentation() || self.payment.is_bearer_presentation()
    }

    /// Whether the mandate's issuer itself named the means of payment, instead of leaving the choice to the agent. Rely
    /// on this only after the constraints have been checked. Always false for a mandate signed by a user's wallet,
    /// whose credential does not show who owns the means of payment.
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

    /// Checks that the checkout chain and the payment chain name the same agent key, where they name one. If the
    /// request was signed, that key must be `caller`, the thumbprint of the request's signing key.
    fn check_agent(&self, caller: Option<Digest>) -> Result<(), Error> {
        let Some(expected) = caller.or(self.agent_key()) else { return Ok(()) };
        match self.closing_keys().into_iter().map(PublicKey::thumbprint).find(|found| *found != expected) {
            Some(found) => Err(ErrorKind::WrongAgent.stating(format!(
                "a closing hop is signed by {found}; expected the caller's key, {expected}"
            ))),
            None => Ok(()),
        }
    }

    fn check_nonces(&self, recipient: &Recipient, checkout: &Checkout) -> Result<(), Error> {
        let [for_checkout, for_payment] =
            [recipient.address, recipient.payment_address].map(|address| match address.nonce {
                Nonce::Given(nonce) => Some(nonce),
                Nonce::CheckoutId => Some(checkout.id()),
                Nonce::Unknown => None,
            });
        for_checkout.map_or(Ok(()), |nonce| self.checkout.check_nonce(nonce))?;
        for_payment.map_or(Ok(()), |nonce| self.payment.check_nonce(nonce))
    }

    fn check_purchase(&self, checkout: &Checkout, payee_id: Option<&str>) -> Result<(), Error> {
        let payment = &self.payment.closed;
        let hash = checkout.hash();
        self.checkout.closed.check_binding(checkout)?;
        if !hash.is(&payment.transaction_id) {
            return mismatch(
                "transaction_id",
                format!(
                    "transaction_id is {}; expected {hash}, the checkout_hash",
                    quoted(&payment.transaction_id)
                ),
            );
        }
        if payment.payment_amount != checkout.total() {
            return mismatch(
                "payment_amount",
                format!("payment_amount is {}; expected {}", payment.payment_amount, checkout.total()),
            );
        }
        match payee_id.or(checkout.merchant_id.as_deref()).filter(|id| !id.is_empty()) {
            Some(id) if id == payment.payee.id => Ok(()),
            Some(id) => {
                mismatch("payee.id", format!("payee.id is {}; expected {id}", quoted(&payment.payee.id)))
            }
            None => Err(ErrorKind::WrongPurchase
                .because("the checkout names no merchant, so the payee cannot be checked")),
        }
    }

    fn check_reference(&self, cited: &str) -> Result<(), Error> {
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
        mismatch("payment.reference", format!("payment.reference cites {}; {expected}", quoted(cited)))
    }

    fn cites_checkout_root(&self, cited: &str) -> bool {
        self.open_checkout_hash().into_iter().chain(self.shared_hop_reference()).any(|hash| hash.is(cited))
    }

    /// Returns the hash by which a payment mandate may refer to its checkout mandate (in `payment.reference`) when a
    /// user's wallet signed both in one JWT, since a JWT cannot contain its own hash. The hash covers the checkout
    /// mandate's content without a salt, so it is `None` in every other case.
    fn shared_hop_reference(&self) -> Option<Digest> {
        let (checkout, payment) = self.checkout.holder.as_ref().zip(self.payment.holder.as_ref())?;
        let is_shared = checkout.hop == payment.hop && checkout.key == payment.key;
        checkout.content_hash.filter(|_| is_shared && !self.checkout.open.is_empty())
    }

    fn check_constraints(&self, checkout: &Checkout, now: Timestamp, list: &Checklist) -> Result<(), Error> {
        let purchase = ConstraintContext { checkout, payment: &self.payment.closed, now };
        let mut unresolved = Ok(());
        for (mandate, closed) in self.open_mandates() {
            list.heading(format_args!("The {}", mandate.place));
            if !mandate.presets.is_empty() {
                list.check(
                    "preset claims",
                    check_presets(mandate, closed).map_err(|e| e.within(mandate.place)),
                )?;
            }
            let has_unresolved = mandate.constraints.iter().any(Constraint::is_unresolved);
            for constraint in &mandate.constraints {
                let Some(outcome) = constraint.check(&purchase) else { continue };
                let outcome = outcome.map_err(|error| error.within(constraint.name()).within(mandate.place));
                let name =
                    std::fmt::from_fn(|f| write!(f, "{}: {}", constraint.name(), constraint.in_words()));
                // A withheld item can make another constraint look violated, so the error names what was withheld.
                match list.check(name, outcome) {
                    Err(error) if constraint.is_unresolved() => unresolved = unresolved.and(Err(error)),
                    Err(_) if has_unresolved => {}
                    outcome => outcome?,
                }
            }
        }
        unresolved
    }

    /// Checks that `now` is inside every authorized execution window, unless the payment is dated in the future. A
    /// payment that is dated in the past is really charged now.
    fn check_not_backdated(&self, now: Timestamp) -> Result<(), Error> {
        if in_the_future(self.execution_date()?, now).is_some() {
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

    fn open_mandates(&self) -> impl Iterator<Item = (&Open, &Object)> {
        let checkout = self.checkout.open.iter().map(|mandate| (mandate, &self.checkout.content));
        checkout.chain(self.payment.open.iter().map(|mandate| (mandate, &self.payment.content)))
    }
}

impl Checks for VerifiedPair {
    fn check_recipient(&self, recipient: &Recipient, list: &Checklist) -> Result<(), Error> {
        list.check("aud of the checkout chain", self.checkout.check_audience(recipient.address.audiences()))?;
        list.check(
            "aud of the payment chain",
            self.payment.check_audience(recipient.payment_address.audiences()),
        )?;
        list.check("one agent presents both chains", self.check_agent(recipient.agent_key))
    }

    fn check_binding(
        &self,
        recipient: &Recipient,
        checkout: &Checkout,
        list: &Checklist,
    ) -> Result<(), Error> {
        list.check("nonce of the last hops", self.check_nonces(recipient, checkout))?;
        list.check(
            "checkout_jwt, its hash, amount and payee",
            self.check_purchase(checkout, recipient.payee_id),
        )?;
        for mandate in &self.payment.open {
            for cited in references(mandate) {
                list.check(
                    "payment.reference",
                    self.check_reference(cited).map_err(|e| e.within(mandate.place)),
                )?;
            }
        }
        Ok(())
    }

    fn check_terms(&self, checkout: &Checkout, now: Timestamp, list: &Checklist) -> Result<(), Error> {
        // The certificates are checked again here, because a dispute is judged as of this moment.
        for (path, anchor) in &self.certificates {
            let outcome = path.lead_to(std::slice::from_ref(anchor), now).map(drop);
            let expired = |why| ErrorKind::Expired.because(format!("the credential is refused: {why}"));
            list.check("times of the credential's certificates", outcome.map_err(expired))?;
        }
        list.check("times of the checkout chain", self.checkout.check_times(now))?;
        list.check("times of the payment chain", self.payment.check_times(now))?;
        self.check_constraints(checkout, now, list)?;
        list.heading("This purchase");
        list.check("the execution window is still open", self.check_not_backdated(now))
    }

    fn describe(&self, issuers: [&str; 2]) -> Vec<String> {
        super::describe::pair(&self.checkout, &self.payment, issuers)
    }

    fn has_nonce_for(&self, recipient: &Recipient, checkout: &Checkout) -> bool {
        self.check_nonces(recipient, checkout).is_ok()
    }

    fn execution_date(&self) -> Result<Option<Timestamp>, Error> {
        let span = self.payment.closed.execution_date.as_deref().map(constraint::span).transpose()?;
        Ok(span.map(|(start, _)| start))
    }
}

impl Mandate for VerifiedPair {
    /// Returns the mandates that a purchase is counted against, with their limits: the first (root) mandate of the
    /// checkout chain and of the payment chain, then any later payment mandate with its own budget or recurrence.
    fn allowances(&self) -> Vec<Allowance> {
        let limits =
            |mandate: &Open| mandate.constraints.iter().filter_map(Constraint::limit).collect::<Vec<_>>();
        let recurs = |limits: &[Limit]| limits.iter().any(|limit| matches!(limit, Limit::Recurrence(_)));

        // Only the root can grant reuse, since the agent signs everything after it.
        let root = self.payment.open.first();
        let mut payment = root.map(limits).unwrap_or_default();
        // Reuse extends to the checkout mandate only if both chains have the same credential holder, or neither has
        // one.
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

    fn agent_key(&self) -> Option<Digest> {
        self.checkout.closing.agent.as_ref().map(PublicKey::thumbprint)
    }

    fn closing_keys(&self) -> Vec<&PublicKey> {
        self.agents().into_iter().flatten().collect()
    }

    fn instrument(&self) -> Option<&Instrument> {
        Some(self.payment_instrument())
    }

    fn statuses(&self) -> Vec<StatusReference> {
        [&self.checkout.status, &self.payment.status].into_iter().flatten().cloned().collect()
    }

    fn intents(&self) -> Vec<&Intent> {
        let constraints = self.open_mandates().flat_map(|(mandate, _)| &mandate.constraints);
        constraints
            .filter_map(
                |constraint| if let Constraint::Intent(intent) = constraint { Some(intent) } else { None },
            )
            .collect()
    }

    fn checkout_jwt(&self) -> Option<&str> {
        Some(&self.checkout.closed.checkout_jwt)
    }

    /// Whether the checkout or payment mandate could have been used before this Unix time. Without an `iat`, a mandate
    /// for one specific checkout is no older than that checkout, but a delegation to an agent may be of any age.
    fn may_predate(&self, seconds: i64) -> bool {
        [(self.checkout.issued_at(), &self.checkout.open), (self.payment.issued_at(), &self.payment.open)]
            .into_iter()
            .any(|(issued_at, open)| issued_at.map_or(!open.is_empty(), |at| at < seconds))
    }
}

impl ClosedCheckout {
    pub(super) fn check_binding(&self, checkout: &Checkout) -> Result<(), Error> {
        let hash = checkout.hash();
        if self.checkout_jwt != checkout.jwt {
            return mismatch(
                "checkout_jwt",
                format!(
                    "checkout_jwt is not the checkout that the seller signed; expected the one that hashes to {hash}"
                ),
            );
        }
        if !hash.is(&self.checkout_hash) {
            return mismatch(
                "checkout_hash",
                format!(
                    "checkout_hash is {}; expected {hash}, the hash of the whole checkout_jwt",
                    quoted(&self.checkout_hash)
                ),
            );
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

fn check_presets(mandate: &Open, closed: &Object) -> Result<(), Error> {
    match mandate.presets.iter().find(|(name, value)| closed.get(*name) != Some(value)) {
        Some((name, _)) => Err(ErrorKind::ConstraintViolated
            .stating(format!("it presets {name}, which the closed mandate must repeat unchanged"))),
        None => Ok(()),
    }
}

/// Returns the error for a closed mandate whose `member` names another purchase.
fn mismatch(member: &str, why: String) -> Result<(), Error> {
    Err(ErrorKind::WrongPurchase
        .because(why)
        .caused(format!("the mandate's {member} is not this purchase's")))
}
