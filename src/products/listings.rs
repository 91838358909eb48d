//! All of a merchant's listings, with lookup by variant or product id and text search.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use counterfoil_verify::text::quoted;
use jiff::Timestamp;

use super::ids::IdIndex;
use super::listing::Listing;
use super::search::{Index, Query};
use crate::model::{Availability, Product, Variant};

const CATEGORIES_SUGGESTED: usize = 12;
const VARIANTS_IN_A_SEARCH: usize = 20;

#[derive(Default)]
pub(crate) struct Listings {
    /// Every listing, with the variants of each product next to each other.
    all: Vec<Listing>,
    products: Vec<Range<usize>>,
    /// An index from ids to positions in the `all` list. A variant id maps to that variant, and a product id to the
    /// product's first variant.
    positions: IdIndex,
    /// A map from each alias (a variant's second id) to that variant's position in the `all` list. The value is `None`
    /// if several variants share the alias, because buying by it could select the wrong one.
    aliases: HashMap<Box<str>, Option<usize>>,
    index: Index,
    /// The categories with the most variants.
    pub categories: Vec<String>,
}

/// A product found by a search or lookup, with its variants sorted best match first. Current stock is not yet applied.
pub(crate) struct Found {
    pub product: Product,
    /// The search relevance score of each of the product's variants, in the same order as the variants.
    pub scores: Vec<u32>,
}

impl Listings {
    /// Groups the listings by product and indexes them. Variant ids must be unique.
    pub fn new(all: Vec<Listing>) -> Self {
        let all = by_product(all);
        let mut products = Vec::<Range<usize>>::new();
        for run in all.chunk_by(|a, b| a.variant.product_id() == b.variant.product_id()) {
            let start = products.last().map_or(0, |last| last.end);
            products.push(start..start + run.len());
        }
        let product_ids = products
            .iter()
            .filter_map(|range| Some((range.start, all.get(range.start)?.variant.product_id.as_deref()?)));
        let positions = IdIndex::new(
            all.iter().map(|listing| listing.variant.id.as_str()).enumerate().chain(product_ids),
        );
        let mut counts = HashMap::<&String, usize>::new();
        for category in all.iter().flat_map(|listing| &listing.variant.details.categories) {
            *counts.entry(&category.value).or_default() += 1;
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_unstable_by_key(|(name, count)| (Reverse(*count), *name));
        let categories =
            counts.into_iter().take(CATEGORIES_SUGGESTED).map(|(name, _)| name.clone()).collect();
        let mut aliases = HashMap::new();
        for (at, alias) in
            all.iter().enumerate().filter_map(|(at, listing)| Some((at, listing.alias.clone()?)))
        {
            aliases.entry(alias).and_modify(|known| *known = None).or_insert(Some(at));
        }
        Self { index: Index::new(&all), all, products, positions, aliases, categories }
    }

    pub fn all(&self) -> &[Listing] {
        &self.all
    }

    pub fn products(&self) -> usize {
        self.products.len()
    }

    pub fn get(&self, id: &str) -> Option<&Listing> {
        self.positions
            .candidates(id)
            .filter_map(|at| self.all.get(at))
            .find(|listing| listing.variant.id == id)
            .or_else(|| self.all.get((*self.aliases.get(id)?)?))
    }

    /// Returns warnings about products that Google would reject in the shop's published feed (`/feed.tsv`) or mishandle
    /// in its checkout. Each warning names only the first affected variant.
    pub fn feed_warnings(&self) -> Vec<String> {
        let first = |has_fault: &dyn Fn(&Listing) -> bool, fault: &str| {
            let listing = self.all.iter().find(|listing| has_fault(listing))?;
            Some(format!("{} {fault}", quoted(&listing.variant.id)))
        };
        let is_owed = |listing: &Listing| {
            matches!(listing.variant.availability, Availability::Backorder | Availability::Preorder)
        };
        let is_misnamed = |listing: &Listing| {
            listing.alias.as_deref().is_some_and(|alias| {
                self.get(alias).is_none_or(|found| found.variant.id != listing.variant.id)
            })
        };
        let warnings = [
            first(
                &|listing| listing.variant.id.chars().count() > 50,
                "has an id of more than 50 characters, which Google refuses in /feed.tsv; give it a shorter SKU",
            ),
            first(
                &is_owed,
                "is on backorder or preorder, for which Google wants an availability_date that /feed.tsv lacks; add that in Merchant Center",
            ),
            first(
                &is_misnamed,
                "has a merchant_item_id that also names another row, so Google's checkout cannot buy it; make it unique",
            ),
        ];
        warnings.into_iter().flatten().collect()
    }

    /// Returns all variants of a product, given the id of the product or of one of its variants.
    pub fn siblings(&self, id: &str) -> &[Listing] {
        self.product_of(id).and_then(|range| self.all.get(range)).unwrap_or_default()
    }

    fn product_of(&self, id: &str) -> Option<Range<usize>> {
        let find = |id_of: fn(&Variant) -> &str| {
            self.positions
                .candidates(id)
                .find(|at| self.all.get(*at).is_some_and(|listing| id_of(&listing.variant) == id))
        };
        let at = find(|variant| &variant.id).or_else(|| find(Variant::product_id))?;
        self.products.get(self.products.partition_point(|range| range.end <= at)).cloned()
    }

    pub fn look_up(&self, ids: &[String], now: Timestamp) -> Vec<Found> {
        let mut seen = HashSet::new();
        let products =
            ids.iter().filter_map(|id| self.product_of(id)).filter(|range| seen.insert(range.start));
        products.filter_map(|range| self.found(range, now, |_| Some(0))).collect()
    }

    /// Returns one page of matching products, best match first, and the total number of matches.
    pub fn search(&self, query: &Query, now: Timestamp) -> (Vec<Found>, usize) {
        let scores = (!query.words.trim().is_empty())
            .then(|| self.index.scores(&query.words, &query.language, self.all.len()));
        let score = |at: usize| {
            let relevance = scores
                .as_ref()
                .map_or(Some(0), |scores| scores.get(at).copied().filter(|score| *score > 0))?;
            let listing = self.all.get(at)?;
            let price = listing.prices_at(now).0;
            (listing.is_offered_at(now) && query.filter.keeps(&listing.variant, price)).then_some(relevance)
        };
        let rank = |range: &Range<usize>| {
            let best = range.clone().filter_map(score).max()?;
            // On equal scores, rank the shorter title first, since more of it matches the query.
            let title = self
                .all
                .get(range.start)
                .filter(|_| scores.is_some())
                .map(|first| first.variant.details.title.len());
            Some((Reverse(best), title, range.start, range.end))
        };
        let mut ranked: Vec<_> = self.products.iter().filter_map(rank).collect();
        let total = ranked.len();
        let end = query.offset.saturating_add(query.limit);
        if end < total {
            ranked.select_nth_unstable(end);
            ranked.truncate(end);
        }
        ranked.sort_unstable();
        let page = ranked
            .into_iter()
            .skip(query.offset)
            .filter_map(|(.., start, end)| self.found(start..end, now, score));
        let trimmed = |mut found: Found| {
            found.product.variants.truncate(VARIANTS_IN_A_SEARCH);
            found
        };
        (page.map(trimmed).collect(), total)
    }

    /// Builds the search result for the product whose listings are at `range`. Variants that have expired, or for which
    /// `score` returns `None`, are left out.
    fn found(
        &self,
        range: Range<usize>,
        now: Timestamp,
        score: impl Fn(usize) -> Option<u32>,
    ) -> Option<Found> {
        let offered = || {
            range
                .clone()
                .filter_map(|at| Some((at, self.all.get(at).filter(|listing| listing.is_offered_at(now))?)))
        };
        let mut product = Product::of(offered().map(|(_, listing)| listing.at(now)).collect())?;
        let scored =
            offered().zip(product.variants).filter_map(|((at, _), variant)| Some((score(at)?, variant)));
        let mut scored: Vec<_> = scored.collect();
        scored.sort_by_key(|(score, variant)| (Reverse(*score), !variant.is_available()));
        let scores;
        (scores, product.variants) = scored.into_iter().unzip();
        Some(Found { product, scores })
    }
}

/// Reorders listings so that each product's variants are adjacent, at the position of its first variant.
fn by_product(all: Vec<Listing>) -> Vec<Listing> {
    let product_at = |at: usize| all.get(at).map(|listing| listing.variant.product_id());
    let starts: Vec<_> =
        (0..all.len()).filter(|at| at.checked_sub(1).and_then(product_at) != product_at(*at)).collect();
    let moved =
        IdIndex::new(starts.iter().filter_map(|at| Some((*at, product_at(*at)?)))).repeats(product_at);
    if moved.is_empty() {
        return all;
    }
    let moved = HashMap::<_, _>::from_iter(moved);
    let mut place = 0;
    let place_of = |at| {
        if starts.binary_search(&at).is_ok() {
            place = moved.get(&at).copied().unwrap_or(at);
        }
        place
    };
    let places: Vec<_> = (0..all.len()).map(place_of).collect();
    let mut placed: Vec<_> = places.into_iter().zip(all).collect();
    placed.sort_by_key(|(place, _)| *place);
    placed.into_iter().map(|(_, listing)| listing).collect()
}

impl Found {
    /// Returns the product with current stock applied, and available variants first among equal scores. `left` returns
    /// the remaining units for a variant id.
    pub fn with_stock(self, left: impl Fn(&str) -> Option<u64>) -> Product {
        let Self { mut product, scores } = self;
        product.variants.iter_mut().for_each(|variant| variant.set_left(left(&variant.id)));
        let mut scored: Vec<_> = scores.into_iter().zip(product.variants).collect();
        scored.sort_by_key(|(score, variant)| (Reverse(*score), !variant.is_available()));
        Product { variants: scored.into_iter().map(|(_, variant)| variant).collect(), ..product }
    }
}
