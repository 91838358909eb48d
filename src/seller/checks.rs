//! The ten checks, in order. The first failure answers, and only this file can approve a purchase.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::caller::{Buyer, Caller};
use super::history::{History, Repeat};
use super::intents::{self, Judgement};
use super::mandate::{Ap2Mandate, Grant, JwsMandate, Mandate, OperatorToken, PlatformWord, check_cap};
use super::offer::{Offer, Wanted};
use super::shop::Completion;
use super::{Code, Operation, Refusal, Seller, Trail, guest};
use crate::ap2::{Instrument, Usage};
use crate::id::{AttemptId, MandateId};
use crate::jose::Jws;
use crate::jose::json::Object;
use crate::rail::{Charge, Order};
use crate::text::quoted;

/// A call's `Authorization` header, and what it must vouch for.
pub(crate) struct Bearer<'a> {
    pub header: Option<&'a str>,
    pub operation: Operation,
    pub input: &'a Value,
}

#[derive(Deserialize)]
pub(crate) struct CheckoutRequest<'a> {
    quote_id: &'a str,
    quote_hash: Option<&'a str>,
    currency: &'a str,
    mandate_jws: Option<&'a str>,
    #[serde(borrow)]
    mandate_ap2: Option<Chains<'a>>,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Chains<'a> {
    pub checkout: &'a str,
    pub payment: &'a str,
}

/// What a caller offers as its right to buy.
pub(super) enum Authorization<'a> {
    Ap2(Chains<'a>),
    Jws(&'a str, &'a Buyer),
    Token(&'a OperatorToken),
    Platform(PlatformWord, Option<Instrument>),
}

pub(super) enum Verdict {
    Approved(Approved),
    /// This same purchase was attempted before.
    Repeat(Repeat),
}

/// A purchase that passed all ten checks. Its field is private, so nothing else can reach the rail.
pub(super) struct Approved(Box<Approval>);

pub(super) struct Approval {
    pub offer: Offer,
    pub grant: Arc<Grant>,
    pub charge: Charge,
    /// The moment that checks 7 and 8 judged, and that a dispute judges again.
    pub at: Timestamp,
    /// What check 9 found spent.
    pub usage: Vec<(MandateId, Usage)>,
}

impl Approved {
    pub fn into_inner(self) -> Approval {
        *self.0
    }
}

/// What each check asks, for people.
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

/// Checks 1 to 10, for `create_checkout`.
pub(super) async fn run(
    seller: &Seller,
    bearer: &Bearer<'_>,
    request: &CheckoutRequest<'_>,
    trail: &mut Trail,
) -> Result<Verdict, Refusal> {
    let caller = identify(seller, bearer, trail).await?;
    let authorization = check_4_exactly_one_authorization(seller, &caller, request)?;
    let wanted = Wanted::Quote { id: request.quote_id, hash: request.quote_hash, currency: request.currency };
    authorize(seller, &caller, authorization, &wanted, trail).await
}

/// Checks 4 to 10, for a UCP session. That door has no bearer, and authenticates its platform as check 3.
pub(super) async fn run_for_session(
    seller: &Seller,
    completion: &Completion<'_>,
    trail: &mut Trail,
) -> Result<Verdict, Refusal> {
    let authorization = completion.authorization(seller)?;
    authorize(seller, &Caller::Anonymous, authorization, &Wanted::Session(completion), trail).await
}

/// Checks 1 to 3. With no bearer they have nothing to check.
pub(super) async fn identify(
    seller: &Seller,
    bearer: &Bearer<'_>,
    trail: &mut Trail,
) -> Result<Caller, Refusal> {
    let Some(header) = bearer.header else { return Ok(Caller::Anonymous) };
    let (jws, claims) = check_1_bearer_is_a_jws(header)?;
    let kind = check_2_header_is_allowed(&jws)?;
    let caller = check_3_who_signed_this_call(seller, kind, &jws, &claims, bearer).await?;
    trail.note("actor", caller.actor(seller));
    Ok(caller)
}

/// Checks 5 to 10, which every door shares.
async fn authorize(
    seller: &Seller,
    caller: &Caller,
    authorization: Authorization<'_>,
    wanted: &Wanted<'_>,
    trail: &mut Trail,
) -> Result<Verdict, Refusal> {
    let (mandate, grant) = check_5_mandate_is_trusted_and_sound(seller, caller, authorization, trail).await?;
    check_6_for_this_caller_and_seller(seller, &*mandate, caller)?;

    // A repeat is recognised before anything that can expire, so a lost reply is never a lost receipt.
    let (offer, history) = wanted.look_up(seller, caller, &*mandate, &grant).await?;
    if let Some(offer) = &offer {
        offer.describe(trail);
    }
    if let Some(repeat) = offer
        .as_ref()
        .filter(|offer| mandate.names(&offer.checkout))
        .and_then(|offer| history.repeat(&grant, offer))
    {
        trail.note("repeat", true);
        return Ok(Verdict::Repeat(repeat));
    }

    let at = seller.clock.now();
    let offer = check_7_quote_is_ours_and_authorized(seller, &*mandate, wanted, offer, at)?;
    let charge = check_8_terms_allow_it_now(seller, caller, &*mandate, &grant, &offer, at, trail)?;
    check_9_unspent(&history, &grant, &offer, at)?;
    check_10_issuer_stands_by_it(seller, &grant, trail).await?;
    Ok(Verdict::Approved(Approved(Box::new(Approval {
        usage: history.usage(&grant),
        offer,
        grant,
        charge,
        at,
    }))))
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
    jws.check_header().map_err(|error| forbidden(error.to_string()))?;
    if let Some(name) = jws.header.keys().find(|name| !matches!(name.as_str(), "alg" | "typ" | "kid")) {
        return Err(forbidden(format!("its header has the member {}", quoted(name))));
    }
    match jws.typ() {
        Some("request+jwt") => Ok(BearerKind::Envelope),
        Some("JWT") => Ok(BearerKind::OperatorToken),
        _ => Err(forbidden("its typ is neither request+jwt nor JWT".into())),
    }
}

async fn check_3_who_signed_this_call(
    seller: &Seller,
    kind: BearerKind,
    jws: &Jws<'_>,
    claims: &Object,
    call: &Bearer<'_>,
) -> Result<Caller, Refusal> {
    match kind {
        BearerKind::Envelope => Buyer::from_envelope(seller, jws, claims, call).await.map(Caller::Buyer),
        BearerKind::OperatorToken => {
            OperatorToken::for_purchases(seller, jws).map(Box::new).map(Caller::Operator)
        }
    }
}

fn check_4_exactly_one_authorization<'a>(
    seller: &Seller,
    caller: &'a Caller,
    request: &CheckoutRequest<'a>,
) -> Result<Authorization<'a>, Refusal> {
    let invalid = |why: &str| Err(Code::CheckoutInvalid.because(why).at_step(4));
    let pair_may_stand_alone = request.mandate_ap2.is_some() && !seller.config.policy.require_envelope;
    match (caller, request.mandate_jws, request.mandate_ap2) {
        (Caller::Anonymous, ..) if !pair_may_stand_alone => {
            Err(Code::AuthorizationMissing.because("The call has no bearer."))
        }
        (Caller::Operator(token), None, None) => Ok(Authorization::Token(token)),
        (Caller::Operator(_), ..) => {
            invalid("An operator token is the whole authorization, so no mandate may come with it.")
        }
        (_, None, Some(chains)) => Ok(Authorization::Ap2(chains)),
        (Caller::Buyer(buyer), Some(jws), None) => Ok(Authorization::Jws(jws, buyer)),
        (_, Some(_), _) => invalid("The call has both mandate_jws and mandate_ap2."),
        (_, None, None) => invalid("The call has neither mandate_jws nor mandate_ap2."),
    }
}

async fn check_5_mandate_is_trusted_and_sound(
    seller: &Seller,
    caller: &Caller,
    authorization: Authorization<'_>,
    trail: &mut Trail,
) -> Result<(Box<dyn Mandate>, Arc<Grant>), Refusal> {
    trail.note(
        "mandate_format",
        match authorization {
            Authorization::Ap2(_) => "ap2",
            Authorization::Jws(..) => "jws",
            Authorization::Token(_) => "token",
            Authorization::Platform(..) => "platform",
        },
    );
    let (mandate, mut grant) = match authorization {
        Authorization::Ap2(chains) => Ap2Mandate::verify(seller, chains).await?,
        Authorization::Jws(jws, buyer) => JwsMandate::verify(seller, jws, buyer).await?,
        Authorization::Token(token) => token.as_mandate(seller),
        Authorization::Platform(word, instrument) => word.as_mandate(instrument),
    };
    trail.note("mandate_issuer", &grant.issuer);
    if let Some(domain) = caller.guest() {
        trail.note("guest", true);
        grant.quotas = guest::quotas(&seller.config, domain, seller.clock.now());
    }
    Ok((mandate, Arc::new(grant)))
}

fn check_6_for_this_caller_and_seller(
    seller: &Seller,
    mandate: &dyn Mandate,
    caller: &Caller,
) -> Result<(), Refusal> {
    mandate.check_audience(&seller.config.audiences())?;
    mandate.check_holder(caller, &seller.trust)
}

fn check_7_quote_is_ours_and_authorized(
    seller: &Seller,
    mandate: &dyn Mandate,
    wanted: &Wanted,
    offer: Option<Offer>,
    now: Timestamp,
) -> Result<Offer, Refusal> {
    let offer = wanted.confirm(offer, now)?;
    seller.check_quote_is_since_restore(&offer.quote_id)?;
    if offer.is_invented() && seller.rail.mode().is_live() {
        return Err(Code::QuoteUnavailable
            .because("The quote is for an invented flight, from before this seller went live."));
    }
    mandate.check_binding(&offer.checkout)?;
    Ok(offer)
}

fn check_8_terms_allow_it_now(
    seller: &Seller,
    caller: &Caller,
    mandate: &dyn Mandate,
    grant: &Grant,
    offer: &Offer,
    now: Timestamp,
    trail: &mut Trail,
) -> Result<Charge, Refusal> {
    seller.check_mandate_is_since_restore(mandate)?;
    mandate.check_terms(&offer.checkout, now)?;
    if let Some(ceiling) = caller.guest().and_then(|_| guest::ceiling(&seller.config)) {
        check_cap(ceiling, "this merchant, for a guest,", &offer.checkout)?;
    }
    let order = Order {
        attempt: &AttemptId::fresh(),
        quote: &offer.quote_id,
        amount: offer.total(),
        instrument: grant.instrument.as_ref(),
        vouched: grant.instrument_is_vouched,
    };
    let charge = match order.amount.minor() {
        0 => Charge::of_nothing(&order, seller.rail.mode()),
        _ => seller.rail.prepare(&order).map_err(|why| Code::InstrumentNotAccepted.because(why))?,
    };
    // Last, so that nobody is asked to confirm a purchase that these terms rule out anyway.
    if let Some(judgement) = Judgement::of(mandate, &offer.checkout, &intents::policy(&seller.config), now)? {
        judgement.describe(trail);
        judgement.check()?;
    }
    Ok(charge)
}

/// Made again inside the reserving transaction, where its answer cannot go stale.
pub(super) fn check_9_unspent(
    history: &History,
    grant: &Grant,
    offer: &Offer,
    now: Timestamp,
) -> Result<(), Refusal> {
    history.check_settled(grant, offer.total(), now)?;
    history.check_pending(grant, offer.total(), now)
}

async fn check_10_issuer_stands_by_it(
    seller: &Seller,
    grant: &Grant,
    trail: &mut Trail,
) -> Result<(), Refusal> {
    trail.note("issuer_asked", grant.revocable.iter().any(|(authority, _)| authority.is_asked()));
    let asked = grant.revocable.iter().map(|(authority, id)| async move {
        let issuer = &authority.issuer;
        match seller.trust.stands_by(authority, id).await {
            Ok(true) => None,
            Ok(false) => Some(Code::MandateRevoked.because(format!("{issuer} has revoked the mandate."))),
            Err(why) => Some(
                Code::RevocationUnavailable
                    .because(format!("{issuer} could not confirm the mandate: {why}.")),
            ),
        }
    });
    let refusals = futures_util::future::join_all(asked).await.into_iter().flatten();
    refusals.min_by_key(|refusal| refusal.code).map_or(Ok(()), Err)
}
