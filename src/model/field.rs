//! JSONPaths that say which part of a checkout a message is about.

use serde::{Deserialize, Serialize};

/// The part of a checkout that an error or warning is about. It is stored and sent as that part's JSONPath.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Field(std::borrow::Cow<'static, str>);

impl Field {
    pub const LINES: Self = Self::fixed("$.line_items");
    pub const TOTALS: Self = Self::fixed("$.totals");
    pub const SHIPPING: Self = Self::fixed("$.fulfillment");
    pub const SHIPPING_OPTION: Self = Self::fixed("$.fulfillment.methods[0].groups[0].selected_option_id");
    pub const DESTINATION: Self = Self::fixed("$.fulfillment.methods[0].selected_destination_id");
    pub const EMAIL: Self = Self::fixed("$.buyer.email");
    pub const NAME: Self = Self::fixed("$.buyer.first_name");
    pub const CONSENT: Self = Self::fixed("$.buyer.consent");
    pub const INSTRUMENTS: Self = Self::fixed("$.payment.instruments");

    const fn fixed(path: &'static str) -> Self {
        Self(std::borrow::Cow::Borrowed(path))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_shipping(&self) -> bool {
        self.0.starts_with("$.fulfillment")
    }

    /// Whether the field is about the recipient (shipping, billing address, email, name or consent), and not about the goods.
    pub fn is_delivery(&self) -> bool {
        self.is_shipping() || self.is_billing() || [Self::EMAIL, Self::NAME, Self::CONSENT].contains(self)
    }

    pub fn is_billing(&self) -> bool {
        self.0.contains(".billing_address")
    }

    pub fn is_discount_code(&self) -> bool {
        self.0.starts_with("$.discounts")
    }

    pub fn billing(part: &str) -> Self {
        Self(format!("$.payment.instruments[0].billing_address.{part}").into())
    }

    pub fn line(index: usize) -> Self {
        Self(format!("$.line_items[{index}]").into())
    }

    pub fn line_index(&self) -> Option<usize> {
        self.0.strip_prefix("$.line_items[")?.strip_suffix(']')?.parse().ok()
    }

    pub fn discount_code(index: usize) -> Self {
        Self(format!("$.discounts.codes[{index}]").into())
    }

    pub fn address(part: &str) -> Self {
        Self(format!("$.fulfillment.methods[0].destinations[0].{part}").into())
    }
}
