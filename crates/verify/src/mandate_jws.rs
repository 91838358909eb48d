//! `mandate_jws`: one signed token that lets one agent buy once, up to an amount.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::ap2::{
    Allowance, Checkout, Error, ErrorKind, Instrument, Limit, StatusReference, bad_signature, unreadable,
    unsound,
};
use crate::id::{MandateId, QuoteHash};
use crate::intent::Intent;
use crate::jose::{Audience, Digest, Jws, NumericDate, PublicKey, Validity, json};
use crate::mandate::{Checklist, Checks, Mandate, Recipient, Signed};
use crate::money::{Currency, Money};
use crate::text::{as_written, moment};

const MIN_JTI_CHARS: usize = 16;

#[derive(Deserialize)]
struct Claims {
    iss: String,
    sub: Option<String>,
    aud: Audience,
    jti: String,
    iat: NumericDate,
    exp: NumericDate,
    nbf: Option<NumericDate>,
    status: Option<Value>,
    stage: Stage,
    quote_hash: Option<QuoteHash>,
    cnf: Confirmation,
    currency: Currency,
    max_amount: u64,
    payment_instrument: Option<Instrument>,
    intent_mandate: Option<Value>,
    intent: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Stage {
    Cart,
    Intent,
}

#[derive(Deserialize)]
struct Confirmation {
    jkt: Option<Digest>,
    jwk: Option<PublicKey>,
}

/// A parsed `mandate_jws`, the JWT that lets one agent buy once up to an amount. Its signature is not verified yet.
pub struct Token<'a> {
    jws: Jws<'a>,
    mandate: JwsMandate,
}

/// The verified contents of a `mandate_jws`, the JWT that lets one agent buy once up to an amount.
pub struct JwsMandate {
    claims: Claims,
    holder: Digest,
    cap: Money,
    intents: Vec<Intent>,
    status: Option<StatusReference>,
    /// The longest allowed time from `iat` to `exp`, for a mandate that an unregistered buyer (guest) issued to itself.
    max_seconds: Option<u32>,
}

impl<'a> Token<'a> {
    /// Decodes a `mandate_jws`, and checks its header and the form of its claims.
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        let jws = Jws::parse(text)?;
        jws.check_header().map_err(unreadable)?;
        if jws.typ() != Some("mandate+jwt") {
            return Err(unsound("its typ is not mandate+jwt"));
        }
        let claims: Claims = jws.claims().and_then(|claims| json::typed(&claims)).map_err(unreadable)?;
        if claims.jti.chars().count() < MIN_JTI_CHARS {
            return Err(
                ErrorKind::Unsound.stating(format!("its jti is shorter than {MIN_JTI_CHARS} characters"))
            );
        }
        let intents = [
            ("intent_mandate", claims.intent_mandate.as_ref().map(Intent::from_mandate)),
            ("intent", claims.intent.as_ref().map(Intent::from_kata)),
        ];
        let intents = intents
            .into_iter()
            .filter_map(|(name, read)| Some(read?.map_err(|error| unsound(format!("{name}: {error}")))));
        let intents = intents.collect::<Result<Vec<_>, _>>()?;
        match (claims.stage, claims.quote_hash) {
            (Stage::Cart, None) => return Err(unsound("the cart stage needs a quote_hash")),
            (Stage::Intent, Some(_)) => return Err(unsound("the intent stage has no quote_hash")),
            (Stage::Intent, None) if intents.is_empty() => {
                return Err(unsound("the intent stage needs intent_mandate, intent or both"));
            }
            _ => {}
        }
        let holder = match (claims.cnf.jkt, claims.cnf.jwk.as_ref().map(PublicKey::thumbprint)) {
            (Some(jkt), Some(jwk)) if jkt != jwk => {
                return Err(unsound("cnf.jkt and cnf.jwk name different keys"));
            }
            (jkt, jwk) => jkt.or(jwk).ok_or_else(|| unsound("cnf has neither jkt nor jwk"))?,
        };
        let cap = Money::new(claims.max_amount, claims.currency).map_err(unreadable)?;
        Ok(Self {
            jws,
            mandate: JwsMandate { claims, holder, cap, intents, status: None, max_seconds: None },
        })
    }

    /// The `iss` that the token claims, for finding the issuer's keys.
    pub fn issuer(&self) -> &str {
        &self.mandate.claims.iss
    }

    /// The `kid` in the token's header, which names the issuer's key.
    pub fn kid(&self) -> Result<&str, Error> {
        self.jws.kid().ok_or_else(|| unsound("its header has no kid"))
    }

    /// Verifies the mandate's signature under the key of an issuer that the seller trusts, and reads its `status`
    /// claim, which says where to check for revocation.
    pub fn verify_signature(self, issuer_key: &PublicKey) -> Result<Signed<JwsMandate>, Error> {
        self.jws.verify(issuer_key).map_err(bad_signature)?;
        let status = StatusReference::read(self.mandate.claims.status.as_ref())?;
        Ok(Signed::new(JwsMandate { status, ..self.mandate }))
    }

    /// Skips the signature, so that a report can show the other checks. The result must not lead to an acceptance.
    pub(crate) fn without_signature(self) -> Signed<JwsMandate> {
        Signed::new(self.mandate)
    }

    /// Verifies the signature of a mandate that a buyer issued to itself, as an unregistered buyer (guest) does. Its
    /// `status` claim is ignored. If `max_seconds` is given, its `exp` may be at most that long after its `iat`.
    pub fn verify_self_issued(
        self,
        key: &PublicKey,
        max_seconds: Option<u32>,
    ) -> Result<Signed<JwsMandate>, Error> {
        self.jws.verify(key).map_err(bad_signature)?;
        Ok(Signed::new(JwsMandate { max_seconds, ..self.mandate }))
    }
}

impl JwsMandate {
    /// The id that the mandate's single use is recorded under.
    pub fn id(&self) -> MandateId {
        let issuer = &self.claims.iss;
        MandateId::of_token(issuer.strip_suffix('/').unwrap_or(issuer), &self.claims.jti)
    }

    /// The issuer's own id for the mandate, by which the issuer can revoke it.
    pub fn jti(&self) -> &str {
        &self.claims.jti
    }

    fn check_audience(&self, audiences: &[&str]) -> Result<(), Error> {
        if self.claims.aud.any(|name| audiences.contains(&name)) {
            return Ok(());
        }
        let expected = audiences.join(" or ");
        Err(ErrorKind::WrongAudience
            .stating(format!("the mandate is for another seller; expected the aud {expected}")))
    }

    fn check_holder(&self, caller: Option<Digest>) -> Result<(), Error> {
        match caller {
            Some(key) if key == self.holder => Ok(()),
            Some(key) => Err(ErrorKind::WrongAgent.because(format!(
                "the mandate's cnf is {}; expected the envelope's key, {key}",
                self.holder
            ))),
            None => Err(ErrorKind::WrongAgent.because("a mandate_jws needs a request envelope")),
        }
    }

    fn check_quote_hash(&self, expected: QuoteHash) -> Result<(), Error> {
        match self.claims.quote_hash {
            Some(found) if found != expected => Err(ErrorKind::WrongQuoteHash
                .because(format!("the mandate's quote_hash is {found}; expected {expected}"))),
            _ => Ok(()),
        }
    }

    pub(crate) fn check_times(&self, now: Timestamp) -> Result<(), Error> {
        let Claims { iat: NumericDate(iat), nbf, exp: NumericDate(exp), .. } = self.claims;
        Validity { iat: Some(iat), nbf: nbf.map(i64::from), exp: Some(exp) }
            .check(now)
            .map_err(|untimely| ErrorKind::of(untimely).stating(format!("the mandate {untimely}")))?;
        match self.max_seconds {
            Some(limit) if exp.saturating_sub(iat) > i64::from(limit) => Err(ErrorKind::ConstraintViolated
                .stating(format!("a guest's mandate may have its exp at most {limit} s after its iat"))),
            _ => Ok(()),
        }
    }
}

impl Checks for JwsMandate {
    fn check_recipient(&self, recipient: &Recipient, list: &Checklist) -> Result<(), Error> {
        list.check("aud", self.check_audience(recipient.address.audiences()))?;
        list.check("cnf names the caller's key", self.check_holder(recipient.agent_key))
    }

    fn check_binding(&self, _: &Recipient, checkout: &Checkout, list: &Checklist) -> Result<(), Error> {
        list.check("quote_hash", self.check_quote_hash(checkout.quote_hash()))?;
        list.check("currency", checkout.check_currency(self.cap))
    }

    fn check_terms(&self, checkout: &Checkout, now: Timestamp, list: &Checklist) -> Result<(), Error> {
        list.check("times of the mandate", self.check_times(now))?;
        list.check(
            "max_amount",
            checkout.check_cap(self.cap, "the mandate").map_err(|error| error.of_constraint("max_amount")),
        )
    }

    fn describe(&self, [issuer, _]: [&str; 2]) -> Vec<String> {
        let Claims { sub, iat, exp, quote_hash, .. } = &self.claims;
        let person = sub.as_deref().map(|sub| format!(" for {}", as_written(sub))).unwrap_or_default();
        let what = if quote_hash.is_some() { "this very quote" } else { "once" };
        vec![
            format!("{issuer} signed a mandate{person} at {}.", moment(iat.0)),
            format!(
                "It let the agent with the key {} buy {what}, for at most {}, until {}.",
                self.holder,
                self.cap,
                moment(exp.0)
            ),
        ]
    }
}

impl Mandate for JwsMandate {
    fn allowances(&self) -> Vec<Allowance> {
        vec![Allowance { id: self.id(), limits: vec![Limit::Once] }]
    }

    fn agent_key(&self) -> Option<Digest> {
        Some(self.holder)
    }

    fn instrument(&self) -> Option<&Instrument> {
        self.claims.payment_instrument.as_ref()
    }

    fn statuses(&self) -> Vec<StatusReference> {
        self.status.iter().cloned().collect()
    }

    fn intents(&self) -> Vec<&Intent> {
        self.intents.iter().collect()
    }

    fn is_confirmed(&self) -> bool {
        self.claims.stage == Stage::Cart
    }

    fn may_predate(&self, seconds: i64) -> bool {
        self.claims.iat.0 < seconds
    }
}
