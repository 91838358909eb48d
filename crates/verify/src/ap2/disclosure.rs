//! Applies SD-JWT disclosures to a payload, following RFC 9901 section 7.1.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::error::{Error, ErrorKind, unsound};
use crate::jose::json::{self, MAX_DEPTH, Object};
use crate::jose::{self, Digest};
use crate::text::quoted;

/// The `type` of the mandate constraint that carries the buyer's spending rules (an intent).
pub(super) const INTENT: &str = "counterfoil.intent";

/// One value that an SD-JWT reveals (a disclosure), decoded: an object member if it has a name, else an array element.
pub(super) struct Disclosure {
    pub name: Option<String>,
    pub value: Value,
}

impl Disclosure {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let Value::Array(parts) = json::parse(&jose::decode(text)?)? else {
            return Err(unsound("it is not a JSON array"));
        };
        let mut parts = parts.into_iter();
        match (parts.next(), parts.next(), parts.next(), parts.next()) {
            (Some(Value::String(_)), Some(value), None, None) => Ok(Self { name: None, value }),
            (Some(Value::String(_)), Some(Value::String(name)), Some(value), None) => {
                Ok(Self { name: Some(name), value })
            }
            _ => Err(unsound(
                "it is neither [salt, value] nor [salt, name, value] with a string salt and name",
            )),
        }
    }
}

/// An SD-JWT payload in which the digests have been replaced by the values that were revealed (disclosures).
pub(super) struct Disclosed {
    pub claims: Object,
    /// Whether the sender hid a constraint, a required item or part of the buyer's spending rules (intent) by leaving
    /// out its SD-JWT disclosure. `claims` shows no trace of that.
    pub hides_a_limit: bool,
    /// The digest of the SD-JWT disclosure that contains the mandate. `None` if the mandate is inline in the payload.
    pub mandate_digest: Option<Digest>,
}

pub(super) fn apply(mut payload: Object, disclosures: &[&str]) -> Result<Disclosed, Error> {
    if payload.remove("_sd_alg").is_some_and(|alg| alg != "sha-256") {
        return Err(unsound("its _sd_alg is not sha-256"));
    }
    let mut walk = Walk::default();
    for (number, text) in (1..).zip(disclosures) {
        let disclosure =
            Disclosure::parse(text).map_err(|error| error.within(format!("disclosure {number}")))?;
        if walk.unused.insert(Digest::of(text), (number, disclosure)).is_some() {
            return Err(ErrorKind::Unsound.stating(format!("disclosure {number} is sent twice")));
        }
    }
    walk.object(&mut payload, 1)?;
    if let Some(number) = walk.unused.values().map(|(number, _)| number).min() {
        return Err(ErrorKind::Unsound.stating(format!(
            "no signed digest refers to disclosure {number}; it was altered, or its parent is missing"
        )));
    }
    Ok(Disclosed { claims: payload, hides_a_limit: walk.hides_a_limit, mandate_digest: walk.mandate_digest })
}

/// The state of a walk through a payload that replaces each digest with its disclosure.
#[derive(Default)]
struct Walk {
    unused: HashMap<Digest, (usize, Disclosure)>,
    seen: HashSet<String>,
    withheld: usize,
    hides_a_limit: bool,
    mandate_digest: Option<Digest>,
}

impl Walk {
    /// Removes and returns the disclosure that matches `digest`. `None` if the digest is a decoy or its disclosure was
    /// withheld.
    fn take(&mut self, digest: Value) -> Result<Option<Disclosure>, Error> {
        let Value::String(digest) = digest else {
            return Err(unsound("a digest is not a string"));
        };
        if self.seen.contains(&digest) {
            return Err(unsound(format!("the digest {} appears twice", quoted(&digest))));
        }
        let found = Digest::parse(&digest).and_then(|digest| self.unused.remove(&digest));
        self.seen.insert(digest);
        self.withheld += usize::from(found.is_none());
        Ok(found.map(|(_, disclosure)| disclosure))
    }

    fn value(&mut self, value: &mut Value, holds_limits: bool, depth: usize) -> Result<(), Error> {
        match value {
            // Disclosures nest, so the parser's own limit does not bound the result.
            Value::Object(_) | Value::Array(_) if depth > MAX_DEPTH => {
                Err(unsound(format!("its claims are nested deeper than the limit of {MAX_DEPTH} levels")))
            }
            Value::Object(object) => self.object(object, depth),
            Value::Array(array) => self.array(array, holds_limits, depth),
            _ => Ok(()),
        }
    }

    fn object(&mut self, object: &mut Object, depth: usize) -> Result<(), Error> {
        let digests = match object.remove("_sd") {
            None => Vec::new(),
            Some(Value::Array(digests)) => digests,
            Some(_) => return Err(unsound("_sd is not an array")),
        };
        for digest in digests {
            let Some(Disclosure { name, value }) = self.take(digest)? else { continue };
            let name =
                name.ok_or_else(|| unsound("a digest in _sd leads to a disclosure that has no name"))?;
            if object.contains_key(&name) {
                return Err(unsound(format!("a disclosure sets {}, which is already there", quoted(&name))));
            }
            object.insert(name, value);
        }
        if depth == 1
            && let Some(Value::Array(mandates)) = object.get("delegate_payload")
        {
            let mut digests = mandates
                .iter()
                .filter(|each| each.as_object().is_some_and(|each| each.len() == 1))
                .filter_map(|each| Digest::parse(each["..."].as_str()?));
            self.mandate_digest = digests.find(|digest| self.unused.contains_key(digest));
        }
        let carries_intent = object.get("type").is_some_and(|kind| kind == INTENT);
        for (name, value) in object {
            if matches!(name.as_str(), "_sd" | "..." | "_sd_alg") {
                return Err(unsound(format!("the reserved name {name:?} is used for a claim")));
            }
            let before = self.withheld;
            self.value(value, name == "constraints" || name == "items", depth + 1)?;
            // Nearly every member of an intent is an optional limit, so withholding any of them counts as hiding a
            // limit.
            self.hides_a_limit |= carries_intent && self.withheld > before;
        }
        Ok(())
    }

    fn array(&mut self, array: &mut Vec<Value>, holds_limits: bool, depth: usize) -> Result<(), Error> {
        for mut element in std::mem::take(array) {
            let placeholder = element.as_object_mut().filter(|object| object.len() == 1);
            if let Some(digest) = placeholder.and_then(|object| object.remove("...")) {
                element = match self.take(digest)? {
                    Some(Disclosure { name: None, value }) => value,
                    Some(_) => {
                        return Err(unsound("a digest in an array leads to a disclosure that has a name"));
                    }
                    None => {
                        self.hides_a_limit |= holds_limits;
                        continue;
                    }
                };
            }
            self.value(&mut element, false, depth + 1)?;
            array.push(element);
        }
        Ok(())
    }
}
