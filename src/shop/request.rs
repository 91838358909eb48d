//! Merging a platform's create or update request with the stored checkout to produce the new cart.
//!
//! A request replaces the whole cart, but may refer by id to a line or destination that the checkout already has.

use counterfoil_verify::text::quoted;

use crate::model::{
    Cart, CartLine, Delivery, Destination, Field, InstrumentName, Item, Line, Message, Person,
    SOLD_BY_THE_PIECE, Session, Text,
};

#[derive(Clone, Default)]
pub(crate) struct CartRequest {
    /// The requested lines. A line's id is kept only if it matches a line that the checkout already has.
    pub lines: Vec<CartLine>,
    pub buyer: Option<Person>,
    pub shipping: Option<ShippingRequest>,
    pub billing: Option<Destination>,
    pub codes: Vec<Text>,
    pub instruments: Vec<InstrumentName>,
    pub language: Option<Text>,
    pub consents_to_download: Option<bool>,
}

#[derive(Clone, Default)]
pub(crate) struct ShippingRequest {
    pub destinations: Vec<Destination>,
    pub selected: Option<Text>,
    pub option: Option<Text>,
    /// Whether the method is a pickup, if the request says. `selected` then names the location.
    pub is_pickup: Option<bool>,
}

/// The cart that results from applying a request to the stored checkout, with the problems found on the way.
pub(super) struct Merged {
    pub cart: Cart,
    /// The cart lines that were left unchanged because the requested change was rejected, as (line id, reason) pairs.
    pub kept_lines: Vec<(Option<String>, String)>,
    /// Whether the request selects a shipping destination that does not exist.
    pub lacks_selection: bool,
    /// Whether the new cart copies anything besides line ids from the stored cart, such as an address. If so, saving it
    /// must not overwrite a concurrent write.
    pub rests_on_stored: bool,
}

impl CartRequest {
    pub(super) fn merge(&self, stored: Option<&Session>) -> Merged {
        // The billing address, the language and the consent stay as they are when a request leaves them out.
        let was = stored.map(|stored| &stored.cart);
        let billing = self.billing.clone().or_else(|| was?.billing.clone());
        let language = self.language.clone().or_else(|| was?.language.clone());
        let consents_to_download =
            self.consents_to_download.unwrap_or(was.is_some_and(|was| was.consents_to_download));
        let rests_on_stored = billing != self.billing
            || language != self.language
            || (consents_to_download && self.consents_to_download.is_none());
        let cart = Cart {
            buyer: self.buyer.clone(),
            billing,
            language,
            consents_to_download,
            codes: self.codes.clone(),
            instruments: self.instruments.clone(),
            asks_for_shipping: self.shipping.is_some(),
            ..Cart::default()
        };
        let mut merged = Merged { cart, kept_lines: Vec::new(), lacks_selection: false, rests_on_stored };
        merged.take_lines(&self.lines, stored);
        if let Some(shipping) = &self.shipping {
            merged.take_shipping(shipping, stored.map(|stored| &stored.cart));
        }
        merged
    }
}

impl Merged {
    /// Fills the cart with the requested lines. A line keeps the id of a stored line that it matches by id, or else by
    /// item. Other lines get new ids.
    fn take_lines(&mut self, wanted: &[CartLine], stored: Option<&Session>) {
        let shown = stored.iter().flat_map(|stored| &stored.priced.lines);
        let mut unclaimed: Vec<_> = shown.map(|line| (line.id.clone(), line)).collect();
        self.cart.lines_made = stored.map_or(0, |stored| stored.cart.lines_made);
        let mut claim = |is_it: &dyn Fn(&String, &String) -> bool| {
            unclaimed.iter().position(|(id, line)| is_it(id, &line.item)).map(|at| unclaimed.remove(at))
        };
        let by_id: Vec<_> = wanted.iter().map(|line| claim(&|id, _| Some(id) == line.id.as_ref())).collect();
        for (line, former) in wanted.iter().zip(by_id) {
            let line = match former.or_else(|| claim(&|_, item| *item == line.item.id.0)) {
                Some((id, former)) if !line.item.is_by_the_piece() => {
                    let why =
                        format!("{} {SOLD_BY_THE_PIECE}. Its line is as it was.", quoted(&line.item.id.0));
                    self.kept_lines.push((Some(id.clone()), why));
                    self.rests_on_stored = true;
                    let item = Item { id: Text(former.item.clone()), quantity_unit: None };
                    CartLine { id: Some(id), item, quantity: former.quantity }
                }
                Some((id, _)) => CartLine { id: Some(id), ..line.clone() },
                None => {
                    self.cart.lines_made += 1;
                    CartLine { id: Some(format!("line_{}", self.cart.lines_made)), ..line.clone() }
                }
            };
            self.cart.lines.push(line);
        }
    }

    fn take_shipping(&mut self, wanted: &ShippingRequest, stored: Option<&Cart>) {
        let collected_at = stored.and_then(Cart::wanted_pickup);
        let has_address = !wanted.destinations.iter().all(is_only_an_id);
        if wanted.is_pickup.unwrap_or(collected_at.is_some() && !has_address) {
            let by_option =
                wanted.option.as_ref().map(|Text(id)| id.strip_prefix(Delivery::PICKUP).unwrap_or(id));
            let named = wanted.selected.as_ref().map(|id| id.0.as_str()).or(by_option);
            self.rests_on_stored |= named.is_none() || wanted.is_pickup.is_none();
            // No location has an id of this length, and the stored option must fit in a `Text`.
            let id: String = named.or(collected_at).unwrap_or_default().chars().take(60).collect();
            self.cart.option = Some(Text(format!("{}{id}", Delivery::PICKUP)));
            return;
        }
        let known = || stored.iter().flat_map(|cart| cart.destination.iter().chain(&cart.other_destinations));
        let mut offered = wanted.destinations.clone();
        let mut selected = wanted.selected.clone();
        let chooses_by_id =
            offered.iter().all(is_only_an_id) && (selected.is_some() || wanted.option.is_some());
        if offered.is_empty() && chooses_by_id {
            offered = known().cloned().collect();
        }
        for bare in offered.iter_mut().filter(|each| is_only_an_id(each)) {
            if let Some(whole) = known().find(|each| each.id == bare.id) {
                bare.clone_from(whole);
            }
        }
        let is_unknown = offered.iter().any(is_only_an_id);
        offered.retain(|each| !is_only_an_id(each));
        let former = stored.and_then(|cart| cart.destination.as_ref()?.id.clone());
        if chooses_by_id && selected.is_none() && offered.iter().any(|each| each.id == former) {
            selected.clone_from(&former);
        }
        name_each(&mut offered, selected.as_ref());
        let at = match &selected {
            Some(_) => offered.iter().position(|each| each.id == selected),
            None => (offered.len() == 1).then_some(0),
        };
        offered.iter_mut().for_each(Destination::use_codes);
        self.lacks_selection = (selected.is_some() || is_unknown) && at.is_none();
        self.rests_on_stored |= chooses_by_id || wanted.destinations.iter().any(is_only_an_id);
        self.cart.destination = at.map(|at| offered.remove(at));
        self.cart.other_destinations = offered;
        let kept = stored
            .filter(|_| chooses_by_id && selected == former && collected_at.is_none())
            .and_then(|cart| cart.option.clone());
        self.cart.option = wanted.option.clone().or(kept);
    }

    /// Returns an error message for each line whose requested change was rejected, pointing at its position in `lines`.
    pub fn notes(&self, lines: &[Line]) -> Vec<Message> {
        let note = |(id, why): &(Option<String>, String)| {
            let field =
                lines.iter().position(|line| Some(&line.id) == id.as_ref()).map_or(Field::LINES, Field::line);
            Message::error("item_unavailable", field, why)
        };
        self.kept_lines.iter().map(note).collect()
    }
}

fn is_only_an_id(destination: &Destination) -> bool {
    destination.id.is_some() && destination.lines().next().is_none()
}

/// Assigns an id to each shipping destination that lacks one. If exactly one lacks an id and the id `selected` is
/// unused, it gets that id. Otherwise the new ids are `destination_1`, `destination_2` and so on.
fn name_each(destinations: &mut [Destination], selected: Option<&Text>) {
    let is_lone = destinations.iter().filter(|each| each.id.is_none()).count() == 1;
    let spare = selected.filter(|id| is_lone && destinations.iter().all(|each| each.id.as_ref() != Some(id)));
    let taken: Vec<_> = destinations.iter().filter_map(|each| each.id.clone()).collect();
    let mut free = (1..).map(|number| Text(format!("destination_{number}"))).filter(|id| !taken.contains(id));
    for nameless in destinations.iter_mut().filter(|each| each.id.is_none()) {
        nameless.id = spare.cloned().or_else(|| free.next());
    }
}
