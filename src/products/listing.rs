//! A product variant as the merchant lists it, with its sale price, expiry date, stock count and tax settings.

use std::num::NonZeroU64;
use std::sync::Arc;

use counterfoil_verify::money::Money;
use jiff::Timestamp;

use crate::model::{Availability, ProductDetails, StockFigure, Variant};

pub(crate) struct Listing {
    /// The variant at its regular price, before any sold units are subtracted from its stock.
    pub variant: Variant,
    /// A second id under which the variant can be bought: the feed's `merchant_item_id`, which Google's checkout sends.
    pub alias: Option<Box<str>>,
    pub sale: Option<Box<SalePrice>>,
    /// The last instant at which the variant is offered for sale.
    pub expires_at: Option<Timestamp>,
    pub stock: StockFigure,
    /// The id of the stock count that this variant shares with its product's other variants. `None` if the variant has
    /// its own count.
    pub stock_pool: Option<Arc<str>>,
    pub needs_shipping: bool,
    /// In micrograms.
    pub weight: Option<NonZeroU64>,
    /// The URLs or names of the files that a buyer may download.
    pub files: Box<[String]>,
    /// The quantity limits for one order, as (minimum, maximum).
    pub order_sizes: (u32, u32),
    pub tax_class: Option<Arc<str>>,
    pub taxed: Taxed,
}

pub(crate) struct SalePrice {
    pub price: Money,
    pub from: Timestamp,
    pub until: Timestamp,
}

/// Which part of a listing's cost is taxed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Taxed {
    Wholly,
    OnlyItsShipping,
    Never,
}

impl From<bool> for Taxed {
    fn from(is_taxable: bool) -> Self {
        if is_taxable { Self::Wholly } else { Self::Never }
    }
}

impl Listing {
    /// Creates a listing that has unlimited stock, needs shipping and is taxed.
    pub fn new(id: String, details: Arc<ProductDetails>, price: Money) -> Self {
        let variant = Variant {
            shipping_class: None,
            id,
            product_id: None,
            details,
            options: Vec::new(),
            description: None,
            image: None,
            link: None,
            gtin: None,
            price,
            list_price: None,
            availability: Availability::InStock,
            left: None,
            allows_native_checkout: true,
        };
        Self {
            variant,
            alias: None,
            sale: None,
            expires_at: None,
            stock: StockFigure::Unlimited,
            stock_pool: None,
            needs_shipping: true,
            weight: None,
            files: Box::default(),
            order_sizes: (1, u32::MAX),
            tax_class: None,
            taxed: Taxed::Wholly,
        }
    }

    /// Sets the availability and stock count from the catalog's values. Backorders and preorders get unlimited stock,
    /// whatever `units` is.
    pub fn stock_on_hand(&mut self, stated: Availability, units: Option<u64>) {
        (self.variant.availability, self.stock) = match (stated, units) {
            (Availability::Backorder | Availability::Preorder, _) | (_, None) => {
                (stated, StockFigure::Unlimited)
            }
            // A count of zero already blocks sales. Staying `InStock` lets a manual count put it back on sale.
            (_, Some(0)) => (Availability::InStock, StockFigure::OnHand(0)),
            (_, Some(units)) => (stated, StockFigure::OnHand(units)),
        };
    }

    pub fn stock_id(&self) -> &str {
        self.stock_pool.as_deref().unwrap_or(&self.variant.id)
    }

    pub fn is_offered_at(&self, now: Timestamp) -> bool {
        self.expires_at.is_none_or(|last| now <= last)
    }

    /// Returns (price to charge, higher "was" price if there is one) at `now`, taking any active sale into account.
    pub fn prices_at(&self, now: Timestamp) -> (Money, Option<Money>) {
        let Variant { price, list_price, .. } = self.variant;
        match self.sale.as_ref().filter(|sale| (sale.from..=sale.until).contains(&now)) {
            Some(sale) => (sale.price, list_price.or(Some(price))),
            None => (price, list_price),
        }
    }

    /// Returns the variant with its price and availability at `now`. Sold units are not subtracted from its stock.
    pub fn at(&self, now: Timestamp) -> Variant {
        let (price, list_price) = self.prices_at(now);
        let mut variant = Variant { price, list_price, ..self.variant.clone() };
        variant.allows_native_checkout &=
            self.needs_shipping && variant.availability != Availability::Preorder;
        variant.set_left(match self.stock {
            _ if !variant.is_available() => Some(0),
            StockFigure::Unlimited => None,
            StockFigure::OnHand(units) => Some(units),
        });
        variant
    }
}
