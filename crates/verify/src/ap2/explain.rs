//! A human-readable report of an AP2 verification, which continues past the first failure where it can.

use serde_json::Value;

use super::chain::Signer;
use super::disclosure::Disclosure;
use super::error::Error;
use super::mandate::{Closed, ClosedCheckout, ClosedPayment};
use super::segment::{self, Place, Sealed, Segment, Side};
use super::verifier::Verifier;
use crate::jose::json::Object;
use crate::jose::{Digest, Jws, PublicKey};
use crate::mandate::{Checklist, Step};
use crate::text::{clipped, quoted};

const WIDTH: usize = 150;

impl Verifier<'_> {
    /// Verifies the two mandate chains, and returns a report of each token, disclosure and constraint, and of whether
    /// each check passed. The text is for people, and may change.
    pub fn explain(&self, checkout_chain: &str, payment_chain: &str) -> String {
        let mut report = Report::default();
        report.line(
            0,
            format!(
                "At {}, for a checkout of {} with the hash {}",
                self.now,
                self.checkout.total(),
                self.checkout.hash()
            ),
        );
        for (id, quantity) in &self.checkout.cart {
            report.line(1, format!("{quantity} × {}", quoted(id)));
        }
        self.explain_chain::<ClosedCheckout>(&mut report, Side::Checkout, checkout_chain);
        self.explain_chain::<ClosedPayment>(&mut report, Side::Payment, payment_chain);

        let list = Checklist::recording();
        // Ignore the verdict, because the checklist records the outcome of every check.
        drop(self.run(checkout_chain, payment_chain, &list));
        let steps = list.steps();
        if steps.is_empty() {
            report.line(0, "Bindings and constraints mean nothing until both chains are sound.");
        }
        for step in steps {
            match step {
                Step::Heading(title) => report.line(0, title),
                Step::Check(name, outcome) => report.outcome(1, &name, &outcome),
            }
        }
        report.0
    }

    fn explain_chain<C: Closed>(&self, report: &mut Report, side: Side, chain: &str) {
        let (texts, key_binding) = segment::split(chain).unwrap_or_default();
        let is_mandate = texts.first().and_then(|root| segment::holds_a_mandate(root));
        for (index, text) in texts.into_iter().enumerate() {
            let place = Place { side, index, has_credential: is_mandate == Some(false) };
            match (index, is_mandate) {
                (0, Some(false)) => report.credential(place, text),
                (0, None) => report.line(0, format!("The {place} cannot be read")),
                _ => report.segment(place, text),
            }
        }
        if let Some(Ok(claims)) = key_binding.map(|jwt| Jws::parse(jwt)?.claims()) {
            report.line(
                0,
                format!("The {side} chain's key-binding JWT, signed by {}", Signer::Agent.in_words()),
            );
            report.claims(&claims);
        }
        let outcome = self.trust.verify_chain::<C>(side, chain);
        report.outcome(0, &format!("{side} chain: signatures, disclosures, links and shape"), &outcome);
    }
}

#[derive(Default)]
struct Report(String);

impl Report {
    fn line(&mut self, depth: usize, text: impl AsRef<str>) {
        self.0.extend(["  ".repeat(depth).as_str(), text.as_ref(), "\n"]);
    }

    fn outcome<T>(&mut self, depth: usize, what: &str, outcome: &Result<T, Error>) {
        match outcome {
            Ok(_) => self.line(depth, format!("ok    {what}")),
            Err(error) => {
                self.line(depth, format!("FAIL  {what}"));
                self.line(depth + 3, error.to_string());
            }
        }
    }

    /// Adds a user's credential to the report. Personal claims are left out, because reports get pasted into tickets.
    fn credential(&mut self, place: Place, text: &str) {
        self.line(0, format!("The {place}, signed by {}", Signer::Issuer.in_words()));
        let Ok(credential) = Sealed::parse(text) else { return };
        let header = &credential.jws.header;
        match (header.get("x5c").and_then(Value::as_array), header.get("kid")) {
            (Some(path), _) => self.line(1, format!("x5c: {} certificate(s)", path.len())),
            (None, kid) => self.line(1, format!("kid: {}", brief(kid.unwrap_or(&Value::Null)))),
        }
        for (name, value) in
            credential.payload.iter().filter(|(name, _)| matches!(name.as_str(), "iss" | "vct"))
        {
            self.line(1, format!("{name}: {}", brief(value)));
        }
        self.line(
            1,
            format!("its other claims and its {} disclosure(s) are not shown", credential.disclosures.len()),
        );
    }

    fn segment(&mut self, place: Place, text: &str) {
        self.line(
            0,
            format!(
                "The {place}, signed by {}, with the hash {}",
                Signer::at(place).in_words(),
                Digest::of(text)
            ),
        );
        let (jwt, disclosures) = segment::parts(text);
        if let Ok(Jws { mut header, .. }) = Jws::parse(jwt) {
            // Hide a wallet's `kid` or `jwk`, because it would link all of a person's purchases.
            header.retain(|name, _| !place.is_wallets() || matches!(name.as_str(), "alg" | "typ"));
            self.line(1, format!("header {}", brief(&Value::Object(header))));
        }
        for (number, text) in (1..).zip(disclosures) {
            let says = match Disclosure::parse(text) {
                Ok(Disclosure { name: Some(name), value }) => {
                    format!("{} = {}", quoted(&name), brief(&value))
                }
                Ok(Disclosure { name: None, value }) => format!("element {}", brief(&value)),
                Err(error) => format!("unreadable: {error}"),
            };
            self.line(1, format!("disclosure {number} ({}): {}", Digest::of(text), clipped(&says, 70)));
        }
        if let Ok(mut segment) = Segment::parse(place, text) {
            if place.is_wallets() {
                segment.envelope.retain(|name, _| name != "sd_hash" && name != "issuer_jwt_hash");
            }
            self.claims(&segment.envelope);
            self.claims(&segment.content);
        }
    }

    fn claims(&mut self, claims: &Object) {
        for (name, value) in claims {
            match (name.as_str(), value) {
                ("constraints", Value::Array(all)) => {
                    all.iter().for_each(|one| self.line(1, format!("constraint {one}")))
                }
                ("cnf", cnf) if let Ok(key) = PublicKey::from_jwk(&cnf["jwk"]) => {
                    self.line(1, format!("cnf: hands on to the key {}", key.thumbprint()));
                }
                ("iat" | "nbf" | "exp", Value::Number(seconds))
                    if let Some(Ok(at)) = seconds.as_i64().map(jiff::Timestamp::from_second) =>
                {
                    self.line(1, format!("{name}: {seconds} ({at})"));
                }
                _ => self.line(1, format!("{}: {}", name.escape_debug(), brief(value))),
            }
        }
    }
}

fn brief(value: &Value) -> String {
    clipped(&value.to_string(), WIDTH)
}
