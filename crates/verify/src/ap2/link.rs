//! Verifies that a hop, or a key-binding JWT, is bound to the chain segment before it.

use serde::Deserialize;

use super::error::{Error, ErrorKind, unsound};
use super::segment::{self, Segment};
use crate::jose::{Digest, Jws, NumericDate, PublicKey, Validity, json};

/// The claims of a delegated JWT (hop) in a mandate chain that say when it was signed and whom it is addressed to.
#[derive(Debug, Deserialize)]
pub(super) struct HopClaims {
    pub iat: NumericDate,
    pub aud: String,
    pub nonce: String,
}

/// One token of a mandate chain and the key that it delegates to. The next token must be signed by `key` and contain
/// this token's hash.
pub(super) struct Link<'a> {
    pub key: &'a PublicKey,
    pub text: &'a str,
    pub hash: Digest,
}

impl Link<'_> {
    /// Verifies the type and signature of `hop`, the next token in the mandate chain, and that it has this token's
    /// hash. Returns its claims. `hands_on` says whether `hop` delegates further. It must come from the token's
    /// position, because trusting the token's own `typ` would let it skip the `aud` and nonce checks.
    pub fn verify_hop(&self, hop: &Segment, hands_on: bool) -> Result<HopClaims, Error> {
        let accepted = if hands_on { ["kb+sd-jwt+kb", "kb-sd-jwt+kb"] } else { ["kb+sd-jwt", "kb-sd-jwt"] };
        if !hop.jws.typ().is_some_and(|typ| accepted.contains(&typ)) {
            return Err(ErrorKind::Unsound
                .stating(format!("a hop in this position must have the typ {}", accepted[0])));
        }
        // A credential's key and hash would link its holder's purchases, so no message has them.
        let follows_credential = hop.place.is_wallets();
        hop.jws.verify(self.key).map_err(|error| match follows_credential {
            true => unsound("its signature does not verify under the key in the credential's cnf"),
            false => unsound(format!("{error}, which the mandate before it names in cnf")).caused(
                "its signature does not verify under the key that the mandate before it names in cnf",
            ),
        })?;
        let (name, claimed, expected) =
            match (hop.envelope.get("sd_hash"), hop.envelope.get("issuer_jwt_hash")) {
                (Some(claimed), None) => ("sd_hash", claimed, self.hash),
                (None, Some(claimed)) => {
                    ("issuer_jwt_hash", claimed, Digest::of(segment::parts(self.text).0))
                }
                _ => return Err(unsound("it must have exactly one of sd_hash and issuer_jwt_hash")),
            };
        if !claimed.as_str().is_some_and(|claimed| expected.is(claimed)) {
            return Err(unsound(match follows_credential {
                true => format!("its {name} does not match the credential as it is presented"),
                false => format!("its {name} must be {expected}, to match the segment before it"),
            })
            .caused(format!("its {name} does not match the segment before it")));
        }
        Ok(json::typed(&hop.envelope)?)
    }

    pub fn verify_key_binding(&self, jwt: &str) -> Result<(HopClaims, Validity), Error> {
        let claims = Jws::open(jwt, "kb+jwt", self.key)?;
        if !claims
            .get("sd_hash")
            .and_then(|claimed| claimed.as_str())
            .is_some_and(|claimed| self.hash.is(claimed))
        {
            return Err(unsound(format!(
                "its sd_hash must be {}, the hash of the last segment alone",
                self.hash
            )));
        }
        Ok((json::typed(&claims)?, json::typed(&claims)?))
    }
}
