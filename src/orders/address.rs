//! Correcting an order's delivery address.

use serde::{Deserialize, Serialize};

use crate::model::{Order, SentDetails, Session, Text};

/// The parts of a delivery address to change. A part that is left out stays, and an empty one is removed. The country
/// and the region cannot change, because the tax and the shipping were priced for them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AddressCorrection {
    pub first_name: Option<Text>,
    pub last_name: Option<Text>,
    pub street_address: Option<Text>,
    pub extended_address: Option<Text>,
    pub postal_code: Option<Text>,
    pub address_locality: Option<Text>,
    pub phone_number: Option<Text>,
}

impl AddressCorrection {
    /// Changes the address in `session`, which is a copy of the order's. Returns whether it differs from the old one.
    pub(super) fn apply(&self, order: &Order, session: &mut Session) -> Result<bool, String> {
        order.why_not_ship().map_or(Ok(()), Err)?;
        if !order.shipments().is_empty() {
            return Err("a parcel has been shipped to the old address".into());
        }
        let before = session.cart.clone();
        let to = session.cart.destination.as_mut().filter(|_| session.priced.is_shipped());
        let to = to.ok_or("it has no delivery address")?;
        // A parcel with no name of its own bears the buyer's, so a change to one half must keep the other.
        if let Some(buyer) =
            before.buyer.as_ref().filter(|_| self.first_name.is_some() != self.last_name.is_some())
            && Text::is_blank(&to.first_name)
            && Text::is_blank(&to.last_name)
        {
            (to.first_name, to.last_name) = (buyer.first_name.clone(), buyer.last_name.clone());
        }
        let parts = [
            (&self.first_name, &mut to.first_name, None),
            (&self.last_name, &mut to.last_name, None),
            (&self.street_address, &mut to.street_address, Some("street")),
            (&self.extended_address, &mut to.extended_address, None),
            (&self.postal_code, &mut to.postal_code, Some("postal code")),
            (&self.address_locality, &mut to.address_locality, Some("city")),
            (&self.phone_number, &mut to.phone_number, None),
        ];
        let mut is_changed = false;
        for (given, part, required) in parts {
            let Some(Text(given)) = given else { continue };
            let new = Some(Text(given.trim().into())).filter(|text| !text.0.is_empty());
            if let Some(name) = required.filter(|_| new.is_none() && !Text::is_blank(part)) {
                return Err(format!("the address needs a {name}"));
            }
            is_changed |= std::mem::replace(part, new.clone()) != new;
        }
        if let (Some(country), Some(Text(code)), true) =
            (to.country(), &to.postal_code, self.postal_code.is_some())
        {
            let region = to.address_region.as_ref().map_or("", |region| &region.0);
            if !country.could_have_postal_code(code) {
                return Err(format!("no postal code in {} has that form", country.as_str()));
            } else if country.postal_code_contradicts(region, code) {
                return Err(format!("that postal code is not in {region}, for which the order was priced"));
            }
        }
        // An agent that the merchant does not list is shown only what it sent itself.
        let sent = session.sent_details.as_ref().map_or(before.clone(), |sent| sent.applied_to(&before));
        session.sent_details = Some(SentDetails::new(&sent, &session.cart));
        Ok(is_changed)
    }
}
