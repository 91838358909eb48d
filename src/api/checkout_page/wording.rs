//! Error and status messages worded for a human buyer. The messages for agents name error codes and JSON fields, which
//! a person never sees.

use super::layout::Notice;
use crate::model::{CancelReason, Code, Field, Message, Refusal, Released};

pub(super) fn problem(message: &Message) -> String {
    let is = |part| [Field::address(part), Field::billing(part)].contains(&message.field);
    let ours = match message.code.as_str() {
        _ if message.field == Field::EMAIL => "Enter your email address, such as name@example.com.",
        _ if message.field == Field::SHIPPING_OPTION => "Choose a shipping option.",
        "address_undeliverable" if message.field == Field::LINES => {
            "We cannot sell these goods yet. Please contact us."
        }
        "address_undeliverable" if message.field.is_billing() => {
            "We cannot sell these goods to buyers there."
        }
        "address_undeliverable" if is("address_region") || is("postal_code") => {
            "We do not ship these goods there."
        }
        "address_undeliverable" => "We do not ship to that country. Choose another.",
        "invalid" if is("address_region") => {
            "Check the state or province, and that the postal code is in it."
        }
        "empty" => "Keep at least one item.",
        _ if is("address_country") || [Field::SHIPPING, Field::DESTINATION].contains(&message.field) => {
            "Choose a country."
        }
        _ if is("address_region") => "Enter the state or province, by its name or its code.",
        _ if is("first_name") => "Enter a name for the parcel.",
        "missing" if is("postal_code") => "Enter the postal code.",
        "invalid" if is("postal_code") => "Check the postal code. It does not fit that country.",
        "missing" if is("address_locality") => "Enter the town or city.",
        "missing" if is("street_address") => "Enter the street and number.",
        "invalid" if message.field == Field::LINES && message.content.contains("total") => {
            "The total is too large to pay. Lower a quantity."
        }
        _ => &message.content,
    };
    ours.into()
}

/// Returns the notice that tells the buyer why their payment on the processor's hosted page was canceled, and what
/// happened to any hold on their card. `released` is `None` until the processor has been told to release the hold.
pub(super) fn called_off(why: CancelReason, released: Option<&Released>) -> Notice {
    let (heading, cause) = match why {
        CancelReason::Replaced => {
            ("That payment page was replaced", "A newer one was opened for this checkout.")
        }
        CancelReason::Changed => ("Your order changed before it was paid", "Look it over again."),
        CancelReason::SoldOut => ("Something sold out while you were paying", "We are sorry."),
        CancelReason::Expired => ("Your payment came too late", "The checkout had expired, or was canceled."),
        CancelReason::PageEnded => ("That payment page has expired", "You can start again."),
        CancelReason::AlreadyPaid => ("This order was paid already", "Another payment got there first."),
        CancelReason::Declined => ("Your payment was declined", "You can try again, or use another card."),
        CancelReason::TotalNotPayable => (
            "This total cannot be paid by card",
            "It is too small or too large. Change your order, and try again.",
        ),
        CancelReason::RailUnavailable => {
            ("We cannot take payments right now", "Please try again in a few minutes.")
        }
    };
    let money = match released {
        Some(Released::Nothing) => "Nothing was charged for that try.",
        Some(Released::Canceled(_)) => {
            "We have canceled the hold on your card, and nothing was charged for that try."
        }
        Some(Released::CapturedElsewhere(_)) => {
            "If your card shows a charge and no refund, please contact us."
        }
        None => "Any hold on your card is being canceled.",
    };
    Notice::new(heading, format!("{cause} {money}"))
}

/// Returns the notice to show above the checkout form when the payment processor's hosted page could not be opened.
/// `None` if the error (`refusal`) should get a full error page instead.
pub(super) fn not_opened(refusal: &Refusal) -> Option<Notice> {
    Some(match refusal.code {
        Code::RateLimited => {
            Notice::new("Too many tries", "Nothing was charged. Wait a while, and then try again.")
        }
        Code::RailUnavailable => called_off(CancelReason::RailUnavailable, Some(&Released::Nothing)),
        Code::CheckoutInProgress => {
            Notice::new("An earlier payment is still being handled", "Wait a moment, and then try again.")
        }
        Code::PriceChanged | Code::CheckoutClosed => changed_by_agent(),
        _ => return None,
    })
}

pub(super) fn changed_by_agent() -> Notice {
    Notice::new("Your agent has changed this order", "Look over the items and the details before you pay.")
}

pub(super) fn wrong_guess(may_try_again: bool) -> Notice {
    let text = match may_try_again {
        true => "Try again, pay with the details as they are, or enter other details.",
        false => "There are no tries left. You can pay with the details as they are, or enter other details.",
    };
    Notice::new("That is not this order's postal code or email", text)
}
