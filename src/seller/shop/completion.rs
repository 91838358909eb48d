//! Completing a session: what checks 4 and 7 ask at this door.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::answers::{Answer, Earlier};
use super::basket::Basket;
use super::call::{Failure, no_such_session};
use super::cart::invalid;
use super::editing::closed;
use super::session::{Session, State};
use super::visit::{UcpCall, Visit};
use crate::ap2::{Checkout, Instrument};
use crate::jose::{Jws, json};
use crate::seller::checks::{self, Authorization, Chains};
use crate::seller::mandate::PlatformWord;
use crate::seller::offer::{Goods, Offer};
use crate::seller::{Code, Refusal, Seller, Trail, purchase, settlement};
use crate::store;
use crate::ucp::{Capability, Release};

pub(super) const AP2_CREDENTIAL: &str = "ap2_payment_mandate";

#[derive(Deserialize)]
struct Request {
    payment: Option<Payment>,
    ap2: Option<Ap2>,
}

#[derive(Deserialize)]
struct Ap2 {
    checkout_mandate: Option<String>,
}

#[derive(Deserialize)]
struct Payment {
    #[serde(default)]
    instruments: Vec<Tender>,
}

#[derive(Deserialize)]
struct Tender {
    handler_id: String,
    #[serde(rename = "type")]
    kind: String,
    credential: Option<Credential>,
    selected: Option<bool>,
}

#[derive(Deserialize)]
struct Credential {
    #[serde(rename = "type")]
    kind: String,
    token: Option<String>,
}

/// A call to complete, with its session as it was read.
pub(crate) struct Completion<'a> {
    request: Request,
    visit: &'a Visit,
    /// At today's terms, which are stored only once they are reserved or refused as `price_changed`.
    session: Session,
    stored_version: u64,
    /// Whether the catalog has moved the terms since the platform last saw them.
    is_repriced: bool,
}

impl Completion<'_> {
    /// Check 4.
    pub(in crate::seller) fn authorization(&self, seller: &Seller) -> Result<Authorization<'_>, Refusal> {
        let Self { request, visit, session, .. } = self;
        let required = |why: &str| Code::MandateRequired.because(why);
        match (
            request.ap2.as_ref().and_then(|ap2| ap2.checkout_mandate.as_deref()),
            visit.identity.as_ref().zip(visit.cap_without_ap2),
        ) {
            (Some(checkout), _) => match self.tender(seller)? {
                (_, AP2_CREDENTIAL, payment) => Ok(Authorization::Ap2(Chains { checkout, payment })),
                _ => Err(required("The instrument's credential is not a payment mandate.")),
            },
            _ if session.is_locked || visit.agreement.has(Capability::Ap2) => {
                Err(required("AP2 was negotiated for this checkout, so it needs mandates."))
            }
            (None, None) => {
                Err(required("This merchant lets this platform complete only under AP2 mandates."))
            }
            (None, Some((_, cap))) if session.priced.total() > cap.minor() => {
                Err(required(&format!("Without AP2, this platform may complete at most {cap}.")))
            }
            (None, Some((profile_url, cap))) => {
                let tender = (session.priced.total() > 0).then(|| self.tender(seller)).transpose()?;
                let instrument = tender.map(|(kind, _, token)| Instrument {
                    id: token.into(),
                    kind: kind.into(),
                    details: Default::default(),
                });
                Ok(Authorization::Platform(
                    PlatformWord { profile_url: profile_url.clone(), cap },
                    instrument,
                ))
            }
        }
    }

    /// The selected instrument's type, its credential's type, and its token.
    fn tender(&self, seller: &Seller) -> Result<(&str, &str, &str), Refusal> {
        let all = self.request.payment.as_ref().map_or(&[][..], |payment| &payment.instruments);
        let chosen: Vec<_> =
            all.iter().filter(|tender| all.len() == 1 || tender.selected == Some(true)).collect();
        match chosen[..] {
            [
                Tender {
                    handler_id,
                    kind,
                    credential: Some(Credential { kind: form, token: Some(token) }),
                    ..
                },
            ] if handler_id == seller.handler_id() => Ok((kind, form, token)),
            _ => {
                let why = format!(
                    "payment.instruments must hold one instrument, or one that is selected, with the handler_id {} and a credential with a token.",
                    seller.handler_id()
                );
                Err(Code::InstrumentNotAccepted.because(why).at_step(4).with("path", "$.payment.instruments"))
            }
        }
    }

    /// The signed checkout to buy: the one inside the mandate if this seller signed it for this session, or else a new one.
    pub(in crate::seller) async fn offer(
        &self,
        seller: &Seller,
        in_mandate: Option<&str>,
    ) -> Result<Offer, Refusal> {
        let session = &self.session;
        let checkout = match in_mandate {
            Some(jwt) => seller.own_checkout(jwt).await?,
            None => {
                let jwt =
                    seller.instance().key.token("JWT", &seller.checkout_body(session, self.visit, None))?;
                Checkout::from_own_jws(&Jws::parse(&jwt)?)?
            }
        };
        if !session.id.is(checkout.id()) {
            return Err(Code::MandateQuoteMismatch
                .because("The mandate is for another checkout; expected this one's id."));
        }
        let goods = Goods::Basket(Basket::new(session, self.stored_version, self.visit));
        Ok(Offer::new(
            session.quote_id.clone(),
            checkout,
            goods,
            session.correlation_id.clone(),
            session.expires_at,
        ))
    }

    /// Check 7: the session can be bought, and on the terms that were authorized.
    pub(in crate::seller) fn confirm(&self, offer: &Offer, now: Timestamp) -> Result<(), Refusal> {
        let session = &self.session;
        if matches!(session.state_at(now), State::Completed | State::Canceled) {
            return Err(closed(session));
        }
        if let Some(error) = session.priced.first_error() {
            let code = if error.code == "out_of_stock" { Code::OutOfStock } else { Code::CheckoutIncomplete };
            return Err(code.because(&error.content).at_step(7));
        }
        if self.request.ap2.as_ref().is_none_or(|ap2| ap2.checkout_mandate.is_none()) {
            let changed = || {
                Code::PriceChanged.because("The checkout's terms have changed since they were last shown.")
            };
            return if self.is_repriced { Err(changed()) } else { Ok(()) };
        }
        let signed = Value::from(Jws::parse(offer.checkout.jwt()).and_then(|jws| jws.claims())?);
        let release = signed["ucp"]["version"].as_str().and_then(Release::parse).unwrap_or(Release::LATEST);
        match session.terms(release).into_iter().find(|(name, value)| signed[name] != *value) {
            Some((name, _)) => Err(Code::MandateQuoteMismatch.because(format!("The checkout has changed in its {name} since the mandate was made; expected the checkout as it now stands."))),
            None => Ok(()),
        }
    }
}

impl Seller {
    pub(super) async fn complete(
        self: &Arc<Self>,
        call: &UcpCall,
        visit: &Visit,
        trail: &mut Trail,
    ) -> Result<Value, Failure> {
        let request = json::typed(&call.input).map_err(invalid)?;
        let (seller, id, caller, key) = (self.clone(), call.id.clone(), visit.identity.clone(), visit.key);
        let found = self.store.look_up(move |db| {
            let session = Session::find(db, &id, caller.as_ref())?;
            let today = session.as_ref().map(|session| seller.repriced(db, session)).transpose()?.flatten();
            Ok((session, today, Earlier::read(db, key.as_ref())?))
        });
        let (stored, today, earlier) = found.await?;
        let stored = stored.ok_or_else(no_such_session)?;
        let is_repriced =
            today.as_ref().is_some_and(|today| today.terms(Release::LATEST) != stored.terms(Release::LATEST));
        let (stored_version, session) = (stored.version, today.unwrap_or(stored));
        session.describe(trail);
        self.admit_cart(trail, session.cart.lines.len())?;

        // A completed session never changes, so it is its own stored reply.
        let sold = (session.quote_id.clone(), Answer::Checkout);
        match earlier.check_same()? {
            Earlier::Answered(quote, answer) => {
                return self.replay(call.operation, visit, trail, (quote, answer)).await;
            }
            Earlier::Attempt(attempt) if attempt.state == store::State::Paid => {
                return self.replay(call.operation, visit, trail, sold).await;
            }
            Earlier::Attempt(attempt) if attempt.state == store::State::Declined => {
                return Err(settlement::already_settled(&attempt).beside(session));
            }
            _ => {}
        }

        let completion = Completion { request, visit, session, stored_version, is_repriced };
        let outcome = match self.timed(checks::run_for_session(self, &completion, trail)).await {
            Ok(verdict) => purchase::complete(self, verdict, trail).await,
            Err(refusal) => Err(refusal),
        };
        let session = completion.session;
        let refusal = match outcome {
            Ok(sale) => {
                return Ok(self.checkout_view(
                    &Basket::new(&session, stored_version, visit).completed(session, &sale),
                    visit,
                    None,
                )?);
            }
            Err(refusal) => refusal,
        };
        if refusal.details.contains_key("original") {
            return self.replay(call.operation, visit, trail, sold).await;
        }
        let quote = session.quote_id.clone();
        let latest: Option<Session> = self.store.read(move |db| db.session(&quote)).await.ok().flatten();
        let session = latest
            .filter(|latest| (latest.version, latest.state) != (stored_version, session.state))
            .unwrap_or(session);
        Err(refusal.beside(session))
    }
}
