//! Parses country and region names, and knows what each country's postal addresses require. The
//! data comes from the `keshvar` crate.

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use anyhow::{Context as _, ensure};
use regex::Regex;
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization as _;

/// The countries whose addresses require a postal code. Many others have postal codes but deliver without them.
const NEED_A_POSTAL_CODE: &str = "AS AT AU AX BE BL BR CA CH CN CZ DE DK EE ES FI FM FR GB GF GG GL GP GR GU HU IM IN IT JE \
    JP KR LI LT LU LV MF MH MP MQ MX MY NC NL NO NZ PF PL PM PR PT PW RE RO RU SE SG SJ SK SM TR TW UA US VI WF YT ZA";
const NEED_A_REGION: &str = "AU BR CA CN IN JP MX US";
const WRITE_A_REGION_AS_ITS_CODE: &str = "AU CA US";
/// The extra state codes of the US Postal Service: three for the armed forces, and three for other countries it serves.
const POSTAL_STATES: [&str; 6] = ["AA", "AE", "AP", "FM", "MH", "PW"];
/// Common country names that the `keshvar` country database lacks, as pairs of a name and a country code.
const NICKNAMES: [(&str, &str); 8] = [
    ("UK", "GB"),
    ("Great Britain", "GB"),
    ("Scotland", "GB"),
    ("Wales", "GB"),
    ("Northern Ireland", "GB"),
    ("Holland", "NL"),
    ("UAE", "AE"),
    ("Republic of Korea", "KR"),
];
const REGION_NICKNAMES: [(&str, &str, &str); 5] = [
    ("US", "Washington DC", "DC"),
    ("US", "Virgin Islands", "VI"),
    ("CA", "PEI", "PE"),
    ("MX", "CDMX", "CMX"),
    ("MX", "Mexico City", "CMX"),
];
/// Pairs of a country code and its space-separated top-level region codes, for countries whose ISO 3166-2 regions are
/// nested. The `keshvar` country database does not say which region contains which.
const OUTER_REGIONS: [(&str, &str); 5] = [
    ("BE", "BRU VLG WAL"),
    ("ES", "AN AR AS CB CE CL CM CN CT EX GA IB MC MD ML NC PV RI VC"),
    ("FR", "20R ARA BFC BRE CVL GES HDF IDF NAQ NOR OCC PAC PDL"),
    ("GB", "ENG NIR SCT WLS"),
    ("IT", "21 23 25 32 34 36 42 45 52 55 57 62 65 67 72 75 77 78 82 88"),
];
/// Kosovo's country code and name. The code is widely used, but ISO has not assigned it.
const KOSOVO: (&str, &str) = ("XK", "Kosovo");

/// A country's data, with its lazily compiled postal code pattern.
struct Known {
    data: keshvar::Country,
    postal_code: OnceLock<Option<Regex>>,
}

static BY_CODE: LazyLock<HashMap<String, Known>> = LazyLock::new(|| {
    let known =
        |data: keshvar::Country| (data.alpha2().to_string(), Known { data, postal_code: OnceLock::new() });
    keshvar::CountryIterator::new().map(known).collect()
});

/// Country codes by normalized name or code. An unofficial name that two countries share maps to `None`.
static BY_NAME: LazyLock<HashMap<String, Option<&str>>> = LazyLock::new(|| {
    let mut codes = HashMap::new();
    for (code, Known { data, .. }) in BY_CODE.iter() {
        for name in data.unofficial_name_list().iter().chain([&data.iso_long_name()]) {
            codes.entry(folded(name)).or_insert(Some(code.as_str())).take_if(|other| other != code);
        }
    }
    for (code, Known { data, .. }) in BY_CODE.iter() {
        codes.extend(
            [code, &data.alpha3().to_string(), data.iso_short_name()]
                .map(|name| (folded(name), Some(code.as_str()))),
        );
    }
    let more = NICKNAMES.into_iter().chain([(KOSOVO.0, KOSOVO.0), (KOSOVO.1, KOSOVO.0)]);
    codes.extend(more.map(|(name, code)| (folded(name), Some(code))));
    codes
});

/// Normalizes text for comparison, by lowercasing it and removing accents, spaces and punctuation.
fn folded(text: &str) -> String {
    text.nfkd().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A part of a postal address whose place differs from country to country.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AddressPart {
    Street,
    PostalCode,
    City,
    Region,
}

/// A country, as its ISO 3166 alpha-2 code in upper case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Country(String);

impl Country {
    /// Looks up a country by its two-letter code, three-letter code or name.
    pub fn find(text: &str) -> Option<Self> {
        let name = folded(text);
        let code = BY_NAME.get(&name).or_else(|| BY_NAME.get(name.strip_prefix("the")?)).copied().flatten();
        // "N/A" is not Namibia.
        code.filter(|_| name != "na" || text.trim().len() == 2).map(|code| Self(code.into()))
    }

    pub fn all_codes() -> impl Iterator<Item = &'static str> {
        BY_CODE.keys().map(String::as_str).chain([KOSOVO.0])
    }

    pub fn is_in_the_eu(&self) -> bool {
        BY_CODE.get(&self.0).is_some_and(|known| known.data.eu_member())
    }

    /// Returns the lines of an address in `country`, between the name and the country. A part that its post does not
    /// use is left out.
    pub fn address_layout(country: Option<&Self>) -> Vec<Vec<AddressPart>> {
        let format = country.and_then(|country| BY_CODE.get(&country.0)?.data.address_format());
        let part = |field: &str| match field.split_once("}}")?.0 {
            "street" => Some(AddressPart::Street),
            "postalcode" => Some(AddressPart::PostalCode),
            "city" => Some(AddressPart::City),
            "region" | "region_short" => Some(AddressPart::Region),
            _ => None,
        };
        let lines = format.unwrap_or("{{street}}\n{{postalcode}} {{city}}").lines();
        let lines = lines.map(|line| line.split("{{").filter_map(part).collect::<Vec<_>>());
        lines.filter(|parts| !parts.is_empty()).collect()
    }

    /// Returns the states or provinces as (code, name), by name, if this country's addresses give them as codes.
    pub fn coded_regions(&self) -> Vec<(&'static str, &'static str)> {
        let known = BY_CODE.get(&self.0).filter(|_| self.writes_region_as_code());
        let regions = known.into_iter().flat_map(|known| known.data.subdivisions().values());
        let mut regions: Vec<_> = regions.map(|region| (region.code(), region.name())).collect();
        regions.sort_by_key(|(_, name)| *name);
        regions.extend(POSTAL_STATES.iter().filter(|_| self.0 == "US").map(|code| (*code, *code)));
        regions
    }

    pub fn exists(&self) -> bool {
        BY_CODE.contains_key(&self.0) || self.0 == KOSOVO.0
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Looks up a region of this country by code or name, and returns the region's code.
    pub fn region(&self, text: &str) -> Option<&'static str> {
        let regions = BY_CODE.get(&self.0)?.data.subdivisions();
        let text = text.trim().to_uppercase();
        let postal = POSTAL_STATES.iter().filter(|_| self.0 == "US");
        let wanted = folded(text.strip_prefix(&format!("{}-", self.0)).unwrap_or(&text));
        let by_code = regions.keys().chain(postal).find(|code| code.eq_ignore_ascii_case(&wanted)).copied();
        let by = |names: fn(&keshvar::Subdivision) -> Vec<&str>| {
            let named =
                regions.values().filter(|region| names(region).iter().any(|name| folded(name) == wanted));
            named.map(keshvar::Subdivision::code).min()
        };
        let nickname = || {
            REGION_NICKNAMES
                .iter()
                .find(|(country, name, _)| *country == self.0 && folded(name) == wanted)
                .map(|found| found.2)
        };
        by_code
            .or_else(nickname)
            .or_else(|| by(|region| vec![region.name()]))
            .or_else(|| by(|region| region.unofficial_name_list().into()))
    }

    /// Whether the two regions are at the same administrative level, so that neither can contain the other.
    pub fn are_of_one_rank(&self, one: &str, other: &str) -> bool {
        let outer =
            OUTER_REGIONS.iter().find(|(country, _)| *country == self.0).map_or("", |(_, codes)| codes);
        let is_outer = |region| outer.split(' ').any(|code| code == region);
        is_outer(one) == is_outer(other)
    }

    pub fn needs_region(&self) -> bool {
        self.is_among(NEED_A_REGION)
    }

    pub fn writes_region_as_code(&self) -> bool {
        self.is_among(WRITE_A_REGION_AS_ITS_CODE)
    }

    pub fn needs_postal_code(&self) -> bool {
        self.is_among(NEED_A_POSTAL_CODE)
    }

    /// Whether `text` fits this country's postal code format, ignoring case, spaces and hyphens. Always true for a
    /// country that does not require a postal code.
    pub fn could_have_postal_code(&self, text: &str) -> bool {
        let Some(Known { data, postal_code }) = BY_CODE.get(&self.0).filter(|_| self.needs_postal_code())
        else {
            return true;
        };
        let pattern =
            postal_code.get_or_init(|| Regex::new(&format!("^(?:{})$", data.postal_code_format()?)).ok());
        let Some(pattern) = pattern else { return true };
        let (bare, digits) = (folded(text).to_uppercase(), &self.plain_postal_code(text));
        let hyphenated = (0..digits.len().min(8))
            .filter_map(|at| digits.split_at_checked(at))
            .map(|(a, b)| format!("{a}-{b}"));
        let mut spellings =
            [bare, digits.clone(), format!("{}-{digits}", self.0)].into_iter().chain(hyphenated);
        spellings.any(|spelling| pattern.is_match(&spelling))
    }

    /// Returns a postal code in upper case, without spaces, hyphens or a country's prefix, as in D-80331 or SE-114 55.
    pub fn plain_postal_code(&self, text: &str) -> String {
        let bare = folded(text).to_uppercase();
        let on_cars = BY_CODE.get(&self.0).and_then(|known| known.data.maybe_vehicle_registration_code());
        let rests = [self.as_str()].into_iter().chain(on_cars).filter_map(|prefix| bare.strip_prefix(prefix));
        let is_a_code =
            |rest: &&str| rest.len() >= 3 && rest.bytes().take(3).all(|byte| byte.is_ascii_digit());
        rests.into_iter().find(is_a_code).unwrap_or(&bare).to_owned()
    }

    fn is_among(&self, codes: &str) -> bool {
        codes.split(' ').any(|code| code == self.0)
    }
}

/// Parses a country in the merchant's own files. Any two letters except `UK` are accepted here as a code, and the
/// server refuses to start if the code is not a real country.
impl TryFrom<String> for Country {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        let code = text.trim().to_ascii_uppercase();
        ensure!(code != "UK", "the United Kingdom's code is GB");
        if code.len() == 2 && code.bytes().all(|byte| byte.is_ascii_uppercase()) {
            return Ok(Self(code));
        }
        Self::find(&text).context("a country is a two-letter code, such as DE")
    }
}
