//! Splits an AP2 mandate chain into segments, each a JWT with its disclosures, and decodes them.

use std::fmt;

use serde_json::Value;

use super::disclosure::{self, Disclosed, Disclosure};
use super::error::{Error, ErrorKind, unsound};
use crate::id::MandateId;
use crate::jose::json::{self, Object};
use crate::jose::{Digest, Jws, TimeClaims, Validity, decode};

const MAX_CHAIN_BYTES: usize = 256 * 1024;
const MAX_HOPS: usize = 8;
const MAX_DISCLOSURES: usize = 256;

/// Which of a purchase's two AP2 mandate chains is meant: checkout (what to buy) or payment (how to pay).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Checkout,
    Payment,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Checkout => "checkout",
            Self::Payment => "payment",
        })
    }
}

/// A segment's position in its mandate chain, as shown in error messages.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub side: Side,
    pub index: usize,
    /// Whether the mandate chain starts with a credential issued to the user's wallet, instead of with a mandate.
    pub has_credential: bool,
}

impl Place {
    pub fn is_wallets(self) -> bool {
        self.has_credential && self.index == 1
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.index {
            0 if self.has_credential => write!(f, "{} chain, credential", self.side),
            0 => write!(f, "{} chain, root", self.side),
            1 if self.has_credential => write!(f, "{} chain, wallet's hop", self.side),
            hop => write!(f, "{} chain, hop {hop}", self.side),
        }
    }
}

pub(super) const NO_FINAL_TILDE: &str =
    "it does not end with ~; it was cut short, or has a trailing key-binding JWT";

/// Splits a mandate chain at its last `~`. Returns the text up to and including it, then the key-binding JWT (the
/// agent's proof that it has its key) if one follows.
pub(super) fn without_key_binding(chain: &str) -> (&str, Option<&str>) {
    match chain.rfind('~').and_then(|at| chain.split_at_checked(at + 1)) {
        Some((segments, last)) if !last.is_empty() => (segments, Some(last)),
        _ => (chain, None),
    }
}

/// Splits a mandate chain, enforcing the size limits. Returns its segments (each a JWT with its disclosures), then the
/// trailing key-binding JWT if any. Each segment keeps its final `~`, because AP2 hashes it in that form.
pub(super) fn split(chain: &str) -> Result<(Vec<&str>, Option<&str>), Error> {
    if chain.len() > MAX_CHAIN_BYTES {
        return Err(
            ErrorKind::Unsound.stating(format!("it is longer than the limit of {MAX_CHAIN_BYTES} bytes"))
        );
    }
    let (chain, key_binding) = without_key_binding(chain);
    if !chain.ends_with('~') {
        return Err(unsound(NO_FINAL_TILDE));
    }
    if chain.ends_with("~~") {
        return Err(unsound("it ends with an empty segment; look for a stray ~"));
    }
    let mut segments = Vec::new();
    let mut start = 0;
    let mut tildes = 0_usize;
    for (at, _) in chain.match_indices('~') {
        tildes += 1;
        if at > start && chain.as_bytes().get(at - 1) == Some(&b'~') {
            segments.extend(chain.get(start..at));
            start = at + 1;
        }
    }
    let hops = segments.len();
    if hops > MAX_HOPS {
        return Err(ErrorKind::Unsound.stating(format!("it has {hops} hops, and the limit is {MAX_HOPS}")));
    }
    // Each hop adds two tildes, the root adds one, and each disclosure adds one.
    let disclosures = tildes.saturating_sub(2 * hops + 1);
    if disclosures > MAX_DISCLOSURES {
        return Err(ErrorKind::Unsound
            .stating(format!("it has {disclosures} disclosures, and the limit is {MAX_DISCLOSURES}")));
    }
    segments.extend(chain.get(start..));
    Ok((segments, key_binding))
}

/// Splits one SD-JWT of a mandate chain at each `~`. Returns the JWT, then its disclosures (the revealed claims).
pub(super) fn parts(segment: &str) -> (&str, Vec<&str>) {
    let mut parts = segment.split_terminator('~');
    (parts.next().unwrap_or_default(), parts.collect())
}

/// Returns the id of the mandate in a JWT, which is the hash of `header.payload`.
pub(super) fn identity(jwt: &str) -> MandateId {
    MandateId(Digest::of(jwt.rsplit_once('.').map_or(jwt, |(signed, _)| signed)).to_string())
}

/// Whether the first token (root) of a chain is a mandate, as opposed to a user's credential. `None` if its payload
/// cannot be read. The header and signature are ignored, so that this works even when they are malformed.
pub(super) fn holds_a_mandate(root: &str) -> Option<bool> {
    let (jwt, disclosures) = parts(root);
    let payload = json::parse_object(&decode(jwt.split('.').nth(1)?).ok()?).ok()?;
    // A hop joined with a single `~` looks like an unreadable disclosure, so stop there.
    let own = disclosures.into_iter().map_while(|text| Disclosure::parse(text).ok());
    Some(has_delegate_payload(&payload, own))
}

/// Whether a token's payload or disclosures have a `delegate_payload` claim. The claim marks a chain's first token as a
/// mandate, as opposed to a user's credential.
fn has_delegate_payload(payload: &Object, mut disclosures: impl Iterator<Item = Disclosure>) -> bool {
    payload.contains_key("delegate_payload")
        || disclosures.any(|found| found.name.as_deref() == Some("delegate_payload"))
}

/// One parsed SD-JWT of a mandate chain, before its disclosures (the revealed claims) are merged into its payload.
pub(super) struct Sealed<'a> {
    pub text: &'a str,
    pub jws: Jws<'a>,
    pub payload: Object,
    pub disclosures: Vec<&'a str>,
}

impl<'a> Sealed<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        let (jwt, disclosures) = parts(text);
        if jwt.is_empty() || disclosures.contains(&"") {
            return Err(unsound("it has an empty part; look for a stray ~"));
        }
        let jws = Jws::parse(jwt)?;
        jws.check_header()?;
        Ok(Self { text, payload: jws.claims()?, jws, disclosures })
    }

    pub fn is_credential(&self) -> bool {
        let disclosures = self.disclosures.iter().filter_map(|text| Disclosure::parse(text).ok());
        !has_delegate_payload(&self.payload, disclosures)
    }
}

/// One SD-JWT of an AP2 chain and the mandate inside it, decoded but not yet verified.
pub(super) struct Segment<'a> {
    pub place: Place,
    pub text: &'a str,
    pub jws: Jws<'a>,
    /// The claims of the JWT that wraps the mandate, without the mandate itself (`delegate_payload`).
    pub envelope: Object,
    /// The one object inside `delegate_payload`: the mandate itself.
    pub content: Object,
    pub hides_a_limit: bool,
    /// The digest of the disclosure that contains the mandate. `None` if the mandate is inline in the payload.
    pub digest: Option<Digest>,
}

impl<'a> Segment<'a> {
    pub fn parse(place: Place, text: &'a str) -> Result<Self, Error> {
        Self::open(place, Sealed::parse(text)?)
    }

    pub fn open(
        place: Place,
        Sealed { text, jws, mut payload, disclosures }: Sealed<'a>,
    ) -> Result<Self, Error> {
        if let Some(Value::Array(elements)) = payload.get_mut("delegate_payload") {
            // One real wallet writes bare digest strings here, contrary to RFC 9901.
            for bare in elements.iter_mut().filter(|element| place.is_wallets() && element.is_string()) {
                *bare = serde_json::json!({"...": bare.take()});
            }
            if elements.len() > 1 && elements.iter().any(|element| element.get("...").is_none()) {
                return Err(unsound("delegate_payload has several elements, and not all are digests"));
            }
        }
        let Disclosed { claims: mut envelope, hides_a_limit, mandate_digest: digest } =
            disclosure::apply(payload, &disclosures)?;
        let Some(Value::Array(mandates)) = envelope.remove("delegate_payload") else {
            return Err(unsound("it has no delegate_payload array"));
        };
        let Ok([Value::Object(content)]) = <[Value; 1]>::try_from(mandates) else {
            return Err(unsound("delegate_payload must disclose exactly one object"));
        };
        Ok(Self { place, text, jws, envelope, content, hides_a_limit, digest })
    }

    /// Returns the validity times of the wrapping JWT, then those of the mandate inside it, each with this segment's
    /// position in the chain. AP2's schemas require the mandate's times to be integers.
    pub fn validity(&self) -> Result<[(Place, Validity); 2], Error> {
        let mandates: TimeClaims<i64> = json::typed(&self.content)?;
        Ok([(self.place, json::typed(&self.envelope)?), (self.place, mandates.into())])
    }

    /// Returns the claim `name` from the JWT or from the mandate inside it. Fails if both have it with different
    /// values.
    pub fn claim(&self, name: &str) -> Result<Option<&Value>, Error> {
        match (self.envelope.get(name), self.content.get(name)) {
            (Some(outer), Some(inner)) if outer != inner => {
                Err(unsound(format!("it has two different values of {name}")))
            }
            (outer, inner) => Ok(outer.or(inner)),
        }
    }

    pub fn text_claim(&self, name: &str) -> Result<Option<&str>, Error> {
        let claim = self.claim(name)?;
        claim
            .map(|value| value.as_str().ok_or_else(|| unsound(format!("its {name} is not a string"))))
            .transpose()
    }
}
