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
/// The armed forces' post has states of its own.
const MILITARY_STATES: [&str; 3] = ["AA", "AE", "AP"];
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
    let unassigned = [("UK", "GB"), (KOSOVO.0, KOSOVO.0), (KOSOVO.1, KOSOVO.0)];
    codes.extend(unassigned.map(|(name, code)| (folded(name), Some(code))));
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
        BY_NAME.get(&folded(text)).copied().flatten().map(|code| Self(code.into()))
    }

    /// Each code with its English name.
    pub fn all() -> impl Iterator<Item = (&'static str, &'static str)> {
        BY_CODE.iter().map(|(code, known)| (code.as_str(), known.data.iso_short_name())).chain([KOSOVO])
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The code of one of its regions, from that code or from a name.
    pub fn region(&self, text: &str) -> Option<&'static str> {
        let regions = BY_CODE.get(&self.0)?.data.subdivisions();
        let (text, military) =
            (text.trim().to_uppercase(), MILITARY_STATES.iter().filter(|_| self.0 == "US"));
        let wanted = folded(text.strip_prefix(&format!("{}-", self.0)).unwrap_or(&text));
        let by_code = regions.keys().chain(military).find(|code| code.eq_ignore_ascii_case(&wanted)).copied();
        let by = |names: fn(&keshvar::Subdivision) -> Vec<&str>| {
            let named =
                regions.values().filter(|region| names(region).iter().any(|name| folded(name) == wanted));
            named.map(keshvar::Subdivision::code).min()
        };
        by_code
            .or_else(|| by(|region| vec![region.name()]))
            .or_else(|| by(|region| region.unofficial_name_list().into()))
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
        let digits = bare.strip_prefix(&self.0).unwrap_or(&bare);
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

/// For the merchant's own files, where any two letters are taken for a code.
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
