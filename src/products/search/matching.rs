//! Finds the catalog's words that one word of a query stands for: its forms, compounds and likely spellings.

use rust_stemmers::{Algorithm, Stemmer};

use super::index::Index;
use super::text::is_a_word;

/// How well a catalog word fits a query word, out of 10.
const EXACT: u8 = 10;
const SAME_STEM: u8 = 9;
/// A compound ends in the query word, and so is a kind of it: `wollsocken` for `socken`.
const KIND_OF: u8 = 8;
const GUESS: u8 = 6;
/// How many words that start alike are looked at. It bounds the time for a query such as `sku`.
const MAX_CANDIDATES: usize = 2000;

/// A catalog word that a query word stands for.
pub(super) struct Fit<'a> {
    pub word: &'a str,
    pub quality: u8,
}

impl Fit<'_> {
    /// Whether this fit is close enough to count in a description, where loose matches find unrelated goods.
    pub fn counts_in_prose(&self) -> bool {
        self.quality == EXACT
            || (self.quality == SAME_STEM && !self.word.ends_with("ed") && !self.word.ends_with("ing"))
    }
}

pub(super) struct Matcher<'a> {
    index: &'a Index,
    stemmers: Vec<Stemmer>,
}

impl<'a> Matcher<'a> {
    /// Catalogs mix English words in, so those are always stemmed too.
    pub fn new(index: &'a Index, language: &str) -> Self {
        let own = match language {
            "da" => Some(Algorithm::Danish),
            "de" => Some(Algorithm::German),
            "es" => Some(Algorithm::Spanish),
            "fi" => Some(Algorithm::Finnish),
            "fr" => Some(Algorithm::French),
            "it" => Some(Algorithm::Italian),
            "nl" => Some(Algorithm::Dutch),
            "pt" => Some(Algorithm::Portuguese),
            "sv" => Some(Algorithm::Swedish),
            "tr" => Some(Algorithm::Turkish),
            _ => None,
        };
        Self { index, stemmers: own.into_iter().chain([Algorithm::English]).map(Stemmer::create).collect() }
    }

    /// Returns the words that are `wanted`, a form of it, or a compound with it.
    pub fn forms(&self, wanted: &str) -> Vec<Fit<'a>> {
        let mut fits: Vec<_> =
            self.index.word(wanted).map(|word| Fit { word, quality: EXACT }).into_iter().collect();
        if wanted.len() >= 3 && is_a_word(wanted) {
            for stemmer in &self.stemmers {
                let stem = stemmer.stem(wanted);
                // A stem may end in a letter that its words lack, as `batteri` does for `battery`.
                let start = stem.strip_suffix('i').filter(|start| start.len() >= 3).unwrap_or(&stem);
                let forms =
                    self.index.starting(start).take(MAX_CANDIDATES).filter(|word| stemmer.stem(word) == stem);
                fits.extend(forms.map(|word| Fit { word, quality: SAME_STEM }));
                let compounds = self.index.names_containing(start).filter(|(before, rest, _)| {
                    (rest.len() >= 5
                        || (rest.len() >= 3 && before.len() >= 3 && self.index.word(before).is_some()))
                        && stemmer.stem(rest) == stem
                });
                fits.extend(compounds.take(MAX_CANDIDATES).map(|(.., word)| Fit { word, quality: KIND_OF }));
            }
        }
        // The English stemmer does not know that `knives` is a form of `knife`.
        for (one, other) in [("ves", "f"), ("ves", "fe"), ("f", "ves"), ("fe", "ves")] {
            let form = wanted
                .strip_suffix(one)
                .filter(|start| start.len() >= 3)
                .map(|start| format!("{start}{other}"));
            fits.extend(
                form.and_then(|form| self.index.word(&form)).map(|word| Fit { word, quality: SAME_STEM }),
            );
        }
        // A short start, such as `car` in `cardigan`, counts only if the shop also has that word by itself.
        if wanted.len() >= 5
            || (wanted.len() >= 3 && !fits.is_empty())
            || (wanted.len() >= 4 && !is_a_word(wanted))
        {
            fits.extend(
                self.index.starting(wanted).take(MAX_CANDIDATES).map(|word| Fit { word, quality: GUESS }),
            );
        }
        fits.sort_unstable_by_key(|fit| (fit.word, std::cmp::Reverse(fit.quality)));
        fits.dedup_by_key(|fit| fit.word);
        fits
    }

    /// Splits a compound that the catalog lacks into two words that it has, as `herrensocken` into `herren` and `socken`.
    pub fn parts<'w>(&self, wanted: &'w str) -> Option<[&'w str; 2]> {
        let is_known = |part: &str| self.forms(part).iter().any(|fit| fit.quality >= KIND_OF);
        let splits = (3..wanted.len().saturating_sub(2)).filter_map(|at| wanted.split_at_checked(at));
        splits
            .filter(|_| is_a_word(wanted))
            .find(|(first, last)| is_known(last) && is_known(first))
            .map(Into::into)
    }

    /// Returns the closest words of titles and categories that `wanted` could be a misspelling of.
    pub fn spellings(&self, wanted: &str) -> Vec<Fit<'a>> {
        let length = wanted.chars().count();
        let allowed = if length >= 8 { 2 } else { usize::from(length >= 4 && is_a_word(wanted)) };
        let stem = |word: &str| {
            self.stemmers.first().map(|stemmer| stemmer.stem(word).into_owned()).unwrap_or_default()
        };
        let own_stem = stem(wanted);
        // People seldom mistype a first letter. In four letters, one other letter makes another word: `coat` and `coal`.
        let is_plausible = |word: &&str| {
            word.chars().next() == wanted.chars().next()
                && word.len().abs_diff(wanted.len()) <= 3
                && (length > 4 || word.len() > 4)
        };
        let distance = |word: &str| {
            let by_stem = (own_stem.len() >= 5 && stem(word).len() >= 5)
                .then(|| strsim::osa_distance(&own_stem, &stem(word)));
            strsim::osa_distance(wanted, word)
                .min(by_stem.map_or(usize::MAX, |distance| distance.max(1) * allowed.max(1)))
        };
        // The misspelled word may also be the end of a compound, as `sokken` is of `wollsocken`.
        let ends = |name: &'a str| {
            let starts = (wanted.len().saturating_sub(1)..=wanted.len() + 1)
                .filter_map(move |bytes| name.len().checked_sub(bytes));
            starts.filter(move |start| *start >= 3 && length >= 6).filter_map(move |start| name.get(start..))
        };
        let names =
            self.index.names().filter(|_| allowed > 0).flat_map(|name| [name].into_iter().chain(ends(name)));
        let near = names.filter(is_plausible).map(|word| (distance(word), word));
        let near: Vec<_> = near.filter(|(distance, _)| *distance <= allowed).collect();
        let closest = near.iter().map(|(distance, _)| *distance).min();
        let best = near.into_iter().filter(|(distance, _)| Some(*distance) == closest).take(4);
        best.flat_map(|(_, word)| self.forms(word))
            .map(|fit| Fit { quality: fit.quality.min(SAME_STEM) - 2, ..fit })
            .collect()
    }
}
