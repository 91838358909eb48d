//! The issuers that a verifier trusts for users' credentials.

use jiff::Timestamp;

use super::credential::Credential;
use super::error::{Error, ErrorKind};
use crate::jose::{Anchor, KeyReference, KeySet, PublicKey, TrustAnchors};
use crate::text::quoted;

/// A trusted issuer of users' credentials, such as a bank. It is not trusted to sign mandates itself.
#[derive(Clone, Debug, Default)]
pub struct CredentialIssuer {
    types: Vec<String>,
    name: Option<String>,
    keys: KeySet,
    anchors: TrustAnchors,
}

impl CredentialIssuer {
    /// Creates an issuer that is trusted for credentials whose type (`vct`) is exactly one of `types`. It accepts
    /// nothing until it is given keys or root certificates.
    pub fn new(types: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { types: types.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Sets the issuer's name. A credential that has an `iss` must match it.
    #[must_use]
    pub fn named(self, issuer: impl Into<String>) -> Self {
        Self { name: Some(issuer.into()), ..self }
    }

    /// Sets the keys that verify credentials which name their signing key by `kid`.
    #[must_use]
    pub fn keys(self, keys: KeySet) -> Self {
        Self { keys, ..self }
    }

    /// Sets the root certificates that verify credentials which carry an `x5c` chain.
    #[must_use]
    pub fn anchors(self, anchors: TrustAnchors) -> Self {
        Self { anchors, ..self }
    }

    pub(super) fn may_have_issued(&self, credential: &Credential) -> bool {
        let claimed = self.name.as_ref().zip(credential.issuer.as_ref());
        self.types.contains(&credential.vct) && claimed.is_none_or(|(name, claimed)| name == claimed)
    }

    /// Returns the signing key that `signer` refers to, and its trust anchor if it came from an `x5c` chain. Fails if
    /// the key is not trusted for this issuer.
    pub(super) fn key(
        &self,
        signer: &KeyReference,
        now: Timestamp,
    ) -> Result<(PublicKey, Option<Anchor>), Error> {
        let found = match signer {
            KeyReference::Kid(kid) => match self.keys.get(kid) {
                Some(key) => Ok((key.clone(), None)),
                None => Err(format!("no trusted key has the kid {}", quoted(kid))),
            },
            KeyReference::Certificates(path) => match self.anchors.certify(path, now) {
                Ok(anchor) => Ok((path.key.clone(), Some(anchor.clone()))),
                Err(error) => Err(error.to_string()),
            },
        };
        found.map_err(|why| ErrorKind::UntrustedIssuer.because(why))
    }
}
