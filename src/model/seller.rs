//! The seller's identity, as it appears in signed quotes and receipts.

use counterfoil_verify::id::DocumentHash;
use counterfoil_verify::money::Currency;
use serde::{Deserialize, Serialize};

use crate::util::base_url::BaseUrl;

/// The seller's identity and basic settings, as used in quotes and receipts.
pub(crate) struct Seller {
    pub id: String,
    pub name: String,
    pub currency: Currency,
    pub timezone: jiff::tz::TimeZone,
    pub public_url: BaseUrl,
    pub trust_domain: String,
    pub agent_card_hash: DocumentHash,
    /// For how long after a sale its files can be downloaded.
    pub download_days: std::num::NonZeroU16,
}

/// The identity that signed a quote or a sale. It is stored with the sale, so that the reply stays the same after the
/// seller changes its keys or name.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Attribution {
    pub merchant_id: String,
    pub public_url: BaseUrl,
    pub agent_card_hash: DocumentHash,
    pub spiffe_id: String,
}

/// The `merchant` object in a signed checkout.
#[derive(Serialize)]
pub(crate) struct MerchantName<'a> {
    id: &'a str,
    name: &'a str,
    website: &'a BaseUrl,
}

impl Attribution {
    pub fn kid(&self) -> &str {
        self.spiffe_id.rsplit('/').next().unwrap_or_default()
    }
}

impl Seller {
    pub fn as_merchant(&self) -> MerchantName<'_> {
        MerchantName { id: &self.id, name: &self.name, website: &self.public_url }
    }

    /// Returns `[public URL, merchant id]`, the two audience values by which a buyer's signed authorization (mandate)
    /// may address this seller.
    pub fn audiences(&self) -> [&str; 2] {
        [self.public_url.as_str(), &self.id]
    }

    pub fn attribution(&self, spiffe_id: &str) -> Attribution {
        Attribution {
            merchant_id: self.id.clone(),
            public_url: self.public_url.clone(),
            agent_card_hash: self.agent_card_hash,
            spiffe_id: spiffe_id.into(),
        }
    }
}

impl Seller {
    /// Formats a timestamp in the merchant's time zone, using a `strftime` format.
    pub fn local(&self, at: &jiff::Timestamp, format: &str) -> String {
        at.to_zoned_datetime(self.timezone.clone()).strftime(format).to_string()
    }
}
