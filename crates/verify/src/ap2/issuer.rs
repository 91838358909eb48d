//! Whom a verifier trusts for credentials.

use jiff::Timestamp;

use super::credential::Credential;
use super::error::{Error, ErrorKind};
use crate::jose::{Anchor, KeyReference, KeySet, PublicKey, TrustAnchors};
use crate::text::quoted;

/// An issuer of users' credentials, such as a bank. It is trusted for those, and never for a mandate's root.
#[derive(Clone, Debug, Default)]
pub struct CredentialIssuer {
    types: Vec<String>,
    name: Option<String>,
    keys: KeySet,
    anchors: TrustAnchors,
}

impl CredentialIssuer {
    /// Trusted for credentials whose `vct` is exactly one of `types`, once it has keys or anchors.
    pub fn new(types: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { types: types.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// What a credential's `iss` must be, if it has one.
    #[must_use]
    pub fn named(self, issuer: impl Into<String>) -> Self {
        Self { name: Some(issuer.into()), ..self }
    }

    /// For credentials that name their key by `kid`.
    #[must_use]
    pub fn keys(self, keys: KeySet) -> Self {
        Self { keys, ..self }
    }

    /// For credentials that carry an `x5c`.
    #[must_use]
    pub fn anchors(self, anchors: TrustAnchors) -> Self {
        Self { anchors, ..self }
    }

    pub(super) fn may_have_issued(&self, credential: &Credential) -> bool {
        let claimed = self.name.as_ref().zip(credential.issuer.as_ref());
        self.types.contains(&credential.vct) && claimed.is_none_or(|(name, claimed)| name == claimed)
    }

    /// The key that `signer` names, if this issuer has it, with the anchor that certifies it.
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
