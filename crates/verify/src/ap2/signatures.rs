//! The first stage for an AP2 pair: decoding both chains, and verifying their signatures.

use jiff::Timestamp;

use super::chain::Chain;
use super::error::{Error, ErrorKind};
use super::issuer::CredentialIssuer;
use super::mandate::Closed;
use super::pair::VerifiedPair;
use super::presentation::UnverifiedChain;
use super::segment::Side;
use crate::jose::{Anchor, CertificatePath, Digest, KeyReference, KeySet, PublicKey};
use crate::mandate::Signed;
use crate::text::quoted;

/// A checkout chain and a payment chain that have been decoded. Nothing in them is verified yet.
pub struct Pair<'a> {
    checkout: UnverifiedChain<'a>,
    payment: UnverifiedChain<'a>,
}

/// The trusted key that signed a chain's root.
#[derive(Clone, Debug)]
pub struct RootKey {
    /// The issuer's key.
    pub key: PublicKey,
    /// For a credential that carries certificates, the trusted root certificate that they lead to.
    pub anchor: Option<Anchor>,
}

/// The issuers that a verifier trusts.
#[derive(Clone, Copy)]
pub struct Trust<'a> {
    authorities: &'a KeySet,
    credential_issuers: &'a [CredentialIssuer],
    caller: Option<Digest>,
    now: Timestamp,
}

impl<'a> Pair<'a> {
    /// Decodes the two chains as they were presented.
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

    /// Looks up the issuer of each chain's root in `trust`, and verifies every signature, disclosure and link.
    pub fn verify_signatures(mut self, trust: &Trust) -> Result<Signed<VerifiedPair>, Error> {
        let roots = [trust.root_key(&mut self.checkout)?, trust.root_key(&mut self.payment)?];
        self.verify_under(roots, trust.caller)
    }

    /// Verifies every signature, disclosure and link, from the root keys that the caller has found and trusts.
    ///
    /// `caller` is the thumbprint of a key that signed the request. That signature can replace a key-binding JWT.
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
    /// Returns the `x5c` certificates of the chain's credential, with the anchor that they must lead to. Fails if this
    /// key and anchor do not match the credential.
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
    /// Trusts mandates whose root is signed by one of `authorities`. Certificates must be valid at `now`.
    pub fn new(authorities: &'a KeySet, now: Timestamp) -> Self {
        Self { authorities, credential_issuers: &[], caller: None, now }
    }

    /// Sets the thumbprint of the key that signed the request. That signature can replace a wallet's key-binding JWT.
    #[must_use]
    pub fn called_by(self, caller: Option<Digest>) -> Self {
        Self { caller, ..self }
    }

    /// Also trusts chains that start from a credential of one of `issuers`, in which a wallet signs the first mandate.
    #[must_use]
    pub fn credential_issuers(self, issuers: &'a [CredentialIssuer]) -> Self {
        Self { credential_issuers: issuers, ..self }
    }

    /// Verifies one chain alone, so that an explanation can say which of the two is at fault.
    pub(super) fn verify_chain<C: Closed>(&self, side: Side, text: &str) -> Result<Chain<C>, Error> {
        let mut chain = UnverifiedChain::parse(side, text)?;
        let root = self.root_key(&mut chain)?;
        chain.verify(&root.key, self.caller)
    }

    fn root_key(&self, chain: &mut UnverifiedChain) -> Result<RootKey, Error> {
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
