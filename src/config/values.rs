//! Configuration value types that are validated during parsing, so that an error can name the line in the file.

use std::fmt;

use serde::Deserialize;

/// An IP address, or a CIDR range of addresses.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Network(pub ipnet::IpNet);

impl TryFrom<String> for Network {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let range = text.trim().parse().or_else(|_| text.trim().parse::<std::net::IpAddr>().map(Into::into));
        range.map(Self).map_err(|_| "expected an address such as 10.0.0.1, or a range such as 10.0.0.0/8")
    }
}

/// A secret string. Its `Debug` output is redacted, to keep it out of logs and errors.
#[derive(Clone)]
pub(crate) struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// An email address, with or without a display name.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Mailbox(pub lettre::message::Mailbox);

impl TryFrom<String> for Mailbox {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.trim()
            .parse()
            .map(Self)
            .map_err(|_| "write one address, as orders@shop.example or My Shop <orders@shop.example>")
    }
}

/// A time zone, by its IANA name.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Zone(pub jiff::tz::TimeZone);

impl TryFrom<String> for Zone {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        jiff::tz::TimeZone::get(name.trim())
            .map(Self)
            .map_err(|_| "expected a time zone's IANA name, such as Europe/Berlin or America/Denver, from the package tzdata")
    }
}

/// A language, by its BCP 47 tag.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Language(pub icu_locale_core::LanguageIdentifier);

impl TryFrom<String> for Language {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.trim()
            .replace('_', "-")
            .parse()
            .map(Self)
            .map_err(|_| "write a language's code, such as de or de-AT")
    }
}
