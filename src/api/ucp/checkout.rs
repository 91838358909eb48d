//! Renders a `Session` as a UCP checkout object.
//!
//! Fields are declared in alphabetical order and numbers are small, so serde's output is already the canonical JSON
//! (RFC 8785) that is signed.

use counterfoil_verify::jose;
use counterfoil_verify::money::Currency;
use serde::Serialize;

use super::cart;
use super::fulfillment::{self, Fulfillment};
use super::message::{Message, REQUIRES_INPUT, REQUIRES_REVIEW};
use super::offering::Header;
use super::platform_auth::PlatformContext;
use super::policies::{self, Buyer, Policy};
use super::release::{Capability, Release};
use super::terms::{self, Discounts, Line, Total};
use crate::api::Services;
use crate::config::Link;
use crate::locale::Words;
use crate::model::id::{OrderId, SessionToken};
use crate::model::{Field, InstrumentName, MerchantName, Refusal, RefusalReply, Session, SessionState};
use crate::util::base_url::BaseUrl;

/// The JSON body of a UCP checkout, as the seller signs it. The signatures are added afterwards, in an `ap2` field.
#[derive(Serialize)]
pub(super) struct Body<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    buyer: Option<Buyer<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    continue_url: Option<String>,
    currency: Currency,
    #[serde(skip_serializing_if = "Option::is_none")]
    discounts: Option<Discounts<'a>>,
    expires_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    fulfillment: Option<Fulfillment<'a>>,
    id: &'a SessionToken,
    line_items: Vec<Line<'a>>,
    links: &'a [Link],
    merchant: MerchantName<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    order: Option<Confirmation<'a>>,
    payment: Payment<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    policies: Vec<Policy>,
    status: &'a str,
    totals: Vec<Total>,
    ucp: Header<'a>,
}

#[derive(Serialize)]
struct Payment<'a> {
    instruments: &'a [InstrumentName],
}

#[derive(Serialize)]
struct Confirmation<'a> {
    id: OrderId,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<&'a str>,
    permalink_url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    receipt_jws: Option<&'a str>,
}

impl<'a> Confirmation<'a> {
    fn of(session: &'a Session, seller: &BaseUrl) -> Option<Self> {
        let at_the_shop = session.shop_order.as_ref().filter(|_| session.state == SessionState::Completed);
        let receipt_jws = session.order.as_ref().map(|order| order.receipt_jws.as_str());
        let label = at_the_shop.map(|order| order.number.as_str());
        receipt_jws.or(label).map(|_| Self {
            id: session.quote_id.order(),
            permalink_url: if label.is_some() {
                session.continue_url(seller)
            } else {
                session.permalink(seller)
            },
            label,
            receipt_jws,
        })
    }
}

#[derive(Default, Serialize)]
struct Ap2<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    checkout_jwt: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    checkout_receipt: Option<&'a String>,
    merchant_authorization: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    payment_receipt: Option<&'a String>,
}

/// Renders checkouts and carts as UCP JSON for the agent platform that is calling.
pub(super) struct CheckoutView<'a> {
    pub services: &'a Services,
    pub platform: &'a PlatformContext,
    /// The client's IP address, if the call counts against the rate limit for anonymous callers.
    pub anonymous_client: Option<std::net::IpAddr>,
    /// Whether to render a UCP cart object instead of a checkout object.
    pub is_cart: bool,
}

impl<'a> CheckoutView<'a> {
    /// Renders the checkout or cart as UCP JSON. If the purchase uses signed buyer authorizations (AP2 mandates), the
    /// seller signs the checkout, both with a detached signature and as a JWT. `refused` is this call's error, if any,
    /// to include as a message.
    pub fn show(&self, session: &Session, refused: Option<&RefusalReply>) -> Result<String, Refusal> {
        let session = &*session.for_its_agent(self.platform.shopper.is_listed_owner_of(session));
        if self.is_cart {
            return cart::show(session, refused, &self.services.site, &self.platform.agreement);
        }
        let sold = session.order.as_ref().and_then(|order| order.ap2_receipts.as_ref());
        let details = refused.map(|refused| &refused.refusal.details);
        let checkout_receipt = details
            .and_then(|details| details.checkout_receipt.as_ref())
            .or(sold.map(|sold| &sold.checkout_receipt));
        let payment_receipt = details
            .and_then(|details| details.decline.as_ref()?.payment_receipt.as_ref())
            .or(sold.map(|sold| &sold.payment_receipt));
        let body = jose::json::to_json_text(&self.body(session, refused))?;
        if !(session.is_locked
            || self.platform.shopper.uses_ap2
            || checkout_receipt.or(payment_receipt).is_some())
        {
            return Ok(body);
        }
        let key = &self.services.keyring.instance().key;
        let merchant_authorization = &key.detached(body.as_bytes())?;
        // `ap2` sorts first, so it can be prepended without serializing the body again.
        let with = |ap2: Ap2| {
            jose::json::to_json_text(&ap2)
                .map(|ap2| ["{\"ap2\":", &ap2, ",", body.trim_start_matches('{')].concat())
        };
        let checkout_jwt = Some(
            key.token_of_json("JWT", with(Ap2 { merchant_authorization, ..Ap2::default() })?.as_bytes())?,
        );
        Ok(with(Ap2 { checkout_jwt, checkout_receipt, merchant_authorization, payment_receipt })?)
    }

    pub(super) fn body(&self, session: &'a Session, refused: Option<&'a RefusalReply>) -> Body<'a> {
        let Services { site, handlers, clock, .. } = self.services;
        let agreement = &self.platform.agreement;
        let Session { cart, priced, .. } = session;
        let url = &site.seller.public_url;
        let state = session.state_at(clock.now());
        let speaks_of_shipping = self.speaks_of_shipping(session);
        let t = site.languages.other_than_english(cart.language());
        let (mut messages, is_incomplete) = self.messages(session, state, refused, t.as_ref());
        let (mut policies, disclosures) = policies::of(site, session);
        messages.extend(disclosures.into_iter().filter(|_| state == SessionState::Open));
        policies.retain(|_| agreement.release == Release::August);
        let status = match state {
            SessionState::Open if is_incomplete => "incomplete",
            SessionState::Open if messages.iter().any(Message::needs_a_person) => "requires_escalation",
            SessionState::Open => "ready_for_complete",
            SessionState::Paying => "complete_in_progress",
            SessionState::Completed => "completed",
            SessionState::Canceled => "canceled",
        };
        let mut ucp = agreement.header(Capability::Checkout);
        ucp.payment_handlers = Some(handlers.of(agreement.release));
        Body {
            buyer: policies::buyer(site, session, agreement.has(Capability::BuyerConsent)),
            continue_url: matches!(state, SessionState::Open | SessionState::Paying)
                .then(|| session.continue_url(url)),
            currency: priced.currency,
            discounts: terms::discounts(session),
            expires_at: format!("{:.0}", session.expires_at),
            fulfillment: fulfillment::of(session, agreement.release).filter(|_| speaks_of_shipping),
            id: &session.id,
            line_items: terms::lines(priced, |_, quantity| (quantity, None)),
            links: &site.legal.links,
            merchant: site.seller.as_merchant(),
            messages,
            order: Confirmation::of(session, url),
            payment: Payment { instruments: &cart.instruments },
            policies,
            status,
            totals: terms::totals(priced, t.as_ref()),
            ucp,
        }
    }

    /// Whether the reply should include shipping data (UCP's fulfillment extension): true if the agent platform
    /// supports that extension, or has sent shipping data for this checkout.
    fn speaks_of_shipping(&self, Session { cart, .. }: &Session) -> bool {
        self.platform.agreement.has(Capability::Fulfillment) || cart.asks_for_shipping
    }

    /// Returns the errors and warnings to show with a checkout, and whether they include an error that the agent
    /// platform itself must fix. Warnings about the buyer's details come last.
    fn messages(
        &self,
        session: &'a Session,
        state: SessionState,
        refused: Option<&'a RefusalReply>,
        t: Option<&Words>,
    ) -> (Vec<Message<'a>>, bool) {
        let site = &self.services.site;
        let has_page = (site.pay_page || site.hands_over) && state == SessionState::Open;
        let outcome = refused.and_then(|refused| Message::of_refusal(refused, true));
        let outcome = outcome.map(|message| if has_page { message.or_by_a_person(refused) } else { message });
        let challenge = || {
            (has_page && session.awaits_cardholder && refused.is_none())
                .then(|| Message::of_challenge().or_by_a_person(None))
        };
        let obstacle =
            self.lack_of_mandates(session).filter(|_| state == SessionState::Open).or_else(challenge);
        let speaks_of_shipping = self.speaks_of_shipping(session);
        let (said, unsaid): (Vec<_>, Vec<_>) = session
            .priced
            .messages
            .iter()
            .filter(|message| state == SessionState::Open || message.is_error || !message.field.is_delivery())
            .partition(|message| speaks_of_shipping || !message.field.is_shipping());
        let lack_of_address = (state == SessionState::Open && unsaid.iter().any(|message| message.is_error)).then(|| {
            let why = "The order needs a shipping address and option, and this platform's profile does not list the fulfillment extension.";
            let message = Message::error("missing", REQUIRES_INPUT, why);
            if has_page { message.or_by_a_person(None) } else { message }
        });
        let is_incomplete = said.iter().any(|message| message.is_error && message.field != Field::CONSENT);
        let (first, advice): (Vec<_>, Vec<_>) =
            said.into_iter().partition(|message| message.is_error || !message.field.is_delivery());
        let of_terms = |message| Message::of_terms(message, &session.priced, t);
        let translated = |message: Message<'a>| message.translated(t, has_page);
        let messages: Vec<_> = outcome
            .into_iter()
            .map(translated)
            .chain(first.into_iter().map(of_terms))
            .chain(lack_of_address.into_iter().chain(obstacle).map(translated))
            .chain(advice.into_iter().map(of_terms))
            .chain(session.shop_order.iter().map(|order| Message::of_shop_order(order, &session.priced)))
            .collect();
        (messages, is_incomplete)
    }

    fn lack_of_mandates(&self, session: &Session) -> Option<Message<'a>> {
        if self.services.site.hands_over {
            let why = "This shop takes payments only at its own checkout.";
            return Some(Message::error("mandate_required", REQUIRES_REVIEW, why).or_by_a_person(None));
        }
        let cap = self.platform.shopper.cap_without_ap2;
        if session.is_locked
            || self.platform.shopper.uses_ap2
            || cap.is_some_and(|cap| session.priced.total() <= cap.minor())
        {
            return None;
        }
        let allowed = cap.map_or("nothing".into(), |cap| format!("at most {cap}"));
        if cap.is_none() && self.services.site.pay_page {
            let why = "This agent may not pay here by itself, so once nothing else is missing, hand over.";
            return Some(Message::error("mandate_required", REQUIRES_REVIEW, why).or_by_a_person(None));
        }
        let why = format!(
            "Without AP2 mandates this platform may buy {allowed}, and the shop's and the platform's profiles do not both offer AP2."
        );
        let message = Message::error("mandate_required", REQUIRES_REVIEW, why);
        Some(if self.services.site.pay_page { message.or_by_a_person(None) } else { message })
    }
}
