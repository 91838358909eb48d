//! Tells agents what the checkout page tells a person: the right of withdrawal, the merchant's notices, delayed goods,
//! and the consent that digital goods need.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Release;
use super::handlers::namespace;
use super::message::Message;
use crate::api::Site;
use crate::config::NoticeKind;
use crate::model::{self, Field, Person, Session};

/// The type that UCP's draft extension gives a right of withdrawal. Only the base members of a policy are sent.
const WITHDRAWAL: &str = "dev.ucp.shopping.policy.withdrawal";
const WARRANTY: &str = "dev.ucp.shopping.policy.warranty";
/// The name of the consent to immediate delivery, after the shop's reversed domain.
pub(super) const CONSENT: &str = ".counterfoil.immediate_delivery";

#[derive(Serialize)]
pub(super) struct Policy {
    description: Description,
    #[serde(rename = "type")]
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
}

#[derive(Serialize)]
struct Description {
    plain: String,
}

#[derive(Serialize)]
pub(super) struct Buyer<'a> {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    consent: BTreeMap<String, Consent>,
    #[serde(flatten)]
    person: Option<&'a Person>,
}

#[derive(Serialize)]
struct Consent {
    description: String,
    granted: bool,
    source: &'static str,
}

/// Returns a checkout's policies, and the warnings that make a platform show them.
pub(super) fn of(
    site: &Site,
    Session { cart, priced, .. }: &Session,
) -> (Vec<Policy>, Vec<Message<'static>>) {
    let (mut policies, mut disclosures) = (Vec::new(), Vec::new());
    let t = site.languages.choose(cart.language());
    for (index, delay) in
        priced.lines.iter().enumerate().filter_map(|(index, line)| Some((index, t.delay(line)?)))
    {
        disclosures.push(Message::disclosure("delayed", delay, None, None).about(Field::line(index)));
    }
    // The buyer's consent ends their right to withdraw from digital goods.
    let is_waived = cart.consents_to_download && priced.lines.iter().all(|line| line.is_virtual);
    if let Some(days) = priced.withdrawal_days.filter(|_| !is_waived) {
        let (plain, url) =
            (String::from(t.say("withdrawal-right").counting(days.get())), site.legal.withdrawal_link());
        disclosures.push(Message::disclosure(WITHDRAWAL, plain.clone(), url.clone(), None));
        policies.push(Policy { description: Description { plain }, kind: WITHDRAWAL, url });
    }
    for notice in site.legal.notices(&t) {
        let [url, image] = [&notice.url, &notice.image].map(|url| url.as_ref().map(ToString::to_string));
        let is_warranty = notice.kind == Some(NoticeKind::LegalGuarantee);
        let code = if is_warranty { WARRANTY } else { model::Message::CONSUMER_NOTICE };
        disclosures.push(Message::disclosure(code, notice.text.clone(), url.clone(), image));
        let description = Description { plain: notice.text.clone() };
        policies.extend(is_warranty.then_some(Policy { description, kind: WARRANTY, url }));
    }
    (policies, disclosures)
}

/// Returns the `buyer` of a checkout. The consent is there if the goods need one, and the platform `takes_consent`.
pub(super) fn buyer<'a>(
    site: &Site,
    Session { cart, priced, .. }: &'a Session,
    takes_consent: bool,
) -> Option<Buyer<'a>> {
    let consent = (takes_consent && priced.needs_download_consent()).then(|| {
        let granted = cart.consents_to_download;
        let description = site.languages.choose(cart.language()).say("consent-download").into();
        let name = namespace(&site.seller.trust_domain, Release::August) + CONSENT;
        (name, Consent { description, granted, source: if granted { "platform" } else { "business" } })
    });
    (consent.is_some() || cart.buyer.is_some())
        .then(|| Buyer { consent: consent.into_iter().collect(), person: cart.buyer.as_ref() })
}
