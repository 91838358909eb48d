//! Scores each variant for a query, by the field and the rarity of each word that it matches.

use super::index::{FIRST_IN_TITLE, Index, LAST_IN_TITLE, PROSE};
use super::matching::{Fit, Matcher};
use super::text::{folded, is_a_word, words};

const MAX_QUERY_WORDS: usize = 16;
const MAX_WORD_BYTES: usize = 48;
/// Words that are ignored unless the query has no others. Agents often search with whole sentences.
const FILLERS: &str = "a an and any anything are buy can cheap could d do find get good have i is it like ll looking m me my need \
    nice or please s sell show some something the there want what would you your \
    bitte brauche das dem den der die ein eine einem einen einer eines etwas gibt gunstig gunstige habt haben ich ihr kaufen \
    meine meinen mir mochte oder sie suche und zeig zeige cherche des je l la le les ou un une veux busco el las los o quiero \
    una unas unos y cerco gli il lo uno vorrei een en het ik wil zoek";
/// Words that end the name of the wanted thing, as in `socks for men`.
const PREPOSITIONS: &str = "by for from in made of on that to with without als aus fur im mit ohne von zum zur \
    avec de du pour sans con para sin da di per senza met van voor zonder";
/// In a match's weight, the mark that the word names what the product is, as `mug` does in `Blue mug`.
const NAMES_THE_PRODUCT: u8 = 0x80;

/// One word of a query.
struct Term<'a> {
    fits: Vec<Fit<'a>>,
    /// Whether it is part of the wanted thing's name, and comes before any preposition.
    is_in_the_name: bool,
    is_a_noun: bool,
}

/// What one variant has matched so far.
#[derive(Clone, Copy, Default)]
struct Tally {
    score: u32,
    terms: u8,
    /// Whether it has matched a word that makes it the kind of thing that is wanted.
    is_the_thing: bool,
}

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|each| each == word)
}

fn terms<'a>(matcher: &Matcher<'a>, query: &str) -> Vec<Term<'a>> {
    let query = folded(query);
    let is_ignored = |word: &str| is_among(FILLERS, word) || is_among(PREPOSITIONS, word);
    let has_substance = !words(&query).all(is_ignored);
    let mut terms: Vec<Term> = Vec::new();
    let mut is_in_the_name = true;
    for word in words(&query).filter(|word| word.len() <= MAX_WORD_BYTES) {
        if has_substance && is_ignored(word) {
            is_in_the_name &= terms.is_empty() || !is_among(PREPOSITIONS, word);
            continue;
        } else if terms.len() >= MAX_QUERY_WORDS {
            break;
        }
        // A short word with no vowel is a size, such as `xxl`.
        let is_a_noun =
            is_a_word(word) && word.len() >= if word.contains(['a', 'e', 'i', 'o', 'u']) { 3 } else { 4 };
        let term = |fits| Term { fits, is_in_the_name, is_a_noun };
        let without_umlauts = word.replace("ae", "a").replace("oe", "o").replace("ue", "u");
        let known = [word, &without_umlauts]
            .into_iter()
            .map(|word| matcher.forms(word))
            .find(|fits| !fits.is_empty());
        let parts = || matcher.parts(word).or_else(|| matcher.parts(&without_umlauts));
        match known.or_else(|| Some(matcher.spellings(word)).filter(|fits| !fits.is_empty())) {
            Some(fits) => terms.push(term(fits)),
            None => match parts() {
                Some(parts) => terms.extend(parts.map(|part| term(matcher.forms(part)))),
                None => terms.push(term(Vec::new())),
            },
        }
    }
    terms
}

impl Index {
    /// Returns each variant's score for the query, in catalog order. It is zero unless the variant is the kind of thing
    /// that is asked for, or matches most of the words, so that `winter coat` finds no winter socks.
    pub fn scores(&self, query: &str, language: &str, variants: usize) -> Vec<u32> {
        let terms = terms(&Matcher::new(self, language), query);
        // These languages put the noun before its adjectives.
        let noun_comes_first = matches!(language, "es" | "fr" | "it" | "pt");
        let mut name = terms
            .iter()
            .enumerate()
            .filter(|(_, term)| term.is_in_the_name && (term.is_a_noun || !term.fits.is_empty()));
        let noun = if noun_comes_first { name.next() } else { name.next_back() };
        let is_sold_here = noun.is_none_or(|(_, noun)| !noun.fits.is_empty());
        let mut tallies = vec![Tally::default(); variants];
        for (at, term) in terms.iter().enumerate().filter(|(_, term)| !term.fits.is_empty()) {
            let weights = self.weights(
                &term.fits,
                if noun_comes_first { FIRST_IN_TITLE } else { LAST_IN_TITLE },
                variants,
            );
            let matches = weights.iter().filter(|weight| **weight > 0).count();
            let rarity = 1.0 - (matches as f64).ln_1p() / (variants as f64 + 1.0).ln_1p();
            let is_the_noun = noun.is_some_and(|(noun, _)| noun == at);
            let factor = if is_the_noun { 130 } else { 100 } + (90.0 * rarity) as u32;
            for (tally, weight) in tallies.iter_mut().zip(weights).filter(|(_, weight)| *weight > 0) {
                let names_it = weight & NAMES_THE_PRODUCT != 0;
                let weight = weight & !NAMES_THE_PRODUCT;
                tally.score += factor * (u32::from(weight) + if names_it && is_the_noun { 20 } else { 0 });
                tally.terms += 1;
                tally.is_the_thing |= (is_the_noun && weight > PROSE * 5) || (names_it && is_sold_here);
            }
        }
        let enough = if is_sold_here { terms.len() / 2 + 1 } else { (terms.len() * 2).div_ceil(3).max(2) };
        let is_wanted = |tally: &Tally| tally.is_the_thing || usize::from(tally.terms) >= enough;
        tallies.iter().map(|tally| if is_wanted(tally) { tally.score } else { 0 }).collect()
    }

    /// Returns, for each variant, the weight of its best match among `fits`.
    fn weights(&self, fits: &[Fit], noun_place: u8, variants: usize) -> Vec<u8> {
        let mut weights = vec![0; variants];
        for fit in fits {
            for posting in
                self.postings(fit.word).filter(|posting| posting.weight > PROSE || fit.counts_in_prose())
            {
                let names_it = posting.place & noun_place != 0 && fit.quality > 6;
                let weight =
                    (posting.weight * fit.quality / 2) | if names_it { NAMES_THE_PRODUCT } else { 0 };
                let covered = weights.iter_mut().skip(posting.first as usize).take(posting.length.into());
                covered.for_each(|best| *best = weight.max(*best));
            }
        }
        weights
    }
}
