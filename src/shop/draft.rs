//! Drafts: a person's edits to a checkout on its web page. Anyone with the link can edit, so a draft is not stored
//! until the person starts to pay.

use std::fmt;

use counterfoil_verify::jose::Digest;

use super::Shop;
use super::details::email_fault;
use crate::backend::Asker;
use crate::model::{Cart, Disclosure, Field, PricedCart, Refusal, Session};

/// A checkout with the unsaved edits that a person made on its web page, at current prices, for them to review before
/// paying.
pub(crate) struct Review {
    pub session: Session,
    /// The cart as the person edited it. It has the checkout's lines in the same order, with a quantity of zero for a
    /// removed line.
    pub draft: Cart,
    pub priced: PricedCart,
}

/// A fingerprint of the checkout page that a person was shown. Their form sends it back, so that changes made since can
/// be detected.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Seen {
    version: u64,
    /// A hash of the checkout's buyer and addresses, as the buyer's agent supplied them, used to detect later changes.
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

/// Hashes a checkout's buyer and addresses. The hash appears in the page, so it includes the checkout's secret id to
/// stop visitors from testing guesses against it.
fn details(Session { id, cart, .. }: &Session) -> Digest {
    Digest::of_json(&(id, &cart.buyer, &cart.destination, &cart.billing))
}

impl Review {
    pub fn seen(&self) -> Seen {
        let priced = &self.priced;
        let totals: Vec<_> = priced.totals().into_iter().map(|total| (total.label, total.amount)).collect();
        // A refused discount code changes no total, but the person must still see the refusal before paying.
        let refused_code = priced.messages.iter().find(|message| message.field == Field::discount_code(0));
        let terms =
            Digest::of_json(&(priced.currency, &priced.lines, &priced.delivery, totals, refused_code));
        Seen { version: self.session.version, details: details(&self.session), terms }
    }

    /// Returns the checkout with the person's edits applied, as it would be bought.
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
        // The chosen shipping option may not serve a new address, so reprice without it. The person sees the result
        // before they can pay.
        if priced.delivery.is_none() && draft.option.take().is_some() {
            priced = self.price_anew(&draft.without_removed_lines(), &session.priced, asker).await?;
        }
        // Always require an email address: UCP requires an order confirmation, and the payment page is prefilled with
        // it.
        priced.messages.retain(|message| message.field != Field::EMAIL);
        priced.messages.extend(email_fault(&draft, true));
        Ok(Review { session, draft, priced })
    }
}
