//! Renders a `Session` as a UCP cart object.

use counterfoil_verify::jose;
use counterfoil_verify::money::Currency;
use serde::Serialize;

use super::message::Message;
use super::offering::{Agreement, Header};
use super::release::Capability;
use super::terms::{self, Discounts, Line, Total};
use crate::api::Site;
use crate::config::Link;
use crate::model::id::SessionToken;
use crate::model::{Code, Person, Refusal, RefusalReply, Session, SessionState};

#[derive(Serialize)]
struct Body<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    buyer: Option<&'a Person>,
    #[serde(skip_serializing_if = "Option::is_none")]
    continue_url: Option<String>,
    currency: Currency,
    #[serde(skip_serializing_if = "Option::is_none")]
    discounts: Option<Discounts<'a>>,
    expires_at: String,
    id: &'a SessionToken,
    line_items: Vec<Line<'a>>,
    links: &'a [Link],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    messages: Vec<Message<'a>>,
    totals: Vec<Total>,
    ucp: Header<'a>,
}

/// Renders a cart as UCP JSON. Messages that matter only at checkout, such as a missing address, are omitted.
pub(super) fn show(
    session: &Session,
    refused: Option<&RefusalReply>,
    site: &Site,
    agreement: &Agreement,
) -> Result<String, Refusal> {
    let priced = &session.priced;
    let about_items = priced.messages.iter().filter(|message| {
        !message.field.is_delivery() && message.code != "empty" && message.code != "total_not_payable"
    });
    let t = site.languages.other_than_english(session.cart.language());
    let outcome = refused.and_then(|refused| Message::of_refusal(refused, true));
    let outcome = outcome.map(|message| message.translated(t.as_ref(), false));
    Ok(jose::json::to_json_text(&Body {
        buyer: session.cart.buyer.as_ref(),
        continue_url: (session.state != SessionState::Canceled)
            .then(|| session.continue_url(&site.seller.public_url)),
        currency: priced.currency,
        discounts: terms::discounts(session),
        expires_at: format!("{:.0}", session.expires_at),
        id: session.cart_id.as_ref().ok_or_else(|| Code::NotFound.because("The cart has been canceled."))?,
        line_items: terms::lines(priced, |_, quantity| (quantity, None)),
        links: &site.legal.links,
        messages: outcome
            .into_iter()
            .chain(about_items.map(|message| Message::of_terms(message, priced, t.as_ref())))
            .collect(),
        totals: terms::totals(priced, t.as_ref()),
        ucp: agreement.header(Capability::Cart),
    })?)
}
