//! Words for the changes to a checkout, and for payments that were called off.

use counterfoil_verify::money::Currency;

use super::layout::Notice;
use crate::locale::Words;
use crate::model::{CancelReason, Released};
use crate::shop::Change;

pub(super) fn change(t: &Words, change: &Change, currency: Currency) -> String {
    let amount = |minor| t.amount(minor, currency);
    let or_none = |text: Option<String>| {
        text.filter(|text| !text.is_empty()).unwrap_or_else(|| t.say("change-none").into())
    };
    let (phrase, [old, new]) = match change.clone() {
        Change::Added(item, units) => return t.say("change-added").with("item", item).counting(units).into(),
        Change::Removed(item, units) => {
            return t.say("change-removed").with("item", item).counting(units).into();
        }
        Change::Delayed(item) => return t.say("change-delayed").with("item", item).into(),
        Change::DetailsKept => return t.say("change-details-kept").into(),
        Change::Details([old, new]) if old == new => return t.say("change-details-masked").into(),
        Change::Item(titles) => (t.say("change-item"), titles),
        Change::Quantity(item, units) => {
            (t.say("change-quantity").with("item", item), units.map(|units| units.to_string()))
        }
        Change::Price(item, prices) => (t.say("change-price").with("item", item), prices.map(amount)),
        Change::Shipping(options) => {
            let name = |(title, price)| format!("{title} ({})", amount(price));
            (t.say("change-shipping"), options.map(|option| or_none(option.map(name))))
        }
        Change::Code(codes) => (t.say("change-code"), codes.map(or_none)),
        Change::Discount(sums) => (t.say("change-discount"), sums.map(amount)),
        Change::Tax(sums) => (t.say("change-tax"), sums.map(amount)),
        Change::Total(sums) => (t.say("change-total"), sums.map(amount)),
        Change::Details(details) => (t.say("change-details"), details.map(|line| or_none(Some(line)))),
    };
    phrase.with("old", old).with("new", new).into()
}

/// Returns the notice that tells the buyer why their payment on the processor's hosted page was canceled, and what
/// happened to any hold on their card. `released` is `None` until the processor has been told to release the hold.
pub(super) fn called_off(t: &Words, why: CancelReason, released: Option<&Released>) -> Notice {
    let cause = match why {
        CancelReason::Replaced => "pay-replaced",
        CancelReason::Changed => "pay-changed",
        CancelReason::SoldOut => "pay-sold-out",
        CancelReason::Expired => "pay-late",
        CancelReason::PageEnded => "pay-page-ended",
        CancelReason::AlreadyPaid => "pay-already",
        CancelReason::Declined => "pay-declined",
        CancelReason::TotalNotPayable => "pay-not-payable",
        CancelReason::RailUnavailable => "pay-unavailable",
    };
    Notice::of(t, cause).and(t.say(match released {
        Some(Released::Nothing) => "hold-none",
        Some(Released::Canceled(_)) => "hold-canceled",
        Some(Released::CapturedElsewhere(_)) => "hold-captured",
        None => "hold-canceling",
    }))
}
