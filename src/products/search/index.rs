//! The full-text search index over product variants.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::text::{folded, is_a_word, joined, words};
use crate::products::listing::Listing;

/// The number of variants in each shard of the search index. A shard's words fit in the CPU cache while it is built.
const VARIANTS_IN_A_SHARD: usize = 16_384;

/// The search weight of a word that matches a variant's title, option, id or barcode. It is the highest weight, above
/// `KIND` (brands, categories and tags) and `PROSE` (descriptions).
const NAME: u8 = 20;
const KIND: u8 = 15;
pub(super) const PROSE: u8 = 8;

/// Marks for the places in a title where a language puts the noun.
pub(super) const FIRST_IN_TITLE: u8 = 1;
pub(super) const LAST_IN_TITLE: u8 = 2;

/// A search index entry which records that a word occurs in `length` consecutive product variants, starting at position
/// `first`. One entry covers all the variants that share a product's text.
#[derive(Clone, Copy)]
pub(super) struct Posting {
    pub first: u32,
    pub length: u16,
    pub weight: u8,
    pub place: u8,
}

#[derive(Default)]
pub(in crate::products) struct Index {
    shards: Vec<Shard>,
    /// Every word of a title, option, brand, category or tag, each followed by a space. Compounds and misspellings are
    /// looked for only among these.
    names: String,
}

/// One part of the search index: a sorted list of words, each with the variants that contain it.
type Shard = Vec<(Box<str>, Vec<Posting>)>;

impl Index {
    pub fn new(listings: &[Listing]) -> Self {
        let firsts = (0..).step_by(VARIANTS_IN_A_SHARD);
        let shards: Vec<_> = listings
            .chunks(VARIANTS_IN_A_SHARD)
            .zip(firsts)
            .map(|(some, first)| Self::shard(some, first))
            .collect();
        let is_a_name = |(word, postings): &&(Box<str>, Vec<Posting>)| {
            is_a_word(word) && postings.iter().any(|posting| posting.weight > PROSE)
        };
        let names: BTreeSet<&str> =
            shards.iter().flatten().filter(is_a_name).map(|(word, _)| &**word).collect();
        Self { names: names.into_iter().flat_map(|word| [word, " "]).collect(), shards }
    }

    fn shard(listings: &[Listing], mut first: u32) -> Shard {
        let mut found = HashMap::<Box<str>, Vec<Posting>>::with_capacity(listings.len());
        let mut add = |text: &str, posting: Posting| {
            let text = folded(text);
            let joined: Vec<_> = joined(&text).collect();
            for word in words(&text).chain(joined.iter().map(String::as_str)) {
                let covers = |last: &Posting| {
                    last.first == posting.first
                        && last.length >= posting.length
                        && last.weight >= posting.weight
                        && last.place & posting.place == posting.place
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
            let shared = |weight| Posting { first, length: run.len() as u16, weight, place: 0 };
            let name = details.title.split([',', '(', '|', '–']).next().unwrap_or_default();
            let name = name.split(" - ").next().unwrap_or_default();
            let nouns = || {
                name.split_whitespace()
                    .filter(|word| word.len() > 2 && word.chars().all(|c| c.is_alphabetic() || c == '-'))
            };
            nouns().take(1).for_each(|word| add(word, Posting { place: FIRST_IN_TITLE, ..shared(NAME) }));
            let last = nouns().next_back().and_then(|word| word.rsplit('-').next());
            last.into_iter().for_each(|word| add(word, Posting { place: LAST_IN_TITLE, ..shared(NAME) }));
            add(&details.title, shared(NAME));
            let kinds = details.categories.iter().map(|category| &category.value);
            details.brand.iter().chain(kinds).chain(&details.tags).for_each(|text| add(text, shared(KIND)));
            details.description.iter().for_each(|text| add(text, shared(PROSE)));
            for Listing { variant, .. } in run {
                let own = |weight| Posting { first, length: 1, weight, place: 0 };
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

    fn entries(&self, start: &str) -> impl Iterator<Item = &[(Box<str>, Vec<Posting>)]> {
        self.shards
            .iter()
            .filter_map(move |shard| shard.get(shard.partition_point(|(known, _)| &**known < start)..))
    }

    fn entries_of(&self, word: &str) -> impl Iterator<Item = &(Box<str>, Vec<Posting>)> {
        self.entries(word).filter_map(<[_]>::first).filter(move |(known, _)| &**known == word)
    }

    /// Returns the index's own copy of a word, if any variant has it.
    pub(super) fn word(&self, word: &str) -> Option<&str> {
        self.entries_of(word).next().map(|(known, _)| &**known)
    }

    pub(super) fn postings(&self, word: &str) -> impl Iterator<Item = &Posting> {
        self.entries_of(word).flat_map(|(_, postings)| postings)
    }

    /// Returns the words that begin with `start`. One may come several times.
    pub(super) fn starting<'a>(&'a self, start: &str) -> impl Iterator<Item = &'a str> {
        self.entries(start).flat_map(move |rest| {
            rest.iter().map(|(known, _)| &**known).take_while(move |known| known.starts_with(start))
        })
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.names.split_terminator(' ')
    }

    /// Returns the names that have `part` after their start, as (what is before it, the rest, the whole name).
    pub(super) fn names_containing<'a>(
        &'a self,
        part: &str,
    ) -> impl Iterator<Item = (&'a str, &'a str, &'a str)> {
        self.names.match_indices(part).filter_map(|(at, _)| {
            let (before, rest) = self.names.split_at_checked(at)?;
            let (before, rest) =
                (before.rsplit(' ').next().filter(|before| !before.is_empty())?, rest.split(' ').next()?);
            Some((before, rest, self.names.get(at - before.len()..at + rest.len())?))
        })
    }
}
