//! Countries and regions as people write them, and what each country's post needs. The data is keshvar's.

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use anyhow::{Context as _, ensure};
use regex::Regex;
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization as _;

/// Many more have postal codes, and deliver without them.
const NEED_A_POSTAL_CODE: &str = "AS AT AU AX BE BL BR CA CH CN CZ DE DK EE ES FI FM FR GB GF GG GL GP GR GU HU IM IN IT JE \
    JP KR LI LT LU LV MF MH MP MQ MX MY NC NL NO NZ PF PL PM PR PT PW RE RO RU SE SG SJ SK SM TR TW UA US VI WF YT ZA";
const NEED_A_REGION: &str = "AU BR CA CN IN JP MX US";
const WRITE_A_REGION_AS_ITS_CODE: &str = "AU CA US";
/// The US post also serves its armed forces and three other countries as states.
const POSTAL_STATES: [&str; 6] = ["AA", "AE", "AP", "FM", "MH", "PW"];
/// Everyday names that the data lacks.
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
/// Where ISO 3166-2 has regions within regions: the outer ones. The data does not say which holds which.
const OUTER_REGIONS: [(&str, &str); 5] = [
    ("BE", "BRU VLG WAL"),
    ("ES", "AN AR AS CB CE CL CM CN CT EX GA IB MC MD ML NC PV RI VC"),
    ("FR", "20R ARA BFC BRE CVL GES HDF IDF NAQ NOR OCC PAC PDL"),
    ("GB", "ENG NIR SCT WLS"),
    ("IT", "21 23 25 32 34 36 42 45 52 55 57 62 65 67 72 75 77 78 82 88"),
];
/// Its code is in use without being assigned.
const KOSOVO: (&str, &str) = ("XK", "Kosovo");

struct Known {
    data: keshvar::Country,
    postal_code: OnceLock<Option<Regex>>,
}

static BY_CODE: LazyLock<HashMap<String, Known>> = LazyLock::new(|| {
    let known =
        |data: keshvar::Country| (data.alpha2().to_string(), Known { data, postal_code: OnceLock::new() });
    keshvar::CountryIterator::new().map(known).collect()
});

/// A nickname that two countries share names neither.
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

/// Without case, accents, spaces or punctuation.
fn folded(text: &str) -> String {
    text.nfkd().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// An ISO 3166 alpha-2 code, in upper case.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Country(String);

impl Country {
    /// By either of its codes, or by a name.
    pub fn find(text: &str) -> Option<Self> {
        let name = folded(text);
        let code = BY_NAME.get(&name).or_else(|| BY_NAME.get(name.strip_prefix("the")?)).copied().flatten();
        // "N/A" is not Namibia.
        code.filter(|_| name != "na" || text.trim().len() == 2).map(|code| Self(code.into()))
    }

    /// Each code with its English name.
    pub fn all() -> impl Iterator<Item = (&'static str, &'static str)> {
        BY_CODE.iter().map(|(code, known)| (code.as_str(), known.data.iso_short_name())).chain([KOSOVO])
    }

    pub fn exists(&self) -> bool {
        BY_CODE.contains_key(&self.0) || self.0 == KOSOVO.0
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The code of one of its regions, from that code or from a name.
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

    /// Whether the two regions cannot lie one within the other.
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

    /// Letter case makes no difference, and nor does leaving out a space or a hyphen.
    pub fn could_have_postal_code(&self, text: &str) -> bool {
        let Some(Known { data, postal_code }) = BY_CODE.get(&self.0).filter(|_| self.needs_postal_code())
        else {
            return true;
        };
        let pattern =
            postal_code.get_or_init(|| Regex::new(&format!("^(?:{})$", data.postal_code_format()?)).ok());
        let Some(pattern) = pattern else { return true };
        let bare = folded(text).to_uppercase();
        // As in D-80331 or SE-114 55.
        let mut prefixes = [self.as_str()].into_iter().chain(data.maybe_vehicle_registration_code());
        let digits = prefixes.find_map(|prefix| bare.strip_prefix(prefix)).unwrap_or(&bare);
        let hyphenated = (0..digits.len().min(8))
            .filter_map(|at| digits.split_at_checked(at))
            .map(|(a, b)| format!("{a}-{b}"));
        let mut spellings =
            [bare.clone(), digits.into(), format!("{}-{digits}", self.0)].into_iter().chain(hyphenated);
        spellings.any(|spelling| pattern.is_match(&spelling))
    }

    fn is_among(&self, codes: &str) -> bool {
        codes.split(' ').any(|code| code == self.0)
    }
}

/// For the merchant's own files, where any two letters are taken for a code. The seller does not start with one that is no country.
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
