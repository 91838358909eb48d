//! A record of what a verification read and checked, for `--explain` and for pages that draw it.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use serde::Serialize;
use serde_json::Value;

use crate::jose::json::Object;
use crate::jose::{Jws, PublicKey};
use crate::text::clipped;

const WIDTH: usize = 150;

/// Each token that a verification read, and each check that it made. The text is for people, and may change. It
/// includes text from the tokens, so escape it for HTML.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Report {
    parts: Vec<Part>,
    #[serde(skip)]
    current: usize,
}

/// One token, or one group of checks.
#[derive(Clone, Debug, Default, Serialize)]
struct Part {
    title: String,
    /// `checkout` or `payment`, for a token of an AP2 chain.
    chain: Option<String>,
    signed_by: Option<&'static str>,
    facts: Vec<Fact>,
    checks: Vec<Check>,
}

#[derive(Clone, Debug, Serialize)]
struct Fact {
    kind: FactKind,
    text: String,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum FactKind {
    Sentence,
    Claim,
    Disclosure,
}

#[derive(Clone, Debug, Serialize)]
struct Check {
    name: String,
    #[serde(flatten)]
    status: Status,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum Status {
    Passed,
    Failed { why: String, ap2_error: Option<&'static str> },
    Skipped { needs: Missing },
}

/// An input that a check needs, and that the request did not have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "`Display` describes each one")]
pub enum Missing {
    Quote,
    Body,
    IssuerKeys,
    BuyerKeys,
    SellerKeys,
    Audience,
}

impl Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Quote => "the quote",
            Self::Body => "the body of the call",
            Self::IssuerKeys => "the issuer's keys",
            Self::BuyerKeys => "the buyer's keys",
            Self::SellerKeys => "the seller's keys",
            Self::Audience => "the aud that the seller expects",
        })
    }
}

impl Report {
    /// Directs what follows to the part with this title, which is added if it is new.
    pub(crate) fn open(&mut self, title: impl Display) {
        let title = title.to_string();
        self.current = self.parts.iter().position(|part| part.title == title).unwrap_or(self.parts.len());
        if self.current == self.parts.len() {
            self.parts.push(Part { title, ..Part::default() });
        }
    }

    fn edit(&mut self, change: impl FnOnce(&mut Part)) {
        self.parts.get_mut(self.current).map(change);
    }

    /// Opens the part for a token.
    pub(crate) fn open_token(&mut self, title: impl Display, signed_by: &'static str, chain: Option<String>) {
        self.open(title);
        self.edit(|part| (part.signed_by, part.chain) = (Some(signed_by), chain));
    }

    /// Opens the part for a compact JWS, and lists its header and claims if they can be read.
    pub(crate) fn open_jws(&mut self, title: impl Display, signed_by: &'static str, text: &str) {
        self.open_token(title, signed_by, None);
        let Ok(jws) = Jws::parse(text) else { return };
        self.header(jws.header.clone());
        self.claims(&jws.claims().unwrap_or_default());
    }

    pub(crate) fn fact(&mut self, kind: FactKind, text: impl Into<String>) {
        self.edit(|part| part.facts.push(Fact { kind, text: text.into() }));
    }

    pub(crate) fn say(&mut self, sentence: impl Into<String>) {
        self.fact(FactKind::Sentence, sentence);
    }

    pub(crate) fn header(&mut self, header: Object) {
        self.fact(FactKind::Claim, format!("header {}", brief(&header.into())));
    }

    pub(crate) fn claims(&mut self, claims: &Object) {
        for (name, value) in claims {
            let text = match (name.as_str(), value) {
                ("constraints", Value::Array(all)) => {
                    all.iter().for_each(|one| self.fact(FactKind::Claim, format!("constraint {one}")));
                    continue;
                }
                ("cnf", cnf) if let Ok(key) = PublicKey::from_jwk(&cnf["jwk"]) => {
                    format!("cnf: hands on to the key {}", key.thumbprint())
                }
                ("iat" | "nbf" | "exp", Value::Number(seconds))
                    if let Some(Ok(at)) = seconds.as_i64().map(jiff::Timestamp::from_second) =>
                {
                    format!("{name}: {seconds} ({at})")
                }
                _ => format!("{}: {}", name.escape_debug(), brief(value)),
            };
            self.fact(FactKind::Claim, text);
        }
    }

    fn record(&mut self, name: impl Display, status: Status) {
        self.edit(|part| part.checks.push(Check { name: name.to_string(), status }));
    }

    /// Records a check, and returns its value if it passed.
    pub(crate) fn check<T>(&mut self, name: impl Display, outcome: Result<T, impl Failure>) -> Option<T> {
        let status = match &outcome {
            Ok(_) => Status::Passed,
            Err(error) => Status::Failed { why: error.to_string(), ap2_error: error.ap2_error() },
        };
        self.record(name, status);
        outcome.ok()
    }

    /// Records a check that needs an optional `input`. Without the input, the check is recorded as skipped.
    pub(crate) fn check_with<I, T, E: Failure>(
        &mut self,
        name: impl Display,
        input: Result<I, Missing>,
        check: impl FnOnce(I) -> Result<T, E>,
    ) -> Option<T> {
        match input {
            Ok(input) => self.check(name, check(input)),
            Err(needs) => {
                self.skip(name, needs);
                None
            }
        }
    }

    pub(crate) fn skip(&mut self, name: impl Display, needs: Missing) {
        self.record(name, Status::Skipped { needs });
    }

    /// Marks as skipped the failed checks whose names match, because they were made against a placeholder.
    pub(crate) fn withdraw(&mut self, matches: impl Fn(&str) -> bool, needs: Missing) {
        for check in self.parts.iter_mut().flat_map(|part| &mut part.checks) {
            if matches!(check.status, Status::Failed { .. }) && matches(&check.name) {
                check.status = Status::Skipped { needs };
            }
        }
    }

    fn statuses(&self) -> impl Iterator<Item = &Status> {
        self.parts.iter().flat_map(|part| &part.checks).map(|check| &check.status)
    }

    /// Returns the reason and the AP2 error of the first check that failed.
    pub(crate) fn first_failure(&self) -> Option<(&str, Option<&'static str>)> {
        self.statuses().find_map(|status| match status {
            Status::Failed { why, ap2_error } => Some((why.as_str(), *ap2_error)),
            _ => None,
        })
    }

    pub(crate) fn missing(&self) -> BTreeSet<Missing> {
        let needs =
            |status: &Status| if let Status::Skipped { needs } = status { Some(*needs) } else { None };
        self.statuses().filter_map(needs).collect()
    }
}

/// The error of a check.
pub(crate) trait Failure: Display {
    fn ap2_error(&self) -> Option<&'static str> {
        None
    }
}

impl Failure for String {}
impl Failure for crate::jose::Error {}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Part { title, signed_by, facts, checks, .. } in &self.parts {
            let is_in_doubt =
                |check: &Check| check.name.contains("signed") && !matches!(check.status, Status::Passed);
            match signed_by {
                Some(signer) if checks.iter().any(is_in_doubt) => {
                    writeln!(f, "{title}, which {signer} must sign")?
                }
                Some(signer) => writeln!(f, "{title}, signed by {signer}")?,
                None => writeln!(f, "{title}")?,
            }
            facts.iter().try_for_each(|fact| writeln!(f, "  {}", fact.text))?;
            for Check { name, status } in checks {
                match status {
                    Status::Passed => writeln!(f, "  ok    {name}")?,
                    Status::Failed { why, .. } => writeln!(f, "  FAIL  {name}\n        {why}")?,
                    Status::Skipped { needs } => writeln!(f, "  skip  {name}\n        it needs {needs}")?,
                }
            }
        }
        Ok(())
    }
}

/// Returns a value as JSON, cut to fit on a line.
pub(crate) fn brief(value: &Value) -> String {
    clipped(&value.to_string(), WIDTH)
}
