//! Writes amounts, dates, percentages and addresses as a language does, from Unicode's CLDR data.

use counterfoil_verify::money::{Currency, Money};
use icu_datetime::FixedCalendarDateTimeFormatter;
use icu_datetime::fieldsets::YMD;
use icu_datetime::input::Date;
use icu_experimental::dimension::currency::formatter::CurrencyFormatter;
use icu_experimental::dimension::percent::formatter::PercentFormatter;
use icu_experimental::displaynames::multi::RegionDisplayNames;
use icu_locale_core::{LanguageIdentifier, langid};
use jiff::Timestamp;
use unicode_normalization::UnicodeNormalization as _;

use super::Words;
use crate::model::{Cart, Country, PricedCart};

fn in_locale(money: Money, language: &LanguageIdentifier) -> Option<String> {
    let currency = money.currency().code().parse().ok()?;
    let formatter = CurrencyFormatter::try_new_symbol(language.into(), currency, Default::default()).ok()?;
    Some(formatter.format_fixed_decimal(&money.major().to_string().parse().ok()?).to_string())
}

/// Whether CLDR shows all of this amount. It rounds some currencies, such as the forint, that can be charged in cents.
fn is_shown_exactly(money: Money) -> bool {
    let shown = in_locale(money, &langid!("en")).unwrap_or_default().replace(',', "");
    shown.trim_matches(|c: char| !c.is_ascii_digit()).parse() == Ok(money.major())
}

impl Words {
    pub fn money(&self, money: &Money) -> String {
        let local = in_locale(*money, &self.language).filter(|_| is_shown_exactly(*money));
        local.unwrap_or_else(|| money.to_string())
    }

    /// Formats an amount that is given in minor units.
    pub fn amount(&self, minor: u64, currency: Currency) -> String {
        Money::new(minor, currency).map(|money| self.money(&money)).unwrap_or_default()
    }

    pub(super) fn percent(&self, figure: &str) -> String {
        let formatter = PercentFormatter::try_new((&self.language).into(), Default::default()).ok();
        let local = formatter.zip(figure.parse().ok());
        local
            .map_or_else(|| format!("{figure}%"), |(formatter, figure)| formatter.format(&figure).to_string())
    }

    /// Formats the date of `at` in the shop's time zone.
    pub fn day(&self, at: &Timestamp) -> String {
        let day = self.zone.to_datetime(*at).date();
        let date = Date::try_new_gregorian(
            day.year().into(),
            day.month().cast_unsigned(),
            day.day().cast_unsigned(),
        );
        let formatter = FixedCalendarDateTimeFormatter::try_new((&self.language).into(), YMD::long());
        let local = formatter.ok().zip(date.ok());
        local.map_or_else(|| day.to_string(), |(formatter, date)| formatter.format(&date).to_string())
    }

    pub fn moment(&self, at: &Timestamp) -> String {
        let time = at.to_zoned_datetime(self.zone.clone()).strftime("%H:%M:%S %Z").to_string();
        self.say("moment").with("day", self.day(at)).with("time", time).into()
    }

    /// Returns the countries as (code, name), in the alphabetical order of their names.
    pub fn countries<'a>(&self, codes: impl IntoIterator<Item = &'a str>) -> Vec<(String, String)> {
        let names = RegionDisplayNames::try_new((&self.language).into(), Default::default()).ok();
        let name = |code: &str| names.as_ref()?.of(code.parse().ok()?);
        let mut countries: Vec<(String, String)> =
            codes.into_iter().map(|code| (code.into(), name(code).unwrap_or(code).into())).collect();
        countries.sort_by_cached_key(|(_, name)| {
            name.to_lowercase().nfkd().filter(|c| c.is_alphabetic()).collect::<String>()
        });
        countries
    }

    /// Returns the lines of the delivery address, with the recipient and the country's name.
    pub fn address(&self, cart: &Cart) -> Vec<String> {
        self.with_country_name(cart.address(), cart.place().0)
    }

    /// Returns the name and the address of the place where the goods are collected, if they are.
    pub fn pickup(&self, priced: &PricedCart) -> Vec<String> {
        let Some((pickup, address)) = priced.delivery.as_ref().zip(priced.pickup_address()) else {
            return Vec::new();
        };
        self.with_country_name(
            [pickup.title.clone()].into_iter().chain(address.lines()).collect(),
            address.country(),
        )
    }

    fn with_country_name(&self, mut lines: Vec<String>, country: Option<Country>) -> Vec<String> {
        for (code, name) in self.countries(country.as_ref().map(Country::as_str)) {
            lines
                .last_mut()
                .filter(|last| **last == code)
                .into_iter()
                .for_each(|last| last.clone_from(&name));
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::locale::Languages;

    #[test]
    fn no_amount_loses_a_digit_in_any_currency() {
        let words = Languages::load(&Config::default()).unwrap().choose(["de"]);
        for code in ["EUR", "USD", "JPY", "HUF", "ISK", "IDR", "KWD", "COP", "TWD", "RSD"] {
            let shown = words.amount(1_234_567, code.parse().unwrap());
            assert_eq!(shown.replace(|c: char| !c.is_ascii_digit(), ""), "1234567", "{shown}");
        }
        assert_eq!(words.amount(128_200, Currency::EUR), "1.282,00\u{a0}€");
    }
}
