//! All the stages in one call.

use jiff::Timestamp;

use super::chain::{Chain, References};
use super::checkout::Checkout;
use super::error::{Error, ErrorKind};
use super::issuer::CredentialIssuer;
use super::mandate::Closed;
use super::pair::Pair;
use super::presentation::UnverifiedChain;
use super::segment::Side;
use super::status::StatusReference;
use super::usage::Usage;
use crate::id::MandateId;
use crate::intent::{Decision, Intent, Policy};
use crate::jose::{Digest, KeySet};
use crate::money::Money;
use crate::text::quoted;

/// The `aud` and `nonce` that a chain's last hop must carry.
#[derive(Clone, Copy, Debug)]
pub struct Recipient<'a> {
    pub(super) audience: &'a str,
    pub(super) nonce: &'a str,
}

impl<'a> Recipient<'a> {
    /// Neither value is optional. A direct mandate has no hop, and uses neither.
    pub fn new(audience: &'a str, nonce: &'a str) -> Self {
        Self { audience, nonce }
    }
}

/// Decides whether a pair of mandates authorizes one checkout. It reads no clock, disk or network.
#[derive(Clone, Copy)]
pub struct Verifier<'a> {
    pub(super) issuers: &'a KeySet,
    credential_issuers: &'a [CredentialIssuer],
    pub(super) checkout: &'a Checkout,
    pub(super) recipients: [Recipient<'a>; 2],
    pub(super) seller_id: Option<&'a str>,
    category: Option<&'a str>,
    pub(super) history: &'a dyn Fn(&MandateId) -> Option<Usage>,
    pub(super) now: Timestamp,
}

impl<'a> Verifier<'a> {
    /// A verifier that trusts roots signed by `issuers`.
    pub fn new(
        issuers: &'a KeySet,
        checkout: &'a Checkout,
        recipient: Recipient<'a>,
        now: Timestamp,
    ) -> Self {
        Self {
            issuers,
            credential_issuers: &[],
            checkout,
            recipients: [recipient; 2],
            seller_id: None,
            category: None,
            history: &|_| None,
            now,
        }
    }

    /// Also accepts chains that start from a credential of one of these, in which a wallet signs the first mandate.
    ///
    /// The verifier reads no status list, so look up [`Authorization::statuses`] before charging.
    #[must_use]
    pub fn credential_issuers(mut self, issuers: &'a [CredentialIssuer]) -> Self {
        self.credential_issuers = issuers;
        self
    }

    /// For a payment chain that is addressed to someone else, such as a credential provider.
    #[must_use]
    pub fn payment_recipient(mut self, recipient: Recipient<'a>) -> Self {
        self.recipients[1] = recipient;
        self
    }

    /// The id that the payee must have. The default is the checkout's `merchant.id`.
    #[must_use]
    pub fn seller_id(mut self, id: &'a str) -> Self {
        self.seller_id = Some(id);
        self
    }

    /// The merchant's category. Without it, a `counterfoil.intent` that names one is refused as unresolved.
    #[must_use]
    pub fn category(mut self, category: &'a str) -> Self {
        self.category = Some(category);
        self
    }

    /// What each mandate has bought so far, or `None` if that is not known.
    ///
    /// Without it, a budget or a recurrence is refused as unresolved, and replay is not detected.
    #[must_use]
    pub fn history(mut self, history: &'a dyn Fn(&MandateId) -> Option<Usage>) -> Self {
        self.history = history;
        self
    }

    /// Runs every stage. The first failure answers.
    pub fn verify(&self, checkout_chain: &str, payment_chain: &str) -> Result<Authorization, Error> {
        let pair = Pair {
            checkout: self.credential(Side::Checkout, checkout_chain)?,
            payment: self.credential(Side::Payment, payment_chain)?,
        };
        self.check_recipients(&pair)?;
        self.checkout.check_current(self.now)?;
        pair.check_binding(self.checkout, self.seller_id)?;
        pair.check_terms(self.checkout, self.now)?;
        pair.check_not_backdated(self.now)?;
        self.check_intents(pair.intents())?;
        pair.check_usage(self.history, self.now)?;

        let mut mandates: Vec<_> = pair.allowances().into_iter().map(|allowance| allowance.id).collect();
        mandates.dedup();
        Ok(Authorization {
            amount: self.checkout.total(),
            scheduled_for: pair.scheduled_for(self.now)?,
            open_checkout_hash: pair.open_checkout_hash(),
            references: pair.references(),
            mandates,
            statuses: [pair.checkout.holder, pair.payment.holder]
                .into_iter()
                .filter_map(|holder| holder?.status)
                .collect(),
        })
    }

    pub(super) fn credential<C: Closed>(&self, side: Side, chain: &str) -> Result<Chain<C>, Error> {
        let mut presented = UnverifiedChain::parse(side, chain)?;
        if let Some(credential) = presented.credential() {
            let (place, signer) = (presented.root_place(), credential.signer()?);
            let issuers: Vec<_> =
                self.credential_issuers.iter().filter(|issuer| issuer.may_have_issued(credential)).collect();
            let mut refusal = ErrorKind::UntrustedIssuer
                .because("its issuer is not trusted for credentials of its type")
                .within(place);
            for issuer in issuers {
                let key = issuer.key(&signer, self.now).map_err(|error| error.within(place));
                match key.and_then(|key| presented.check_root(&key).map(|()| key)) {
                    Ok(key) => return presented.verify(&key, None),
                    Err(error) => refusal = error,
                }
            }
            return Err(refusal);
        }
        let kid = presented.kid()?;
        let key = self.issuers.get(kid).ok_or_else(|| {
            ErrorKind::UntrustedIssuer
                .because(format!("{side} chain, root: no trusted key has the kid {}", quoted(kid)))
        })?;
        presented.verify(key, None)
    }

    pub(super) fn check_intents(&self, intents: Vec<&Intent>) -> Result<(), Error> {
        if intents.is_empty() {
            return Ok(());
        }
        let policy = Policy { category: self.category.map(str::to_owned), ..Policy::default() };
        let evaluation = Intent::evaluate_all(intents, &self.checkout.as_action(&policy, self.now)?);
        let kind = match evaluation.decision {
            Decision::Allow | Decision::AllowWithMonitoring => return Ok(()),
            Decision::StepUp => ErrorKind::ConstraintUnresolved,
            Decision::Block => ErrorKind::ConstraintViolated,
        };
        let findings: Vec<_> =
            evaluation.findings.iter().map(|found| format!("{}: {}", found.code, found.message)).collect();
        Err(kind.because(findings.join(" ")).within(super::disclosure::INTENT))
    }

    pub(super) fn check_recipients(&self, pair: &Pair) -> Result<(), Error> {
        let [checkout, payment] = self.recipients;
        pair.check_audience(&[checkout.audience], &[payment.audience])?;
        pair.check_nonce(checkout.nonce, Some(payment.nonce))
    }
}

/// Proof that a pair passed every stage. Only [`Verifier::verify`] makes one.
#[derive(Clone, Debug)]
pub struct Authorization {
    amount: Money,
    scheduled_for: Option<Timestamp>,
    open_checkout_hash: Option<Digest>,
    references: [References; 2],
    mandates: Vec<MandateId>,
    statuses: Vec<StatusReference>,
}

impl Authorization {
    /// What may be charged.
    pub fn amount(&self) -> Money {
        self.amount
    }

    /// The payment's `execution_date`, if that is still to come. Charge nothing before it.
    pub fn scheduled_for(&self) -> Option<Timestamp> {
        self.scheduled_for
    }

    /// The mandates to count this purchase against, in the same transaction that read their history.
    pub fn mandates(&self) -> &[MandateId] {
        &self.mandates
    }

    /// The status list entries of the pair's credentials. Each must be valid, by a list that its issuer signed.
    pub fn statuses(&self) -> &[StatusReference] {
        &self.statuses
    }

    /// The hash of the open checkout root; `None` for a direct mandate.
    pub fn open_checkout_hash(&self) -> Option<Digest> {
        self.open_checkout_hash
    }

    /// What a checkout receipt cites.
    pub fn checkout_references(&self) -> References {
        self.references[0]
    }

    /// What a payment receipt cites.
    pub fn payment_references(&self) -> References {
        self.references[1]
    }
}
