//! Renders an open checkout, with the form for editing and paying it.

use std::collections::HashMap;

use askama::Template;
use axum::response::Response;
use strum::IntoEnumIterator as _;

use super::form::Problem;
use super::inputs::{Input, Inputs, field_of};
use super::layout::{self, Notice};
use super::visit::Visit;
use super::{memory, wording};
use crate::api::common::services::Site;
use crate::locale::{Row, Sum, Words};
use crate::model::{
    Delivery, Detail, Discount, Field, Message, Particular, PricedCart, RailMode, Refusal, Variant,
};
use crate::shop::Review;

/// What the page says about the person's last step.
pub(super) struct Mood {
    pub notice: Option<Notice>,
    /// Whether they have tried to go on. Only then are missing details shown as errors.
    pub has_tried: bool,
    pub has_new_total: bool,
    pub problems: Vec<Problem>,
}

#[derive(Template)]
#[template(path = "checkout_page/checkout.html")]
struct CheckoutPage<'a> {
    site: &'a Site,
    t: &'a Words,
    review: &'a Review,
    /// The encoded `SavedDraft`.
    version: &'a str,
    mood: Mood,
    is_waiting: bool,
    rows: Vec<Row>,
    sums: Vec<Sum>,
    contact: Vec<Input>,
    address: Vec<Input>,
    billing: Vec<Input>,
}

pub(super) fn render(
    visit: &Visit,
    review: &Review,
    version: &str,
    mut mood: Mood,
) -> Result<Response, Refusal> {
    let (site, t, priced) = (&visit.services.site, &visit.words, &review.priced);
    let rows = rows(review, t, &mut mood);
    for message in priced.messages.iter().filter(|message| !is_about_a_line(message)) {
        let is_due = !matches!(message.code.as_str(), "missing" | "consent_required") || mood.has_tried;
        let is_empty_by_choice =
            message.code == "empty" && review.draft.lines.iter().any(|line| line.quantity > 0);
        if is_due && !is_empty_by_choice {
            mood.problems
                .push(Problem { control: control_of(message).into(), text: t.problem(message, priced) });
        }
    }
    // A tax of zero is no news while the address that decides it is missing.
    let mut sums =
        t.sums(&PricedCart { tax: priced.tax.filter(|tax| *tax > 0 || priced.is_final()), ..priced.clone() });
    if !priced.is_final() {
        sums.iter_mut().filter(|sum| sum.is_total).for_each(|total| total.label = t.say("sum-so-far").into());
    }
    let inputs = Inputs { site, review, t };
    let (contact, address, billing) = (inputs.contact(), inputs.address(), inputs.billing());
    layout::render(
        site,
        &CheckoutPage {
            site,
            t,
            review,
            version,
            mood,
            is_waiting: false,
            rows,
            sums,
            contact,
            address,
            billing,
        },
    )
}

fn is_about_a_line(message: &Message) -> bool {
    message.field.line_index().is_some()
        || matches!(message.particular, Some(Particular::NotSold(_) | Particular::NeedsVariant(_)))
}

fn control_of(Message { field, particular, .. }: &Message) -> &'static str {
    match Detail::iter().find(|detail| field_of(*detail) == *field) {
        _ if *particular == Some(Particular::UnshippableGoods) => "items",
        Some(detail) => detail.name(),
        None if *particular == Some(Particular::PickupNeeded) => "pickup",
        None if *field == Field::NAME => "first_name",
        None if *field == Field::SHIPPING_OPTION => "option",
        None if *field == Field::CONSENT => "consent",
        None if field.is_shipping() => "address_country",
        None if field.is_discount_code() => "code",
        None => "items",
    }
}

/// Returns a row for each line of the draft, and adds the errors about those lines to `mood`.
fn rows(Review { saved, priced, variants, session, .. }: &Review, t: &Words, mood: &mut Mood) -> Vec<Row> {
    let mut for_sale = priced.lines.iter().zip(t.rows(priced)).enumerate().peekable();
    let errors = priced.messages.iter().filter(|message| message.is_error);
    let errors: HashMap<_, _> = errors.filter_map(|error| Some((error.field.line_index()?, error))).collect();
    let mut rows = Vec::new();
    for (index, line) in saved.lines.iter().enumerate() {
        let (item, quantity) = (&line.item.chosen.0, line.quantity.chosen);
        let mut problem =
            |control: &str, text| mood.problems.push(Problem { control: format!("{control}_{index}"), text });
        if let Some((at, (_, row))) = for_sale.next_if(|(_, (sold, _))| quantity > 0 && sold.item == *item) {
            errors.get(&at).into_iter().for_each(|error| problem("quantity", t.problem(error, priced)));
            rows.push(Row { quantity, ..row });
            continue;
        }
        let has_choice = variants.get(index).is_some_and(|variants| !variants.is_empty());
        let amount = match quantity {
            0 => t.say("goods-removed").into(),
            _ if has_choice => {
                if mood.has_tried {
                    problem("item", t.say("problem-variant").with("item", &line.title).into());
                }
                String::new()
            }
            _ => {
                problem("quantity", t.say("problem-not-sold").with("item", &line.title).into());
                t.say("goods-unavailable").into()
            }
        };
        let picture = session
            .priced
            .lines
            .iter()
            .find(|former| former.item == *item)
            .and_then(|former| former.image.clone());
        rows.push(Row { title: line.title.clone(), picture, quantity, amount, ..Row::default() });
    }
    rows
}

impl CheckoutPage<'_> {
    fn problem(&self, control: impl AsRef<str>) -> Option<&str> {
        let found = self.mood.problems.iter().find(|problem| problem.control == control.as_ref());
        found.map(|problem| problem.text.as_str())
    }

    fn has_errors_to_list(&self) -> bool {
        self.mood.has_tried && !self.mood.problems.is_empty()
    }

    /// Returns the id of the question that unmasks the buyer's details, if a visitor can still answer one.
    fn unmasking_question(&self) -> Option<&'static str> {
        let session = &self.review.session;
        match (session.takes_guesses(), session.cart.has_street(), session.cart.has_email()) {
            (true, true, true) => Some("masked-ask-either"),
            (true, true, false) => Some("masked-ask-postal-code"),
            (true, false, true) => Some("masked-ask-email"),
            _ => None,
        }
    }

    fn action(&self) -> String {
        memory::path_of(self.site, &self.review.session)
    }

    fn changes(&self) -> Vec<String> {
        let currency = self.review.priced.currency;
        self.review.saved.changes.iter().map(|change| wording::change(self.t, change, currency)).collect()
    }

    /// Returns the variants that a line can be changed to, as (id, name, is selected).
    fn variants(&self, index: &usize) -> Vec<(&str, String, bool)> {
        let chosen = self.review.draft.lines.get(*index).map(|line| &line.item.id.0);
        let name = |variant: &Variant| {
            let labels: Vec<_> = variant.options.iter().map(|choice| choice.label.as_str()).collect();
            let name = if labels.is_empty() { variant.title() } else { labels.join(" / ") };
            if variant.is_available() {
                name
            } else {
                self.t.say("field-variant-sold-out").with("variant", name).into()
            }
        };
        let variants = self.review.variants.get(*index).into_iter().flatten();
        variants.map(|variant| (variant.id.as_str(), name(variant), Some(&variant.id) == chosen)).collect()
    }

    fn has_variant(&self, index: &usize) -> bool {
        self.variants(index).iter().any(|(_, _, is_chosen)| *is_chosen)
    }

    /// Returns the text of the discount code field. If it takes only one code, that is the applied one as it was typed,
    /// or else the first.
    fn code(&self) -> String {
        let Review { draft, priced, .. } = self.review;
        let mut typed = draft.codes.iter().map(|code| code.0.as_str());
        if self.site.form.load().combines_codes {
            return typed.collect::<Vec<_>>().join(", ");
        }
        let applied = typed
            .clone()
            .find(|code| priced.codes().any(|applied| code.trim().eq_ignore_ascii_case(applied)));
        applied.or(typed.next()).unwrap_or_default().into()
    }

    fn codes_applied(&self) -> Option<String> {
        let sentence = |each: &Discount| {
            Some(
                self.t
                    .say("code-applied")
                    .with("code", each.code.as_ref()?)
                    .with("amount", self.amount(&each.amount()))
                    .to_string(),
            )
        };
        self.review.priced.discounts.iter().filter_map(sentence).reduce(|all, next| format!("{all} {next}"))
    }

    fn amount(&self, minor: &u64) -> String {
        self.t.amount(*minor, self.review.priced.currency)
    }

    fn price(&self, option: &Delivery) -> String {
        if option.price == 0 { self.t.say("price-free").into() } else { self.amount(&option.price) }
    }

    fn is_chosen(&self, option: &Delivery) -> bool {
        self.review.priced.delivery.as_ref() == Some(option)
    }

    fn options(&self) -> &[Delivery] {
        self.review.priced.options.as_deref().unwrap_or_default()
    }

    fn address_of(&self, pickup: &Delivery) -> String {
        let lines = pickup.address.iter().flat_map(|address| address.lines());
        lines.collect::<Vec<_>>().join(", ")
    }

    /// Returns the id of the sentence under the button, which says what the total still lacks or what comes next.
    fn outlook(&self) -> Option<&'static str> {
        let priced = &self.review.priced;
        let lacks_shipping = priced.options.is_some() && priced.delivery.is_none();
        let lacks_address = || {
            priced
                .messages
                .iter()
                .any(|each| each.is_error && (each.field.is_shipping() || each.field.is_billing()))
        };
        Some(match (priced.is_final(), lacks_shipping, priced.tax_is_included) {
            (true, ..) if priced.total() == 0 => return None,
            (true, ..) if self.site.rail == RailMode::Simulation => "checkout-next-test",
            (true, ..) => "checkout-next-stripe",
            _ if priced.is_collected() => "checkout-needs-more",
            (_, true, true) => "checkout-needs-shipping",
            (_, true, false) => "checkout-needs-shipping-tax",
            (_, _, false) if lacks_address() => "checkout-needs-tax",
            _ => "checkout-needs-more",
        })
    }
}
