//! The JSON types of WooCommerce's responses, with only the fields that Counterfoil reads.

use counterfoil_verify::money::{Currency, Money};
use jiff::Timestamp;
use jiff::civil::DateTime;
use rust_decimal::{Decimal, RoundingStrategy};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::products::html;

/// The body of an error response.
#[derive(Debug, Deserialize)]
pub(super) struct Complaint {
    pub code: String,
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub data: Value,
}

impl Complaint {
    /// Whether WordPress itself rejects the user's name or application password.
    pub fn is_about_the_login(&self) -> bool {
        matches!(self.code.as_str(), "invalid_username" | "invalid_email" | "incorrect_password")
    }
}

/// A number that PHP sends with or without quotes. Anything else, such as `""` or `null`, is `None`.
#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Number(#[serde(serialize_with = "as_text")] pub Option<Decimal>);

fn as_text<S: serde::Serializer>(number: &Option<Decimal>, out: S) -> Result<S::Ok, S::Error> {
    number.map(|number| number.to_string()).serialize(out)
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        Value::deserialize(source).map(|value| Self::of(&value))
    }
}

impl Number {
    pub fn of(value: &Value) -> Self {
        Self(value.as_str().map_or_else(|| value.to_string().parse(), str::parse).ok())
    }

    /// Reads major units, rounding halves up. `None` if the amount is missing, negative or too large.
    pub fn money(self, currency: Currency) -> Option<Money> {
        let major = self.0.filter(|major| *major >= Decimal::ZERO)?;
        let rounded =
            major.round_dp_with_strategy(currency.exponent(), RoundingStrategy::MidpointAwayFromZero);
        Money::floor_of_major(rounded, currency).ok()
    }

    /// Returns the whole part, or 0 if it is missing or negative.
    pub fn count(self) -> u64 {
        self.0.and_then(|number| number.trunc().try_into().ok()).unwrap_or(0)
    }
}

/// A product or a variation.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Product {
    pub id: u64,
    pub parent_id: u64,
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub catalog_visibility: String,
    #[serde(rename = "post_password", deserialize_with = "is_set", skip_serializing)]
    pub has_password: bool,
    pub name: String,
    pub description: String,
    pub short_description: String,
    pub permalink: String,
    pub global_unique_id: Option<String>,
    pub price: Number,
    pub regular_price: Number,
    #[serde(rename = "virtual")]
    pub is_virtual: bool,
    pub sold_individually: bool,
    /// `true`, `false`, or `"parent"` for a variation that shares its product's stock.
    pub manage_stock: Value,
    pub stock_quantity: Number,
    pub stock_status: String,
    pub backorders_allowed: bool,
    pub categories: Vec<Named>,
    pub tags: Vec<Named>,
    pub brands: Vec<Named>,
    pub images: Vec<Image>,
    pub image: Option<Image>,
    pub attributes: Vec<Attribute>,
}

impl Product {
    pub const FIELDS: &str = "id,parent_id,type,status,catalog_visibility,post_password,name,description,short_description,\
        permalink,global_unique_id,price,regular_price,virtual,sold_individually,manage_stock,stock_quantity,stock_status,\
        backorders_allowed,categories,tags,brands,images,image,attributes";
}

fn is_set<'de, D: Deserializer<'de>>(source: D) -> Result<bool, D::Error> {
    Ok(Option::<String>::deserialize(source)?.is_some_and(|text| !text.is_empty()))
}

#[derive(Serialize, Deserialize)]
pub(super) struct Named {
    pub name: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Term {
    pub name: String,
    pub slug: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Image {
    pub src: String,
}

/// A product's attribute with its `options`, or a variation's with its one `option`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Attribute {
    /// Zero unless the attribute is global, with terms that have slugs.
    pub id: u64,
    pub name: String,
    pub variation: bool,
    pub options: Vec<String>,
    pub option: String,
}

/// A cart of the Store API. Its amounts are net, and in units of the shop's last decimal.
#[derive(Deserialize)]
pub(super) struct Cart {
    pub items: Vec<CartItem>,
    pub coupons: Vec<Coupon>,
    pub totals: CartTotals,
    pub needs_shipping: bool,
    #[serde(rename = "shipping_rates")]
    pub packages: Vec<Package>,
    /// What would stop the shop's own checkout, such as a minimum order.
    pub errors: Vec<Complaint>,
}

#[derive(Deserialize)]
pub(super) struct CartItem {
    pub id: u64,
    pub quantity: Number,
    pub totals: ItemTotals,
}

/// A subtotal is before coupons, and a total is after them.
#[derive(Deserialize)]
pub(super) struct ItemTotals {
    pub line_subtotal: Number,
    pub line_subtotal_tax: Number,
    pub line_total: Number,
    pub line_total_tax: Number,
}

#[derive(Deserialize)]
pub(super) struct Coupon {
    pub code: String,
    pub totals: CouponTotals,
}

#[derive(Deserialize)]
pub(super) struct CouponTotals {
    pub total_discount: Number,
    pub total_discount_tax: Number,
}

#[derive(Deserialize)]
pub(super) struct CartTotals {
    pub currency_code: String,
    pub currency_minor_unit: u32,
    pub total_price: Number,
    pub total_tax: Number,
    pub total_fees: Number,
    pub total_shipping: Number,
    pub total_shipping_tax: Number,
    pub tax_lines: Vec<TaxLine>,
}

#[derive(Deserialize)]
pub(super) struct TaxLine {
    /// Such as `19%`.
    pub rate: String,
}

#[derive(Deserialize)]
pub(super) struct Package {
    pub package_id: Value,
    #[serde(rename = "shipping_rates")]
    pub rates: Vec<Rate>,
}

#[derive(Deserialize)]
pub(super) struct Rate {
    pub rate_id: String,
    pub method_id: String,
    pub name: String,
    pub price: Number,
    pub taxes: Number,
    pub selected: bool,
    #[serde(default)]
    pub meta_data: Metadata,
}

impl Rate {
    pub fn is_pickup(&self) -> bool {
        matches!(self.method_id.as_str(), "local_pickup" | "pickup_location" | "legacy_local_pickup")
    }
}

#[derive(Default, Deserialize)]
pub(super) struct Metadata(Vec<Entry>);

#[derive(Deserialize)]
struct Entry {
    key: String,
    value: Value,
}

impl Metadata {
    pub fn value(&self, key: &str) -> Option<&Value> {
        self.0.iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.value(key)?.as_str().map(str::trim).filter(|text| !text.is_empty() && !text.contains('\0'))
    }
}

#[derive(Deserialize)]
pub(super) struct Order {
    pub id: u64,
    pub number: Value,
    pub status: String,
    pub currency: String,
    pub total: Number,
    pub date_paid_gmt: Option<DateTime>,
    /// It stays set when a completed order is refunded.
    pub date_completed_gmt: Option<DateTime>,
    date_modified_gmt: DateTime,
    pub meta_data: Metadata,
    pub line_items: Vec<OrderLine>,
    pub refunds: Vec<RefundSummary>,
}

impl Order {
    pub const FIELDS: &str = "id,number,status,currency,total,date_paid_gmt,date_completed_gmt,date_modified_gmt,meta_data,line_items,refunds";

    pub fn changed_at(&self) -> Timestamp {
        jiff::tz::Offset::UTC.to_timestamp(self.date_modified_gmt).unwrap_or_default()
    }
}

#[derive(Deserialize)]
pub(super) struct OrderLine {
    pub id: u64,
    pub product_id: u64,
    pub variation_id: u64,
    /// Negative in a refund.
    pub quantity: Number,
    pub meta_data: Metadata,
}

#[derive(Deserialize)]
pub(super) struct RefundSummary {
    /// Negative.
    pub total: Number,
}

#[derive(Deserialize)]
pub(super) struct Refund {
    pub line_items: Vec<OrderLine>,
}

#[derive(Deserialize)]
pub(super) struct Fulfillment {
    pub id: u64,
    /// `true` or `"1"` once the parcel has left.
    pub is_fulfilled: Value,
    #[serde(default)]
    pub date_deleted: Option<String>,
    pub meta_data: Metadata,
}

/// Returns a name or a message of WooCommerce's, which is HTML, as one line of text.
pub(super) fn label(text: &str) -> String {
    html::one_line(&html::plain(text))
}
