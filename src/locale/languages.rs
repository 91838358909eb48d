//! Loads the Fluent messages of each language, with the merchant's own files over ours, and picks a buyer's language.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, anyhow, bail, ensure};
use fluent_bundle::FluentResource;
use fluent_syntax::ast::Entry;
use icu_locale_core::LanguageIdentifier;
use icu_locale_core::langid;
use jiff::tz::TimeZone;

use super::words::{Bundle, Words};
use crate::config::Config;
use crate::util::files;

/// The folder, beside the configuration file, that holds the merchant's message files.
const FOLDER: &str = "messages";
const ENGLISH: &str = include_str!("messages/en.ftl");
const TRANSLATIONS: [(LanguageIdentifier, &str); 5] = [
    (langid!("de"), include_str!("messages/de.ftl")),
    (langid!("es"), include_str!("messages/es.ftl")),
    (langid!("fr"), include_str!("messages/fr.ftl")),
    (langid!("it"), include_str!("messages/it.ftl")),
    (langid!("nl"), include_str!("messages/nl.ftl")),
];
/// How many of a browser's languages are considered.
const MAX_WANTED: usize = 16;

/// The messages of one file.
struct Messages {
    language: LanguageIdentifier,
    ids: BTreeSet<String>,
    bundle: Arc<Bundle>,
}

pub(crate) struct Languages {
    /// The merchant's files, and then ours.
    files: Vec<Messages>,
    default: LanguageIdentifier,
    zone: TimeZone,
}

impl Messages {
    fn parse(language: LanguageIdentifier, text: &str) -> anyhow::Result<Self> {
        let resource = FluentResource::try_new(text.into()).map_err(|(_, errors)| {
            let start = errors.first().map_or(0, |error| error.pos.start);
            let line = 1 + text.bytes().take(start).filter(|byte| *byte == b'\n').count();
            anyhow!("line {line} is not a Fluent message, such as: checkout-title = Checkout. Indent with spaces only")
        })?;
        let mut ids = BTreeSet::new();
        for entry in resource.entries() {
            let Entry::Message(message) = entry else { continue };
            ensure!(ids.insert(message.id.name.to_owned()), "it has the message {} twice", message.id.name);
        }
        let mut bundle = Bundle::new_concurrent(vec![language.to_string().parse()?]);
        // The isolating marks would end up in plain-text emails and in JSON.
        bundle.set_use_isolating(false);
        bundle.add_resource_overriding(resource);
        Ok(Self { language, ids, bundle: Arc::new(bundle) })
    }

    /// Returns what a message refers to and does not define, such as its variables.
    fn references(&self, id: &str) -> BTreeSet<String> {
        let mut unresolved = Vec::new();
        let Some(message) = self.bundle.get_message(id) else { return BTreeSet::new() };
        for pattern in message.value().into_iter().chain(message.attributes().map(|each| each.value())) {
            self.bundle.format_pattern(pattern, None, &mut unresolved);
        }
        unresolved.iter().map(ToString::to_string).collect()
    }

    fn read(path: &Path, english: &Self) -> anyhow::Result<Self> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().replace('_', "-");
        let language = name.parse().ok().context("name it for its language, such as de.ftl or pt-BR.ftl")?;
        // Fluent does not end a line at a lone CR, so a comment would swallow the messages after it.
        let text = files::read_text(path)?.replace("\r\n", "\n").replace('\r', "\n");
        let messages = Self::parse(language, &text)?;
        for id in &messages.ids {
            ensure!(
                english.ids.contains(id),
                "there is no message {id}; `counterfoil messages` prints them all"
            );
            if let Some(unknown) = messages.references(id).difference(&english.references(id)).next() {
                bail!("the message {id} cannot be filled in. {unknown}");
            }
        }
        Ok(messages)
    }
}

impl Languages {
    pub fn load(config: &Config) -> anyhow::Result<Self> {
        let english = Messages::parse(langid!("en"), ENGLISH)?;
        let entries = std::fs::read_dir(config.path(Path::new(FOLDER))).into_iter().flatten();
        let mut files = Vec::new();
        for path in entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<BTreeSet<_>>>()? {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            ensure!(!name.ends_with(".ftl.txt"), "remove .txt from the name of {}", path.display());
            if name.ends_with(".ftl") && !name.starts_with('.') {
                files.push(Messages::read(&path, &english).with_context(|| path.display().to_string())?);
            }
        }
        for (language, text) in TRANSLATIONS {
            files.push(Messages::parse(language, text)?);
        }
        files.push(english);
        let default = config.merchant.language.0.clone();
        ensure!(
            files.iter().any(|file| file.language.language == default.language),
            "merchant.language is {default}, for which there are no messages. Choose en, de, es, fr, it or nl, or add {FOLDER}/{default}.ftl"
        );
        Ok(Self { files, default, zone: config.timezone() })
    }

    /// Returns the code of the merchant's own language, without any region.
    pub fn merchants(&self) -> &str {
        self.default.language.as_str()
    }

    /// Returns the text of the built-in messages in this language.
    pub fn built_in(language: &str) -> Option<&'static str> {
        let mut all = TRANSLATIONS.into_iter().chain([(langid!("en"), ENGLISH)]);
        all.find(|(known, _)| known.normalizing_eq(language)).map(|(_, text)| text)
    }

    /// Returns each language that the merchant has added, with the number of messages that it lacks.
    pub fn gaps(&self) -> impl Iterator<Item = (String, usize)> {
        let all = self.files.last().map_or(0, |english| english.ids.len());
        self.files.iter().filter_map(move |file| {
            let known: BTreeSet<_> = self.files_for(&file.language).flat_map(|each| &each.ids).collect();
            (known.len() < all).then(|| (file.language.to_string(), all - known.len()))
        })
    }

    /// Returns the files that speak a language, the closest first. Another region's file serves only if there is no other.
    fn files_for(&self, wanted: &LanguageIdentifier) -> impl Iterator<Item = &Messages> {
        let mut found: Vec<_> =
            self.files.iter().filter(|file| file.language.language == wanted.language).collect();
        let is_general = |file: &&Messages| file.language == wanted.language.into();
        if found.iter().any(is_general) {
            found.retain(|file| is_general(file) || file.language == *wanted);
        }
        found.sort_by_key(|file| file.language != *wanted);
        found.into_iter()
    }

    /// Returns the first of the `wanted` languages that the shop speaks, or else the merchant's.
    fn pick<'a>(&self, wanted: impl IntoIterator<Item = &'a str>) -> LanguageIdentifier {
        let mut wanted =
            wanted.into_iter().take(MAX_WANTED).filter_map(|tag| tag.replace('_', "-").parse().ok());
        let found = wanted.find(|language| self.files_for(language).next().is_some());
        // A bare language gets the merchant's own formats, such as Swiss ones for `de`.
        found.filter(|found| *found != self.default.language.into()).unwrap_or_else(|| self.default.clone())
    }

    pub fn choose<'a>(&self, wanted: impl IntoIterator<Item = &'a str>) -> Words {
        self.words(self.pick(wanted))
    }

    /// Like `choose`, but returns `None` for English, in which agents get messages that name the fields to correct.
    pub fn other_than_english(&self, wanted: Option<&str>) -> Option<Words> {
        let language = self.pick(wanted);
        (language.language.as_str() != "en").then(|| self.words(language))
    }

    fn words(&self, language: LanguageIdentifier) -> Words {
        let english = langid!("en");
        let files = [&language, &self.default, &english].into_iter().flat_map(|each| self.files_for(each));
        let bundles = files.map(|file| file.bundle.clone()).collect();
        Words { bundles, language, zone: self.zone.clone() }
    }
}
