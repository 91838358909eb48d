//! The credential stage: from a trusted root, hop by hop, to one closed mandate.

use jiff::Timestamp;
use serde::Deserialize;

use super::error::{Error, ErrorKind, unsound};
use super::mandate::Closed;
use super::open::Open;
use super::segment::{self, Place, Segment, Side};
use crate::id::MandateId;
use crate::jose::json::{self, Object};
use crate::jose::{Digest, PublicKey, Untimely, Validity};
use crate::text::quoted;

/// How long after it was signed a last hop is still fresh.
const LAST_HOP_MAX_AGE_SECONDS: i64 = 15 * 60;

/// A chain that has been decoded. It says who claims to have signed it, and nothing more.
pub(crate) struct UnverifiedChain<'a> {
    pub(super) root: Segment<'a>,
    pub(super) hops: Vec<Segment<'a>>,
    /// Remembered so that finding the issuer and verifying the chain cost one signature check, not two.
    root_signer: Option<PublicKey>,
}

impl<'a> UnverifiedChain<'a> {
    pub fn parse(side: Side, chain: &'a str) -> Result<Self, Error> {
        let texts = segment::split(chain).map_err(|error| error.within(format!("{side} chain")))?;
        let mut segments = texts.into_iter().enumerate().map(|(index, text)| {
            let place = Place { side, index };
            Segment::parse(place, text).map_err(|error| error.within(place))
        });
        let root = segments.next().ok_or_else(|| unsound(format!("the {side} chain is empty")))??;
        Ok(Self { root, hops: segments.collect::<Result<_, _>>()?, root_signer: None })
    }

    pub fn kid(&self) -> Result<&str, Error> {
        self.root.jws.kid().ok_or_else(|| unsound("its header has no kid").within(self.root.place))
    }

    /// The root's `iss` or `jti`.
    pub fn root_claim(&self, name: &str) -> Result<Option<&str>, Error> {
        self.root.claim(name).map_err(|error| error.within(self.root.place))
    }

    pub fn check_root(&mut self, issuer_key: &PublicKey) -> Result<(), Error> {
        if self.root_signer.as_ref() != Some(issuer_key) {
            self.root.jws.verify(issuer_key).map_err(|error| unsound(error).within(self.root.place))?;
            self.root_signer = Some(issuer_key.clone());
        }
        Ok(())
    }

    pub fn verify<C: Closed>(self, issuer_key: &PublicKey) -> Result<Chain<C>, Error> {
        let chain = self.follow(issuer_key)?;
        chain
            .open
            .iter()
            .try_for_each(|mandate| mandate.check_bounded().map_err(|error| error.within(mandate.place)))?;
        Ok(chain)
    }

    pub(super) fn follow<C: Closed>(mut self, issuer_key: &PublicKey) -> Result<Chain<C>, Error> {
        self.check_root(issuer_key)?;
        let mut current = self.root;
        let root_id = segment::identity(current.jws.text);
        let (mut open, mut times, mut address) = (Vec::<Open>::new(), Vec::new(), None);
        let last_index = self.hops.len();
        for hop in self.hops {
            let place = current.place;
            times.extend(validity(&current).map_err(|error| error.within(place))?.map(|time| (place, time)));
            let (previous_jwt, hash) = (current.jws.text, Digest::of(current.text));
            let id = if open.is_empty() { root_id.clone() } else { segment::identity(previous_jwt) };
            let mandate = Open::read(current, id, hash).map_err(|error| error.within(place))?;
            let link = Link {
                key: &mandate.key,
                previous_jwt,
                previous: hash,
                is_last: hop.place.index == last_index,
            };
            address = Some(link.verify(&hop).map_err(|error| error.within(hop.place))?);
            open.push(mandate);
            current = hop;
        }
        let place = current.place;
        times.extend(validity(&current).map_err(|error| error.within(place))?.map(|time| (place, time)));
        Ok(Chain {
            closed: C::read(&current.content).map_err(|error| error.within(place))?,
            references: References::of(current.text),
            content: current.content,
            last: place,
            root_id,
            open,
            times,
            address,
        })
    }
}

fn validity(segment: &Segment) -> Result<[Validity; 2], Error> {
    Ok([json::typed(&segment.envelope)?, json::typed(&segment.content)?])
}

/// What a hop must agree with.
struct Link<'a> {
    key: &'a PublicKey,
    previous: Digest,
    previous_jwt: &'a str,
    is_last: bool,
}

/// Whom a hop is for, and when it was signed.
#[derive(Debug, Deserialize)]
pub(super) struct HopClaims {
    pub iat: i64,
    pub aud: String,
    pub nonce: String,
}

impl Link<'_> {
    fn verify(&self, hop: &Segment) -> Result<HopClaims, Error> {
        // Position decides the type. Trusting the hop's own word would let it skip aud and nonce.
        let accepted =
            if self.is_last { ["kb+sd-jwt", "kb-sd-jwt"] } else { ["kb+sd-jwt+kb", "kb-sd-jwt+kb"] };
        if !hop.jws.typ().is_some_and(|typ| accepted.contains(&typ)) {
            return Err(unsound(format!("a hop in this position must have the typ {}", accepted[0])));
        }
        hop.jws
            .verify(self.key)
            .map_err(|error| unsound(format!("{error}, which the mandate before it names in cnf")))?;
        let (name, claimed, expected) =
            match (hop.envelope.get("sd_hash"), hop.envelope.get("issuer_jwt_hash")) {
                (Some(claimed), None) => ("sd_hash", claimed, self.previous),
                (None, Some(claimed)) => ("issuer_jwt_hash", claimed, Digest::of(self.previous_jwt)),
                _ => return Err(unsound("it must have exactly one of sd_hash and issuer_jwt_hash")),
            };
        if !claimed.as_str().is_some_and(|claimed| expected.is(claimed)) {
            return Err(unsound(format!("its {name} must be {expected}, to match the segment before it")));
        }
        Ok(json::typed(&hop.envelope)?)
    }
}

/// The two ways in which a receipt can cite a closed mandate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct References {
    /// The specification's: a hash of the last segment with its disclosures.
    pub spec: Digest,
    /// The official SDK's: a hash of that segment's JWT alone.
    pub sdk: Digest,
}

impl References {
    fn of(segment: &str) -> Self {
        Self { spec: Digest::of(segment), sdk: Digest::of(segment::parts(segment).0) }
    }
}

/// The hashes that can be taken of any chain's text, however unsound it is.
pub(crate) struct ChainHashes {
    pub root: MandateId,
    pub closing: MandateId,
    pub references: References,
}

impl ChainHashes {
    pub fn of(chain: &str) -> Self {
        let last = last_segment(chain);
        Self { root: identity(chain), closing: identity(last), references: References::of(last) }
    }

    pub fn closing(chain: &str) -> MandateId {
        identity(last_segment(chain))
    }
}

fn last_segment(chain: &str) -> &str {
    chain.rsplit("~~").next().unwrap_or(chain)
}

fn identity(segment: &str) -> MandateId {
    segment::identity(segment.split('~').next().unwrap_or(segment))
}

/// A chain whose signatures, links and shapes all hold. Only [`UnverifiedChain::verify`] makes one.
pub(crate) struct Chain<C> {
    pub(super) root_id: MandateId,
    pub(super) open: Vec<Open>,
    pub(super) closed: C,
    /// The closed mandate as JSON, which preset claims are compared with.
    pub(super) content: Object,
    pub(super) references: References,
    /// `None` for a direct mandate, which has no hop.
    pub(super) address: Option<HopClaims>,
    last: Place,
    times: Vec<(Place, Validity)>,
}

impl<C> Chain<C> {
    /// The key that signed the last hop.
    pub(super) fn closing_key(&self) -> Option<&PublicKey> {
        self.open.last().map(|mandate| &mandate.key)
    }

    pub(super) fn check_audience(&self, accepted: &[&str]) -> Result<(), Error> {
        match &self.address {
            Some(HopClaims { aud, .. }) if !accepted.contains(&aud.as_str()) => {
                let why = format!("its aud is {}; expected {}", quoted(aud), accepted.join(" or "));
                Err(ErrorKind::WrongAudience.because(why).within(self.last))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check_nonce(&self, expected: &str) -> Result<(), Error> {
        match &self.address {
            Some(HopClaims { nonce, .. }) if nonce != expected => {
                let why = format!("its nonce is {}; expected {expected}", quoted(nonce));
                Err(ErrorKind::WrongNonce.because(why).within(self.last))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check_times(&self, now: Timestamp) -> Result<(), Error> {
        for (place, validity) in &self.times {
            validity.check(now).map_err(|untimely| {
                let kind = match untimely {
                    Untimely::Expired(_) => ErrorKind::Expired,
                    Untimely::Early(_) => ErrorKind::NotYetValid,
                };
                kind.because(format!("it {untimely}")).within(place)
            })?;
        }
        match self.address.as_ref().map(|address| now.as_second().saturating_sub(address.iat)) {
            Some(age) if age > LAST_HOP_MAX_AGE_SECONDS => {
                let why = format!("it was signed {age} s ago, and the limit is {LAST_HOP_MAX_AGE_SECONDS} s");
                Err(ErrorKind::Expired.because(why).within(self.last))
            }
            _ => Ok(()),
        }
    }

    /// The earliest `exp` anywhere in the chain.
    pub(super) fn expires_at(&self) -> Option<i64> {
        self.times.iter().filter_map(|(_, time)| time.exp).min()
    }

    /// The earliest `iat` on the root, if it has one.
    pub(super) fn issued_at(&self) -> Option<i64> {
        self.times.iter().filter(|(place, _)| place.index == 0).filter_map(|(_, time)| time.iat).min()
    }
}
