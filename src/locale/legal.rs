//! Who the seller is and what a buyer agrees to, from the merchant's settings.

use std::num::NonZeroU16;

use url::Url;

use super::Words;
use crate::config::{Config, Link, Merchant, Notice};

pub(crate) struct Legal {
    merchant: Merchant,
    pub links: Vec<Link>,
    notices: Vec<Notice>,
    /// Our own page about the right of withdrawal, for a merchant who links to none.
    withdrawal_page: String,
}

/// A stretch of a sentence, which may be a link.
pub(crate) struct Span {
    pub text: String,
    pub url: Option<String>,
}

impl Legal {
    pub fn new(config: &Config) -> Self {
        Self {
            merchant: config.merchant.clone(),
            links: config.links.clone(),
            notices: config.notices.clone(),
            withdrawal_page: format!("{}/shop/withdrawal", config.public_url),
        }
    }

    pub fn logo(&self) -> Option<&Url> {
        self.merchant.logo.as_ref()
    }

    pub fn withdrawal_days(&self) -> Option<NonZeroU16> {
        self.merchant.withdrawal_days
    }

    pub fn link(&self, kind: &str) -> Option<String> {
        self.links.iter().find(|link| link.kind == kind).map(|link| link.url.to_string())
    }

    pub fn withdrawal_link(&self) -> Option<String> {
        self.link("withdrawal_policy")
            .or_else(|| self.withdrawal_days().map(|_| self.withdrawal_page.clone()))
    }

    /// Returns the seller's legal name, address, contact details and VAT id, as far as they are set.
    pub fn identity(&self, words: &Words) -> Vec<String> {
        let Merchant { legal_name, address, email, phone, vat_id, .. } = &self.merchant;
        let address = address.as_ref().map(|address| {
            let lines =
                address.lines().map(|line| line.trim().trim_end_matches(',')).filter(|line| !line.is_empty());
            lines.collect::<Vec<_>>().join(", ")
        });
        let vat_id = vat_id.as_ref().map(|id| words.say("seller-vat-id").with("id", id).into());
        [
            legal_name.clone(),
            address,
            email.as_ref().map(|mailbox| mailbox.0.email.to_string()),
            phone.clone(),
            vat_id,
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    /// Returns the links for a page's or an email's foot, as (label, URL).
    pub fn labeled_links(&self, words: &Words) -> Vec<(String, String)> {
        let label = |kind: &str| match kind {
            "terms_of_service" => words.say("link-terms").into(),
            "privacy_policy" => words.say("link-privacy").into(),
            "refund_policy" => words.say("link-refunds").into(),
            "shipping_policy" => words.say("link-shipping").into(),
            "withdrawal_policy" => words.say("link-withdrawal").into(),
            "legal_notice" => words.say("link-legal-notice").into(),
            "faq" => words.say("link-faq").into(),
            other => other.replace('_', " "),
        };
        let own_page = self.withdrawal_link().filter(|url| *url == self.withdrawal_page);
        let links = self
            .links
            .iter()
            .map(|link| (link.title.clone().unwrap_or_else(|| label(&link.kind)), link.url.to_string()));
        links.chain(own_page.map(|url| (label("withdrawal_policy"), url))).collect()
    }

    /// Returns the sentence that says what ordering means. In its message, `[words](terms)` is a link.
    pub fn agreement(&self, words: &Words) -> Vec<Span> {
        let (terms, refunds, withdrawal) =
            (self.link("terms_of_service"), self.link("refund_policy"), self.withdrawal_link());
        let id = match (&terms, &withdrawal, &refunds) {
            (Some(_), Some(_), _) => "agree-terms-withdrawal",
            (Some(_), None, Some(_)) => "agree-terms-refunds",
            (Some(_), None, None) => "agree-terms",
            (None, Some(_), _) => "agree-withdrawal",
            (None, None, _) => return Vec::new(),
        };
        let plain = |text: &str| Span { text: text.into(), url: None };
        let sentence = words.say(id).to_string();
        let mut spans = Vec::new();
        for piece in sentence.split('[') {
            let link = piece.split_once("](").and_then(|(text, rest)| Some((text, rest.split_once(')')?)));
            let Some((text, (target, rest))) = link else {
                spans.push(plain(piece));
                continue;
            };
            let url = match target {
                "terms" => terms.clone(),
                "refunds" => refunds.clone(),
                "withdrawal" => withdrawal.clone(),
                kind => self.link(kind),
            };
            spans.extend([Span { text: text.into(), url }, plain(rest)]);
        }
        spans
    }

    /// Returns the notices for every language and those in the buyer's. Without any in the buyer's, the merchant's stand in.
    pub fn notices(&self, words: &Words) -> Vec<&Notice> {
        let language_of = |notice: &Notice| notice.language.as_ref().map(|tag| tag.0.language);
        let spoken = [words.language.language, self.merchant.language.0.language];
        let mut written = self.notices.iter().filter_map(language_of);
        let language = spoken
            .into_iter()
            .find(|wanted| written.clone().any(|each| each == *wanted))
            .or_else(|| written.next());
        self.notices
            .iter()
            .filter(|notice| language_of(notice).is_none_or(|own| Some(own) == language))
            .collect()
    }
}
