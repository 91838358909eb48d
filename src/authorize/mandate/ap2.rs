//! An AP2 pair.

use std::sync::Arc;

use futures_util::stream::{FuturesUnordered, StreamExt as _};
use jiff::Timestamp;

use super::terms::{Mandate, keys_unavailable, untrusted};
use crate::ap2::{Allowance, ChainHashes, Checkout, Pair, Side, UnverifiedChain};
use crate::authorize::Authorizer;
use crate::intent::Intent;
use crate::jose::{Digest, PublicKey};
use crate::model::{Code, Grant, ReceiptReferences, Refusal, Signed, SignedAuthorization};
use crate::text::quoted;
use crate::trust::{Authority, Trust};

#[derive(Clone, Copy, serde::Deserialize)]
pub(crate) struct Chains<'a> {
    pub checkout: &'a str,
    pub payment: &'a str,
}

pub(crate) struct Ap2Mandate(pub(super) Pair);

impl Ap2Mandate {
    pub async fn verify(
        authorizer: &Authorizer,
        chains: Chains<'_>,
    ) -> Result<(Box<dyn Mandate>, Grant), Refusal> {
        let mut checkout = UnverifiedChain::parse(Side::Checkout, chains.checkout)?;
        let mut payment = UnverifiedChain::parse(Side::Payment, chains.payment)?;
        let checkout_root = Root::find(&authorizer.trust, &mut checkout).await?;
        let payment_root = Root::find(&authorizer.trust, &mut payment).await?;
        let pair = Pair {
            checkout: checkout.verify(&checkout_root.key)?,
            payment: payment.verify(&payment_root.key)?,
        };

        let [checkout_id, payment_id] = pair.roots();
        let [checkout_references, payment_references] = pair.references();
        let closers = pair.closing_keys().map(|key| key.map(PublicKey::thumbprint));
        let grant = Grant {
            issuer: payment_root.authority.issuer.to_string(),
            // It is stored and compared later, so its bytes may never change.
            repeat_key: Digest::of_json(&(checkout_id, payment_id, closers)),
            allowances: pair.allowances(),
            quotas: Vec::new(),
            instrument: Some(pair.instrument().clone()),
            instrument_is_vouched: pair.root_names_instrument(),
            ap2: Some(ReceiptReferences {
                checkout: checkout_root.authority.cite(checkout_references),
                payment: payment_root.authority.cite(payment_references),
                closing: ChainHashes::closing(chains.checkout),
            }),
            evidence: SignedAuthorization::Ap2 {
                checkout: checkout_root.signed(chains.checkout),
                payment: payment_root.signed(chains.payment),
            },
            revocable: [(checkout_root, checkout_id), (payment_root, payment_id)]
                .map(|(root, id)| {
                    (root.authority.issuer.to_string(), root.jti.unwrap_or_else(|| id.to_string()))
                })
                .into(),
        };
        Ok((Box::new(Self(pair)), grant))
    }
}

/// The authority that signed a chain's root.
struct Root {
    authority: Arc<Authority>,
    key: PublicKey,
    jti: Option<String>,
}

impl Root {
    async fn find(trust: &Trust, chain: &mut UnverifiedChain<'_>) -> Result<Self, Refusal> {
        let (kid, jti) = (chain.kid()?.to_owned(), chain.root_claim("jti")?.map(str::to_owned));
        let candidates = match chain.root_claim("iss")? {
            Some(issuer) => std::slice::from_ref(trust.authority(issuer).ok_or_else(|| untrusted(issuer))?),
            None => trust.authorities.as_slice(),
        };
        // Keys at hand come first, so that one authority's outage does not slow another's mandates.
        for authority in candidates {
            if let Some(key) = authority.keys.at_hand(&kid).await.filter(|key| chain.check_root(key).is_ok())
            {
                return Ok(Self { authority: authority.clone(), key, jti });
            }
        }
        let mut asked = FuturesUnordered::new();
        for authority in candidates {
            let kid = kid.as_str();
            asked.push(async move { (authority, authority.keys.find(kid, &trust.fetcher).await) });
        }
        let mut refusal = Code::IssuerUntrusted
            .because(format!("No trusted authority has a key with the kid {}.", quoted(&kid)));
        while let Some((authority, found)) = asked.next().await {
            match found.map(|key| key.map(|key| chain.check_root(&key).map(|()| key))) {
                Ok(Some(Ok(key))) => return Ok(Self { authority: authority.clone(), key, jti }),
                Ok(Some(Err(unsound))) if refusal.code != Code::KeysUnavailable => refusal = unsound.into(),
                Err(why) => refusal = keys_unavailable(authority, why),
                Ok(_) => {}
            }
        }
        Err(refusal)
    }

    fn signed(&self, chain: &str) -> Signed {
        Signed { text: chain.into(), issuer: self.authority.issuer.to_string(), key: self.key.clone() }
    }
}

impl Mandate for Ap2Mandate {
    fn check_audience(&self, seller_names: &[&str]) -> Result<(), Refusal> {
        Ok(self.0.check_audience(seller_names, seller_names)?)
    }

    fn check_holder(&self, envelope_key: Option<&PublicKey>, trust: &Trust) -> Result<(), Refusal> {
        let denied = |why: String| Err(Code::AuthorizationDenied.because(why));
        let closers = self.0.closing_keys();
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
        self.0.may_predate(seconds)
    }

    fn allowances(&self) -> Vec<Allowance> {
        self.0.allowances()
    }

    fn holder(&self) -> Option<Digest> {
        self.0.closing_keys()[0].map(PublicKey::thumbprint)
    }

    fn describe(&self, issuer: &str) -> Vec<String> {
        self.0.describe(issuer)
    }

    fn intents(&self) -> Vec<&Intent> {
        self.0.intents()
    }

    fn checkout_jwt(&self) -> Option<&str> {
        Some(self.0.checkout_jwt())
    }

    fn names(&self, checkout: &Checkout) -> bool {
        self.0.check_nonce(checkout.id(), checkout.id()).is_ok()
    }

    fn check_binding(&self, checkout: &Checkout) -> Result<(), Refusal> {
        self.0.check_nonce(checkout.id(), checkout.id())?;
        Ok(self.0.check_binding(checkout, None)?)
    }

    fn check_terms(&self, checkout: &Checkout, now: Timestamp) -> Result<(), Refusal> {
        self.0.check_terms(checkout, now)?;
        Ok(self.0.check_immediate(now)?)
    }
}
