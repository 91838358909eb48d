//! A user's credential: the SD-JWT VC under which a wallet signs mandates.
//!
//! The credential's claims, key and hash would link a person's purchases, so no error here includes them.

use jiff::Timestamp;
use serde_json::Value;

use super::disclosure::{self, Disclosure};
use super::error::{Error, ErrorKind, unsound};
use super::link::Link;
use super::mandate::confirmed_key;
use super::segment::{self, Sealed, Segment};
use super::status::StatusReference;
use crate::id::MandateId;
use crate::jose::{Digest, Jws, KeyReference, PublicKey, Untimely, Validity, json};

/// The claims that SD-JWT VC forbids making selectively disclosable, since a holder could then withhold them.
const NEVER_DISCLOSED: [&str; 6] = ["iss", "vct", "cnf", "exp", "nbf", "status"];

/// A user's SD-JWT VC credential, decoded but not yet verified. Only the claims that verification needs are kept.
pub struct Credential<'a> {
    pub(super) jws: Jws<'a>,
    /// The issuer (`iss`) that the credential names, not yet verified.
    pub issuer: Option<String>,
    /// The credential's type.
    pub vct: String,
    pub(super) status: Option<StatusReference>,
    text: &'a str,
    key: PublicKey,
    validity: Validity,
}

impl<'a> Credential<'a> {
    pub(super) fn open(Sealed { text, jws, payload, disclosures }: Sealed<'a>) -> Result<Self, Error> {
        if jws.typ() != Some("dc+sd-jwt") {
            return Err(unsound(
                "a root with no delegate_payload is a user's credential, and needs the typ dc+sd-jwt",
            ));
        }
        let plain = NEVER_DISCLOSED.map(|name| payload.get(name).cloned());
        let claims = disclosure::apply(payload, &disclosures)
            .map_err(|_| unsound("its disclosures do not fit its digests, by RFC 9901 with sha-256"))?
            .claims;
        // Comparing whole values also finds a disclosable part, such as a status's index.
        if let Some((name, _)) =
            NEVER_DISCLOSED.iter().zip(&plain).find(|(name, plain)| claims.get(**name) != plain.as_ref())
        {
            return Err(unsound(format!("its {name} may not be selectively disclosable")));
        }
        let text_claim = |name: &str| match claims.get(name) {
            Some(Value::String(text)) => Ok(Some(text.clone())),
            Some(_) => Err(unsound(format!("its {name} is not a string"))),
            None => Ok(None),
        };
        Ok(Self {
            issuer: text_claim("iss")?,
            vct: text_claim("vct")?.ok_or_else(|| unsound("it has no vct"))?,
            status: StatusReference::read(claims.get("status"))?,
            key: confirmed_key(&claims)?,
            validity: json::typed(&claims).map_err(|_| unsound("its iat, nbf and exp must be numbers"))?,
            text,
            jws,
        })
    }

    /// How the credential names its issuer's key: by `kid`, or by certificates.
    pub fn signer(&self) -> Result<KeyReference, Error> {
        KeyReference::of(&self.jws).map_err(|error| Error::from(error).within("the credential"))
    }

    pub(super) fn link(&self) -> Link<'_> {
        Link { key: &self.key, text: self.text, hash: Digest::of(self.text) }
    }

    /// Returns the id of the mandate that the user's wallet signed in `hop`, the token after this credential. Ids are
    /// stored, so this formula must never change.
    ///
    /// The id stays the same when a disclosed mandate is signed or presented again. It includes the user's key, so that
    /// one user cannot use up another's mandate.
    pub(super) fn identify(&self, hop: &Segment) -> MandateId {
        let mandate = hop.digest.unwrap_or_else(|| Digest::of(hop.jws.signed));
        MandateId(Digest::of(format!("{}.{mandate}", self.key.thumbprint())).to_string())
    }

    pub(super) fn into_holder(self, hop: &Segment) -> Holder {
        let content_hash = || {
            let own =
                segment::parts(hop.text).1.into_iter().find(|text| Some(Digest::of(text)) == hop.digest)?;
            json::canonical(&Disclosure::parse(own).ok()?.value).ok().map(Digest::of)
        };
        let Self { key, vct, validity, .. } = self;
        Holder { key, vct, validity, hop: Digest::of(hop.jws.signed), content_hash: content_hash() }
    }
}

/// The details of a user's credential, and of the mandate that their wallet signed, that are kept after verification.
pub(super) struct Holder {
    pub key: PublicKey,
    pub vct: String,
    /// The hash of `header.payload` of the mandate JWT that the user's wallet signed.
    pub hop: Digest,
    /// The hash of the mandate that the user's wallet signed, as canonical JSON (RFC 8785) taken from its SD-JWT
    /// disclosure. `None` if the mandate is inline in the JWT's payload.
    pub content_hash: Option<Digest>,
    validity: Validity,
}

impl Holder {
    pub fn check_current(&self, now: Timestamp) -> Result<(), Error> {
        self.validity.check(now).map_err(|untimely| {
            ErrorKind::of(untimely).because(match untimely {
                Untimely::Expired(_) => "it has expired",
                Untimely::Early(_) => "it is not valid yet",
            })
        })
    }
}
