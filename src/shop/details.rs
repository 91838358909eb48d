//! Checking a checkout's email address, recipient and postal address for faults that would prevent delivery.

use crate::config::Detail;
use crate::model::{Cart, Destination, Field, Message, PricedCart, Text};
use crate::util::email_address::is_address;

/// The settings for validating a buyer's email address, name and postal address.
pub(crate) struct DetailRules {
    /// The buyer details, such as an email address, that the merchant requires. A missing or invalid detail is an error
    /// if it is listed here, and otherwise only a warning.
    pub required: Vec<Detail>,
    pub sends_mail: bool,
}

impl DetailRules {
    /// Adds a message to `priced` for each missing or invalid buyer detail. Messages never quote the buyer's values,
    /// because they are kept after personal data is erased.
    pub(super) fn check(&self, cart: &Cart, priced: &mut PricedCart) {
        let ships = priced.options.is_some();
        let is_collected = priced.is_collected();
        if !(ships || is_collected)
            && self.required.contains(&Detail::Address)
            && priced.first_error().is_none()
            && priced.lines.iter().any(|line| !line.is_virtual)
        {
            let why = "These goods need shipping, and the shop has not set up a way to ship them.";
            priced.messages.push(Message::error("address_undeliverable", Field::LINES, why));
        }
        priced.messages.extend(mismatch(cart.taxed_at(ships)).filter(|_| !is_collected));
        let to = cart.destination.as_ref().filter(|_| ships);
        let wants_email = ships || is_collected || self.sends_mail || self.required.contains(&Detail::Email);
        let faults = [
            (Detail::Email, email_fault(cart, wants_email)),
            (Detail::Recipient, to.and_then(|to| recipient_fault(cart, to))),
            (Detail::Recipient, collector_fault(cart).filter(|_| is_collected)),
            (Detail::Address, to.and_then(region_fault)),
            (Detail::Address, to.and_then(postal_code_fault)),
        ];
        for (detail, fault) in faults {
            let is_news = |fault: &Message| priced.messages.iter().all(|said| said.field != fault.field);
            let fault = fault
                .filter(is_news)
                .map(|fault| Message { is_error: self.required.contains(&detail), ..fault });
            priced.messages.extend(fault);
        }
    }
}

pub(super) fn email_fault(cart: &Cart, is_wanted: bool) -> Option<Message> {
    let (code, why) = match cart.email().map(str::trim) {
        None if is_wanted => ("missing", "The order's confirmation needs the buyer's email address."),
        Some(email) if !is_address(email) => {
            ("invalid", "No mail can reach that address. Write it as name@example.com.")
        }
        _ => return None,
    };
    Some(Message::error(code, Field::EMAIL, why))
}

/// Returns an error message if an address's postal code is not in its region. They must agree because tax follows the
/// region, while the parcel follows the postal code.
fn mismatch((to, field): (Option<&Destination>, fn(&str) -> Field)) -> Option<Message> {
    let country = to?.country()?;
    let region = to?.address_region.as_ref()?;
    let postal_code = to?.postal_code.as_ref()?;
    let why = "The postal_code is not in that state or province. Correct one of them.";
    country
        .postal_code_contradicts(&region.0, &postal_code.0)
        .then(|| Message::error("invalid", field("address_region"), why))
}

fn recipient_fault(cart: &Cart, to: &Destination) -> Option<Message> {
    let buyers = cart.buyer.iter().flat_map(|buyer| [&buyer.first_name, &buyer.last_name]);
    let why = "The parcel needs a name: give first_name and last_name, for the destination or the buyer.";
    let is_nameless = buyers.chain([&to.first_name, &to.last_name]).all(Text::is_blank);
    is_nameless.then(|| Message::error("missing", Field::address("first_name"), why))
}

fn collector_fault(cart: &Cart) -> Option<Message> {
    let why = "A pickup needs the buyer's first_name and last_name.";
    cart.recipient().is_empty().then(|| Message::error("missing", Field::NAME, why))
}

fn region_fault(to: &Destination) -> Option<Message> {
    let country = to.country().filter(|country| country.needs_region())?;
    let code = match &to.address_region {
        region if Text::is_blank(region) => "missing",
        Some(Text(region)) if country.writes_region_as_code() && country.region(region).is_none() => {
            "invalid"
        }
        _ => return None,
    };
    let why =
        format!("An address in {} needs one of its states or provinces as address_region.", country.as_str());
    Some(Message::error(code, Field::address("address_region"), why))
}

fn postal_code_fault(to: &Destination) -> Option<Message> {
    let country = to.country().filter(|country| country.needs_postal_code())?;
    let (code, why) = match &to.postal_code {
        given if Text::is_blank(given) => ("missing", "An address needs a postal_code"),
        Some(Text(given)) if !country.could_have_postal_code(given) => {
            ("invalid", "No postal_code has that form")
        }
        _ => return None,
    };
    Some(Message::error(code, Field::address("postal_code"), format!("{why} in {}.", country.as_str())))
}
