//! Product search queries and filters.

use std::ops::RangeInclusive;

use counterfoil_verify::money::Money;

use crate::model::{Category, Variant};

#[derive(Clone)]
pub(crate) struct Query {
    /// The search text. Blank text matches every product.
    pub words: String,
    /// The code of the catalog's language, such as `de`.
    pub language: String,
    pub filter: ProductFilter,
    pub offset: usize,
    pub limit: usize,
}

#[derive(Clone)]
pub(crate) struct ProductFilter {
    /// The price range to match, in minor units.
    pub prices: RangeInclusive<u64>,
    /// The categories to match, in lower case. A variant must be in at least one; an empty list matches everything.
    pub categories: Vec<String>,
}

impl ProductFilter {
    pub fn keeps(&self, variant: &Variant, price: Money) -> bool {
        let is_wanted = |category: &Category| self.categories.iter().any(|wanted| category.is_within(wanted));
        self.prices.contains(&price.minor())
            && (self.categories.is_empty() || variant.details.categories.iter().any(is_wanted))
    }
}
