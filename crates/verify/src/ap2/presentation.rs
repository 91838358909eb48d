//! Decodes one AP2 chain and verifies it hop by hop, from its trusted root to its closed mandate.

use super::chain::{Chain, Closing, References};
use super::credential::Credential;
use super::error::{Error, bad_signature, unsound};
use super::link::{HopClaims, Link};
use super::mandate::{Closed, confirmed_key};
use super::open::Open;
use super::segment::{self, NO_FINAL_TILDE, Place, Sealed, Segment, Side};
use super::status::StatusReference;
use crate::id::MandateId;
use crate::jose::{Digest, Jws, PublicKey, Validity};

/// An AP2 mandate chain that has been decoded but not verified. Use it only to find out who claims to have signed it.
pub struct UnverifiedChain<'a> {
    credential: Option<Credential<'a>>,
    /// The chain's first mandate: its first token, or its second if the first is a user's credential.
    first: Segment<'a>,
    hops: Vec<Segment<'a>>,
    key_binding: Option<&'a str>,
    /// The key that has already verified the chain's first token, cached so that its signature is checked only once.
    root_signer: Option<PublicKey>,
}

impl<'a> UnverifiedChain<'a> {
    pub(super) fn parse(side: Side, chain: &'a str) -> Result<Self, Error> {
        let whole = |error: Error| error.within(format!("{side} chain"));
        let (texts, key_binding) = segment::split(chain).map_err(whole)?;
        let mut place = Place { side, index: 0, has_credential: false };
        let root =
            Sealed::parse(texts.first().copied().unwrap_or_default()).map_err(|error| error.within(place))?;
        place.has_credential = root.is_credential();
        let mut hops = texts.into_iter().enumerate().skip(1).map(|(index, text)| {
            let place = Place { index, ..place };
            Segment::parse(place, text).map_err(|error| error.within(place))
        });
        let (credential, first) = if place.has_credential {
            let credential = Credential::open(root).map_err(|error| error.within(place))?;
            let alone =
                || whole(unsound("a credential buys nothing alone; its wallet must sign a mandate as a hop"));
            (Some(credential), hops.next().ok_or_else(alone)??)
        } else if key_binding.is_some() {
            return Err(whole(unsound(NO_FINAL_TILDE)));
        } else {
            (None, Segment::open(place, root).map_err(|error| error.within(place))?)
        };
        Ok(Self { credential, first, hops: hops.collect::<Result<_, _>>()?, key_binding, root_signer: None })
    }

    /// Returns the user's credential that the chain starts with. `None` if the chain starts with a mandate.
    pub fn credential(&self) -> Option<&Credential<'a>> {
        self.credential.as_ref()
    }

    pub(super) fn root_place(&self) -> Place {
        Place { index: 0, ..self.first.place }
    }

    fn root(&self) -> &Jws<'a> {
        self.credential.as_ref().map_or(&self.first.jws, |credential| &credential.jws)
    }

    /// Returns the `kid` in the header of the chain's first token, which names the issuer's key.
    pub fn kid(&self) -> Result<&str, Error> {
        self.root().kid().ok_or_else(|| unsound("its header has no kid").within(self.root_place()))
    }

    /// Returns a string claim, such as `iss` or `jti`, from the chain's first mandate. The value is not yet verified.
    pub fn root_claim(&self, name: &str) -> Result<Option<&str>, Error> {
        self.first.text_claim(name).map_err(|error| error.within(self.first.place))
    }

    /// Returns where to look up whether the chain's first token has been revoked, if that token names a status list.
    pub fn status(&self) -> Result<Option<StatusReference>, Error> {
        match &self.credential {
            Some(credential) => Ok(credential.status.clone()),
            None => self
                .first
                .claim("status")
                .and_then(StatusReference::read)
                .map_err(|error| error.within(self.first.place)),
        }
    }

    /// Returns the id that purchases under this chain are counted against: that of its first mandate, never the
    /// credential's.
    pub(super) fn identity(&self) -> MandateId {
        match &self.credential {
            Some(credential) => credential.identify(&self.first),
            None => segment::identity(self.first.jws.text),
        }
    }

    /// Checks that `issuer_key` signed the chain's first (root) token. A caller can call this repeatedly to try several
    /// keys.
    pub fn check_root(&mut self, issuer_key: &PublicKey) -> Result<(), Error> {
        if self.root_signer.as_ref() != Some(issuer_key) {
            self.root().verify(issuer_key).map_err(|error| bad_signature(error).within(self.root_place()))?;
            self.root_signer = Some(issuer_key.clone());
        }
        Ok(())
    }

    /// Returns a string claim from the chain's last mandate. The value is not yet verified.
    pub(crate) fn closing_claim(chain: &str, name: &str) -> Option<String> {
        let chain = UnverifiedChain::parse(Side::Checkout, chain).ok()?;
        Some(chain.hops.last().unwrap_or(&chain.first).content.get(name)?.as_str()?.to_owned())
    }

    /// Verifies the chain under `issuer_key`. `caller` is the thumbprint of a key that signed the request. That
    /// signature can replace a key-binding JWT as proof that the agent has its key.
    pub(super) fn verify<C: Closed>(
        mut self,
        issuer_key: &PublicKey,
        caller: Option<Digest>,
    ) -> Result<Chain<C>, Error> {
        self.check_root(issuer_key)?;
        self.verify_hops(caller)
    }

    /// Verifies everything but the issuer's signature, and checks that each open mandate has its required limits.
    pub(super) fn verify_hops<C: Closed>(self, caller: Option<Digest>) -> Result<Chain<C>, Error> {
        let chain = self.follow(caller)?;
        chain
            .open
            .iter()
            .try_for_each(|mandate| mandate.check_bounded().map_err(|error| error.within(mandate.place)))?;
        Ok(chain)
    }

    pub(super) fn follow<C: Closed>(self, caller: Option<Digest>) -> Result<Chain<C>, Error> {
        let root_id = self.identity();
        // A malformed status is ignored here. The code that looks up the root's key decides whether it matters.
        let status = self.status().ok().flatten();
        let Self { credential, first: mut current, hops, key_binding, .. } = self;
        let mut last_hop = None;
        if let Some(credential) = &credential {
            let hands_on = !hops.is_empty() || current.content.contains_key("cnf");
            last_hop = Some(
                credential
                    .link()
                    .verify_hop(&current, hands_on)
                    .map_err(|error| error.within(current.place))?,
            );
        }
        let holder = credential.map(|credential| credential.into_holder(&current));

        let mut open = Vec::<Open>::new();
        let mut times = Vec::new();
        let last_index = current.place.index + hops.len();
        for hop in hops {
            let place = current.place;
            let text = current.text;
            let hash = Digest::of(current.text);
            times.extend(current.validity().map_err(|error| error.within(place))?);
            let id = if open.is_empty() { root_id.clone() } else { segment::identity(current.jws.text) };
            let mandate = Open::read(current, id, hash).map_err(|error| error.within(place))?;
            let link = Link { key: &mandate.key, text, hash };
            let hands_on = hop.place.index != last_index;
            last_hop = Some(link.verify_hop(&hop, hands_on).map_err(|error| error.within(hop.place))?);
            open.push(mandate);
            current = hop;
        }

        let place = current.place;
        times.extend(current.validity().map_err(|error| error.within(place))?);
        let closed = C::read(&current.content).map_err(|error| error.within(place))?;
        let signed_at = last_hop.as_ref().map(|hop| hop.iat.0);
        let references = References::of(current.text);
        let (agent, address) = match (current.content.contains_key("cnf"), key_binding) {
            (false, None) if place.is_wallets() => (None, None),
            (false, None) => (open.last().map(|mandate| mandate.key.clone()), last_hop),
            (true, _) if place.is_wallets() => {
                let key = confirmed_key(&current.content).map_err(|error| error.within(place))?;
                let link = Link { key: &key, text: current.text, hash: references.spec };
                let (address, validity) = prove_key(&link, key_binding, caller, place)?.unzip();
                times.extend(validity.map(|validity| (place, validity)));
                (Some(key), address)
            }
            (true, _) => return Err(unsound("a closed mandate may not have cnf").within(place)),
            (false, Some(_)) => {
                let why = "it does not end with ~, and a key-binding JWT may follow only a wallet's closed mandate that has cnf";
                return Err(unsound(why).within(place));
            }
        };
        let closing =
            Closing { place, id: segment::identity(current.jws.text), references, signed_at, agent, address };
        Ok(Chain { root_id, holder, status, open, closed, content: current.content, closing, times })
    }
}

/// Checks that the agent has the key that the user's wallet named in the final mandate. That key must have signed
/// either a key-binding JWT, whose claims and validity times are returned, or the request itself.
fn prove_key(
    link: &Link,
    key_binding: Option<&str>,
    caller: Option<Digest>,
    place: Place,
) -> Result<Option<(HopClaims, Validity)>, Error> {
    match key_binding {
        Some(jwt) => link
            .verify_key_binding(jwt)
            .map(Some)
            .map_err(|error| error.within(format!("{} chain, key-binding JWT", place.side))),
        None if caller == Some(link.key.thumbprint()) => Ok(None),
        None => {
            Err(unsound("its mandate names a key in cnf, so a key-binding JWT from that key must follow")
                .within(place))
        }
    }
}
