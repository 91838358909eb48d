//! Finding products by their words.

use std::cmp::Reverse;
use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization as _;

use crate::model::Product;

const MAX_QUERY_WORDS: usize = 16;
/// A shorter word must match whole.
const MIN_PREFIX_BYTES: usize = 3;

/// Words in order, each with the products that have it: a position, and whether it is in the title or id.
#[derive(Default)]
pub(super) struct Index(Vec<(String, Vec<(u32, bool)>)>);

/// In lower case and without accents, as people type a search.
fn folded(text: &str) -> String {
    let lower = text.to_lowercase();
    if lower.is_ascii() {
        return lower;
    }
    lower.nfd().filter(|c| !('\u{300}'..='\u{36f}').contains(c)).nfc().collect()
}

/// Scripts that are written without spaces count each character as a word.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .flat_map(|run| run.split_inclusive(|c| c >= '\u{2e80}'))
        .filter(|word| !word.is_empty())
}

impl Index {
    pub fn new(products: &[Product]) -> Self {
        let mut found = HashMap::<String, Vec<_>>::new();
        for (position, product) in (0..).zip(products) {
            for (text, is_title) in [
                (&*product.title, true),
                (&product.id, true),
                (product.description.as_deref().unwrap_or_default(), false),
            ] {
                for word in words(&folded(text)) {
                    match found.get_mut(word) {
                        Some(list) if list.last().is_some_and(|(last, _)| *last == position) => {}
                        Some(list) => list.push((position, is_title)),
                        None => drop(found.insert(word.into(), vec![(position, is_title)])),
                    }
                }
            }
        }
        let mut sorted: Vec<_> = found.into_iter().collect();
        sorted.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        Self(sorted)
    }

    /// The positions that match any word. Agents send whole phrases, so more words rank higher, then words in the title.
    pub fn search(&self, query: &str, products: usize) -> Vec<usize> {
        let mut matches = vec![(0_u16, 0_u16); products];
        for (bit, word) in words(&folded(query)).take(MAX_QUERY_WORDS).enumerate() {
            let stem = word.strip_suffix('s').filter(|stem| stem.len() >= MIN_PREFIX_BYTES).unwrap_or(word);
            let from = self.0.iter().skip(self.0.partition_point(|(known, _)| known.as_str() < stem));
            let fits =
                |known: &str| known == stem || (stem.len() >= MIN_PREFIX_BYTES && known.starts_with(stem));
            for (position, is_title) in from.take_while(|(known, _)| fits(known)).flat_map(|(_, list)| list) {
                if let Some((anywhere, in_title)) = matches.get_mut(*position as usize) {
                    *anywhere |= 1 << bit;
                    *in_title |= u16::from(*is_title) << bit;
                }
            }
        }
        let rank = |(position, (anywhere, in_title)): (usize, (u16, u16))| {
            (Reverse((anywhere.count_ones(), in_title.count_ones())), position)
        };
        let mut ranked: Vec<_> =
            matches.into_iter().enumerate().filter(|(_, (anywhere, _))| *anywhere != 0).map(rank).collect();
        ranked.sort_unstable();
        ranked.into_iter().map(|(_, position)| position).collect()
    }
}
