//! Drafts: a person's edits to a checkout on its web page. Anyone with the link can edit, so a draft reaches the store
//! only when the person starts to pay, and the checkout only when they have paid.

use std::collections::HashMap;

use counterfoil_verify::jose::Digest;
use strum::IntoEnumIterator as _;

use super::Shop;
use super::changes;
use super::details::email_fault;
use super::saved_draft::{Editable, SavedDraft, SavedLine, ShownBill, given_details, line_ids};
use crate::backend::Asker;
use crate::model::{
    Cart, CartLine, Delivery, Detail, Field, Message, PricedCart, Refusal, Session, Text, Variant,
};

/// For how many lines the page offers other variants, and how many for each. Both keep a page's cost bounded.
const LINES_WITH_VARIANTS: usize = 20;
const VARIANTS_A_LINE: usize = 250;

/// A checkout with the edits that a person made on its web page, at current prices, for them to review before paying.
pub(crate) struct Review {
    pub session: Session,
    /// The cart as the person edited it. It has the checkout's lines in the same order, with a quantity of zero for a
    /// removed line.
    pub draft: Cart,
    pub priced: PricedCart,
    /// What the browser must remember once it shows this.
    pub saved: SavedDraft,
    /// Whether the person has seen these terms beside a Pay button, and nobody else has changed anything since.
    pub was_seen: bool,
    pub is_gift: bool,
    /// The variants, such as sizes, that the buyer can switch each of the first `LINES_WITH_VARIANTS` lines to. A line's
    /// list is empty if its product has only one variant.
    pub variants: Vec<Vec<Variant>>,
}

impl PricedCart {
    /// Whether this total is final, and nothing but the buyer's own details stands in the way of paying it.
    pub fn is_final(&self) -> bool {
        let details = ["first_name", "street_address", "address_locality"].map(Field::address);
        let is_a_detail = |error: &Message| {
            details.contains(&error.field)
                || [Field::EMAIL, Field::NAME, Field::CONSENT].contains(&error.field)
        };
        self.messages.iter().filter(|message| message.is_error).all(is_a_detail)
    }

    fn terms(&self) -> Option<Digest> {
        let totals: Vec<_> = self.totals().into_iter().map(|total| (total.label, total.amount)).collect();
        // A refused discount code changes no total, but the person must still see the refusal before paying.
        let refused_codes: Vec<_> =
            self.messages.iter().filter(|message| message.field.is_discount_code()).collect();
        self.is_final()
            .then(|| Digest::of_json(&(self.currency, &self.lines, &self.delivery, totals, refused_codes)))
    }
}

impl Review {
    /// Returns the checkout with the person's edits applied, as it would be bought.
    pub(super) fn drafted(&self) -> Session {
        Session {
            cart: self.draft.without_removed_lines(),
            priced: self.priced.clone(),
            ..self.session.clone()
        }
    }
}

impl SavedDraft {
    /// Returns the checkout as its agent last saw it, for a browser that remembers nothing.
    pub fn of(session: &Session) -> Self {
        let draft = Cart { consents_to_download: false, ..session.cart.clone() };
        Self {
            terms: None,
            ..Self::default().after_showing(session, (&draft, draft.is_gift()), &session.priced)
        }
    }

    /// Returns the memory of a page that shows `draft` at these prices.
    fn after_showing(&self, session: &Session, (draft, is_gift): (&Cart, bool), priced: &PricedCart) -> Self {
        let given = &session.cart;
        let for_sale: HashMap<_, _> = priced.lines.iter().map(|line| (line.id.as_str(), line)).collect();
        let earlier = self.lines.iter().map(|line| (line.item.chosen.0.as_str(), &line.title));
        let titles: HashMap<_, _> = session
            .priced
            .lines
            .iter()
            .map(|line| (line.item.as_str(), &line.title))
            .chain(earlier)
            .collect();
        let line = |(id, (given, chosen)): (String, (&CartLine, &CartLine))| {
            let sold =
                for_sale.get(id.as_str()).filter(|line| line.item == chosen.item.id.0 && chosen.quantity > 0);
            let item = &chosen.item.id;
            SavedLine {
                title: sold
                    .map(|line| &line.title)
                    .or(titles.get(item.0.as_str()).copied())
                    .unwrap_or(&item.0)
                    .clone(),
                item: Editable { given: given.item.id.clone(), chosen: item.clone() },
                quantity: Editable { given: given.quantity, chosen: chosen.quantity },
                price: sold.map(|line| line.price),
                is_delayed: sold.is_some_and(|line| line.delay.is_some()),
                id,
            }
        };
        let value = |detail: Detail| {
            detail.of(draft).or_else(|| detail.on_the_parcel().filter(|_| !is_gift)?.of(draft))
        };
        let in_the_form = || Detail::iter().filter(|detail| is_gift || !detail.is_the_recipients());
        let is_told = |detail: &Detail| !detail.is_billing() || draft.destination.is_none();
        let shown = in_the_form().filter(is_told).filter_map(|detail| {
            let Text(text) = value(detail)?;
            Some(if detail.is_locked(given, draft) { detail.mask(text) } else { text.clone() })
        });
        let unlocked = in_the_form().filter(|detail| !detail.is_locked(given, draft));
        Self {
            lines: line_ids(given).zip(given.lines.iter().zip(&draft.lines)).map(line).collect(),
            option: Editable { given: given.option.clone(), chosen: draft.option.clone() },
            codes: Editable { given: given.codes.clone(), chosen: draft.codes.clone() },
            consents_to_download: draft.consents_to_download,
            details: unlocked.map(|detail| (detail, value(detail).cloned())).collect(),
            edited: self.edited.iter().copied().filter(|detail| !detail.is_locked(given, draft)).collect(),
            given_details: Some(given_details(session)),
            disclosure: draft.disclosure,
            unmasking_token: self.unmasking_token.clone(),
            shown_details: shown.collect::<Vec<_>>().join(", "),
            bill: ShownBill {
                options: priced
                    .options
                    .iter()
                    .flatten()
                    .chain(&priced.pickups)
                    .map(|each| Delivery { address: None, ..each.clone() })
                    .collect(),
                delivery: priced.delivery.as_ref().map(|delivery| delivery.id.clone()),
                discount: priced.discount(),
                tax: priced.tax,
                total: priced.total(),
            },
            terms: priced.terms(),
            changes: Vec::new(),
            is_gift,
        }
    }

    pub fn detail(&self, detail: Detail) -> Option<&Text> {
        self.details.get(&detail)?.as_ref()
    }

    pub fn total(&self) -> u64 {
        self.bill.total
    }
}

impl Shop {
    /// Prices a checkout with a person's edits. `shown` is the page that they last saw, and `edited` is that with what
    /// they have typed since.
    pub async fn review(
        &self,
        session: Session,
        shown: &SavedDraft,
        edited: &SavedDraft,
    ) -> Result<Review, Refusal> {
        let asker = session.payer();
        let (mut draft, is_gift) = edited.applied_to(&session);
        let priced = self.price_draft(&mut draft, &session, asker).await?;
        let mut saved = edited.after_showing(&session, (&draft, is_gift), &priced);
        // Pricing the page as it was shown tells others' changes from the effects of the person's own edits.
        let unedited = if shown == edited {
            None
        } else {
            let (mut draft, is_gift) = shown.applied_to(&session);
            let priced = self.price_draft(&mut draft, &session, asker).await?;
            Some(shown.after_showing(&session, (&draft, is_gift), &priced))
        };
        let mut news = changes::by_the_agent(&session, edited, &saved);
        news.extend(changes::in_prices(shown, unedited.as_ref().unwrap_or(&saved), &saved, !news.is_empty()));
        news.extend(unedited.and_then(|today| changes::lost_option(edited, &today, &saved)));
        let was_seen = news.is_empty() && saved.terms.is_some() && saved.terms == shown.terms;
        saved.changes = shown.changes.iter().cloned().chain(news).collect();
        saved
            .changes
            .drain(..saved.changes.len().saturating_sub(20 + 2 * saved.lines.len().max(shown.lines.len())));

        let variants = self.variants_to_choose(&draft).await?;
        for (line, variants) in saved.lines.iter_mut().zip(&variants).filter(|(line, _)| line.price.is_none())
        {
            let chosen = variants.iter().find(|variant| variant.id == line.item.chosen.0).map(Variant::title);
            line.title = chosen
                .or(variants.first().map(|any| any.details.title.clone()))
                .unwrap_or(line.title.clone());
        }
        Ok(Review { session, draft, priced, saved, was_seen, is_gift, variants })
    }

    /// Prices a draft. If it has no usable shipping option, it gets the cheapest, which the person sees before paying.
    pub(super) async fn price_draft(
        &self,
        draft: &mut Cart,
        session: &Session,
        asker: Asker,
    ) -> Result<PricedCart, Refusal> {
        let mut priced = self.price_anew(&draft.without_removed_lines(), &session.priced, asker).await?;
        if priced.pickups.is_empty() && draft.wanted_pickup().is_some() {
            draft.option = None;
            priced = self.price_anew(&draft.without_removed_lines(), &session.priced, asker).await?;
        }
        let cheapest = priced.options.iter().flatten().min_by_key(|option| option.price);
        if let Some(cheapest) = cheapest.filter(|_| priced.delivery.is_none()) {
            draft.option = Some(Text(cheapest.id.clone()));
            priced = self.price_anew(&draft.without_removed_lines(), &session.priced, asker).await?;
        }
        // UCP requires an order confirmation, so a person always gives an email address.
        priced.messages.retain(|message| message.field != Field::EMAIL);
        priced.messages.extend(email_fault(draft, true));
        Ok(priced)
    }

    async fn variants_to_choose(&self, draft: &Cart) -> Result<Vec<Vec<Variant>>, Refusal> {
        let ids: Vec<_> =
            draft.lines.iter().take(LINES_WITH_VARIANTS).map(|line| line.item.id.0.clone()).collect();
        let products = self.backend.look_up(&ids, self.clock.now()).await?;
        let variants = |id: &String| {
            let names = |variant: &Variant| variant.id == *id || variant.product_id() == id;
            let product = products.iter().find(|product| product.variants.iter().any(names))?;
            let (chosen, others): (Vec<_>, Vec<_>) =
                product.variants.iter().enumerate().partition(|(_, variant)| variant.id == *id);
            let has_choice = !others.is_empty();
            let mut listed: Vec<_> = chosen.into_iter().chain(others).take(VARIANTS_A_LINE).collect();
            listed.sort_by_key(|(place, _)| *place);
            has_choice.then(|| listed.into_iter().map(|(_, variant)| variant.clone()).collect())
        };
        Ok(ids.iter().map(|id| variants(id).unwrap_or_default()).collect())
    }
}
