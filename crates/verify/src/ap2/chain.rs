//! A verified AP2 mandate chain, and the checks on its audience, nonce and times.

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

/// How long the last signature in a delegated mandate chain is accepted after it was made.
const LAST_HOP_MAX_AGE_SECONDS: i64 = 15 * 60;

/// The two hashes that an AP2 receipt can use to identify the mandate that approved the purchase.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct References {
    /// The hash that the AP2 specification puts in a receipt. It covers the chain's last JWT and its SD-JWT
    /// disclosures.
    pub spec: Digest,
    /// The hash that the official AP2 SDK puts in a receipt. It covers the chain's last JWT without its disclosures.
    pub sdk: Digest,
}

impl References {
    pub(super) fn of(segment: &str) -> Self {
        Self { spec: Digest::of(segment), sdk: Digest::of(segment::parts(segment).0) }
    }
}

/// The party that signed one token of an AP2 mandate chain.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Signer {
    /// The issuer that signed the chain's first token, which is a mandate or a user's credential.
    Issuer,
    /// The user's wallet app signed the token, with the key that the user's credential names.
    Wallet,
    /// The buyer's AI agent signed the token.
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

/// A mandate chain whose signatures, links and structure have been verified. Only `UnverifiedChain::verify` creates
/// one.
pub(crate) struct Chain<C> {
    /// The id of the chain's first mandate. If the chain starts with a user's credential, this is the mandate that the
    /// user's wallet signed after it.
    pub(super) root_id: MandateId,
    /// The details of the user's credential, if the chain starts from one.
    pub(super) holder: Option<Holder>,
    /// Where to look up whether the chain's first token (a mandate or a user's credential) has been revoked.
    pub(super) status: Option<StatusReference>,
    pub(super) open: Vec<Open>,
    pub(super) closed: C,
    /// The chain's final (closed) mandate as JSON, for comparing with the values that earlier mandates fixed in
    /// advance.
    pub(super) content: Object,
    pub(super) closing: Closing,
    pub(super) times: Vec<(Place, Validity)>,
}

/// Details of the last token in a verified chain, which contains the approval of the specific purchase (closed
/// mandate).
pub(super) struct Closing {
    pub place: Place,
    /// The id of the chain's final (closed) mandate, which approves the specific purchase.
    pub id: MandateId,
    pub references: References,
    /// When the chain's last mandate was signed, in Unix seconds. `None` if the issuer approved the purchase directly,
    /// so that the chain is a single token.
    pub signed_at: Option<i64>,
    /// The key of the only agent that may present the chain. `None` if an issuer or a user's wallet signed the final
    /// mandate without naming an agent.
    pub agent: Option<PublicKey>,
    /// The `aud`, `nonce` and `iat` of the last JWT that the agent signed in the chain. A JWT signed by the user's
    /// wallet is addressed to the agent and not to the seller, so its claims are never stored here.
    pub address: Option<HopClaims>,
}

impl<C> Chain<C> {
    pub(super) fn check_audience(&self, accepted: &[&str]) -> Result<(), Error> {
        match &self.closing.address {
            Some(HopClaims { aud, .. }) if !accepted.contains(&aud.as_str()) => {
                let why = format!("its aud is {}; expected {}", quoted(aud), accepted.join(" or "));
                let cause = format!("its aud is not {}", accepted.join(" or "));
                Err(ErrorKind::WrongAudience.because(why).caused(cause).within(self.addressed_part()))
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
                ErrorKind::of(untimely).stating(format!("it {untimely}")).within(place)
            })?;
        }
        check_recent(*signed_at, now).map_err(|error| error.within(place))?;
        check_recent(address.as_ref().map(|address| address.iat.0), now)
            .map_err(|error| error.within(self.addressed_part()))
    }

    /// Returns the earliest `exp` among the chain's mandates.
    pub(super) fn expires_at(&self) -> Option<i64> {
        self.times.iter().filter_map(|(_, time)| time.exp).min()
    }

    /// Returns the earliest `iat` of the chain's first mandate, if it has one.
    pub(super) fn issued_at(&self) -> Option<i64> {
        let first = usize::from(self.holder.is_some());
        self.times.iter().filter(|(place, _)| place.index == first).filter_map(|(_, time)| time.iat).min()
    }

    /// Returns who signed each token of the mandate chain, from first to last.
    pub fn signers(&self) -> Vec<Signer> {
        let Closing { place, address, .. } = &self.closing;
        let segments = (0..=place.index).map(|index| Signer::at(Place { index, ..*place }));
        segments.chain((place.is_wallets() && address.is_some()).then_some(Signer::Agent)).collect()
    }

    /// Whether a user's wallet signed the final mandate without naming an agent, so that anyone with a copy can use it.
    pub fn is_bearer_presentation(&self) -> bool {
        self.holder.is_some() && self.closing.agent.is_none()
    }

    /// Returns the audience (`aud`) of the last JWT that the agent signed in the chain. `None` if it signed none.
    pub fn audience(&self) -> Option<&str> {
        self.closing.address.as_ref().map(|address| address.aud.as_str())
    }
}

fn check_recent(signed_at: Option<i64>, now: Timestamp) -> Result<(), Error> {
    match signed_at.map(|at| now.as_second().saturating_sub(at)) {
        Some(age) if age > LAST_HOP_MAX_AGE_SECONDS => Err(ErrorKind::Expired
            .stating(format!("it was signed {age} s ago, and the limit is {LAST_HOP_MAX_AGE_SECONDS} s"))),
        _ => Ok(()),
    }
}
