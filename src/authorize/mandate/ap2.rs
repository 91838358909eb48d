//! An AP2 pair.

use jiff::Timestamp;

use super::root::{PlatformKeys, Root};
use super::terms::Mandate;
use crate::ap2::{Allowance, Checkout, Instrument, Pair, Side, UnverifiedChain};
use crate::authorize::Authorizer;
use crate::intent::Intent;
use crate::jose::{Anchor, CertificatePath, Digest, KeyReference, PublicKey};
use crate::model::{
    Ap2Evidence, Code, Grant, ReceiptReferences, Refusal, Signed, SignedAuthorization, TokenTie, WalletFacts,
};
use crate::text::quoted;
use crate::trust::Trust;

#[derive(Clone, Copy, serde::Deserialize)]
pub(crate) struct Chains<'a> {
    pub checkout: &'a str,
    pub payment: &'a str,
}

/// A pair, with what its door knows of the call that brings it.
pub(crate) struct Presented<'a> {
    pub chains: Chains<'a>,
    /// The thumbprint of the key that signed the call, as the ledger records it.
    pub caller_key: Option<Digest>,
    /// The door takes no pair from nobody that names nobody.
    pub needs_an_agent: bool,
    pub platform: Option<PlatformKeys<'a>>,
    pub token: Option<ReleasedToken<'a>>,
}

/// A token to charge, which a credential provider releases only once the payment mandate is signed.
pub(crate) struct ReleasedToken<'a> {
    /// The instrument that the caller says it stands for.
    pub instrument_id: &'a str,
    pub token: String,
    pub is_from_listed_platform: bool,
}

pub(crate) struct Ap2Mandate {
    pair: Pair,
    issuers: [String; 2],
    /// Whom the payment hop is addressed to, if that is not this seller and the merchant allows it.
    payment_audience: Option<String>,
    certified: Vec<(CertificatePath, Anchor)>,
    has_callers_token: bool,
    facts: Option<WalletFacts>,
}

impl Ap2Mandate {
    pub async fn verify(
        authorizer: &Authorizer,
        presented: Presented<'_>,
    ) -> Result<(Box<dyn Mandate>, Grant), Refusal> {
        let Presented { chains, caller_key, needs_an_agent, platform, token } = presented;
        let mut checkout = UnverifiedChain::parse(Side::Checkout, chains.checkout)?;
        let mut payment = UnverifiedChain::parse(Side::Payment, chains.payment)?;
        let checkout_root = Root::find(authorizer, platform, &mut checkout).await?;
        let payment_root = Root::find(authorizer, platform, &mut payment).await?;
        let mut evidence = Ap2Evidence {
            checkout: checkout_root.signed(chains.checkout),
            payment: payment_root.signed(chains.payment),
            payment_audience: None,
            token_tied_by: token.as_ref().map(|_| TokenTie::CallersWord),
        };
        let mut mandate = Self::of(&evidence, [checkout, payment], caller_key)?;
        let pair = &mandate.pair;
        if needs_an_agent && (pair.checkout.is_bearer_presentation() || pair.payment.is_bearer_presentation())
        {
            return Err(Code::AuthorizationMissing
                .because("A wallet's mandate that names no agent is taken only with an envelope."));
        }

        let is_others = |audience: &&str| {
            payment_root.conventions.payment_audiences.iter().any(|listed| listed == audience)
                && !authorizer.seller.audiences().contains(audience)
        };
        evidence.payment_audience = pair.payment.audience().filter(is_others).map(str::to_owned);
        mandate.payment_audience.clone_from(&evidence.payment_audience);
        mandate.facts = [&payment_root, &checkout_root].into_iter().find_map(|root| {
            Some(WalletFacts {
                credential_type: root.credential_type.clone()?,
                credential_issuer: root.issuer.into(),
                checkout_signers: pair.checkout.signers(),
                payment_signers: pair.payment.signers(),
            })
        });

        let (instrument, instrument_is_vouched) = to_charge(pair, token)?;
        let [checkout_id, payment_id] = pair.roots();
        let [checkout_references, payment_references] = pair.references();
        let closers = pair.closing_keys().map(|key| key.map(PublicKey::thumbprint));
        let grant = Grant {
            issuer: payment_root.issuer.into(),
            // It is stored and compared later, so its bytes may never change.
            repeat_key: Digest::of_json(&(checkout_id, payment_id, closers)),
            allowances: pair.allowances(),
            quotas: Vec::new(),
            instrument: Some(instrument),
            instrument_is_vouched,
            ap2: Some(ReceiptReferences {
                checkout: checkout_root.conventions.cite(checkout_references),
                payment: payment_root.conventions.cite(payment_references),
                closing: pair.checkout.closing_id().clone(),
            }),
            evidence: SignedAuthorization::Ap2(evidence.into()),
            revocable: checkout_root
                .revocable(checkout_id)
                .chain(payment_root.revocable(payment_id))
                .collect(),
        };
        Ok((Box::new(mandate), grant))
    }

    /// Under the keys and anchors that were kept.
    pub(super) fn reopen(evidence: &Ap2Evidence, caller_key: Option<Digest>) -> Result<Self, Refusal> {
        let checkout = UnverifiedChain::parse(Side::Checkout, &evidence.checkout.text)?;
        let payment = UnverifiedChain::parse(Side::Payment, &evidence.payment.text)?;
        Self::of(evidence, [checkout, payment], caller_key)
    }

    fn of(
        evidence: &Ap2Evidence,
        [checkout, payment]: [UnverifiedChain; 2],
        caller_key: Option<Digest>,
    ) -> Result<Self, Refusal> {
        let certified = [certified(&checkout, &evidence.checkout)?, certified(&payment, &evidence.payment)?];
        Ok(Self {
            pair: Pair {
                checkout: checkout.verify(&evidence.checkout.key, caller_key)?,
                payment: payment.verify(&evidence.payment.key, caller_key)?,
            },
            issuers: [evidence.checkout.issuer.clone(), evidence.payment.issuer.clone()],
            payment_audience: evidence.payment_audience.clone(),
            certified: certified.into_iter().flatten().collect(),
            has_callers_token: evidence.token_tied_by.is_some(),
            facts: None,
        })
    }

    fn check_nonce(&self, checkout: &Checkout) -> Result<(), Refusal> {
        Ok(self.pair.check_nonce(checkout.id(), self.payment_audience.is_none().then(|| checkout.id()))?)
    }
}

/// A credential's certificates, with the anchor that they must lead to.
fn certified(chain: &UnverifiedChain, signed: &Signed) -> Result<Option<(CertificatePath, Anchor)>, Refusal> {
    match (chain.credential().map(|credential| credential.signer()).transpose()?, &signed.anchor) {
        (Some(KeyReference::Certificates(path)), Some(anchor)) if path.key == signed.key => {
            Ok(Some((path, anchor.clone())))
        }
        (None | Some(KeyReference::Kid(_)), None) => Ok(None),
        _ => Err(Code::IssuerUntrusted
            .because("The key and the root certificate that were kept are not the credential's.")),
    }
}

/// What the rail is to charge, and whether someone whom the merchant trusts named it.
fn to_charge(pair: &Pair, token: Option<ReleasedToken>) -> Result<(Instrument, bool), Refusal> {
    let signed = pair.instrument();
    match token {
        None => Ok((signed.clone(), pair.root_names_instrument())),
        Some(ReleasedToken { instrument_id, token, is_from_listed_platform }) if instrument_id == signed.id => {
            Ok((Instrument { id: token, kind: signed.kind.clone(), details: Default::default() }, is_from_listed_platform))
        }
        Some(_) => Err(Code::InstrumentNotAccepted
            .because("The instrument that holds the token must have the id of the payment mandate's payment_instrument.")
            .at_step(4)),
    }
}

impl Mandate for Ap2Mandate {
    fn check_audience(&self, seller_names: &[&str]) -> Result<(), Refusal> {
        let other = self.payment_audience.as_deref();
        Ok(self
            .pair
            .check_audience(seller_names, if other.is_some() { other.as_slice() } else { seller_names })?)
    }

    fn check_holder(&self, envelope_key: Option<&PublicKey>, trust: &Trust) -> Result<(), Refusal> {
        let denied = |why: String| Err(Code::AuthorizationDenied.because(why));
        let closers = self.pair.closing_keys();
        // With no envelope, the caller is whoever closed the checkout chain.
        let expected = envelope_key.or(closers[0]);
        for key in closers.into_iter().flatten() {
            if trust.is_revoked(key) {
                return denied(format!("The closing key {} is revoked.", key.thumbprint()));
            }
            if let Some(expected) = expected.filter(|expected| *expected != key) {
                let (found, expected) = (key.thumbprint(), expected.thumbprint());
                return denied(format!(
                    "A closing hop is signed by {found}; expected the caller's key, {expected}."
                ));
            }
        }
        Ok(())
    }

    fn may_predate(&self, seconds: i64) -> bool {
        self.pair.may_predate(seconds)
    }

    fn allowances(&self) -> Vec<Allowance> {
        self.pair.allowances()
    }

    fn holder(&self) -> Option<Digest> {
        self.pair.closing_keys()[0].map(PublicKey::thumbprint)
    }

    fn describe(&self, _: &str) -> Vec<String> {
        let mut sentences = self.pair.describe(self.issuers.each_ref().map(String::as_str));
        if let Some(audience) = &self.payment_audience {
            sentences.push(format!(
                "The payment mandate was addressed to {}, as the merchant allows. \
                 The checkout's hash ties it to this sale.",
                quoted(audience)
            ));
        }
        if self.has_callers_token {
            let tie = "What was charged is a token that the caller sent beside the mandate. \
                       Only the caller's word ties it to that instrument.";
            sentences.push(tie.into());
        }
        sentences
    }

    fn wallet_facts(&self) -> Option<WalletFacts> {
        self.facts.clone()
    }

    fn intents(&self) -> Vec<&Intent> {
        self.pair.intents()
    }

    fn checkout_jwt(&self) -> Option<&str> {
        Some(self.pair.checkout_jwt())
    }

    fn names(&self, checkout: &Checkout) -> bool {
        self.check_nonce(checkout).is_ok()
    }

    fn check_binding(&self, checkout: &Checkout) -> Result<(), Refusal> {
        self.check_nonce(checkout)?;
        Ok(self.pair.check_binding(checkout, None)?)
    }

    fn check_terms(&self, checkout: &Checkout, now: Timestamp) -> Result<(), Refusal> {
        // Again, since this is the moment that a dispute will judge.
        for (path, anchor) in &self.certified {
            let led = path.lead_to(std::slice::from_ref(anchor), now);
            led.map_err(|why| Code::MandateExpired.because(format!("The credential is refused: {why}.")))?;
        }
        self.pair.check_terms(checkout, now)?;
        Ok(self.pair.check_immediate(now)?)
    }
}
