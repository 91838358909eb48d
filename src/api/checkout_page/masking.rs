//! Masks the buyer's personal details in the checkout form. A visitor must unmask them to see or edit them.

use crate::model::Cart;

const ADDRESS: [&str; 6] = [
    "street_address",
    "extended_address",
    "postal_code",
    "address_locality",
    "address_region",
    "address_country",
];

/// Whether a checkout form control is read-only because it holds a masked personal detail. `given` is the cart as the
/// buyer's agent supplied it, and `draft` is the cart with the visitor's edits.
pub(super) fn is_locked(control: &str, given: &Cart, draft: &Cart) -> bool {
    draft.disclosure.is_masked()
        && match control {
            "email" => given.has_email(),
            "phone_number" | "recipient_phone" => given.has_phone(),
            _ => given.has_street() && (ADDRESS.contains(&control) || control.starts_with("billing_")),
        }
}

/// Masks a personal detail, such as an email address, leaving enough for its owner to recognize it. Hidden text is
/// always replaced by three dots, to hide its length too.
pub(super) fn mask(control: &str, value: &str) -> String {
    let first =
        |text: &str| text.chars().take(usize::from(text.chars().count() > 3)).collect::<String>() + "•••";
    match (control, value.trim()) {
        (_, "") => "Not given".into(),
        ("address_region" | "billing_region", value) => value.into(),
        ("email", value) => {
            value.split_once('@').map_or(first(value), |(name, host)| first(name) + "@" + &first(host))
        }
        ("street_address" | "address_locality", value) => first(value),
        _ => "•••".into(),
    }
}
