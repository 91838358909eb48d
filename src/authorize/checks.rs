//! The ten authorization checks, in order. The first failure is returned, and only this file can approve a purchase.

use std::sync::Arc;
use std::time::Instant;

use counterfoil_verify::ap2::{Instrument, Usage};
use counterfoil_verify::envelope;
use counterfoil_verify::evidence::{PersonAuthorization, PlatformAuthorization, SignedAuthorization};
use counterfoil_verify::id::MandateId;
use counterfoil_verify::intent::MerchantFacts;
use counterfoil_verify::jose::json::Object;
use counterfoil_verify::jose::{Jws, PublicKey};
use counterfoil_verify::mandate::{Addressed, Authorized, Bound, Intended, Signed};
use jiff::Timestamp;

use super::envelope::{Bearer, Buyer};
use super::mandate::{self, Chains, OperatorToken, PresentedPair, VerifiedMandate};
use super::offer_source::OfferSource;
use super::restoration::{check_mandate_is_since_restore, check_quote_is_since_restore};
use super::{Authorizer, Caller, History, Repeat, guest, intents, revocation};
use crate::model::id::{AttemptId, PaymentId};
use crate::model::{Call, Charge, Code, Grant, Offer, Refusal};
use crate::rail::ChargeRequest;

/// The mandates (signed permissions to buy) sent with a purchase request: a single JWS, or the checkout mandate and
/// payment mandate of the AP2 protocol.
pub(crate) struct Mandates<'a> {
    pub jws: Option<&'a str>,
    pub ap2: Option<Chains<'a>>,
}

/// The authorization that a caller presents as its right to make a purchase.
pub(crate) enum PresentedAuthorization<'a> {
    Ap2(PresentedPair<'a>),
    Jws(&'a str, &'a Buyer),
    Token(&'a OperatorToken),
    Platform(PlatformAuthorization, Option<Instrument>),
    Person(PersonAuthorization),
}

/// The result of the authorization checks for a purchase that was not refused.
pub(crate) enum Verdict {
    Approved(Approved),
    /// The request repeats an earlier attempt at the same purchase.
    Repeat(Box<Repeat>),
}

/// A purchase that passed all ten authorization checks. Its field is private, so an unchecked purchase cannot be
/// charged.
pub(crate) struct Approved(Box<Approval>);

/// The details of an approved purchase.
pub(crate) struct Approval {
    pub offer: Offer,
    pub grant: Arc<Grant>,
    pub charge: Charge,
    /// The verifier's proof that the buyer's mandate (signed permission to buy) passed every stage of verification.
    pub authorized: Authorized,
    /// The merchant's category and refund policy, as checked against the buyer's spending rules (intents).
    pub merchant: MerchantFacts,
    /// How much had already been spent under each of the buyer's mandates before this purchase, as (mandate id,
    /// spending).
    pub usage: Vec<(MandateId, Usage)>,
    /// Whether the quote already had a payment attempt, such as a declined one, when it was checked.
    pub has_earlier_attempts: bool,
}

impl std::ops::Deref for Approved {
    type Target = Approval;

    fn deref(&self) -> &Approval {
        &self.0
    }
}

/// The question that each of the ten authorization checks answers, worded for display in the console.
pub(crate) const QUESTIONS: [&str; 10] = [
    "Is the bearer a compact JWS?",
    "Is its header allowed?",
    "Who signed it, and for this call?",
    "Is there exactly one authorization?",
    "Did a trusted authority sign it, and is it sound?",
    "Is it for this caller and this seller?",
    "Is the quote ours, current, and the one that was authorized?",
    "Do its terms allow this purchase, now?",
    "Is it unspent?",
    "Does its issuer still stand by it?",
];

impl Authorizer {
    /// Decides whether a purchase request may be charged: identifies the caller from any bearer token, and runs all ten
    /// authorization checks.
    pub async fn authorize(
        &self,
        bearer: &Bearer<'_>,
        mandates: &Mandates<'_>,
        wanted: &impl OfferSource,
        call: &mut Call,
    ) -> Result<Verdict, Refusal> {
        self.timed(async {
            let caller = self.identify(bearer, call).await?;
            let authorization = check_4_exactly_one_authorization(self, &caller, mandates)?;
            self.checks_5_to_10(&caller, authorization, wanted, call).await
        })
        .await
    }

    /// Decides whether a shop purchase may be charged, by running authorization checks 5 to 10. The shop's API has
    /// already done the earlier ones: it authenticated the agent platform and chose which authorization to use.
    pub async fn authorize_presented(
        &self,
        authorization: PresentedAuthorization<'_>,
        wanted: &impl OfferSource,
        call: &mut Call,
    ) -> Result<Verdict, Refusal> {
        self.timed(self.checks_5_to_10(&Caller::Anonymous, authorization, wanted, call)).await
    }

    /// Identifies the caller by verifying its bearer token (authorization checks 1 to 3). A request with no bearer
    /// token is anonymous.
    pub async fn identify(&self, bearer: &Bearer<'_>, call: &mut Call) -> Result<Caller, Refusal> {
        let Some(header) = bearer.header else { return Ok(Caller::Anonymous) };
        let (jws, claims) = check_1_bearer_is_a_jws(header)?;
        let kind = check_2_header_is_allowed(&jws)?;
        let caller = check_3_who_signed_this_call(self, kind, &jws, &claims, bearer).await?;
        call.facts.actor = caller.actor(self);
        Ok(caller)
    }

    async fn checks_5_to_10(
        &self,
        caller: &Caller,
        authorization: PresentedAuthorization<'_>,
        wanted: &impl OfferSource,
        call: &mut Call,
    ) -> Result<Verdict, Refusal> {
        let (signed, grant) = check_5_mandate_is_trusted_and_sound(self, caller, authorization, call).await?;
        let addressed = check_6_for_this_caller_and_seller(self, signed, &grant, caller)?;

        let offer = wanted.find(caller, addressed.mandate().checkout_jwt()).await?;
        let offer = offer.ok_or_else(|| {
            Code::QuoteUnavailable.because("This seller has no quote with that id for you.")
        })?;
        offer.describe(call);
        let quote = offer.quote_id.clone();
        let spender = grant.clone();
        let history = self.store.look_up(move |db| History::read(db, &quote, &spender)).await?;
        // Detect a repeat before any expiry check, so that a buyer who lost the response can still get the receipt.
        if let Some(earlier) =
            history.repeat(&grant, &offer).filter(|_| addressed.was_presented_for(&offer.checkout))
        {
            call.facts.repeat = true;
            return Ok(Verdict::Repeat(earlier));
        }

        let intents = addressed.mandate().intents();
        let merchant = intents::merchant_facts(&self.rules.merchant, &intents, wanted).await?;
        let open_questions = intents::open_questions(&merchant, &intents);
        let now = self.clock.now();
        let bound = check_7_quote_is_ours_and_authorized(self, addressed, wanted, &offer, now)?;
        let (intended, charge) = match check_8_terms_allow_it_now(
            self,
            caller,
            bound,
            &grant,
            (&offer, wanted, &merchant),
            now,
            call,
        ) {
            Ok(allowed) => allowed,
            Err(refusal) => {
                return Err(intents::with_questions(refusal, open_questions, wanted, &offer).await?);
            }
        };
        check_9_unspent(&history, &grant, &offer, now)?;
        let usage = history.usage(&grant);
        let authorized =
            intended.unspent_at(now, &|id| usage.iter().find(|(of, _)| of == id).map(|(_, usage)| *usage))?;
        check_10_issuer_stands_by_it(self, &grant, call).await?;
        Ok(Verdict::Approved(Approved(Box::new(Approval {
            merchant,
            has_earlier_attempts: history.attempt_count > 0,
            offer,
            grant,
            charge,
            authorized,
            usage,
        }))))
    }

    async fn timed<T>(&self, checks: impl Future<Output = T>) -> T {
        let started = Instant::now();
        let verdict = checks.await;
        self.metrics.check_seconds.observe(started.elapsed().as_secs_f64());
        verdict
    }
}

fn check_1_bearer_is_a_jws(header: &str) -> Result<(Jws<'_>, Object), Refusal> {
    let token = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let (_, token) = token.ok_or_else(|| {
        Code::AuthorizationInvalid.because("The Authorization header is not \"Bearer\" and a token.")
    })?;
    let parsed = Jws::parse(token.trim_start()).and_then(|jws| jws.claims().map(|claims| (jws, claims)));
    parsed.map_err(|error| {
        Code::AuthorizationInvalid.because(format!("The bearer is not a compact JWS: {error}."))
    })
}

enum BearerKind {
    Envelope,
    OperatorToken,
}

fn check_2_header_is_allowed(jws: &Jws) -> Result<BearerKind, Refusal> {
    let forbidden = |why: String| Code::HeaderForbidden.because(format!("The bearer is refused: {why}."));
    envelope::check_header(jws).map_err(|error| forbidden(error.to_string()))?;
    match jws.typ() {
        Some(envelope::TYPE) => Ok(BearerKind::Envelope),
        Some("JWT") => Ok(BearerKind::OperatorToken),
        _ => Err(forbidden("its typ is neither request+jwt nor JWT".into())),
    }
}

async fn check_3_who_signed_this_call(
    authorizer: &Authorizer,
    kind: BearerKind,
    jws: &Jws<'_>,
    claims: &Object,
    bearer: &Bearer<'_>,
) -> Result<Caller, Refusal> {
    match kind {
        BearerKind::Envelope => {
            Buyer::from_envelope(authorizer, jws, claims, bearer).await.map(Caller::Buyer)
        }
        BearerKind::OperatorToken => authorizer.check_purchase_token(jws).map(Box::new).map(Caller::Operator),
    }
}

fn check_4_exactly_one_authorization<'a>(
    authorizer: &Authorizer,
    caller: &'a Caller,
    mandates: &Mandates<'a>,
) -> Result<PresentedAuthorization<'a>, Refusal> {
    let invalid = |why: &'static str| Err(Code::CheckoutInvalid.because(why).at_step(4));
    let pair_may_stand_alone = mandates.ap2.is_some() && !authorizer.rules.require_envelope;
    match (caller, mandates.jws, mandates.ap2) {
        (Caller::Anonymous, ..) if !pair_may_stand_alone => {
            Err(Code::AuthorizationMissing.because("The call has no bearer."))
        }
        (Caller::Operator(token), None, None) => Ok(PresentedAuthorization::Token(token)),
        (Caller::Operator(_), ..) => {
            invalid("An operator token is the whole authorization, so no mandate may come with it.")
        }
        (_, None, Some(chains)) => {
            let caller_key = caller.envelope_key().map(PublicKey::thumbprint);
            Ok(PresentedAuthorization::Ap2(PresentedPair {
                chains,
                caller_key,
                needs_an_agent: caller_key.is_none(),
                platform: None,
                token: None,
            }))
        }
        (Caller::Buyer(buyer), Some(jws), None) => Ok(PresentedAuthorization::Jws(jws, buyer)),
        (_, Some(_), _) => invalid("The call has both mandate_jws and mandate_ap2."),
        (_, None, None) => invalid("The call has neither mandate_jws nor mandate_ap2."),
    }
}

async fn check_5_mandate_is_trusted_and_sound(
    authorizer: &Authorizer,
    caller: &Caller,
    authorization: PresentedAuthorization<'_>,
    call: &mut Call,
) -> Result<(Signed, Arc<Grant>), Refusal> {
    let format = match authorization {
        PresentedAuthorization::Ap2(_) => "ap2",
        PresentedAuthorization::Jws(..) => "jws",
        PresentedAuthorization::Token(_) => "token",
        PresentedAuthorization::Platform(..) => "platform",
        PresentedAuthorization::Person(_) => "person",
    };
    call.facts.mandate_format = Some(format.into());
    call.facts.no_mandate = matches!(authorization, PresentedAuthorization::Person(_));
    let VerifiedMandate { signed, mut grant, wallet } = match authorization {
        PresentedAuthorization::Ap2(presented) => mandate::verify_pair(authorizer, presented).await?,
        PresentedAuthorization::Jws(jws, buyer) => mandate::verify_jws(authorizer, jws, buyer).await?,
        PresentedAuthorization::Token(token) => token.as_mandate(authorizer)?,
        PresentedAuthorization::Platform(platform, instrument) => mandate::by_platform(platform, instrument),
        PresentedAuthorization::Person(person) => mandate::by_person(person),
    };
    call.facts.mandate_issuer.clone_from(&grant.issuer);
    call.facts.agent_key = signed.mandate().agent_key();
    call.facts.wallet = wallet.map(Box::new);
    if let Some(domain) = caller.guest() {
        call.facts.guest = true;
        grant.quotas = guest::quotas(&authorizer.rules.guests, domain, authorizer.clock.now());
    }
    if let Some(issuer) = &grant.issuer
        && let Some(cap) = authorizer.rules.daily_caps.get(issuer)
    {
        grant.quotas.push(mandate::daily_quota(issuer, *cap, authorizer.clock.now()));
    }
    Ok((signed, Arc::new(grant)))
}

fn check_6_for_this_caller_and_seller<'a>(
    authorizer: &'a Authorizer,
    signed: Signed,
    grant: &'a Grant,
    caller: &Caller,
) -> Result<Addressed<'a>, Refusal> {
    let [public_url, merchant_id] = authorizer.seller.audiences();
    let envelope_key = caller.envelope_key().map(PublicKey::thumbprint);
    let addressed =
        signed.addressed_to(grant.evidence.recipient(public_url, merchant_id).called_by(envelope_key))?;
    if let Some(key) =
        addressed.mandate().closing_keys().into_iter().find(|key| authorizer.trust.is_revoked(key))
    {
        return Err(
            Code::AuthorizationDenied.stating(format!("The closing key {} is revoked.", key.thumbprint()))
        );
    }
    Ok(addressed)
}

fn check_7_quote_is_ours_and_authorized<'a>(
    authorizer: &Authorizer,
    addressed: Addressed,
    wanted: &impl OfferSource,
    offer: &'a Offer,
    now: Timestamp,
) -> Result<Bound<'a>, Refusal> {
    wanted.confirm(offer, now)?;
    check_quote_is_since_restore(authorizer.store.restored_at(), &offer.quote_id)?;
    if offer.is_invented() && authorizer.rail.mode().is_live() {
        return Err(Code::QuoteUnavailable
            .because("The quote is for an invented flight, from before this seller went live."));
    }
    Ok(addressed.bound_to(&offer.checkout)?)
}

fn check_8_terms_allow_it_now<'a>(
    authorizer: &Authorizer,
    caller: &Caller,
    bound: Bound<'a>,
    grant: &Grant,
    (offer, wanted, merchant): (&Offer, &impl OfferSource, &MerchantFacts),
    now: Timestamp,
    call: &mut Call,
) -> Result<(Intended<'a>, Charge), Refusal> {
    check_mandate_is_since_restore(authorizer.store.restored_at(), bound.mandate())?;
    let allowed = bound.allowed_at(now)?;
    if let Some(ceiling) =
        caller.guest().and_then(|_| guest::ceiling(&authorizer.rules.guests, authorizer.seller.currency))
    {
        offer
            .checkout
            .check_cap(ceiling, "this merchant, for a guest,")
            .map_err(|error| Refusal::from(error).over("guests.ceiling_minor", ceiling, None))?;
    }
    let charge = charge_for(authorizer, grant, offer, wanted)?;
    // Intents come last, so that nobody is asked to confirm a purchase that would be refused anyway.
    match allowed.within_intents(merchant) {
        Ok(intended) => {
            call.facts.intent = intended.judgment().map(intents::facts);
            Ok((intended, charge))
        }
        Err(error) => {
            call.facts.intent = error.judgment().map(intents::facts);
            Err(error.judgment().map(intents::refusal).unwrap_or_else(|| error.into()))
        }
    }
}

/// Builds the charge for a purchase: a capture if a person authorized it on the hosted page, or else a new charge.
/// Refuses if the payment processor does not accept the instrument.
fn charge_for(
    authorizer: &Authorizer,
    grant: &Grant,
    offer: &Offer,
    wanted: &impl OfferSource,
) -> Result<Charge, Refusal> {
    let amount = offer.total();
    let mode = authorizer.rail.mode();
    if let SignedAuthorization::Person { person } = &grant.evidence {
        let captures = person.payment_intent.clone().map(PaymentId);
        return Ok(Charge {
            captures,
            ..Charge::without_request(AttemptId(person.attempt_id.clone()), amount, mode)
        });
    }
    let attempt: AttemptId = authorizer.clock.fresh();
    if amount.minor() == 0 {
        return Ok(Charge::without_request(attempt, amount, mode));
    }
    let instrument = grant.instrument.as_ref();
    let vouched = grant.instrument_is_vouched;
    let request = ChargeRequest {
        attempt: &attempt,
        quote: &offer.quote_id,
        seller: &authorizer.keyring.shared().seller_id(),
        goods: wanted.goods(),
        amount,
        instrument,
        vouched,
        is_callers_token: grant.evidence.has_callers_token(),
    };
    authorizer.rail.prepare(&request).map_err(|why| Code::InstrumentNotAccepted.because(why))
}

/// Refuses if the quote is already bought or being paid for, or the purchase would exceed the buyer's spending limit or
/// a daily quota. It runs again inside the transaction that reserves the purchase, to rule out races.
pub(crate) fn check_9_unspent(
    history: &History,
    grant: &Grant,
    offer: &Offer,
    now: Timestamp,
) -> Result<(), Refusal> {
    history.check_settled(grant, offer.total(), now)?;
    history.check_pending(grant, offer.total(), now)
}

async fn check_10_issuer_stands_by_it(
    authorizer: &Authorizer,
    grant: &Grant,
    call: &mut Call,
) -> Result<(), Refusal> {
    let questions = revocation::questions(&authorizer.trust, grant);
    call.facts.issuer_asked = Some(!questions.is_empty());
    revocation::ask(&authorizer.trust, questions, authorizer.clock.now()).await
}
