//! A `mandate+jwt`.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::terms::{
    Mandate, check_cap, check_currency, identity, keys_unavailable, signer_of_mandates, untrusted,
};
use crate::ap2::{Allowance, Checkout, Instrument, Limit, StatusReference};
use crate::authorize::Authorizer;
use crate::authorize::envelope::Buyer;
use crate::id::{MandateId, QuoteHash};
use crate::intent::Intent;
use crate::jose::{Audience, Digest, Jws, NumericDate, PublicKey, Untimely, Validity, json};
use crate::model::{Code, Grant, Refusal, Revocable, Signed, SignedAuthorization};
use crate::money::{Currency, Money};
use crate::text::{moment, quoted};
use crate::trust::Trust;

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

pub(crate) struct JwsMandate {
    claims: Claims,
    holder: Digest,
    cap: Money,
    intents: Vec<Intent>,
    /// A limit for the mandate that a guest issues to itself.
    max_life: Option<u32>,
}

fn invalid(why: impl std::fmt::Display) -> Refusal {
    Code::MandateInvalid.because(format!("mandate_jws is refused: {why}."))
}

impl JwsMandate {
    pub async fn verify(
        authorizer: &Authorizer,
        text: &str,
        buyer: &Buyer,
    ) -> Result<(Box<dyn Mandate>, Grant), Refusal> {
        let jws = Jws::parse(text).map_err(invalid)?;
        let mut mandate = Self::read(&jws)?;
        let (claims, kid) = (&mandate.claims, jws.kid().ok_or_else(|| invalid("its header has no kid"))?);

        let as_guest = format!("https://{}", buyer.domain);
        let (issuer, key, authority) = match (authorizer.trust.authority(&claims.iss), &buyer.guest_keys) {
            (Some(authority), _) => {
                let key = signer_of_mandates(authority)?
                    .keys
                    .find(kid, &authorizer.trust.fetcher)
                    .await
                    .map_err(|why| keys_unavailable(authority, why))?;
                (authority.issuer.to_string(), key, Some(authority))
            }
            (None, Some(own)) if claims.iss == as_guest => (as_guest, own.get(kid).cloned(), None),
            (None, _) => return Err(untrusted(&claims.iss)),
        };
        let key = key.ok_or_else(|| {
            Code::IssuerUntrusted.because(format!("{issuer} has no key with the kid {}.", quoted(kid)))
        })?;
        jws.verify(&key).map_err(invalid)?;
        mandate.max_life = authority.is_none().then_some(authorizer.rules.guests.mandate_max_seconds);

        let status = claims.status.as_ref().filter(|_| authority.is_some());
        let asked = authority.map(|_| Revocable::Mandate(claims.jti.clone())).into_iter();
        let asked = asked.chain(StatusReference::read(status).map_err(invalid)?.map(Revocable::Listed));
        let id = mandate.id();
        let grant = Grant {
            repeat_key: Digest::of(format!("{id} {}", buyer.key.thumbprint())),
            allowances: mandate.allowances(),
            quotas: Vec::new(),
            instrument: claims.payment_instrument.clone(),
            instrument_is_vouched: authority.is_some(),
            revocable: asked.map(|asked| (issuer.clone(), asked)).collect(),
            ap2: None,
            evidence: SignedAuthorization::Jws {
                mandate: Signed { anchor: None, text: text.into(), issuer: issuer.clone(), key },
            },
            issuer,
        };
        Ok((Box::new(mandate), grant))
    }

    fn id(&self) -> MandateId {
        let issuer = &self.claims.iss;
        identity(issuer.strip_suffix('/').unwrap_or(issuer), &self.claims.jti)
    }

    /// The shape alone. The signature is for the caller to check.
    pub fn read(jws: &Jws) -> Result<Self, Refusal> {
        jws.check_header().map_err(invalid)?;
        if jws.typ() != Some("mandate+jwt") {
            return Err(invalid("its typ is not mandate+jwt"));
        }
        let claims: Claims = jws.claims().and_then(|claims| json::typed(&claims)).map_err(invalid)?;
        if claims.jti.chars().count() < MIN_JTI_CHARS {
            return Err(invalid(format!("its jti is shorter than {MIN_JTI_CHARS} characters")));
        }
        let intents = [
            ("intent_mandate", claims.intent_mandate.as_ref().map(Intent::from_mandate)),
            ("intent", claims.intent.as_ref().map(Intent::from_kata)),
        ];
        let intents = intents
            .into_iter()
            .filter_map(|(name, read)| Some(read?.map_err(|error| invalid(format!("{name}: {error}")))));
        let intents = intents.collect::<Result<Vec<_>, _>>()?;
        match (claims.stage, claims.quote_hash) {
            (Stage::Cart, None) => return Err(invalid("the cart stage needs a quote_hash")),
            (Stage::Intent, Some(_)) => return Err(invalid("the intent stage has no quote_hash")),
            (Stage::Intent, None) if intents.is_empty() => {
                return Err(invalid("the intent stage needs intent_mandate, intent or both"));
            }
            _ => {}
        }
        let holder = match (claims.cnf.jkt, claims.cnf.jwk.as_ref().map(PublicKey::thumbprint)) {
            (Some(jkt), Some(jwk)) if jkt != jwk => {
                return Err(invalid("cnf.jkt and cnf.jwk name different keys"));
            }
            (jkt, jwk) => jkt.or(jwk).ok_or_else(|| invalid("cnf has neither jkt nor jwk"))?,
        };
        Ok(Self {
            cap: Money::new(claims.max_amount, claims.currency).map_err(invalid)?,
            max_life: None,
            holder,
            intents,
            claims,
        })
    }
}

impl Mandate for JwsMandate {
    fn check_audience(&self, seller_names: &[&str]) -> Result<(), Refusal> {
        if !self.claims.aud.any(|name| seller_names.contains(&name)) {
            let expected = seller_names.join(" or ");
            return Err(Code::AuthorizationDenied
                .because(format!("The mandate is for another seller; expected the aud {expected}.")));
        }
        Ok(())
    }

    fn check_holder(&self, envelope_key: Option<&PublicKey>, _: &Trust) -> Result<(), Refusal> {
        let denied = |why: String| Err(Code::AuthorizationDenied.because(why));
        match envelope_key.map(PublicKey::thumbprint) {
            Some(key) if key == self.holder => Ok(()),
            Some(key) => {
                denied(format!("The mandate's cnf is {}; expected the envelope's key, {key}.", self.holder))
            }
            None => denied("mandate_jws needs a request envelope.".into()),
        }
    }

    fn may_predate(&self, seconds: i64) -> bool {
        self.claims.iat.0 < seconds
    }

    fn allowances(&self) -> Vec<Allowance> {
        vec![Allowance { id: self.id(), limits: vec![Limit::Once] }]
    }

    fn holder(&self) -> Option<Digest> {
        Some(self.holder)
    }

    fn intents(&self) -> Vec<&Intent> {
        self.intents.iter().collect()
    }

    fn is_confirmed(&self) -> bool {
        self.claims.stage == Stage::Cart
    }

    fn describe(&self, issuer: &str) -> Vec<String> {
        let Claims { sub, iat, exp, quote_hash, .. } = &self.claims;
        let person = sub.as_deref().map(|sub| format!(" for {}", quoted(sub))).unwrap_or_default();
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

    fn check_binding(&self, checkout: &Checkout) -> Result<(), Refusal> {
        let expected = checkout.quote_hash();
        if let Some(found) = self.claims.quote_hash.filter(|found| *found != expected) {
            return Err(Code::QuoteHashMismatch
                .because(format!("The mandate's quote_hash is {found}; expected {expected}.")));
        }
        check_currency(self.cap, checkout)
    }

    fn check_terms(&self, checkout: &Checkout, now: Timestamp) -> Result<(), Refusal> {
        let Claims { iat: NumericDate(iat), nbf, exp: NumericDate(exp), .. } = self.claims;
        Validity { iat: Some(iat), nbf: nbf.map(i64::from), exp: Some(exp) }.check(now).map_err(
            |untimely| {
                let code = if matches!(untimely, Untimely::Expired(_)) {
                    Code::MandateExpired
                } else {
                    Code::MandateNotYetValid
                };
                code.because(format!("The mandate {untimely}."))
            },
        )?;
        if let Some(limit) = self.max_life.filter(|limit| exp.saturating_sub(iat) > i64::from(*limit)) {
            return Err(Code::ConstraintViolated
                .because(format!("A guest's mandate may have its exp at most {limit} s after its iat.")));
        }
        check_cap(self.cap, "the mandate", checkout)
    }
}
