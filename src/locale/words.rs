//! Looks up and fills in the messages of one language.

use std::fmt;
use std::sync::Arc;

use fluent_bundle::{FluentArgs, FluentResource};
use icu_locale_core::LanguageIdentifier;
use jiff::tz::TimeZone;

pub(super) type Bundle = fluent_bundle::concurrent::FluentBundle<FluentResource>;

/// One buyer's language, with its messages and formats.
#[derive(Clone)]
pub(crate) struct Words {
    /// Where a message is looked for, in order. The last has every message.
    pub(super) bundles: Vec<Arc<Bundle>>,
    pub(super) language: LanguageIdentifier,
    pub(super) zone: TimeZone,
}

/// A message with its variables, which displays as plain text.
pub(crate) struct Phrase<'a> {
    words: &'a Words,
    id: &'a str,
    attribute: Option<&'a str>,
    variables: FluentArgs<'a>,
}

impl Words {
    /// Returns the language's BCP 47 tag, such as `de-AT`.
    pub fn tag(&self) -> String {
        self.language.to_string()
    }

    pub fn say<'a>(&'a self, id: &'a str) -> Phrase<'a> {
        Phrase { words: self, id, attribute: None, variables: FluentArgs::new() }
    }

    /// Returns the text under a heading, which is the attribute `.text` of the heading's message.
    pub fn text_of<'a>(&'a self, id: &'a str) -> Phrase<'a> {
        Phrase { attribute: Some("text"), ..self.say(id) }
    }
}

impl<'a> Phrase<'a> {
    pub fn with(mut self, name: &'a str, value: impl fmt::Display) -> Self {
        self.variables.set(name, value.to_string());
        self
    }

    /// Sets `$count`, by which a message chooses its plural form.
    pub fn counting(mut self, count: impl Into<u64>) -> Self {
        self.variables.set("count", count.into());
        self
    }
}

impl fmt::Display for Phrase<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let found = self.words.bundles.iter().find_map(|bundle| {
            let message = bundle.get_message(self.id)?;
            let pattern = match self.attribute {
                Some(name) => message.get_attribute(name)?.value(),
                None => message.value()?,
            };
            Some(bundle.format_pattern(pattern, Some(&self.variables), &mut Vec::new()))
        });
        f.write_str(found.as_deref().unwrap_or(self.id))
    }
}

impl From<Phrase<'_>> for String {
    fn from(phrase: Phrase) -> Self {
        phrase.to_string()
    }
}
