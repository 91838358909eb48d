//! Reports on an AP2 verification, and continues past the first failure where it can.

use serde_json::Value;

use super::chain::{Chain, Signer};
use super::disclosure::Disclosure;
use super::error::Error;
use super::mandate::Closed;
use super::pair::VerifiedPair;
use super::presentation::UnverifiedChain;
use super::segment::{self, Place, Sealed, Segment, Side};
use super::signatures::Trust;
use super::verifier::Verifier;
use crate::jose::{Digest, Jws};
use crate::mandate::{Checklist, Signed};
use crate::report::{FactKind, Missing, Report, brief};
use crate::text::{clipped, quoted};

impl Verifier<'_> {
    /// Verifies the two mandate chains, and returns a report of each token, disclosure and constraint, and of whether
    /// each check passed. The text is for people, and may change.
    pub fn explain(&self, checkout_chain: &str, payment_chain: &str) -> String {
        let mut report = Report::default();
        self.report([checkout_chain, payment_chain], &mut report);
        report.to_string()
    }

    /// Adds every token and check of a pair to `report`. It gives no verdict, since it skips the issuer's signatures
    /// when no issuer is trusted.
    pub(crate) fn report(&self, chains: [&str; 2], report: &mut Report) {
        let pair = self.trust.report(chains, report);
        report.open("This purchase");
        let checkout = self.checkout;
        report.say(format!("It is judged at {}, for a total of {}.", self.now, checkout.total()));
        checkout.cart.iter().for_each(|(id, quantity)| report.say(format!("{quantity} × {}", quoted(id))));
        report.fact(FactKind::Claim, format!("checkout_hash: {}", checkout.hash()));
        let Some(unreported) = pair else {
            return report.say("Bindings and constraints mean nothing until both chains are sound.");
        };
        Checklist::report(report, |list| self.check(Signed::new(unreported).reporting_to(list)));
    }
}

impl Trust<'_> {
    /// Adds the tokens of both chains to `report`, and returns the pair unless a chain is unsound. If no issuer is
    /// trusted, the issuer's signatures are skipped, so the pair is fit only for more reporting.
    pub(crate) fn report(&self, [checkout, payment]: [&str; 2], report: &mut Report) -> Option<VerifiedPair> {
        let checkout = self.report_chain(Side::Checkout, checkout, report);
        let payment = self.report_chain(Side::Payment, payment, report);
        Some(VerifiedPair { checkout: checkout?, payment: payment?, certificates: Vec::new() })
    }

    fn report_chain<C: Closed>(&self, side: Side, text: &str, report: &mut Report) -> Option<Chain<C>> {
        let tokens = list_tokens(side, text, report);
        // An error starts with the name of the token that it is about, if there is one.
        let fail = |report: &mut Report, error: Error| {
            let token = tokens.iter().find(|token| error.to_string().starts_with(&format!("{token}:")));
            report.open(format!("The {}", token.cloned().unwrap_or_else(|| format!("{side} chain"))));
            report.check::<()>("signature, disclosures, link and shape", Err(error));
        };
        let mut chain = UnverifiedChain::parse(side, text).map_err(|error| fail(report, error)).ok()?;
        report.open(format!("The {}", chain.root_place()));
        report.check_with(
            "a trusted issuer signed it",
            if self.is_empty() { Err(Missing::IssuerKeys) } else { Ok(()) },
            |()| self.root_key(&mut chain).and_then(|root| chain.check_root(&root.key)),
        );
        let chain = chain.verify_hops(self.caller).map_err(|error| fail(report, error)).ok()?;
        for token in tokens.iter().skip(1) {
            report.open(format!("The {token}"));
            report.check("the key that the token before it names signed it", Ok::<(), Error>(()));
        }
        Some(chain)
    }
}

/// Adds a part for each token of a chain, and returns their names.
fn list_tokens(side: Side, chain: &str, report: &mut Report) -> Vec<String> {
    let (texts, key_binding) = segment::split(chain).unwrap_or_default();
    let is_mandate = texts.first().and_then(|root| segment::holds_a_mandate(root));
    let mut names = Vec::new();
    let mut open = |report: &mut Report, name: String, signer: Signer| {
        report.open_token(format!("The {name}"), signer.in_words(), Some(side.to_string()));
        names.push(name);
    };
    for (index, text) in texts.into_iter().enumerate() {
        let place = Place { side, index, has_credential: is_mandate == Some(false) };
        open(report, place.to_string(), Signer::at(place));
        match (index, is_mandate) {
            (0, Some(false)) => list_credential(text, report),
            (0, None) => report.say("It cannot be read."),
            _ => list_segment(place, text, report),
        }
    }
    if let Some(Ok(claims)) = key_binding.map(|jwt| Jws::parse(jwt)?.claims()) {
        open(report, format!("{side} chain, key-binding JWT"), Signer::Agent);
        report.claims(&claims);
    }
    names
}

/// Lists a user's credential. Personal claims are left out, because reports get pasted into tickets.
fn list_credential(text: &str, report: &mut Report) {
    let Ok(Sealed { jws, mut payload, disclosures, .. }) = Sealed::parse(text) else { return };
    let signer = match (jws.header.get("x5c").and_then(Value::as_array), jws.header.get("kid")) {
        (Some(path), _) => format!("x5c: {} certificate(s)", path.len()),
        (None, kid) => format!("kid: {}", brief(kid.unwrap_or(&Value::Null))),
    };
    report.fact(FactKind::Claim, signer);
    payload.retain(|name, _| matches!(name.as_str(), "iss" | "vct"));
    report.claims(&payload);
    report.say(format!("Its other claims and its {} disclosure(s) are not shown.", disclosures.len()));
}

fn list_segment(place: Place, text: &str, report: &mut Report) {
    report.fact(FactKind::Claim, format!("hash: {}", Digest::of(text)));
    let (jwt, disclosures) = segment::parts(text);
    if let Ok(Jws { mut header, .. }) = Jws::parse(jwt) {
        // Hide a wallet's `kid` or `jwk`, because it would link all of a person's purchases.
        header.retain(|name, _| !place.is_wallets() || matches!(name.as_str(), "alg" | "typ"));
        report.header(header);
    }
    for (number, text) in (1..).zip(disclosures) {
        let says = match Disclosure::parse(text) {
            Ok(Disclosure { name: Some(name), value }) => format!("{} = {}", quoted(&name), brief(&value)),
            Ok(Disclosure { name: None, value }) => format!("element {}", brief(&value)),
            Err(error) => format!("unreadable: {error}"),
        };
        let line = format!("disclosure {number} ({}): {}", Digest::of(text), clipped(&says, 70));
        report.fact(FactKind::Disclosure, line);
    }
    if let Ok(mut segment) = Segment::parse(place, text) {
        if place.is_wallets() {
            segment.envelope.retain(|name, _| name != "sd_hash" && name != "issuer_jwt_hash");
        }
        report.claims(&segment.envelope);
        report.claims(&segment.content);
    }
}
