//! The full-text search index over product variants.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization as _;

use super::listing::Listing;

/// The number of variants in each shard of the search index. A shard's words fit in the CPU cache while it is built.
const VARIANTS_IN_A_SHARD: usize = 16_384;
const MAX_QUERY_WORDS: usize = 16;
/// The minimum length for a query word to match as a prefix. Shorter words must match exactly.
const MIN_PREFIX_BYTES: usize = 3;
/// Stop words, which are ignored unless the query has no other words. Agents often search with whole sentences.
const FILLERS: &str =
    "a an and any buy find for i in is me my need of on or please show some that the to want with";

/// The search weight of a word that matches a variant's title, option, id or barcode. It is the highest weight, above
/// `KIND` (brands and categories) and `PROSE` (descriptions).
const NAME: u8 = 20;
const KIND: u8 = 15;
const PROSE: u8 = 10;

/// A search index entry which records that a word occurs in `length` consecutive product variants, starting at position
/// `first`. One entry covers all the variants that share a product's text.
#[derive(Clone, Copy)]
struct Posting {
    first: u32,
    length: u16,
    weight: u8,
}

#[derive(Default)]
pub(super) struct Index(Vec<Shard>);

/// One part of the search index: a sorted list of words, each with the variants that contain it.
type Shard = Vec<(Box<str>, Vec<Posting>)>;

/// Converts text to lower case and removes accents, so that searches ignore both.
fn folded(text: &str) -> Cow<'_, str> {
    if !text.is_ascii() {
        return text.to_lowercase().nfd().filter(|c| !('\u{300}'..='\u{36f}').contains(c)).nfc().collect();
    }
    if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        text.to_ascii_lowercase().into()
    } else {
        text.into()
    }
}

/// Splits text into words. In scripts written without spaces, such as Chinese, each character is a word.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .flat_map(|run| run.split_inclusive(|c| c >= '\u{2e80}'))
        .filter(|word| !word.is_empty())
}

/// Returns the singular of an English plural, or the word unchanged.
fn stem(word: &str) -> &str {
    let hissing =
        word.strip_suffix("es").filter(|stem| ["ss", "x", "ch", "sh"].iter().any(|end| stem.ends_with(end)));
    hissing.or(word.strip_suffix('s')).filter(|stem| stem.len() >= MIN_PREFIX_BYTES).unwrap_or(word)
}

impl Index {
    pub fn new(listings: &[Listing]) -> Self {
        let firsts = (0..).step_by(VARIANTS_IN_A_SHARD);
        Self(
            listings
                .chunks(VARIANTS_IN_A_SHARD)
                .zip(firsts)
                .map(|(some, first)| Self::shard(some, first))
                .collect(),
        )
    }

    fn shard(listings: &[Listing], mut first: u32) -> Shard {
        let mut found = HashMap::<Box<str>, Vec<Posting>>::with_capacity(listings.len());
        let mut add = |text: &str, posting: Posting| {
            for word in words(&folded(text)) {
                let covers = |last: &Posting| {
                    last.first == posting.first
                        && last.length >= posting.length
                        && last.weight >= posting.weight
                };
                match found.get_mut(word) {
                    Some(list) if list.last().is_some_and(covers) => {}
                    Some(list) => list.push(posting),
                    None => drop(found.insert(word.into(), vec![posting])),
                }
            }
        };
        for run in listings.chunk_by(|a, b| Arc::ptr_eq(&a.variant.details, &b.variant.details)) {
            let Some(details) = run.first().map(|listing| &listing.variant.details) else { continue };
            let shared = |weight| Posting { first, length: run.len() as u16, weight };
            add(&details.title, shared(NAME));
            let kinds = details.categories.iter().map(|category| &category.value);
            details.brand.iter().chain(kinds).for_each(|text| add(text, shared(KIND)));
            details.description.iter().for_each(|text| add(text, shared(PROSE)));
            for Listing { variant, .. } in run {
                let own = |weight| Posting { first, length: 1, weight };
                let labels = variant.options.iter().map(|choice| &choice.label);
                labels.chain([&variant.id]).chain(&variant.gtin).for_each(|text| add(text, own(NAME)));
                variant.description.iter().for_each(|text| add(text, own(PROSE)));
                first += 1;
            }
        }
        // Sort by the first eight bytes, stored inline, so that most comparisons do not follow a pointer.
        let head = |word: &str| {
            word.bytes().chain([0; 8]).take(8).fold(0_u64, |head, byte| head << 8 | u64::from(byte))
        };
        let mut sorted: Vec<_> = found.into_iter().map(|(word, list)| (head(&word), word, list)).collect();
        sorted.sort_unstable_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
        sorted.into_iter().map(|(_, word, list)| (word, list)).collect()
    }

    /// Returns each product variant's relevance score for the query, in catalog order. The score is zero if no word
    /// matches.
    ///
    /// A rare word scores more than a common word, but always less than two common words.
    pub fn scores(&self, query: &str, variants: usize) -> Vec<u32> {
        let query = folded(query);
        let is_filler = |word: &&str| FILLERS.split(' ').any(|filler| filler == *word);
        let has_substance = !words(&query).all(|word| is_filler(&word));
        let mut stems: Vec<_> = words(&query)
            .filter(|word| !(has_substance && is_filler(word)))
            .take(MAX_QUERY_WORDS)
            .map(stem)
            .collect();
        stems.sort_unstable();
        stems.dedup();
        let mut scores = vec![0; variants];
        for weights in stems.into_iter().map(|stem| self.weights(stem, variants)) {
            let matches = weights.iter().filter(|weight| **weight > 0).count();
            let rarity = 1.0 - (matches as f64).ln_1p() / (variants as f64 + 1.0).ln_1p();
            let factor = 100 + (90.0 * rarity) as u32;
            scores.iter_mut().zip(weights).for_each(|(score, weight)| *score += factor * u32::from(weight));
        }
        scores
    }

    /// Returns, for each variant, the weight of its best match for one query word. A prefix match weighs less than a
    /// whole word.
    fn weights(&self, wanted: &str, variants: usize) -> Vec<u8> {
        let mut weights = vec![0; variants];

        let fits =
            |known: &str| known == wanted || (wanted.len() >= MIN_PREFIX_BYTES && known.starts_with(wanted));
        let matches = self.0.iter().flat_map(|shard| {
            let from = shard.iter().skip(shard.partition_point(|(known, _)| &**known < wanted));
            from.take_while(|(known, _)| fits(known))
        });
        for (known, postings) in matches {
            let fifths = if &**known == wanted || stem(known) == wanted { 5 } else { 4 };
            for Posting { first, length, weight } in postings {
                let covered = weights.iter_mut().skip(*first as usize).take((*length).into());
                covered.for_each(|best| *best = (weight / 5 * fifths).max(*best));
            }
        }
        weights
    }
}
