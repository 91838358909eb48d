//! Renders an open checkout, with the form for editing and paying it.

use askama::Template;
use axum::response::Response;
use counterfoil_verify::text::quoted;

use super::bill::{self, Row};
use super::form::{self, Input};
use super::layout::{self, Notice};
use super::{masking, wording};
use crate::api::common::services::Site;
use crate::model::{Country, Destination, Disclosure, Field, Message, Refusal};
use crate::shop::Review;

/// An error message, shown beside the form control that it concerns.
struct Problem {
    control: String,
    text: String,
}

#[derive(Template)]
#[template(path = "checkout_page/checkout.html")]
struct CheckoutPage<'a> {
    site: &'a Site,
    review: &'a Review,
    notice: Option<Notice>,
    is_waiting: bool,
    problems: Vec<Problem>,
    rows: Vec<Row>,
    totals: Vec<(String, String)>,
    contact: Vec<Input>,
    address: Vec<Input>,
    /// The form's billing address inputs. They are present only when nothing is shipped and the tax depends on the
    /// buyer's location.
    billing: Vec<Input>,
    /// The options of the country selector, as (code, name, is selected).
    countries: Vec<(&'a str, &'a str, bool)>,
}

/// Renders the checkout form. `faults` lists input errors as (form control name, message). It is `None` until the buyer
/// tries to pay or sends invalid input, and only after that are missing fields shown as errors.
pub(super) fn render(
    site: &Site,
    review: &Review,
    notice: Option<Notice>,
    faults: Option<Vec<(String, String)>>,
) -> Result<Response, Refusal> {
    let has_tried = faults.is_some();
    let mut problems: Vec<_> =
        faults.into_iter().flatten().map(|(control, text)| Problem { control, text }).collect();
    let rows = rows(review, &mut problems);
    let is_on_a_row = |message: &Message| {
        matches!(
            message.code.as_str(),
            "out_of_stock" | "item_unavailable" | "quantity_not_allowed" | Message::CONSUMER_NOTICE
        )
    };
    for message in review
        .priced
        .messages
        .iter()
        .filter(|message| !is_on_a_row(message) && (has_tried || message.code != "missing"))
    {
        let control = form::control_of(message).unwrap_or(if message.is_error { "items" } else { "code" });
        problems.push(Problem { control: control.into(), text: wording::problem(message) });
    }
    let page = CheckoutPage {
        totals: bill::totals(&review.priced),
        contact: form::contact_inputs(review),
        address: form::address_inputs(review),
        billing: if asks_for_billing(review) { form::billing_inputs(review) } else { Vec::new() },
        countries: countries(site, review),
        is_waiting: false,
        site,
        review,
        notice,
        problems,
        rows,
    };
    layout::render(site, &page)
}

/// Returns a display row for each line of the cart as the buyer edited it (`draft`), and adds any errors about those
/// lines to `problems`. Lines that were removed or are no longer sold have no price.
fn rows(Review { session, draft, priced }: &Review, problems: &mut Vec<Problem>) -> Vec<Row> {
    let mut sold = priced.lines.iter().enumerate().peekable();
    let rows =
        draft.lines.iter().enumerate().map(|(index, wanted)| {
            let id = &wanted.item.id.0;
            let control = format!("quantity_{index}");
            if let Some((at, line)) = sold.next_if(|(_, line)| wanted.quantity > 0 && line.item == *id) {
                let field = Field::line(at);
                let on_line = || priced.messages.iter().filter(|message| message.field == field);
                let notices = on_line().filter(|message| message.code == Message::CONSUMER_NOTICE);
                let notices = notices.map(|message| message.content.clone()).collect();
                let shortage = on_line().find(|message| message.code != Message::CONSUMER_NOTICE);
                problems.extend(shortage.map(|found| Problem {
                    control,
                    text: found.content.replacen(&quoted(id), &line.title, 1),
                }));
                return Row { quantity: wanted.quantity, notices, ..Row::of(line, priced) };
            }
            let former = session.priced.lines.iter().find(|line| line.item == *id);
            let title = former.map_or(id, |line| &line.title).clone();
            if wanted.quantity > 0 {
                problems.push(Problem {
                    control,
                    text: format!("{title} is no longer sold. Set its quantity to 0."),
                });
            }
            let amount = if wanted.quantity > 0 { "Unavailable" } else { "Removed" };
            Row {
                title,
                notices: Vec::new(),
                picture: former.and_then(|line| line.image.clone()),
                quantity: wanted.quantity,
                each: String::new(),
                list_price: None,
                amount: amount.into(),
            }
        });
    rows.collect()
}

fn asks_for_billing(Review { priced, .. }: &Review) -> bool {
    let is_needed =
        priced.tax_country.is_some() || priced.messages.iter().any(|message| message.field.is_billing());
    priced.options.is_none() && is_needed
}

/// Returns the options of the country selector, as (code, name, is selected): the countries that the shop serves, plus
/// the country already in the buyer's address so that the buyer can see it.
fn countries<'a>(site: &'a Site, review: &Review) -> Vec<(&'a str, &'a str, bool)> {
    let is_shipped = review.priced.options.is_some();
    let chosen = review.draft.taxed_at(is_shipped).0.and_then(Destination::country);
    let is_chosen = |code| chosen.as_ref().is_some_and(|chosen| chosen.as_str() == code);
    let ships_to = &site.form.load().ships_to;
    let is_served =
        |code| !is_shipped || ships_to.is_empty() || ships_to.iter().any(|served| served.as_str() == code);
    let mut listed: Vec<_> = Country::all()
        .filter(|(code, _)| is_served(*code) || is_chosen(*code))
        .map(|(code, name)| (code, name, is_chosen(code)))
        .collect();
    listed.sort_by_key(|(_, name, _)| *name);
    listed
}

impl CheckoutPage<'_> {
    fn problem(&self, control: impl AsRef<str>) -> Option<&str> {
        self.problems
            .iter()
            .find(|problem| problem.control == control.as_ref())
            .map(|problem| problem.text.as_str())
    }

    /// Returns what a visitor must type to reveal the buyer's masked personal details on the checkout page: "postal
    /// code", "email" or either. `None` if the checkout has neither, or no tries are left.
    fn unmasking_key(&self) -> Option<&'static str> {
        let session = &self.review.session;
        match (session.takes_guesses(), session.cart.has_street(), session.cart.has_email()) {
            (true, true, true) => Some("postal code or email"),
            (true, true, false) => Some("postal code"),
            (true, false, true) => Some("email"),
            _ => None,
        }
    }

    fn is_locked(&self, control: &str) -> bool {
        masking::is_locked(control, &self.review.session.cart, &self.review.draft)
    }

    fn action(&self) -> String {
        format!(
            "{}/shop/checkout/{}",
            self.site.seller.public_url.path(),
            self.review.session.checkout_page.reveal()
        )
    }

    /// Returns the discount code to show in the form: the applied code, or else the first one entered.
    fn code(&self) -> &str {
        let Review { draft, priced, .. } = self.review;
        priced
            .discount
            .as_ref()
            .and_then(|(code, _)| code.as_ref())
            .or(draft.codes.first().map(|code| &code.0))
            .map_or("", String::as_str)
    }

    /// Returns the shipping options, as (id, title, formatted price, is selected).
    fn options(&self) -> Vec<(&str, &str, String, bool)> {
        let priced = &self.review.priced;
        let options = priced.options.iter().flatten();
        options
            .map(|option| {
                (
                    option.id.as_str(),
                    option.title.as_str(),
                    if option.price == 0 {
                        "Free".into()
                    } else {
                        priced.amount_text(option.price.cast_signed())
                    },
                    priced.delivery.as_ref() == Some(option),
                )
            })
            .collect()
    }

    /// Returns the label of the pay button. The label shows an amount only once shipping and tax are known.
    fn button(&self) -> String {
        let priced = &self.review.priced;
        match priced.total() {
            _ if self.lacks_shipping() || self.lacks_tax() => "Continue".into(),
            0 => "Place order".into(),
            total => format!("Pay {}", priced.amount_text(total.cast_signed())),
        }
    }

    fn lacks_tax(&self) -> bool {
        self.review.priced.messages.iter().any(|message| message.field.is_billing())
    }

    fn lacks_shipping(&self) -> bool {
        self.review.priced.options.is_some() && self.review.priced.delivery.is_none()
    }
}
