//! The JSON types of Medusa's API responses, with only the fields that Counterfoil reads.

use counterfoil_verify::money::{Currency, Money};
use jiff::Timestamp;
use rust_decimal::prelude::ToPrimitive as _;
use rust_decimal::{Decimal, RoundingStrategy};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Destination, Text};

/// An amount of money in major units, which Medusa does not round.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Amount(pub f64);

impl Amount {
    pub fn of(money: Money) -> Self {
        Self(money.major().to_f64().unwrap_or_default())
    }

    /// Converts the amount to minor units, rounding halves up; `None` if it is negative or too large. It is first
    /// reduced to nine decimals, because a Medusa cart and its order differ in the last digits.
    pub fn minor(self, currency: Currency) -> Option<u64> {
        let exact = Decimal::try_from(self.0)
            .ok()?
            .round_dp(9)
            .checked_mul(10_u64.pow(currency.exponent()).into())?;
        let rounded = exact.round_dp_with_strategy(0, RoundingStrategy::MidpointAwayFromZero);
        rounded.abs().to_u64().filter(|minor| *minor <= Money::MAX_MINOR && rounded >= Decimal::ZERO)
    }

    /// Converts the amount to `Money` without rounding. Returns `None` if it has a fraction of a minor unit, which a
    /// checkout line cannot show.
    pub fn exactly(self, currency: Currency) -> Option<Money> {
        let money = Money::new(self.minor(currency)?, currency).ok()?;
        (Decimal::try_from(self.0).ok()? == money.major()).then_some(money)
    }
}

#[derive(Deserialize)]
pub(crate) struct Region {
    pub id: String,
    pub name: String,
    pub currency_code: String,
    pub countries: Vec<RegionCountry>,
    pub automatic_taxes: bool,
}

#[derive(Deserialize)]
pub(crate) struct RegionCountry {
    pub iso_2: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Product {
    pub id: String,
    #[serde(default)]
    pub title: String,
    pub description: Option<String>,
    pub thumbnail: Option<String>,
    pub images: Option<Vec<Image>>,
    pub categories: Option<Vec<Named>>,
    pub tags: Option<Vec<Tag>>,
    pub options: Option<Vec<ProductOption>>,
    pub variants: Vec<Variant>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ProductOption {
    pub id: String,
    pub title: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Image {
    pub url: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Named {
    pub name: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Variant {
    pub id: String,
    pub ean: Option<String>,
    pub manage_inventory: bool,
    pub allow_backorder: bool,
    pub inventory_quantity: Option<f64>,
    #[serde(default)]
    pub options: Vec<OptionValue>,
    pub calculated_price: Option<Price>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct OptionValue {
    pub value: String,
    pub option_id: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Price {
    pub calculated_amount: Option<Amount>,
    pub original_amount: Option<Amount>,
}

#[derive(Deserialize)]
pub(super) struct Cart {
    pub id: String,
    pub sales_channel_id: Option<String>,
    pub region: Option<CartRegion>,
    pub items: Vec<CartItem>,
    /// The promotions applied to the cart. Medusa returns null for a deleted promotion.
    pub promotions: Vec<Option<Promotion>>,
    pub total: Amount,
    pub shipping_total: Amount,
    pub shipping_tax_total: Amount,
    pub shipping_address: Option<CartAddress>,
    pub tax_total: Amount,
    pub shipping_methods: Vec<Taxable>,
}

#[derive(Deserialize)]
pub(super) struct CartRegion {
    pub automatic_taxes: bool,
}

#[derive(Deserialize)]
pub(super) struct CartAddress {
    pub country_code: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct CartItem {
    pub variant_id: String,
    pub product_id: String,
    pub unit_price: Amount,
    pub requires_shipping: bool,
    pub total: Amount,
    pub tax_total: Amount,
    #[serde(flatten)]
    pub taxable: Taxable,
}

/// The tax and discount fields that Medusa's cart items and shipping methods have in common.
#[derive(Deserialize)]
pub(super) struct Taxable {
    pub is_tax_inclusive: bool,
    pub tax_lines: Vec<TaxLine>,
    pub adjustments: Vec<Adjustment>,
}

#[derive(Deserialize)]
pub(super) struct TaxLine {
    pub rate: f64,
}

/// A discount that a Medusa promotion applied to an item or shipping method.
#[derive(Deserialize)]
pub(super) struct Adjustment {
    pub code: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Promotion {
    pub code: String,
    pub limit: Option<f64>,
    pub campaign: Option<Campaign>,
}

#[derive(Deserialize)]
pub(super) struct Campaign {
    pub budget: Option<Budget>,
}

#[derive(Deserialize)]
pub(super) struct Budget {
    pub limit: Option<f64>,
}

#[derive(Deserialize)]
pub(super) struct ShippingOption {
    pub id: String,
    pub name: String,
    pub shipping_profile_id: String,
    /// The shipping option's price, or `None` if it must be requested from the carrier.
    pub amount: Option<Amount>,
    #[serde(default)]
    service_zone: Value,
}

impl ShippingOption {
    /// Whether this shipping option is a pickup by the buyer, which Medusa lists together with deliveries.
    pub fn is_pickup(&self) -> bool {
        self.service_zone["fulfillment_set"]["type"] == "pickup"
    }

    /// Returns the address of a pickup's stock location. Without its country, the pickup could not be taxed.
    pub fn pickup_address(&self) -> Option<Destination> {
        let address = &self.service_zone["fulfillment_set"]["location"]["address"];
        let text = |name: &str| {
            Text::try_from(address[name].as_str().filter(|text| !text.is_empty())?.to_owned()).ok()
        };
        let mut address = Destination {
            address_country: text("country_code"),
            address_locality: text("city"),
            address_region: text("province"),
            extended_address: text("address_2"),
            postal_code: text("postal_code"),
            street_address: text("address_1"),
            ..Destination::default()
        };
        address.use_codes();
        (self.is_pickup() && address.country().is_some()).then_some(address)
    }
}

#[derive(Deserialize)]
pub(super) struct Order {
    pub id: String,
    pub status: String,
    #[serde(default)]
    pub items: Vec<OrderItem>,
    #[serde(default)]
    pub fulfillments: Vec<Fulfillment>,
    #[serde(default)]
    pub payment_collections: Vec<PaymentCollection>,
    #[serde(default)]
    pub metadata: Value,
}

impl Order {
    /// The order metadata key for the id of the Medusa payment collection that records the buyer's payment through
    /// Counterfoil. Its value is `none` for a free order.
    pub const OUR_COLLECTION: &str = "counterfoil_collection_id";

    /// Returns the Medusa payment that records the buyer's payment through Counterfoil. Staff can collect and refund
    /// other payments on the order, which move no money through Counterfoil.
    ///
    /// If the order's metadata names no payment collection, the earliest payment is returned.
    pub fn our_payment(&self) -> Option<&Payment> {
        let recorded = self.metadata[Self::OUR_COLLECTION].as_str();
        let collections =
            self.payment_collections.iter().filter(|each| recorded.is_none_or(|id| id == each.id));
        collections.flat_map(|each| &each.payments).min_by_key(|payment| payment.created_at)
    }
}

#[derive(Deserialize)]
pub(super) struct OrderItem {
    pub id: String,
    pub variant_id: Option<String>,
    pub product_id: Option<String>,
    pub detail: ItemDetail,
}

#[derive(Deserialize)]
pub(super) struct ItemDetail {
    pub fulfilled_quantity: f64,
}

#[derive(Deserialize)]
pub(super) struct Fulfillment {
    pub id: String,
    pub shipped_at: Option<Timestamp>,
    pub delivered_at: Option<Timestamp>,
    pub canceled_at: Option<Timestamp>,
    pub items: Vec<FulfillmentItem>,
    pub labels: Vec<Label>,
}

#[derive(Deserialize)]
pub(super) struct FulfillmentItem {
    pub line_item_id: Option<String>,
    pub quantity: f64,
}

#[derive(Deserialize)]
pub(super) struct Label {
    pub tracking_number: String,
    pub tracking_url: String,
}

#[derive(Deserialize)]
pub(super) struct PaymentCollection {
    pub id: String,
    pub status: String,
    pub amount: Amount,
    pub payments: Vec<Payment>,
}

#[derive(Deserialize)]
pub(super) struct Payment {
    pub id: String,
    pub amount: Amount,
    pub created_at: Timestamp,
    pub captured_at: Option<Timestamp>,
    pub refunds: Vec<Refund>,
}

#[derive(Deserialize)]
pub(super) struct Refund {
    pub amount: Amount,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Tag {
    pub value: String,
}
