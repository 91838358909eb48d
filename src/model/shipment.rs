//! Shipments, their tracking details, and the quantities of order lines that a shipment or refund covers.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Shipment {
    pub occurred_at: Timestamp,
    #[serde(flatten)]
    pub tracking: Tracking,
    /// The units in the parcel. Empty if it contains the whole order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<LineUnits>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivered_at: Option<Timestamp>,
    /// The parcel's previous tracking details, each with the time when it was replaced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub corrected: Vec<(Tracking, Timestamp)>,
    /// The parcel's id in the merchant's own system, if it was shipped from there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
}

/// A parcel that was recorded by mistake. It is kept, because its id is never given to another parcel.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct UndoneParcel {
    pub number: usize,
    pub undone_at: Timestamp,
    pub shipment: Shipment,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tracking {
    pub carrier: Option<String>,
    pub tracking_number: Option<String>,
    pub tracking_url: Option<Url>,
}

/// A quantity of one order line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LineUnits {
    pub id: String,
    pub quantity: u32,
}

/// A quantity of an order line that an operator asks to ship or refund.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WantedUnits {
    /// The id of an order line, or of the item on that line.
    pub id: String,
    /// The number of units. `None` means all that remain on the line.
    pub quantity: Option<u32>,
}

impl Tracking {
    /// Updates the tracking details with the fields that are set in `with`. If the tracking number changes, a link
    /// that ends in the old number gets the new one, and any other old link is removed.
    pub fn correct(&mut self, with: &Self) {
        let has_new_number = with.tracking_number.is_some() && with.tracking_number != self.tracking_number;
        let Self { carrier, tracking_number, tracking_url } = std::mem::take(self);
        // An edit form resubmits the old link with the new number. That link is stale if it contains the old number.
        let names_old_number =
            |url: &Url| tracking_number.as_ref().is_some_and(|old| url.as_str().contains(old));
        let renumbered = |url: &Url| {
            let (old, new) = tracking_number.as_ref().zip(with.tracking_number.as_ref())?;
            let start = url.as_str().strip_suffix(old).filter(|start| start.ends_with(['=', '/']))?;
            format!("{start}{}", url::form_urlencoded::byte_serialize(new.as_bytes()).collect::<String>())
                .parse()
                .ok()
        };
        let tracking_url = match &with.tracking_url {
            Some(url) if has_new_number && tracking_url.as_ref() == Some(url) && names_old_number(url) => {
                renumbered(url)
            }
            Some(url) => Some(url.clone()),
            None if has_new_number => tracking_url.as_ref().and_then(renumbered),
            None => tracking_url,
        };
        *self = Self {
            carrier: with.carrier.clone().or(carrier),
            tracking_number: with.tracking_number.clone().or(tracking_number),
            tracking_url,
        };
    }
}

impl Shipment {
    /// Returns the id of an order's parcel with this number, which counts from 1.
    pub fn id(number: usize) -> String {
        format!("shipment_{number}")
    }

    /// Returns the tracking URL if it is http or https, and therefore safe to show as a link.
    pub fn tracking_link(&self) -> Option<&Url> {
        self.tracking.tracking_url.as_ref().filter(|url| matches!(url.scheme(), "https" | "http"))
    }
}
