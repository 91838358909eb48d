//! The seller's signed checkout, which mandates are checked against.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::error::{Error, ErrorKind};
use crate::id::QuoteHash;
use crate::intent::{Action, MerchantFacts};
use crate::jose::{Digest, Jws, NumericDate, PublicKey, json};
use crate::money::{Currency, Money};

const MAX_LINES: usize = 500;

/// A cart and its total as the seller signed them in a compact JWS: a Counterfoil quote, or any Universal Commerce
/// Protocol (UCP) checkout.
#[derive(Clone, Debug)]
pub struct Checkout {
    pub(super) jwt: String,
    id: String,
    pub(super) merchant_id: Option<String>,
    /// The quantity of each item in the checkout, by item id, summed over its lines.
    pub(super) cart: BTreeMap<String, u64>,
    hash: Digest,
    quote_hash: QuoteHash,
    total: Money,
    exp: Option<i64>,
}

#[derive(Deserialize)]
struct Claims {
    #[serde(default)]
    id: String,
    merchant: Option<Named>,
    currency: Currency,
    totals: Vec<Total>,
    line_items: Vec<Line>,
    exp: Option<NumericDate>,
}

#[derive(Deserialize)]
struct Named {
    id: String,
}

#[derive(Deserialize)]
struct Total {
    #[serde(rename = "type")]
    kind: String,
    amount: i64,
}

#[derive(Deserialize)]
struct Line {
    item: Named,
    quantity: u32,
}

fn unusable(why: impl std::fmt::Display) -> Error {
    ErrorKind::WrongPurchase.because(format!("the seller's checkout: {why}"))
}

impl Checkout {
    /// Reads a checkout after checking that `seller` signed it.
    pub fn signed_by(jwt: &str, seller: &PublicKey) -> Result<Self, Error> {
        let jws = Jws::parse(jwt).map_err(unusable)?;
        jws.verify(seller).map_err(unusable)?;
        Self::read(&jws)
    }

    /// Verifies and reads a signed Universal Commerce Protocol (UCP) checkout. `jwt` is either the seller's detached
    /// signature (`merchant_authorization`) with its payload reattached, or a second JWT over a checkout that contains
    /// that signature. `seller` must have made every signature.
    pub fn from_ucp(jwt: &str, seller: &PublicKey) -> Result<Self, Error> {
        let mut claims = Jws::parse(jwt).and_then(|jws| jws.claims()).map_err(unusable)?;
        let Some(ap2) = claims.remove("ap2") else { return Self::signed_by(jwt, seller) };
        let detached = ap2["merchant_authorization"].as_str().and_then(|text| text.split_once(".."));
        let (header, signature) =
            detached.ok_or_else(|| unusable("its ap2 has no merchant_authorization"))?;
        let reattached =
            format!("{header}.{}.{signature}", crate::jose::encode(json::canonical(&claims.into())?));
        let verified = Jws::parse(&reattached).and_then(|jws| jws.verify(seller));
        verified.map_err(|error| unusable(format!("merchant_authorization: {error}")))?;
        Self::signed_by(jwt, seller)
    }

    /// Reads a checkout from the seller's own records, without checking its signature.
    /// Never give this a buyer's copy.
    pub fn from_own_records(jwt: &str) -> Result<Self, Error> {
        Self::read(&Jws::parse(jwt).map_err(unusable)?)
    }

    fn read(jws: &Jws) -> Result<Self, Error> {
        Self::new(jws, json::typed(&jws.claims().map_err(unusable)?).map_err(unusable)?)
    }

    /// Reads a checkout that the caller has just signed or loaded itself. It skips the strict JSON rules, for speed.
    pub fn from_own_jws(jws: &Jws) -> Result<Self, Error> {
        Self::new(jws, serde_json::from_slice(&jws.payload).map_err(unusable)?)
    }

    fn new(jws: &Jws, claims: Claims) -> Result<Self, Error> {
        let mut totals = claims.totals.iter().filter(|total| total.kind == "total");
        let (Some(total), None) = (totals.next(), totals.next()) else {
            return Err(unusable("totals must have exactly one entry of type total"));
        };
        let minor = u64::try_from(total.amount).map_err(|_| unusable("its total is negative"))?;
        if claims.line_items.len() > MAX_LINES {
            return Err(unusable(format!("it has more than the limit of {MAX_LINES} lines")));
        }
        let mut cart = BTreeMap::new();
        for line in claims.line_items {
            *cart.entry(line.item.id).or_default() += u64::from(line.quantity);
        }
        Ok(Self {
            jwt: jws.text.to_owned(),
            hash: Digest::of(jws.text),
            quote_hash: QuoteHash::of(&jws.payload),
            merchant_id: claims.merchant.map(|merchant| merchant.id),
            total: Money::new(minor, claims.currency).map_err(unusable)?,
            exp: claims.exp.map(i64::from),
            id: claims.id,
            cart,
        })
    }

    /// Returns the hash of the whole signed checkout, which AP2 uses as `checkout_hash` and `transaction_id`.
    pub fn hash(&self) -> Digest {
        self.hash
    }

    /// Returns the hash of the checkout's decoded payload, without the header and signature.
    pub fn quote_hash(&self) -> QuoteHash {
        self.quote_hash
    }

    /// Returns the checkout's total, which is the amount to charge.
    pub fn total(&self) -> Money {
        self.total
    }

    /// Returns the checkout's id. A Counterfoil seller requires the agent to sign this id as its mandates' nonce.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn merchant_id(&self) -> Option<&str> {
        self.merchant_id.as_deref()
    }

    /// Returns a claim that is a string, such as `iss`.
    pub(crate) fn claim(&self, name: &str) -> Option<String> {
        Some(Jws::parse(&self.jwt).ok()?.claims().ok()?.get(name)?.as_str()?.to_owned())
    }

    /// The signed checkout, as a compact JWS.
    pub fn jwt(&self) -> &str {
        &self.jwt
    }

    /// Checks that the total is at most `cap`. `whose` names the limit's owner in the error, such as "the mandate".
    pub fn check_cap(&self, cap: Money, whose: &str) -> Result<(), Error> {
        let total = self.total;
        if !total.is_within(cap) {
            return Err(ErrorKind::AmountAboveCap
                .stating(format!("the total is {total}; {whose} allows {cap}"))
                .over(cap, None));
        }
        Ok(())
    }

    /// Checks that a spending limit is in the checkout's currency.
    pub(crate) fn check_currency(&self, cap: Money) -> Result<(), Error> {
        let found = cap.currency();
        let expected = self.total.currency();
        if found != expected {
            return Err(ErrorKind::WrongCurrency
                .stating(format!("the authorization is in {found}; expected {expected}")));
        }
        Ok(())
    }

    /// Describes this purchase as an `Action`, the input that the buyer's spending rules (intents) are checked against.
    pub(crate) fn as_action(&self, merchant: &MerchantFacts, now: Timestamp) -> Result<Action, Error> {
        Ok(Action::of_checkout(&Jws::parse(&self.jwt)?.claims()?.into(), self.total, merchant, now))
    }

    /// Checks that the checkout has not expired. The seller's own clock set the expiry, so no skew is allowed.
    pub(crate) fn check_current(&self, now: Timestamp) -> Result<(), Error> {
        match self.exp {
            Some(exp) if exp <= now.as_second() => Err(unusable(crate::jose::Untimely::Expired(exp))),
            _ => Ok(()),
        }
    }
}
