//! Requests to verify a `mandate_jws`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::purchase::Records;
use super::verdict::Verdict;
use crate::ap2::{Checkout, Error, ErrorKind, Recipient, StatusReference, Usage};
use crate::intent::MerchantFacts;
use crate::jose::{Digest, KeySet, PublicKey};
use crate::mandate::{Checklist, Mandate as _, Signed};
use crate::mandate_jws::{JwsMandate, Token};
use crate::report::{Missing, Report};
use crate::text::quoted;

#[derive(Deserialize)]
pub(super) struct Request {
    issuer_jwks: KeySet,
    expected_iss: String,
    expected_aud: String,
    agent_key: Digest,
    seller_jwk: PublicKey,
    checkout_jwt: String,
    mandate_jws: String,
    usage: Option<Usage>,
    usage_by_mandate: Option<BTreeMap<String, Usage>>,
    unrevoked: Option<Vec<StatusReference>>,
    merchant_category: Option<String>,
    #[serde(default)]
    merchant_refundable: bool,
}

impl Request {
    pub fn verify(&self, now: Timestamp, report: &mut Report) -> Verdict {
        report.open_jws("The checkout", "the seller", &self.checkout_jwt);
        let checkout =
            report.check("the seller signed it", Checkout::signed_by(&self.checkout_jwt, &self.seller_jwk));
        let check = JwsCheck {
            token: &self.mandate_jws,
            issuer: Some(&self.expected_iss),
            keys: Some(&self.issuer_jwks),
            purchase: checkout
                .as_ref()
                .map(|checkout| (checkout, Recipient::new(&self.expected_aud, checkout.id()))),
            agent_key: Some(self.agent_key),
            merchant: MerchantFacts {
                category: self.merchant_category.clone(),
                refundable: self.merchant_refundable,
                ..MerchantFacts::default()
            },
            records: Records {
                usage: self.usage,
                by_mandate: self.usage_by_mandate.as_ref(),
                unrevoked: self.unrevoked.as_deref(),
            },
        };
        let found = checkout.as_ref().and_then(|_| check.verify(now, report));
        Verdict::of(report, found)
    }
}

/// A `mandate_jws`, and as much as is known of what it is checked against.
pub(super) struct JwsCheck<'a> {
    pub token: &'a str,
    /// The `iss` that the keys belong to. `None` trusts the keys under any name.
    pub issuer: Option<&'a str>,
    pub keys: Option<&'a KeySet>,
    pub purchase: Option<(&'a Checkout, Recipient<'a>)>,
    /// The key that signed the envelope. Without an envelope, the report says which key must sign one.
    pub agent_key: Option<Digest>,
    pub merchant: MerchantFacts,
    pub records: Records<'a>,
}

impl JwsCheck<'_> {
    /// Reports every check that can be made, and returns a verdict if all of them were made and passed.
    pub fn verify(&self, now: Timestamp, report: &mut Report) -> Option<Verdict> {
        report.open_jws("The mandate", "the issuer", self.token);
        let unsigned = report.check("its header and claims are well formed", Token::parse(self.token))?;
        let keys = self.keys.ok_or(Missing::IssuerKeys);
        let signed = report.check_with("a trusted issuer signed it", keys, |keys| self.signed(keys));
        let is_signed = signed.is_some();
        let mandate = signed.unwrap_or_else(|| unsigned.without_signature());
        let holder = mandate.mandate().agent_key();
        if let (None, Some(holder)) = (self.agent_key, holder) {
            report.say(format!("It buys only in a call whose envelope the key {holder} signs."));
        }
        let Some((checkout, recipient)) = self.purchase else {
            report.check("times of the mandate", mandate.mandate().check_times(now));
            report.skip("it authorizes the purchase", Missing::Quote);
            return None;
        };
        let authorized = Checklist::report(report, |list| {
            mandate
                .reporting_to(list)
                .addressed_to(recipient.called_by(self.agent_key.or(holder)))?
                .bound_to(checkout)?
                .allowed_at(now)?
                .within_intents(&self.merchant)?
                .unspent_at(now, &|id| self.records.usage(id))
        });
        Some(self.records.verdict(
            "the mandate authorizes",
            &authorized.filter(|_| is_signed)?,
            checkout,
            None,
        ))
    }

    fn signed(&self, keys: &KeySet) -> Result<Signed<JwsMandate>, Error> {
        let untrusted = |why: String| ErrorKind::UntrustedIssuer.because(why);
        let token = Token::parse(self.token)?;
        if self.issuer.is_some_and(|issuer| issuer != token.issuer()) {
            return Err(untrusted(format!("the issuer {} is not trusted", quoted(token.issuer()))));
        }
        let kid = token.kid()?;
        let key =
            keys.get(kid).ok_or_else(|| untrusted(format!("no trusted key has the kid {}", quoted(kid))))?;
        token.verify_signature(key)
    }
}
