//! The words by which staff find an order.

use std::collections::BTreeSet;

use unicode_normalization::UnicodeNormalization as _;

use super::Order;

/// The shortest ending of a name that finds it. Shorter terms find only the starts of words.
const MIN_ENDING_BYTES: usize = 4;
const MAX_WORD_CHARS: usize = 40;
const MAX_NAME_WORDS: usize = 24;
const MAX_CODE_WORDS: usize = 200;
const MAX_TERMS: usize = 8;
/// These do not split a name, so that `OBrien` finds O'Brien.
const APOSTROPHES: [char; 2] = ['\'', '’'];

/// An order's searchable words, in lower case and without accents, as `names|codes`. Any part of a name finds it, and
/// only the start of a code, such as a postal code or a tracking number.
#[derive(PartialEq)]
pub(crate) struct OrderWords(pub String);

/// Splits text into words of letters and digits, in lower case and without accents.
fn words(text: &str) -> Vec<String> {
    let folded: String =
        text.to_lowercase().nfkd().filter(|c| !('\u{300}'..='\u{36f}').contains(c)).nfc().collect();
    let plain =
        folded.replace('ß', "ss").replace('ø', "o").replace('ł', "l").replace('ı', "i").replace('ς', "σ");
    let words = plain.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| word.chars().take(MAX_WORD_CHARS).collect()).collect()
}

/// Returns the text's words as they are, and then with each umlaut written as two letters.
fn spellings(text: &str) -> [Vec<String>; 2] {
    let composed: String = text.to_lowercase().nfc().collect();
    [words(text), words(&composed.replace('ä', "ae").replace('ö', "oe").replace('ü', "ue"))]
}

fn run_together(text: &str) -> String {
    words(text).concat().chars().take(MAX_WORD_CHARS).collect()
}

impl OrderWords {
    pub fn of(order: &Order) -> Self {
        let cart = order.session.as_ref().map(|session| &session.cart);
        let buyer = cart.and_then(|cart| cart.buyer.as_ref());
        let to = cart.and_then(|cart| cart.destination.as_ref());
        let (mailbox, domain) = cart.and_then(|cart| cart.email()?.rsplit_once('@')).unwrap_or_default();
        let names = buyer.into_iter().flat_map(|buyer| [&buyer.first_name, &buyer.last_name]);
        let names = names.chain(to.into_iter().flat_map(|to| [&to.first_name, &to.last_name]));
        let names = names.flatten().map(|name| name.0.as_str()).chain([mailbox]);
        let names = names.flat_map(|name| spellings(&name.replace(APOSTROPHES, ""))).flatten();

        let postal_code = to.and_then(|to| to.postal_code.as_ref()).map(|code| code.0.as_str());
        let tracking =
            order.shipments().iter().filter_map(|parcel| parcel.tracking.tracking_number.as_deref());
        let ids = [
            order.sale.attempt.quote_id.as_str().rsplit('-').next(),
            Some(order.sale.proof.payment.as_str()),
        ];
        let ids = ids.into_iter().flatten().chain(order.adjustments.iter().map(|each| each.id.as_str()));
        let codes = ids.chain(postal_code).chain(tracking).map(run_together);
        let codes = codes.chain(words(domain)).chain(postal_code.into_iter().flat_map(words));

        let join = |words: BTreeSet<String>| Vec::from_iter(words).join(" ");
        Self(format!(
            "{}|{}",
            join(names.take(2 * MAX_NAME_WORDS).collect()),
            join(codes.take(MAX_CODE_WORDS).collect())
        ))
    }

    /// Returns the entries of the search index: every word, and the endings of the names.
    pub fn keys(&self) -> BTreeSet<&str> {
        let (names, codes) = self.0.split_once('|').unwrap_or_default();
        let endings = names
            .split_whitespace()
            .flat_map(|name| name.char_indices().filter_map(|(at, _)| name.get(at..)));
        let endings = endings.filter(|ending| ending.len() >= MIN_ENDING_BYTES);
        names.split_whitespace().chain(codes.split_whitespace()).chain(endings).collect()
    }

    pub fn has(&self, term: &str) -> bool {
        self.keys().iter().any(|key| key.starts_with(term))
    }

    /// Returns the ways to read what staff typed. An order matches a reading if it has every term of it.
    pub fn readings(typed: &str) -> BTreeSet<Vec<String>> {
        let all = spellings(&typed.replace(APOSTROPHES, "")).into_iter().chain([vec![run_together(typed)]]);
        let all = all
            .map(|terms| Vec::from_iter(terms.into_iter().filter(|term| !term.is_empty()).take(MAX_TERMS)));
        all.filter(|terms| !terms.is_empty()).collect()
    }
}
