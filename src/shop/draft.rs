//! A person's edits to a checkout. Anyone with the link can make them, so none is kept until it is to be paid.

use std::fmt;

use counterfoil_verify::jose::Digest;

use super::Shop;
use super::details::email_fault;
use crate::backend::Asker;
use crate::model::{Cart, Disclosure, Field, PricedCart, Refusal, Session};

/// A draft at today's terms.
pub(crate) struct Review {
    pub session: Session,
    /// It has the session's lines, in order. One that the person removed has a quantity of zero.
    pub draft: Cart,
    pub priced: PricedCart,
}

/// What a person had before them. It comes back with their form.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Seen {
    version: u64,
    /// The buyer and the address that the agent gave.
    details: Digest,
    terms: Digest,
}

impl Seen {
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.splitn(3, '.');
        let version = parts.next()?.parse().ok()?;
        Some(Self { version, details: Digest::parse(parts.next()?)?, terms: Digest::parse(parts.next()?)? })
    }

    pub fn has_lines_of(&self, session: &Session) -> bool {
        self.version == session.version
    }

    pub fn has_details_of(&self, session: &Session) -> bool {
        self.details == details(session)
    }
}

impl fmt::Display for Seen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.version, self.details, self.terms)
    }
}

/// The page shows this hash, so it covers the checkout's secret id. Otherwise it would confirm guesses.
fn details(Session { id, cart, .. }: &Session) -> Digest {
    Digest::of_json(&(id, &cart.buyer, &cart.destination, &cart.billing))
}

impl Review {
    pub fn seen(&self) -> Seen {
        let priced = &self.priced;
        let totals: Vec<_> = priced.totals().into_iter().map(|total| (total.label, total.amount)).collect();
        // A code that does not apply changes no total, and must still be seen before paying.
        let refused_code = priced.messages.iter().find(|message| message.field == Field::discount_code(0));
        let terms =
            Digest::of_json(&(priced.currency, &priced.lines, &priced.delivery, totals, refused_code));
        Seen { version: self.session.version, details: details(&self.session), terms }
    }

    /// The session as it would be bought.
    pub(super) fn drafted(&self) -> Session {
        Session {
            cart: self.draft.without_removed_lines(),
            priced: self.priced.clone(),
            ..self.session.clone()
        }
    }
}

impl Shop {
    pub async fn review(&self, session: Session, draft: Cart) -> Result<Review, Refusal> {
        let asker = Asker::Payer {
            checkout: Digest::of(session.quote_id.as_str()),
            is_listed: session.owner.is_some(),
        };
        self.review_for(asker, session, draft).await
    }

    pub(super) async fn review_for(
        &self,
        asker: Asker,
        session: Session,
        mut draft: Cart,
    ) -> Result<Review, Refusal> {
        if !session.cart.has_details_to_mask() {
            draft.disclosure = Disclosure::Shown;
        }
        let mut priced = self.price_anew(&draft.without_removed_lines(), &session.priced, asker).await?;
        // A new address can have other options. The person sees what that comes to before they can pay.
        if priced.delivery.is_none() && draft.option.take().is_some() {
            priced = self.price_anew(&draft.without_removed_lines(), &session.priced, asker).await?;
        }
        // UCP requires a confirmation, and a payment processor's page starts from the address.
        priced.messages.retain(|message| message.field != Field::EMAIL);
        priced.messages.extend(email_fault(&draft, true));
        Ok(Review { session, draft, priced })
    }
}
