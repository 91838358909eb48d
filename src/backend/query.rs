//! Product search queries and filters.

use std::ops::RangeInclusive;

use counterfoil_verify::money::{Currency, Money};

use crate::model::{Category, Variant};

pub(crate) struct Query {
    /// The search text. Blank text matches every product.
    pub words: String,
    pub filter: ProductFilter,
    pub offset: usize,
    pub limit: usize,
}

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

/// Removes a price phrase such as "under 50" or "more than €20" from search text. Returns the remaining text and the
/// requested price range in minor units.
pub(super) fn take_budget(text: &str, currency: Currency) -> (String, Option<RangeInclusive<u64>>) {
    let mut words: Vec<_> = text.split_whitespace().take(64).map(str::to_lowercase).collect();
    let amount = |word: &String| {
        let number = word.trim_matches(|c: char| !c.is_ascii_digit() && !c.is_alphabetic()).replace(',', ".");
        Money::floor_of_major(number.parse().ok()?, currency).ok().map(Money::minor)
    };
    let phrase = |at: usize| {
        let (is_ceiling, length) = match (words.get(at)?.as_str(), words.get(at + 1)?.as_str()) {
            ("less" | "cheaper", "than") | ("up", "to") => (true, 2),
            ("more", "than") => (false, 2),
            ("under" | "below" | "max", _) => (true, 1),
            ("over" | "above", _) => (false, 1),
            _ => return None,
        };
        let minor = amount(words.get(at + length)?)?;
        Some((at..=at + length, if is_ceiling { 0..=minor } else { minor..=u64::MAX }))
    };
    let Some((span, prices)) = (0..words.len()).find_map(phrase) else { return (words.join(" "), None) };
    words.drain(span);
    (words.join(" "), Some(prices))
}
