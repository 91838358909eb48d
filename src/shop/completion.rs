//! Completing a checkout for an agent: choosing the authorization (check 4), confirming that the checkout can be bought
//! on the agreed terms (check 7), and paying.

use async_trait::async_trait;
use counterfoil_verify::ap2::Instrument;
use counterfoil_verify::evidence::PlatformAuthorization;
use counterfoil_verify::intent::ItemFacts;
use jiff::Timestamp;

use super::service::no_such_session;
use super::{Presenter, Reply, SessionRefusal, Shop, Shopper};
use crate::authorize::{
    Caller, Chains, OfferSource, PlatformKeys, PresentedAuthorization, PresentedPair, ReleasedToken,
};
use crate::model::{
    Call, Cart, Code, Destination, Fulfillment, IdempotencyRecord, InstrumentName, Offer, PayResult,
    PricedCart, Refusal, Session, SessionState, SkuChoice, Status, StockReservation,
};

/// The credential `type` which says that the credential's token is a payment mandate: the buyer's signed authorization
/// to pay, as defined by the Agent Payments Protocol (AP2).
pub(crate) const AP2_CREDENTIAL: &str = "ap2_payment_mandate";

/// An agent's request to complete (pay for) a checkout, with its payment credential and any mandates (the buyer's
/// signed authorizations).
pub(crate) struct Completion<'a> {
    pub id: &'a str,
    pub checkout_mandate: Option<&'a str>,
    /// The buyer's signed authorization to pay (the AP2 payment mandate), if the request sent it in its own field
    /// instead of as the payment credential's token.
    pub payment_mandate: Option<&'a str>,
    /// The payment credential, or the reason why the request has none. The error is raised only if a credential is
    /// needed.
    pub credential: Result<Credential<'a>, Refusal>,
    /// The billing address of the card or other payment instrument that pays for the checkout.
    pub billing: Option<Destination>,
}

/// The payment credential in a request to complete a checkout.
#[derive(Clone)]
pub(crate) struct Credential<'a> {
    pub instrument: InstrumentName,
    /// The payment instrument's id exactly as the caller sent it. It is never displayed.
    pub instrument_id: &'a str,
    pub kind: &'a str,
    pub token: &'a str,
    /// The token for the payment processor to charge, derived from the credential that the agent sent, or the reason
    /// why that credential cannot be charged.
    pub chargeable: Result<String, Refusal>,
}

/// A checkout that an agent is paying for, wrapped so that the authorization checks can get its signed terms and
/// confirm that they still apply.
struct SessionOffer<'a, P> {
    shop: &'a Shop,
    shopper: &'a Shopper,
    protocol: &'a P,
    /// The checkout at current prices. These prices are saved only when the payment attempt starts, or when it is
    /// refused with `price_changed`.
    session: &'a Session,
    stored_version: u64,
    /// Whether the checkout's terms, such as its prices, have changed since the agent platform last saw them.
    is_repriced: bool,
    has_mandate: bool,
    instrument: Option<&'a InstrumentName>,
}

impl Shop {
    pub async fn complete(
        &self,
        completion: &Completion<'_>,
        shopper: &Shopper,
        protocol: &impl Presenter,
        call: &mut Call,
    ) -> Result<Reply, SessionRefusal> {
        let (mut stored, earlier) = match self.find(completion.id, shopper).await? {
            (_, IdempotencyRecord::Answered(quote, answer)) => return self.replay(quote, answer, call).await,
            (stored, earlier) => (stored.ok_or_else(no_such_session)?, earlier),
        };
        stored.describe(call);
        protocol.admit(stored.cart.lines.len())?;
        self.check_not_being_held(&stored).await?;
        if let Some(billing) = completion.billing.as_ref().filter(|billing| billing.address_country.is_some())
            && stored.state_at(self.clock.now()) == SessionState::Open
        {
            stored.cart.billing = Some(billing.clone());
        }
        let today = self.repriced(&stored, shopper.asker()).await?;
        let is_repriced = today.as_ref().is_some_and(|today| !today.priced.has_terms_of(&stored.priced));
        let stored_version = stored.version;
        let session = today.unwrap_or(stored);
        session.describe(call);

        let result = match earlier {
            IdempotencyRecord::OtherRequest => return Err(Refusal::key_conflict().into()),
            IdempotencyRecord::Attempt(ended) if !matches!(ended.status, Status::Reserved(_)) => {
                Ok((*ended).into())
            }
            _ => {
                let has_mandate = completion.checkout_mandate.is_some();
                let offer = SessionOffer {
                    shop: self,
                    shopper,
                    protocol,
                    session: &session,
                    stored_version,
                    is_repriced,
                    has_mandate,
                    instrument: completion.credential.as_ref().ok().map(|credential| &credential.instrument),
                };
                self.buy(completion, &offer, call).await
            }
        };
        let refusal = match result {
            Ok(PayResult::AlreadyPaid(sale)) => {
                return self.answer_as_paid(&sale.attempt, shopper, call).await;
            }
            Ok(PayResult::Paid(sale))
                if sale.attempt.details.fulfillment.key().map(|key| key.id)
                    != shopper.key.map(|key| key.id) =>
            {
                return self.answer_as_paid(&sale.attempt, shopper, call).await;
            }
            result => match result.and_then(PayResult::or_refusal) {
                Ok(sale) => {
                    return Ok(Reply::Checkout(session.completed(&sale).into()));
                }
                Err(refusal) => refusal,
            },
        };
        let quote = session.quote_id.clone();
        let latest = self.store.read(move |db| db.session(&quote)).await.ok().flatten();
        let (shown, repriced_from) =
            match latest.filter(|latest| (latest.version, latest.state) != (stored_version, session.state)) {
                Some(latest) => (latest, None),
                // Holding the goods found changed terms, such as a used-up discount code, so show the buyer those.
                None if refusal.code == Code::PriceChanged && !is_repriced => {
                    match self.repriced(&session, shopper.asker()).await? {
                        Some(today) => (today, Some(stored_version)),
                        None => (session, None),
                    }
                }
                None => (session, is_repriced.then_some(stored_version)),
            };
        self.answer_with(refusal.beside(shown), repriced_from, completion.checkout_mandate, shopper, call)
            .await
    }

    async fn buy(
        &self,
        completion: &Completion<'_>,
        offer: &SessionOffer<'_, impl Presenter>,
        call: &mut Call,
    ) -> Result<PayResult, Refusal> {
        let SessionOffer { session, shopper, stored_version, .. } = *offer;
        if self.backend.hand_over().is_some() {
            return Err(Refusal::paid_at_the_shop());
        }
        let authorization = check_4_exactly_one_authorization(completion, session, shopper)?;
        let verdict = self.authorizer.load_full().authorize_presented(authorization, offer, call).await?;
        self.hold_and_pay(verdict, (session, session.version != stored_version), shopper.key, call).await
    }
}

fn check_4_exactly_one_authorization<'a>(
    completion: &Completion<'a>,
    session: &Session,
    shopper: &'a Shopper,
) -> Result<PresentedAuthorization<'a>, Refusal> {
    let required = |why: &'static str| Err(Code::MandateRequired.because(why));
    let total = session.priced.total();
    match (completion.checkout_mandate, shopper.identity.as_ref().zip(shopper.cap_without_ap2)) {
        (Some(checkout), _) => {
            presented(checkout, completion, session, shopper).map(PresentedAuthorization::Ap2)
        }
        _ if session.is_locked || shopper.uses_ap2 => {
            required("AP2 was negotiated for this checkout, so it needs mandates.")
        }
        (None, None) => required("This merchant lets this platform complete only under AP2 mandates."),
        (None, Some((_, cap))) if total > cap.minor() => {
            let why = format!("Without AP2, this platform may complete at most {cap}.");
            Err(Code::MandateRequired.stating(why).over("max_amount_without_ap2", cap, None))
        }
        (None, Some((profile_url, cap))) => {
            let instrument = || {
                let Credential { instrument, chargeable, .. } = completion.credential.clone()?;
                chargeable.map(|id| Instrument { id, kind: instrument.kind.0, details: Default::default() })
            };
            let instrument = (total > 0).then(instrument).transpose()?;
            Ok(PresentedAuthorization::Platform(
                PlatformAuthorization { profile_url: profile_url.to_string(), cap },
                instrument,
            ))
        }
    }
}

fn presented<'a>(
    checkout: &'a str,
    completion: &Completion<'a>,
    session: &Session,
    shopper: &'a Shopper,
) -> Result<PresentedPair<'a>, Refusal> {
    let (payment, token) = match (completion.payment_mandate, completion.credential.clone()) {
        (Some(payment), _) if session.priced.total() == 0 => (payment, None),
        (_, Err(refusal)) => return Err(refusal),
        (Some(payment), Ok(Credential { instrument_id, token, chargeable, .. })) if token != payment => {
            let is_from_listed_platform = shopper.listed_platform.is_some();
            (payment, Some(ReleasedToken { instrument_id, token: chargeable?, is_from_listed_platform }))
        }
        // UCP lets the handler name the credential type, so also recognize a mandate by the `~` in every mandate chain.
        (_, Ok(Credential { kind, token, .. })) if kind == AP2_CREDENTIAL || token.contains('~') => {
            (token, None)
        }
        _ => {
            return Err(Code::MandateRequired.because(
                "There is no payment mandate. Send it as the credential's token, or as ap2.payment_mandate beside a token to charge.",
            ));
        }
    };
    let listed_platform = shopper.listed_platform.as_ref();
    let owner = shopper.identity.as_ref().filter(|platform| session.owner.as_ref() == Some(platform));
    let keys = listed_platform.and_then(|listed_platform| listed_platform.mandate_keys.as_ref());
    Ok(PresentedPair {
        chains: Chains { checkout, payment },
        caller_key: listed_platform.and_then(|listed_platform| listed_platform.signing_key),
        needs_an_agent: false,
        platform: owner.zip(keys).map(|(profile_url, keys)| PlatformKeys { profile_url, keys }),
        token,
    })
}

#[async_trait]
impl<P: Presenter> OfferSource for SessionOffer<'_, P> {
    /// Returns the signed terms (the offer) that the agent is paying for. `in_mandate` is the checkout JWT inside the
    /// buyer's signed authorization (mandate), which this seller must have signed for this same checkout. If it is
    /// `None`, the current checkout is signed instead.
    async fn find(&self, _: &Caller, in_mandate: Option<&str>) -> Result<Option<Offer>, Refusal> {
        let session = self.session;
        let checkout = match in_mandate {
            Some(jwt) => self.shop.own_checkout(jwt).await?,
            None => self.protocol.sign(session)?,
        };
        if !session.id.is(checkout.id()) {
            return Err(Code::MandateQuoteMismatch
                .because("The mandate is for another checkout; expected this one's id."));
        }
        let reservation = StockReservation {
            version: self.stored_version,
            channel: self.shopper.channel.clone(),
            key: self.shopper.key,
            taken: session.priced.taken(),
            code_counters: session.cart.code_counters(&session.priced),
            hosted_payment: None,
            instrument: self.instrument.cloned().map(Box::new),
        };
        Ok(Some(Offer {
            quote_id: session.quote_id.clone(),
            fulfillment: Fulfillment::Stock(reservation),
            correlation_id: session.correlation_id.clone(),
            expires_at: session.expires_at,
            checkout,
        }))
    }

    fn goods(&self) -> Option<(&Cart, &PricedCart)> {
        Some((&self.session.cart, &self.session.priced))
    }

    async fn item_facts(&self) -> Result<Vec<ItemFacts>, Refusal> {
        self.shop.item_facts(self.session).await
    }

    async fn choices(&self, _: &Offer) -> Result<Vec<SkuChoice>, Refusal> {
        self.shop.choices(self.session).await
    }

    /// Checks that the checkout can still be bought, and that its terms match those in the buyer's signed authorization
    /// (mandate), or without one, those last shown to the agent.
    fn confirm(&self, offer: &Offer, now: Timestamp) -> Result<(), Refusal> {
        let session = self.session;
        session.check_can_be_bought(now)?;
        if !self.has_mandate && self.is_repriced {
            return Err(
                Code::PriceChanged.because("The checkout's terms have changed since they were last shown.")
            );
        }
        if self.has_mandate
            && let Some(name) = self.protocol.changed_term(session, &offer.checkout)?
        {
            let why = format!(
                "The checkout has changed in its {name} since the mandate was made; expected the checkout as it now stands."
            );
            return Err(Code::MandateQuoteMismatch.stating(why));
        }
        Ok(())
    }
}
