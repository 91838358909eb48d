//! What one browser remembers of a checkout: the page that it last showed, with the person's edits. The server stores
//! none of it, so nobody else with the link can read or overwrite it. None of it is trusted either: it can only name
//! what the form could.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use counterfoil_verify::jose::Digest;
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator as _;

use crate::model::{Cart, CartLine, Detail, Disclosure, Item, MAX_CODES, MAX_QUANTITY, Session, Text};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SavedDraft {
    pub lines: Vec<SavedLine>,
    pub option: Editable<Option<Text>>,
    pub codes: Editable<Vec<Text>>,
    pub consents_to_download: bool,
    /// The buyer's contact and address fields that the checkout page showed in full, and did not mask.
    pub(super) details: BTreeMap<Detail, Option<Text>>,
    pub(super) edited: BTreeSet<Detail>,
    /// A hash of the details that the agent had given.
    pub(super) given_details: Option<Digest>,
    pub(super) disclosure: Disclosure,
    /// The proof that this visitor has unmasked the agent's details.
    pub(super) unmasking_token: Option<String>,
    pub(super) is_gift: bool,
    /// The personal details on one line, masked as they were shown.
    pub(super) shown_details: String,
    pub(super) bill: ShownBill,
    /// A hash of the terms beside the Pay button. `None` if the page had no such button.
    pub(super) terms: Option<Digest>,
    /// The changes that the person did not make, since they last went to pay.
    pub changes: Vec<Change>,
}

/// A value that both the agent and the person can set.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Editable<T> {
    pub(super) given: T,
    pub chosen: T,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SavedLine {
    pub(super) id: String,
    pub title: String,
    pub item: Editable<Text>,
    pub quantity: Editable<u32>,
    /// The unit price, or `None` if the line was not for sale.
    pub(super) price: Option<u64>,
    pub(super) is_delayed: bool,
}

/// The amounts that the page showed beside its lines, in minor units.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ShownBill {
    pub options: Vec<crate::model::Delivery>,
    pub delivery: Option<String>,
    pub discount: u64,
    pub tax: Option<u64>,
    pub total: u64,
}

/// A change to a checkout that the person did not make. Each pair is the old value and the new one.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Change {
    Added(String, u32),
    Removed(String, u32),
    Item([String; 2]),
    Quantity(String, [u32; 2]),
    Price(String, [u64; 2]),
    Delayed(String),
    /// The shipping option's title and price.
    Shipping([Option<(String, u64)>; 2]),
    Code([Option<String>; 2]),
    Discount([u64; 2]),
    Tax([u64; 2]),
    Total([u64; 2]),
    Details([String; 2]),
    /// The agent sent other personal details, and the person's own were kept.
    DetailsKept,
}

impl<T: Clone + PartialEq> Editable<T> {
    /// Returns the person's choice, unless the agent has set another value since. The person is then told.
    fn merged(&self, now: &T) -> T {
        if *now == self.given { self.chosen.clone() } else { now.clone() }
    }
}

/// Returns the id of each line. A checkout of release 0.1 has none, and its lines are known by their places.
pub(super) fn line_ids(cart: &Cart) -> impl Iterator<Item = String> {
    cart.lines
        .iter()
        .enumerate()
        .map(|(index, line)| line.id.clone().unwrap_or_else(|| format!("line_{}", index + 1)))
}

/// Hashes a checkout's buyer and addresses. The visitor gets the hash, so it includes the checkout's secret id to stop
/// them from testing guesses against it.
pub(super) fn given_details(Session { id, cart, .. }: &Session) -> Digest {
    Digest::of_json(&(id, cart.details()))
}

impl SavedDraft {
    /// Records what the person typed in one of the form's inputs.
    pub fn set_detail(&mut self, detail: Detail, value: Option<Text>) {
        if self.details.insert(detail, value.clone()).flatten() != value {
            self.edited.insert(detail);
        }
    }

    pub fn country(&self) -> [Option<&Text>; 2] {
        [Detail::AddressCountry, Detail::BillingCountry].map(|detail| self.details.get(&detail)?.as_ref())
    }

    pub fn unmask(&mut self, session: &Session) {
        self.unmasking_token = Some(session.unmasking_token());
    }

    /// Drops the agent's details, so that the person can enter their own without seeing them.
    pub fn replace_details(&mut self) {
        self.details.retain(|detail, _| !detail.is_the_recipients());
        (self.disclosure, self.is_gift) = (Disclosure::Replaced, false);
    }

    /// Whether the agent has sent other details, which would hide or replace some that the person entered.
    pub(super) fn keeps_own_details(&self, session: &Session) -> bool {
        let given = &session.cart;
        // Only the country is compared, since comparing a masked detail would let a visitor test guesses.
        let agrees =
            |detail: &Detail| *detail == Detail::AddressCountry && detail.of(given) == self.detail(*detail);
        let clashes = self.edited.iter().any(|detail| detail.is_locked(given, given) && !agrees(detail));
        (clashes || self.disclosure == Disclosure::Replaced)
            && self.given_details != Some(given_details(session))
    }

    /// Returns the checkout's cart with the person's edits, and whether its form has a separate recipient.
    pub(super) fn applied_to(&self, session: &Session) -> (Cart, bool) {
        let given = &session.cart;
        let saved: HashMap<_, _> = self.lines.iter().map(|line| (line.id.as_str(), line)).collect();
        let line = |(id, line): (String, &CartLine)| {
            let saved = saved.get(id.as_str()).filter(|saved| saved.item.given == line.item.id);
            CartLine {
                item: saved.map_or(line.item.clone(), |saved| Item {
                    id: saved.item.chosen.clone(),
                    ..line.item.clone()
                }),
                quantity: saved
                    .map_or(line.quantity, |saved| saved.quantity.merged(&line.quantity))
                    .min(MAX_QUANTITY),
                id: Some(id),
            }
        };
        let is_unmasked =
            !given.has_details_to_mask() || self.unmasking_token == Some(session.unmasking_token());
        let mut draft = Cart {
            lines: line_ids(given).zip(&given.lines).map(line).collect(),
            option: self.option.merged(&given.option),
            codes: self.codes.merged(&given.codes).into_iter().take(MAX_CODES).collect(),
            // An agent's word is no consent of the person who pays.
            consents_to_download: self.consents_to_download,
            disclosure: if is_unmasked { Disclosure::Shown } else { Disclosure::Masked },
            ..given.clone()
        };
        if self.disclosure == Disclosure::Replaced || self.keeps_own_details(session) {
            draft.forget_buyer();
            draft.disclosure = Disclosure::Replaced;
        }
        let is_gift = self.is_gift || draft.is_gift();
        self.apply_details(given, &mut draft, is_gift);
        (draft, is_gift)
    }

    fn apply_details(&self, given: &Cart, draft: &mut Cart, is_gift: bool) {
        let is_own = draft.disclosure == Disclosure::Replaced;
        let is_taken = |detail: &Detail| self.edited.contains(detail) || (is_own && !detail.is_billing());
        let taken: Vec<_> =
            Detail::iter().filter(|detail| is_taken(detail) && !detail.is_locked(given, draft)).collect();
        for detail in &taken {
            detail.set(draft, self.details.get(detail).cloned().flatten());
        }
        if taken.is_empty() {
            return;
        }
        // The form shows one name and one phone number, which are both the buyer's and the parcel's.
        for detail in
            Detail::iter().filter(|detail| !is_gift && !detail.is_locked(given, draft)).collect::<Vec<_>>()
        {
            let Some(twin) = detail.on_the_parcel().filter(|_| draft.destination.is_some()) else { continue };
            let value = detail.of(draft).or(twin.of(draft).filter(|_| !taken.contains(&detail))).cloned();
            [detail, twin].into_iter().for_each(|each| each.set(draft, value.clone()));
        }
        draft.destination.iter_mut().chain(&mut draft.billing).for_each(|address| address.use_codes());
    }
}
