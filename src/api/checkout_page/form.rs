//! Builds and parses the checkout form. The form carries the buyer's whole draft, so the server stores no edits between
//! page views.

use std::collections::HashMap;

use super::masking::{is_locked, mask};
use crate::model::{Cart, Destination, Disclosure, Field, MAX_QUANTITY, Message, Session, Text};
use crate::shop::{Review, Seen};

/// A text input of the checkout form.
pub(super) struct Input {
    pub name: &'static str,
    pub label: &'static str,
    pub kind: &'static str,
    pub autocomplete: &'static str,
    pub is_required: bool,
    pub is_half: bool,
    /// Whether the input is shown as read-only text, with its value masked.
    pub is_locked: bool,
    pub value: String,
}

impl Input {
    fn new(
        name: &'static str,
        label: &'static str,
        autocomplete: &'static str,
        value: &Option<Text>,
    ) -> Self {
        let kind = if matches!(autocomplete, "email" | "tel") { autocomplete } else { "text" };
        let is_required = matches!(name, "email" | "street_address" | "address_locality");
        let is_half = name.ends_with("_name") || matches!(name, "postal_code" | "address_locality");
        Self {
            value: value.clone().map(|text| text.0).unwrap_or_default(),
            name,
            label,
            kind,
            autocomplete,
            is_required,
            is_half,
            is_locked: false,
        }
    }

    fn masked_for(self, Review { session, draft, .. }: &Review) -> Self {
        if is_locked(self.name, &session.cart, draft) {
            Self { is_locked: true, value: mask(self.name, &self.value), ..self }
        } else {
            self
        }
    }
}

/// Whether the order is a gift: the buyer's agent gave a shipping recipient whose name or phone number differs from the
/// buyer's.
fn is_gift(Session { cart, .. }: &Session) -> bool {
    let buyer = cart.buyer.clone().unwrap_or_default();
    let to = cart.destination.clone().unwrap_or_default();
    let pairs = [
        (to.first_name, buyer.first_name),
        (to.last_name, buyer.last_name),
        (to.phone_number, buyer.phone_number),
    ];
    pairs.iter().any(|(recipients, buyers)| recipients.is_some() && recipients != buyers)
}

pub(super) fn contact_inputs(review: &Review) -> Vec<Input> {
    let buyer = review.draft.buyer.clone().unwrap_or_default();
    [
        Input::new("email", "Email", "email", &buyer.email),
        Input::new("first_name", "First name", "given-name", &buyer.first_name),
        Input::new("last_name", "Last name", "family-name", &buyer.last_name),
        Input::new("phone_number", "Phone (optional)", "tel", &buyer.phone_number),
    ]
    .map(|input| input.masked_for(review))
    .into()
}

pub(super) fn address_inputs(review @ Review { session, draft, .. }: &Review) -> Vec<Input> {
    let to = draft.destination.clone().unwrap_or_default();
    let recipient = [
        Input::new("recipient_first_name", "Recipient's first name", "shipping given-name", &to.first_name),
        Input::new("recipient_last_name", "Recipient's last name", "shipping family-name", &to.last_name),
        Input::new("recipient_phone", "Recipient's phone (optional)", "off", &to.phone_number),
    ];
    let address = [
        Input::new("street_address", "Street and number", "shipping address-line1", &to.street_address),
        Input::new(
            "extended_address",
            "Flat or suite (optional)",
            "shipping address-line2",
            &to.extended_address,
        ),
        Input::new("postal_code", "Postal code", "shipping postal-code", &to.postal_code),
        Input::new("address_locality", "Town or city", "shipping address-level2", &to.address_locality),
        Input::new(
            "address_region",
            "State or province, if any",
            "shipping address-level1",
            &to.address_region,
        ),
    ];
    recipient
        .into_iter()
        .filter(|_| is_gift(session))
        .chain(address)
        .map(|input| input.masked_for(review))
        .collect()
}

/// Returns the billing region and postal code inputs, shown beside the billing country when nothing is shipped.
pub(super) fn billing_inputs(review: &Review) -> Vec<Input> {
    let at = review.draft.taxed_at(false).0.cloned().unwrap_or_default();
    [
        Input::new(
            "billing_region",
            "State or province, if any",
            "billing address-level1",
            &at.address_region,
        ),
        Input::new("billing_postal_code", "Postal code", "billing postal-code", &at.postal_code),
    ]
    .map(|input| input.masked_for(review))
    .into()
}

/// Returns the name of the form control that a validation message concerns. Messages about line items return `None`,
/// because they are shown on their own rows.
pub(super) fn control_of(Message { field, .. }: &Message) -> Option<&'static str> {
    let address = [
        "address_country",
        "address_region",
        "address_locality",
        "street_address",
        "postal_code",
        "first_name",
    ]
    .map(|part| (Field::address(part), part));
    let others = [
        (Field::EMAIL, "email"),
        (Field::billing("address_country"), "billing_country"),
        (Field::billing("address_region"), "billing_region"),
        (Field::billing("postal_code"), "billing_postal_code"),
        (Field::SHIPPING, "address_country"),
        (Field::DESTINATION, "address_country"),
        (Field::SHIPPING_OPTION, "option"),
        (Field::discount_code(0), "code"),
    ];
    address.into_iter().chain(others).find(|(known, _)| known == field).map(|(_, control)| control)
}

/// A submitted checkout form, parsed.
pub(super) struct Submission {
    pub draft: Cart,
    /// A fingerprint of the checkout as the buyer saw it in the form. `None` if the form omits it, or if the buyer's
    /// agent has changed the checkout since.
    pub seen: Option<Seen>,
    /// The input errors, as (control name, message for the buyer).
    pub faults: Vec<(String, String)>,
}

/// Copies submitted form fields into a draft cart, and collects input errors.
struct Reader<'a> {
    fields: &'a HashMap<String, String>,
    faults: Vec<(String, String)>,
}

impl Reader<'_> {
    /// Copies the form field `name` into `value`, or records an error if it is too long. If the form has no such field,
    /// `value` is unchanged.
    fn take(&mut self, name: &str, value: &mut Option<Text>) {
        match self.fields.get(name).map(|typed| Text::try_from(typed.trim().to_owned())) {
            Some(Ok(text)) => *value = Some(text).filter(|text| !text.0.is_empty()),
            Some(Err(why)) => self.faults.push((name.into(), format!("Shorten this: {why}."))),
            None => {}
        }
    }

    fn take_lines(&mut self, draft: &mut Cart) {
        for (index, line) in draft.lines.iter_mut().enumerate() {
            let name = format!("quantity_{index}");
            match self.fields.get(&name).map(|typed| typed.trim().parse()) {
                Some(Ok(quantity @ 0..=MAX_QUANTITY)) => line.quantity = quantity,
                Some(_) => {
                    self.faults.push((name, format!("Enter a whole number from 0 to {MAX_QUANTITY}.")))
                }
                None => {}
            }
        }
        self.take("option", &mut draft.option);
        if self.fields.contains_key("code") {
            let mut code = None;
            self.take("code", &mut code);
            draft.codes = code.into_iter().collect();
        }
    }

    fn take_billing(&mut self, draft: &mut Cart) {
        if self.fields.contains_key("billing_country") {
            let at = draft.billing.get_or_insert_default();
            self.take("billing_country", &mut at.address_country);
            self.take("billing_region", &mut at.address_region);
            self.take("billing_postal_code", &mut at.postal_code);
            at.use_codes();
        }
    }

    fn take_details(&mut self, session: &Session, draft: &mut Cart) {
        self.take_billing(draft);
        let buyer = draft.buyer.get_or_insert_default();
        self.take("email", &mut buyer.email);
        self.take("first_name", &mut buyer.first_name);
        self.take("last_name", &mut buyer.last_name);
        self.take("phone_number", &mut buyer.phone_number);
        if !self.fields.contains_key("address_country") {
            return;
        }
        let to = draft.destination.get_or_insert_with(|| Destination {
            id: Some(Text("destination_1".into())),
            ..Destination::default()
        });
        let [first, last, phone] = match is_gift(session) {
            true => ["recipient_first_name", "recipient_last_name", "recipient_phone"],
            false => ["first_name", "last_name", "phone_number"],
        };
        for (name, value) in [
            (first, &mut to.first_name),
            (last, &mut to.last_name),
            (phone, &mut to.phone_number),
            ("street_address", &mut to.street_address),
            ("extended_address", &mut to.extended_address),
            ("postal_code", &mut to.postal_code),
            ("address_locality", &mut to.address_locality),
            ("address_region", &mut to.address_region),
            ("address_country", &mut to.address_country),
        ] {
            self.take(name, value);
        }
        to.use_codes();
    }
}

impl Submission {
    /// Parses a submitted checkout form into a cart with the buyer's unsaved edits. Where the buyer's agent has changed
    /// the checkout since the form was shown, the agent's changes replace those edits, so that the buyer sees them.
    pub fn read(fields: &HashMap<String, String>, session: &Session) -> Self {
        let mut draft = session.cart.clone();
        let seen = fields.get("version").and_then(|text| Seen::parse(text));
        let has_details = seen.is_some_and(|seen| seen.has_details_of(session));
        if has_details && fields.contains_key("replace") {
            draft.forget_buyer();
            draft.disclosure = Disclosure::Replaced;
        } else if fields.get("unmasked") == Some(&session.unmasking_token()) {
            draft.disclosure = Disclosure::Shown;
        }
        let mut fields = fields.clone();
        fields.retain(|control, _| !is_locked(control, &session.cart, &draft));
        let mut reader = Reader { fields: &fields, faults: Vec::new() };
        if has_details {
            reader.take_details(session, &mut draft);
        }
        let seen = seen.filter(|seen| seen.has_lines_of(session));
        if seen.is_some() {
            reader.take_lines(&mut draft);
        }
        reader.faults.sort();
        reader.faults.dedup();
        Self { draft, seen, faults: reader.faults }
    }
}
