//! A seller's public keys, in any of the forms in which sellers publish them.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::jose::{Error, Jws, KeySet, PublicKey, json};
use crate::ledger::Signers;
use crate::spiffe::{SignerDocument, TrustBundle};
use crate::text::quoted;

#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) enum SellerKeys {
    /// A SPIFFE trust bundle, and the SVIDs of the signing keys, as in `/.well-known/key-history.json`.
    Certified { bundle: Value, signers: Vec<SignerDocument> },
    /// A JWKS or one JWK, from a seller that has no SVID.
    Plain(KeySet),
}

impl TryFrom<Value> for SellerKeys {
    type Error = Error;

    fn try_from(keys: Value) -> Result<Self, Error> {
        if let Some(bundle) = keys.get("bundle") {
            TrustBundle::from_json(bundle)?;
            return Ok(Self::Certified { bundle: bundle.clone(), signers: json::typed(&keys["signers"])? });
        }
        if TrustBundle::from_json(&keys).is_ok() {
            return Ok(Self::Certified { bundle: keys, signers: Vec::new() });
        }
        match keys.get("public_jwk").or(keys.get("kty").map(|_| &keys)) {
            Some(jwk) => Ok(Self::Plain(KeySet::from_iter([PublicKey::from_jwk(jwk)?]))),
            None => KeySet::from_jwks(&keys).map(Self::Plain),
        }
    }
}

impl SellerKeys {
    pub fn bundle(&self) -> Result<&Value, Error> {
        match self {
            Self::Certified { bundle, .. } => Ok(bundle),
            Self::Plain(_) => Err(Error::new(
                "the seller's keys are not a trust bundle; save /.well-known/spiffe-bundle.json from its site",
            )),
        }
    }

    pub fn thumbprints(&self) -> Vec<String> {
        match self {
            Self::Certified { bundle, .. } => {
                TrustBundle::from_json(bundle).map(|keys| keys.thumbprints()).unwrap_or_default()
            }
            Self::Plain(keys) => keys.keys().map(|key| key.thumbprint().to_string()).collect(),
        }
    }

    /// Returns the key that `token` names, and the seller's URL if an SVID gives it. The signature is not verified.
    pub fn signer_of(&self, token: &str, now: Timestamp) -> Result<(PublicKey, Option<String>), Error> {
        let jws = Jws::parse(token)?;
        let kid = jws.kid().unwrap_or_default();
        let unknown = || Error(format!("none of the seller's keys has the kid {}", quoted(kid)));
        let (bundle, signers) = match self {
            Self::Plain(keys) => {
                let only = keys.keys().next().filter(|_| keys.keys().count() == 1);
                return Ok((keys.get(kid).or(only).ok_or_else(unknown)?.clone(), None));
            }
            Self::Certified { signers, .. } if signers.is_empty() => {
                return Err(Error::new(
                    "a trust bundle has no signing key; give the seller's /.well-known/key-history.json",
                ));
            }
            Self::Certified { bundle, signers } => (bundle, signers),
        };
        // A key gets a new SVID from time to time, so find the one that was valid at `now`.
        let mut refusal = unknown();
        for signer in signers.iter().filter(|signer| signer.instance_id == kid) {
            let verified = Signers::verify(bundle, None, std::slice::from_ref(signer));
            let seller = verified.map_err(|why| Error(why.problem)).and_then(|verified| {
                verified.check_not_revoked(kid, None).map_err(Error)?;
                signer.seller(&verified.bundle, now)
            });
            match seller {
                Ok(seller) => return Ok((seller.key, Some(seller.url))),
                Err(error) => refusal = error,
            }
        }
        Err(refusal)
    }
}
