//! The first stage for an AP2 pair: decoding both chains, and verifying their signatures.

use jiff::Timestamp;

use super::error::{Error, ErrorKind};
use super::issuer::CredentialIssuer;
use super::pair::VerifiedPair;
use super::presentation::UnverifiedChain;
use super::segment::Side;
use crate::jose::{Anchor, CertificatePath, Digest, KeyReference, KeySet, PublicKey};
use crate::mandate::Signed;
use crate::text::quoted;

/// A purchase's two AP2 mandate chains, checkout (what to buy) and payment (how to pay), decoded but not yet verified.
pub struct Pair<'a> {
    checkout: UnverifiedChain<'a>,
    payment: UnverifiedChain<'a>,
}

/// The trusted issuer key that signed the first (root) token of a mandate chain.
#[derive(Clone, Debug)]
pub struct RootKey {
    /// The public key of the issuer that signed the mandate chain's first token.
    pub key: PublicKey,
    /// The trusted root certificate that the user's credential chains to. `None` unless the credential has `x5c`
    /// certificates.
    pub anchor: Option<Anchor>,
}

/// The issuers that a verifier trusts to sign mandates or users' credentials.
#[derive(Clone, Copy)]
pub struct Trust<'a> {
    authorities: &'a KeySet,
    credential_issuers: &'a [CredentialIssuer],
    pub(super) caller: Option<Digest>,
    now: Timestamp,
}

impl<'a> Pair<'a> {
    /// Decodes a purchase's checkout mandate chain and payment mandate chain, without verifying them.
    pub fn parse(checkout_chain: &'a str, payment_chain: &'a str) -> Result<Self, Error> {
        Ok(Self {
            checkout: UnverifiedChain::parse(Side::Checkout, checkout_chain)?,
            payment: UnverifiedChain::parse(Side::Payment, payment_chain)?,
        })
    }

    /// The checkout chain and the payment chain, for a caller that looks up their issuers' keys itself.
    pub fn chains(&mut self) -> [&mut UnverifiedChain<'a>; 2] {
        [&mut self.checkout, &mut self.payment]
    }

    /// Finds the issuer of both mandate chains in `trust`, then verifies every signature and disclosure, and that each
    /// token is bound to the one before it.
    pub fn verify_signatures(mut self, trust: &Trust) -> Result<Signed<VerifiedPair>, Error> {
        let roots = [trust.root_key(&mut self.checkout)?, trust.root_key(&mut self.payment)?];
        self.verify_under(roots, trust.caller)
    }

    /// Verifies both mandate chains in full, under issuer keys that the caller already trusts: the checkout chain's key
    /// first, then the payment chain's.
    ///
    /// `caller` is the thumbprint of a key that signed the request. That signature can replace a key-binding JWT as
    /// proof that the agent has its key.
    pub fn verify_under(
        self,
        [checkout_root, payment_root]: [RootKey; 2],
        caller: Option<Digest>,
    ) -> Result<Signed<VerifiedPair>, Error> {
        let certificates =
            [checkout_root.certificates(&self.checkout)?, payment_root.certificates(&self.payment)?];
        Ok(Signed::new(VerifiedPair {
            checkout: self.checkout.verify(&checkout_root.key, caller)?,
            payment: self.payment.verify(&payment_root.key, caller)?,
            certificates: certificates.into_iter().flatten().collect(),
        }))
    }
}

impl RootKey {
    /// Returns the `x5c` certificates of the user's credential in `chain`, if any, with the trusted root certificate
    /// that they must lead to. Fails if this key and root certificate do not match the credential.
    fn certificates(&self, chain: &UnverifiedChain) -> Result<Option<(CertificatePath, Anchor)>, Error> {
        match (chain.credential().map(|credential| credential.signer()).transpose()?, &self.anchor) {
            (Some(KeyReference::Certificates(path)), Some(anchor)) if path.key == self.key => {
                Ok(Some((path, anchor.clone())))
            }
            (None | Some(KeyReference::Kid(_)), None) => Ok(None),
            _ => Err(ErrorKind::UntrustedIssuer
                .because("the key and the root certificate that were kept are not the credential's")),
        }
    }
}

impl<'a> Trust<'a> {
    /// Trusts mandate chains whose first mandate is signed by a key in `authorities`. Certificates must be valid at
    /// `now`.
    pub fn new(authorities: &'a KeySet, now: Timestamp) -> Self {
        Self { authorities, credential_issuers: &[], caller: None, now }
    }

    /// Sets the thumbprint of the key that signed the request. That signature can replace a wallet's key-binding JWT.
    #[must_use]
    pub fn called_by(self, caller: Option<Digest>) -> Self {
        Self { caller, ..self }
    }

    /// Also trusts mandates signed by a user's wallet, if one of `issuers` issued the wallet's credential.
    #[must_use]
    pub fn credential_issuers(self, issuers: &'a [CredentialIssuer]) -> Self {
        Self { credential_issuers: issuers, ..self }
    }

    /// Whether no issuer is trusted at all.
    pub(super) fn is_empty(&self) -> bool {
        self.authorities.keys().next().is_none() && self.credential_issuers.is_empty()
    }

    pub(super) fn root_key(&self, chain: &mut UnverifiedChain) -> Result<RootKey, Error> {
        let place = chain.root_place();
        let Some(credential) = chain.credential() else {
            chain.root_claim("iss").and(chain.root_claim("jti")).and(chain.status())?;
            let kid = chain.kid()?;
            let key = self.authorities.get(kid).ok_or_else(|| {
                ErrorKind::UntrustedIssuer.because(format!(
                    "{} chain, root: no trusted key has the kid {}",
                    place.side,
                    quoted(kid)
                ))
            })?;
            return Ok(RootKey { key: key.clone(), anchor: None });
        };
        let signer = credential.signer()?;
        let issuers: Vec<_> =
            self.credential_issuers.iter().filter(|issuer| issuer.may_have_issued(credential)).collect();
        let mut refusal = ErrorKind::UntrustedIssuer
            .because("its issuer is not trusted for credentials of its type")
            .within(place);
        for issuer in issuers {
            let found = issuer.key(&signer, self.now).map_err(|error| error.within(place));
            match found.and_then(|(key, anchor)| chain.check_root(&key).map(|()| RootKey { key, anchor })) {
                Ok(root) => return Ok(root),
                Err(error) => refusal = error,
            }
        }
        Err(refusal)
    }
}
