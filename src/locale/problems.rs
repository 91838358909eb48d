//! Words a checkout's errors and warnings for a person. The English text for agents names JSON fields instead.

use super::Words;
use crate::model::{Field, Message, Particular, PricedCart};

impl Words {
    pub fn problem(&self, message: &Message, priced: &PricedCart) -> String {
        let title = || {
            let line = message.field.line_index().and_then(|index| priced.lines.get(index));
            line.map_or("", |line| &line.title)
        };
        match &message.particular {
            _ if message.code == Message::CONSUMER_NOTICE => return message.content.clone(),
            Some(Particular::Left(0)) => self.say("problem-sold-out").with("item", title()),
            Some(Particular::Left(left)) => {
                self.say("problem-few-left").with("item", title()).counting(*left)
            }
            Some(Particular::AtLeast(units)) => {
                self.say("problem-too-few").with("item", title()).counting(*units)
            }
            Some(Particular::AtMost(units)) => {
                self.say("problem-too-many").with("item", title()).counting(*units)
            }
            Some(Particular::MinimumSpend(minor)) => {
                self.say("code-minimum").with("amount", self.amount(*minor, priced.currency))
            }
            Some(Particular::NotSold(item)) => self.say("problem-not-sold").with("item", item),
            Some(Particular::NeedsVariant(item)) => self.say("problem-variant").with("item", item),
            Some(Particular::SeparateCheckouts) => self.say("problem-separate"),
            Some(Particular::OwnSiteOnly) => self.say("problem-own-site"),
            Some(Particular::PickupNeeded) => self.say("problem-pickup"),
            Some(Particular::UnshippableGoods) => self.say("problem-unshippable"),
            None => self.say(general(message)),
        }
        .into()
    }
}

fn general(Message { code, field, .. }: &Message) -> &'static str {
    let is = |part| [Field::address(part), Field::billing(part)].contains(field);
    match code.as_str() {
        _ if *field == Field::EMAIL => "problem-email",
        _ if *field == Field::SHIPPING_OPTION => "problem-option",
        _ if *field == Field::CONSENT => "problem-consent",
        "discount_code_invalid" => "code-invalid",
        "discount_code_expired" => "code-expired",
        "discount_code_user_ineligible" => "code-used",
        "discount_code_already_applied" | "discount_code_combination_disallowed" => "code-only-one",
        code if code.starts_with("discount_code_") => "code-not-applicable",
        "address_undeliverable" if *field == Field::LINES => "problem-cannot-sell",
        "address_undeliverable" if field.is_billing() => "problem-not-sold-there",
        "address_undeliverable" => "problem-not-shipped-there",
        "empty" => "problem-empty",
        "out_of_stock" | "item_unavailable" => "problem-short",
        "invalid" if is("address_region") => "problem-region-invalid",
        "invalid" if is("postal_code") => "problem-postal-code-invalid",
        _ if is("address_region") => "problem-region",
        _ if is("postal_code") => "problem-postal-code",
        _ if is("address_locality") => "problem-city",
        _ if is("street_address") => "problem-street",
        _ if is("first_name") || *field == Field::NAME => "problem-name",
        _ if field.is_delivery() => "problem-country",
        _ => "problem-total",
    }
}
