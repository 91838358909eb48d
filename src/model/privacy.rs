//! Controls who may see a buyer's contact details. An agent and a person share one checkout, and by default neither
//! sees the details that only the other entered.

use serde::{Deserialize, Serialize};

use super::{Cart, Destination, Person, Text};

/// The buyer's contact details that the agent sent and the paying person left unchanged. After a person pays, these are
/// the only details that the agent may read back, unless the merchant has listed its platform in the configuration.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct SentDetails {
    buyer: Option<Person>,
    destination: Option<Destination>,
}

impl SentDetails {
    pub fn new(sent: &Cart, paid: &Cart) -> Self {
        let kept = |sent: &Option<Text>, paid: &Option<Text>| sent.clone().filter(|_| sent == paid);
        let buyer = sent.buyer.as_ref().zip(paid.buyer.as_ref()).map(|(sent, paid)| Person {
            email: kept(&sent.email, &paid.email),
            first_name: kept(&sent.first_name, &paid.first_name),
            last_name: kept(&sent.last_name, &paid.last_name),
            phone_number: kept(&sent.phone_number, &paid.phone_number),
        });
        let destination =
            sent.destination.as_ref().zip(paid.destination.as_ref()).map(|(sent, paid)| Destination {
                address_country: kept(&sent.address_country, &paid.address_country),
                address_locality: kept(&sent.address_locality, &paid.address_locality),
                address_region: kept(&sent.address_region, &paid.address_region),
                extended_address: kept(&sent.extended_address, &paid.extended_address),
                first_name: kept(&sent.first_name, &paid.first_name),
                id: paid.id.clone(),
                last_name: kept(&sent.last_name, &paid.last_name),
                phone_number: kept(&sent.phone_number, &paid.phone_number),
                postal_code: kept(&sent.postal_code, &paid.postal_code),
                street_address: kept(&sent.street_address, &paid.street_address),
            });
        Self { buyer, destination }
    }

    pub fn applied_to(&self, cart: &Cart) -> Cart {
        Cart {
            buyer: self.buyer.clone(),
            destination: self.destination.clone(),
            billing: None,
            ..cart.clone()
        }
    }
}

impl Cart {
    pub fn has_street(&self) -> bool {
        self.destination
            .iter()
            .any(|to| !Text::is_blank(&to.street_address) || !Text::is_blank(&to.extended_address))
    }

    pub fn has_email(&self) -> bool {
        self.buyer.iter().any(|buyer| !Text::is_blank(&buyer.email))
    }

    pub fn has_phone(&self) -> bool {
        let phones = self.buyer.iter().map(|buyer| &buyer.phone_number);
        !phones.chain(self.destination.iter().map(|to| &to.phone_number)).all(Text::is_blank)
    }

    pub fn has_details_to_mask(&self) -> bool {
        self.has_street() || self.has_email() || self.has_phone()
    }

    /// Whether `typed` matches the buyer's email or postal code, which lets a visitor to the checkout
    /// page see the buyer's masked details. The postal code counts only if there is a street address,
    /// because otherwise the page already shows it.
    pub fn is_unmasked_by(&self, typed: &str) -> bool {
        let plain = |text: &str| text.replace([' ', '-'], "").trim().to_lowercase();
        let postal_code =
            self.destination.as_ref().filter(|_| self.has_street()).and_then(|to| to.postal_code.as_ref());
        // Accept the first five digits of a ZIP+4 code, since people often do not know the last four.
        let postal_codes = postal_code.into_iter().flat_map(|Text(code)| {
            [Some(code.as_str()), code.split_once('-').map(|(zip, _)| zip).filter(|zip| zip.len() == 5)]
        });
        postal_codes
            .chain([self.email()])
            .flatten()
            .map(plain)
            .any(|key| !key.is_empty() && key == plain(typed))
    }
}
