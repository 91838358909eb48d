//! Parcels, and the units of an order's lines that an action is about.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Shipment {
    pub occurred_at: Timestamp,
    #[serde(flatten)]
    pub tracking: Tracking,
    /// The units in the parcel. Empty if it holds the whole order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<LineUnits>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivered_at: Option<Timestamp>,
    /// Each tracking that it has had before, with the time at which that was corrected.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub corrected: Vec<(Tracking, Timestamp)>,
    /// Its id in the merchant's own system, if it was shipped from there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tracking {
    pub carrier: Option<String>,
    pub tracking_number: Option<String>,
    pub tracking_url: Option<Url>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LineUnits {
    pub id: String,
    pub quantity: u32,
}

/// Units that a person asks for.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WantedUnits {
    /// A line's id, or its item's.
    pub id: String,
    /// `None` is all that the line has left.
    pub quantity: Option<u32>,
}

impl Tracking {
    /// What is left out stays. The link goes when the number changes, unless a new link comes with it.
    pub fn correct(&mut self, with: &Self) {
        let has_new_number = with.tracking_number.is_some() && with.tracking_number != self.tracking_number;
        let Self { carrier, tracking_number, tracking_url } = std::mem::take(self);
        // A form sends the old link back beside a new number. That link is stale if it names the old number.
        let names_old_number =
            |url: &Url| tracking_number.as_ref().is_some_and(|old| url.as_str().contains(old));
        let tracking_url = match &with.tracking_url {
            Some(url) if has_new_number && tracking_url.as_ref() == Some(url) && names_old_number(url) => {
                None
            }
            Some(url) => Some(url.clone()),
            None => tracking_url.filter(|_| !has_new_number),
        };
        *self = Self {
            carrier: with.carrier.clone().or(carrier),
            tracking_number: with.tracking_number.clone().or(tracking_number),
            tracking_url,
        };
    }
}

impl Shipment {
    /// Parcels are never removed, so a position names one for good.
    pub fn id_at(index: usize) -> String {
        format!("shipment_{}", index + 1)
    }

    /// Only a web address is fit to be a link.
    pub fn tracking_link(&self) -> Option<&Url> {
        self.tracking.tracking_url.as_ref().filter(|url| matches!(url.scheme(), "https" | "http"))
    }
}
