//! A sound chain, and what it says of its own audience and times.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::credential::Holder;
use super::error::{Error, ErrorKind};
use super::link::HopClaims;
use super::open::Open;
use super::segment::{self, Place};
use super::status::StatusReference;
use crate::id::MandateId;
use crate::jose::json::Object;
use crate::jose::{Digest, PublicKey, Validity};
use crate::text::quoted;

/// How long after it was signed a last hop is still fresh.
const LAST_HOP_MAX_AGE_SECONDS: i64 = 15 * 60;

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
    pub(super) fn of(segment: &str) -> Self {
        Self { spec: Digest::of(segment), sdk: Digest::of(segment::parts(segment).0) }
    }
}

/// Who signs a step of a chain.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Signer {
    /// The authority or credential issuer that signed the root.
    Issuer,
    /// The person's wallet.
    Wallet,
    /// The buyer agent.
    Agent,
}

impl Signer {
    pub(super) fn at(place: Place) -> Self {
        match place.index {
            0 => Self::Issuer,
            _ if place.is_wallets() => Self::Wallet,
            _ => Self::Agent,
        }
    }

    /// The signer as a phrase, such as "the agent".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Issuer => "the issuer",
            Self::Wallet => "the person's wallet",
            Self::Agent => "the agent",
        }
    }
}

/// A chain whose signatures, links and shapes all hold. Only `UnverifiedChain::verify` makes one.
pub(crate) struct Chain<C> {
    /// The identity of its first mandate: the root's, or the wallet's.
    pub(super) root_id: MandateId,
    /// `None` unless it starts from a credential.
    pub(super) holder: Option<Holder>,
    /// The status list entry of its root, which is a mandate or a credential.
    pub(super) status: Option<StatusReference>,
    pub(super) open: Vec<Open>,
    pub(super) closed: C,
    /// The closed mandate as JSON, which preset claims are compared with.
    pub(super) content: Object,
    pub(super) closing: Closing,
    pub(super) times: Vec<(Place, Validity)>,
}

/// How a chain ends.
pub(super) struct Closing {
    pub place: Place,
    /// The identity of the last JWT that holds a mandate.
    pub id: MandateId,
    pub references: References,
    /// When the last hop was signed. A direct mandate has none.
    pub signed_at: Option<i64>,
    /// The key that alone may present the chain. An issuer or a wallet that closes a mandate need name none.
    pub agent: Option<PublicKey>,
    /// What that key signed last: a hop, or a key-binding JWT. A wallet answers the agent, so its own is not here.
    pub address: Option<HopClaims>,
}

impl<C> Chain<C> {
    pub(super) fn check_audience(&self, accepted: &[&str]) -> Result<(), Error> {
        match &self.closing.address {
            Some(HopClaims { aud, .. }) if !accepted.contains(&aud.as_str()) => {
                let why = format!("its aud is {}; expected {}", quoted(aud), accepted.join(" or "));
                Err(ErrorKind::WrongAudience.because(why).within(self.addressed_part()))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check_nonce(&self, expected: &str) -> Result<(), Error> {
        match &self.closing.address {
            Some(HopClaims { nonce, .. }) if nonce != expected => {
                let why = format!("its nonce is {}; expected {expected}", quoted(nonce));
                Err(ErrorKind::WrongNonce.because(why).within(self.addressed_part()))
            }
            _ => Ok(()),
        }
    }

    fn addressed_part(&self) -> String {
        match self.closing.place {
            place if place.is_wallets() => format!("{} chain, key-binding JWT", place.side),
            place => place.to_string(),
        }
    }

    pub(super) fn check_times(&self, now: Timestamp) -> Result<(), Error> {
        let Closing { place, signed_at, address, .. } = &self.closing;
        if let Some(holder) = &self.holder {
            holder.check_current(now).map_err(|error| error.within(Place { index: 0, ..*place }))?;
        }
        for (place, validity) in &self.times {
            validity.check(now).map_err(|untimely| {
                ErrorKind::of(untimely).because(format!("it {untimely}")).within(place)
            })?;
        }
        check_recent(*signed_at, now).map_err(|error| error.within(place))?;
        check_recent(address.as_ref().map(|address| address.iat.0), now)
            .map_err(|error| error.within(self.addressed_part()))
    }

    /// The earliest `exp` on any of its mandates.
    pub(super) fn expires_at(&self) -> Option<i64> {
        self.times.iter().filter_map(|(_, time)| time.exp).min()
    }

    /// The earliest `iat` on its first mandate, if it has one.
    pub(super) fn issued_at(&self) -> Option<i64> {
        let first = usize::from(self.holder.is_some());
        self.times.iter().filter(|(place, _)| place.index == first).filter_map(|(_, time)| time.iat).min()
    }

    /// Who signed each step, in order.
    pub fn signers(&self) -> Vec<Signer> {
        let Closing { place, address, .. } = &self.closing;
        let segments = (0..=place.index).map(|index| Signer::at(Place { index, ..*place }));
        segments.chain((place.is_wallets() && address.is_some()).then_some(Signer::Agent)).collect()
    }

    /// Whether a wallet closed it for nobody in particular, so that anyone who holds it can present it.
    pub fn is_bearer_presentation(&self) -> bool {
        self.holder.is_some() && self.closing.agent.is_none()
    }

    /// The `aud` of what its agent signed last.
    pub fn audience(&self) -> Option<&str> {
        self.closing.address.as_ref().map(|address| address.aud.as_str())
    }
}

fn check_recent(signed_at: Option<i64>, now: Timestamp) -> Result<(), Error> {
    match signed_at.map(|at| now.as_second().saturating_sub(at)) {
        Some(age) if age > LAST_HOP_MAX_AGE_SECONDS => Err(ErrorKind::Expired
            .because(format!("it was signed {age} s ago, and the limit is {LAST_HOP_MAX_AGE_SECONDS} s"))),
        _ => Ok(()),
    }
}
