//! Understands a price in a query's words, such as "under 50" or "zwischen 20 und 30 €".

use std::ops::RangeInclusive;

use counterfoil_verify::money::{Currency, Money};

use super::text::{folded, words};

const MAX_WORDS: usize = 64;
const CEILINGS: &str = "under|below|max|maximum|less than|cheaper than|up to|at most|no more than|unter|bis|bis zu|maximal|\
    höchstens|weniger als|moins de|menos de|hasta|meno di|sotto|sotto i|onder|onder de|minder dan";
const FLOORS: &str = "over|above|more than|at least|über|ab|mehr als|plus de|más de|più di|meer dan|boven";
const RANGES: &str = "between|from|zwischen|von|entre|tra|tussen";
const RANGE_JOINS: &str = "and|to|und|bis|et|y|e|en";
const CURRENCIES: &str = "€|$|£|euro|euros|dollar|dollars|bucks";
/// After these, a number is a size or an age, and no price.
const UNITS: &str = "%|age|cm|g|gb|gram|grams|gramm|inch|inches|jahre|jahren|kg|l|lb|lbs|liter|litres|m|ml|mm|months|oz|w|watt|years|zoll|\
    adults|guests|kids|people|person|personen|persons|pieces|players|spieler|stück|teile";
/// A query with only these words beside its price asks for any goods.
const ANYTHING: &str = "something|anything|etwas|products|items|for|für";

struct Words {
    words: Vec<String>,
    currency: Currency,
}

impl Words {
    /// Returns the position after the longest of `phrases` that starts at `at`.
    fn after(&self, phrases: &str, at: usize) -> Option<usize> {
        let end = |phrase: &str| {
            let is_said = |(word, at)| {
                self.words
                    .get(at)
                    .is_some_and(|said: &String| said.trim_end_matches(['.', ',', '?', '!']) == word)
            };
            phrase.split(' ').zip(at..).all(is_said).then(|| at + phrase.split(' ').count())
        };
        phrases.split('|').filter_map(end).max()
    }

    /// Reads the amount at `at`, with any currency beside it. Returns its minor units, and the position after it.
    fn amount(&self, at: usize) -> Option<(u64, usize)> {
        let code = self.currency.code().to_lowercase();
        let past_currency = |at| self.after(CURRENCIES, at).or(self.after(&code, at)).unwrap_or(at);
        let at = past_currency(at);
        let number = self
            .words
            .get(at)?
            .trim_matches(|c: char| !c.is_alphanumeric() && c != '%')
            .trim_end_matches(&code);
        // Three digits after a separator are thousands, and fewer are cents.
        let (whole, cents) =
            number.rsplit_once([',', '.']).filter(|(_, cents)| cents.len() < 3).unwrap_or((number, "0"));
        let major = format!("{}.{cents}", whole.replace([',', '.'], ""))
            .parse()
            .ok()
            .filter(|_| !whole.is_empty())?;
        let minor = Money::floor_of_major(major, self.currency).ok()?.minor();
        self.after(UNITS, at + 1).is_none().then(|| (minor, past_currency(at + 1)))
    }

    /// Reads the phrase at `at`. Returns the prices that it allows, and the position after it.
    fn phrase(&self, at: usize) -> Option<(RangeInclusive<u64>, usize)> {
        let range = || {
            let (least, next) = self.amount(self.after(RANGES, at)?)?;
            self.amount(self.after(RANGE_JOINS, next)?).map(|(most, end)| (least..=most, end))
        };
        let ceiling = || self.amount(self.after(CEILINGS, at)?).map(|(most, end)| (0..=most, end));
        let floor = || self.amount(self.after(FLOORS, at)?).map(|(least, end)| (least..=u64::MAX, end));
        range().or_else(ceiling).or_else(floor)
    }
}

/// A query's phrases about price.
pub(crate) struct PriceInWords {
    /// The query without those phrases.
    pub rest: String,
    /// In minor units.
    pub prices: RangeInclusive<u64>,
    phrases: Vec<String>,
}

impl PriceInWords {
    /// Whether the phrases are part of this product's name, as in `Air Max 90`, and so are no price.
    pub fn is_part_of(&self, title: &str) -> bool {
        let spaced = |text: &str| format!(" {} ", words(&folded(text)).collect::<Vec<_>>().join(" "));
        self.phrases.iter().all(|phrase| spaced(title).contains(&spaced(phrase)))
    }
}

pub(crate) fn find_price(text: &str, currency: Currency) -> Option<PriceInWords> {
    let query =
        Words { words: text.split_whitespace().take(MAX_WORDS).map(str::to_lowercase).collect(), currency };
    let (mut rest, mut ranges, mut phrases, mut at) = (Vec::new(), Vec::new(), Vec::new(), 0);
    while let Some(word) = query.words.get(at) {
        let (range, end) = query.phrase(at).unzip();
        rest.extend(range.is_none().then_some(word.as_str()));
        ranges.extend(range);
        phrases.extend(end.and_then(|end| Some(query.words.get(at..end)?.join(" "))));
        at = end.unwrap_or(at + 1);
    }
    let prices = ranges
        .into_iter()
        .reduce(|one, other| *one.start().max(other.start())..=*one.end().min(other.end()))?;
    let names_nothing =
        rest.iter().all(|word| ANYTHING.split('|').chain(RANGE_JOINS.split('|')).any(|each| each == *word));
    Some(PriceInWords { rest: if names_nothing { String::new() } else { rest.join(" ") }, prices, phrases })
}
