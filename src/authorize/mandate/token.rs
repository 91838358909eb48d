//! An operator token: the merchant's own word that someone may buy, read the ledger or work the order desk.

use jiff::Timestamp;
use serde::Deserialize;

use super::terms::{Mandate, check_cap, check_currency, identity};
use crate::ap2::{Allowance, Checkout, Instrument, Limit};
use crate::authorize::Authorizer;
use crate::jose::{Audience, Digest, Jws, NumericDate, PublicKey, Untimely, json};
use crate::model::{Code, Grant, Operator, Refusal, Signed, SignedAuthorization};
use crate::money::{Currency, Money};
use crate::text::{moment, quoted};
use crate::trust::Trust;

#[derive(Clone, Deserialize)]
pub(crate) struct Claims {
    iss: String,
    aud: Audience,
    pub sub: String,
    jti: String,
    iat: Option<NumericDate>,
    exp: NumericDate,
    scope: String,
    currency: Option<Currency>,
    max_amount: Option<u64>,
    payment_instrument: Option<Instrument>,
}

/// With the key that its signature has held under.
#[derive(Clone)]
pub(crate) struct VerifiedToken {
    pub claims: Claims,
    pub key: PublicKey,
}

/// A token with the scope `commerce:purchase`.
#[derive(Clone)]
pub(crate) struct OperatorToken {
    pub verified: VerifiedToken,
    text: String,
    cap: Money,
}

fn invalid(why: impl std::fmt::Display) -> Refusal {
    Code::TokenInvalid.because(format!("The operator token is refused: {why}."))
}

impl Authorizer {
    /// Checks that our operator signed a token, and that it grants `scope` now.
    pub fn check_token(&self, jws: &Jws, scope: &str) -> Result<VerifiedToken, Refusal> {
        let token = self.open_token(jws)?;
        if !token.claims.scope.split(' ').any(|granted| granted == scope) {
            return Err(invalid(format!("it lacks the scope {scope}")));
        }
        Ok(token)
    }

    /// Whatever its scopes.
    pub(in crate::authorize) fn open_token(&self, jws: &Jws) -> Result<VerifiedToken, Refusal> {
        let key = self
            .keyring
            .shared()
            .operator_key(jws.kid(), self.clock.now())
            .filter(|_| jws.typ() == Some("JWT"));
        let key = key.ok_or_else(|| {
            Code::SignerUnknown.because("The token is not signed by this seller's operator key.")
        })?;
        jws.verify(&key)
            .map_err(|error| Code::SignatureInvalid.because(format!("The token is refused: {error}.")))?;
        let (claims, url) = (read(jws)?, &self.seller.public_url);
        if self.rules.revoked_tokens.contains(&claims.jti) {
            return Err(Code::IdentityRevoked.because("The operator has revoked this token."));
        }
        if !url.is(&claims.iss) || !claims.aud.any(|name| url.is(name)) {
            return Err(invalid(format!("its iss and aud must both be {url}")));
        }
        claims.check_current(self.clock.now()).map(|()| VerifiedToken { claims, key })
    }
}

fn read(jws: &Jws) -> Result<Claims, Refusal> {
    jws.claims().and_then(|claims| json::typed(&claims)).map_err(invalid)
}

impl VerifiedToken {
    pub fn into_operator(self) -> Operator {
        let Self { claims, key } = self;
        Operator {
            scopes: claims.scope.split(' ').filter_map(|scope| scope.parse().ok()).collect(),
            until: Timestamp::from_second(claims.exp.0).unwrap_or(Timestamp::MAX),
            subject: claims.sub,
            jti: claims.jti,
            kid: key.thumbprint().to_string(),
        }
    }
}

impl Claims {
    /// Our own clock set the expiry, so no skew is allowed.
    fn check_current(&self, now: Timestamp) -> Result<(), Refusal> {
        if self.exp.0 <= now.as_second() {
            return Err(invalid(format!("it {}", Untimely::Expired(self.exp.0))));
        }
        Ok(())
    }
}

impl OperatorToken {
    pub fn for_purchases(authorizer: &Authorizer, jws: &Jws) -> Result<Self, Refusal> {
        Self::of(authorizer.check_token(jws, "commerce:purchase")?, jws)
    }

    /// The shape alone. The caller has checked the signature, under `key`.
    pub fn read(jws: &Jws, key: PublicKey) -> Result<Self, Refusal> {
        Self::of(VerifiedToken { claims: read(jws)?, key }, jws)
    }

    fn of(verified: VerifiedToken, jws: &Jws) -> Result<Self, Refusal> {
        let claims = &verified.claims;
        let (max, currency) = claims
            .max_amount
            .zip(claims.currency)
            .ok_or_else(|| invalid("it needs a currency and a max_amount"))?;
        Ok(Self { cap: Money::new(max, currency).map_err(invalid)?, text: jws.text.into(), verified })
    }

    pub fn as_mandate(&self, authorizer: &Authorizer) -> (Box<dyn Mandate>, Grant) {
        let (issuer, id) =
            (authorizer.seller.public_url.to_string(), identity("operator", &self.verified.claims.jti));
        let key = self.verified.key.clone();
        let grant = Grant {
            repeat_key: Digest::of(id.as_str()),
            allowances: self.allowances(),
            quotas: Vec::new(),
            instrument: self.verified.claims.payment_instrument.clone(),
            instrument_is_vouched: true,
            revocable: Vec::new(),
            ap2: None,
            evidence: SignedAuthorization::Token {
                token: Signed { anchor: None, text: self.text.clone(), issuer: issuer.clone(), key },
            },
            issuer,
        };
        (Box::new(self.clone()), grant)
    }
}

/// The token is itself the bearer, so check 3 has settled its audience and holder.
impl Mandate for OperatorToken {
    fn check_audience(&self, _: &[&str]) -> Result<(), Refusal> {
        Ok(())
    }

    fn check_holder(&self, _: Option<&PublicKey>, _: &Trust) -> Result<(), Refusal> {
        Ok(())
    }

    fn check_binding(&self, checkout: &Checkout) -> Result<(), Refusal> {
        check_currency(self.cap, checkout)
    }

    fn check_terms(&self, checkout: &Checkout, now: Timestamp) -> Result<(), Refusal> {
        self.verified.claims.check_current(now)?;
        check_cap(self.cap, "the token", checkout)
    }

    fn may_predate(&self, seconds: i64) -> bool {
        self.verified.claims.iat < Some(NumericDate(seconds))
    }

    fn allowances(&self) -> Vec<Allowance> {
        vec![Allowance {
            id: identity("operator", &self.verified.claims.jti),
            limits: vec![Limit::Budget(self.cap)],
        }]
    }

    fn holder(&self) -> Option<Digest> {
        None
    }

    fn describe(&self, _: &str) -> Vec<String> {
        let (holder, until) = (quoted(&self.verified.claims.sub), moment(self.verified.claims.exp.0));
        vec![
            format!(
                "The merchant's own operator gave {holder} a token to spend at most {} in all, until {until}.",
                self.cap
            ),
            "This is the merchant's word alone. No outside authority signed for a person.".into(),
        ]
    }
}
