//! The text of a chain: segments, each a JWT and its disclosures.

use std::fmt;

use serde_json::Value;

use super::disclosure;
use super::error::{Error, unsound};
use crate::id::MandateId;
use crate::jose::json::Object;
use crate::jose::{Digest, Jws};

const MAX_CHAIN_BYTES: usize = 256 * 1024;
const MAX_HOPS: usize = 8;
const MAX_DISCLOSURES: usize = 256;

/// Which of a purchase's two chains.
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

/// Where a segment stands, for messages.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub side: Side,
    pub index: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.index {
            0 => write!(f, "{} chain, root", self.side),
            hop => write!(f, "{} chain, hop {hop}", self.side),
        }
    }
}

/// Each segment's text with its final `~`, which is the form that AP2 hashes.
pub(super) fn split(chain: &str) -> Result<Vec<&str>, Error> {
    if chain.len() > MAX_CHAIN_BYTES {
        return Err(unsound(format!("it is longer than the limit of {MAX_CHAIN_BYTES} bytes")));
    }
    if !chain.ends_with('~') {
        return Err(unsound("it does not end with ~; it was cut short, or has a trailing key-binding JWT"));
    }
    if chain.ends_with("~~") {
        return Err(unsound("it ends with an empty segment; look for a stray ~"));
    }
    let (mut segments, mut start, mut tildes) = (Vec::new(), 0, 0_usize);
    for (at, _) in chain.match_indices('~') {
        tildes += 1;
        if at > start && chain.as_bytes().get(at - 1) == Some(&b'~') {
            segments.extend(chain.get(start..at));
            start = at + 1;
        }
    }
    let hops = segments.len();
    if hops > MAX_HOPS {
        return Err(unsound(format!("it has {hops} hops, and the limit is {MAX_HOPS}")));
    }
    // A hop brings two tildes, the root one, and each disclosure one.
    let disclosures = tildes.saturating_sub(2 * hops + 1);
    if disclosures > MAX_DISCLOSURES {
        return Err(unsound(format!("it has {disclosures} disclosures, and the limit is {MAX_DISCLOSURES}")));
    }
    segments.extend(chain.get(start..));
    Ok(segments)
}

/// A segment's JWT and its disclosures.
pub(super) fn parts(segment: &str) -> (&str, Vec<&str>) {
    let mut parts = segment.split_terminator('~');
    (parts.next().unwrap_or_default(), parts.collect())
}

/// The identity of the mandate in a JWT: a hash of `header.payload`.
pub(super) fn identity(jwt: &str) -> MandateId {
    MandateId(Digest::of(jwt.rsplit_once('.').map_or(jwt, |(signed, _)| signed)).to_string())
}

/// One segment, decoded but not yet believed.
pub(super) struct Segment<'a> {
    pub place: Place,
    pub text: &'a str,
    pub jws: Jws<'a>,
    /// The claims beside `delegate_payload`.
    pub envelope: Object,
    /// The one object inside `delegate_payload`: the mandate itself.
    pub content: Object,
    pub hides_a_limit: bool,
}

impl<'a> Segment<'a> {
    pub fn parse(place: Place, text: &'a str) -> Result<Self, Error> {
        let (jwt, disclosures) = parts(text);
        if jwt.is_empty() || disclosures.contains(&"") {
            return Err(unsound("it has an empty part; look for a stray ~"));
        }
        let jws = Jws::parse(jwt)?;
        jws.check_header()?;
        let payload = jws.claims()?;
        if let Some(Value::Array(elements)) = payload.get("delegate_payload")
            && elements.len() > 1
            && elements.iter().any(|element| element.get("...").is_none())
        {
            return Err(unsound("delegate_payload has several elements, and not all are digests"));
        }
        let disclosure::Disclosed { claims: mut envelope, hides_a_limit } =
            disclosure::apply(payload, &disclosures)?;
        let Some(Value::Array(mandates)) = envelope.remove("delegate_payload") else {
            return Err(unsound(
                "it has no delegate_payload array; a chain rooted in a user credential is not supported",
            ));
        };
        let Ok([Value::Object(content)]) = <[Value; 1]>::try_from(mandates) else {
            return Err(unsound("delegate_payload must disclose exactly one object"));
        };
        Ok(Self { place, text, jws, envelope, content, hides_a_limit })
    }

    /// A string claim that may stand in the payload or in the content, but may not differ between them.
    pub fn claim(&self, name: &str) -> Result<Option<&str>, Error> {
        match (self.envelope.get(name), self.content.get(name)) {
            (Some(outer), Some(inner)) if outer != inner => {
                Err(unsound(format!("it has two different values of {name}")))
            }
            (outer, inner) => match outer.or(inner) {
                None => Ok(None),
                Some(value) => {
                    value.as_str().map(Some).ok_or_else(|| unsound(format!("its {name} is not a string")))
                }
            },
        }
    }
}
