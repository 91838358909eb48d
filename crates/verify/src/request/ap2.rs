//! Requests to verify an AP2 pair.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::purchase::Records;
use super::verdict::{Derived, Verdict};
use crate::ap2::{
    Authorization, Checkout, CredentialIssuer, Recipient, StatusReference, Trust, Usage, Verifier,
};
use crate::id::MandateId;
use crate::jose::{Digest, KeySet, PublicKey, TrustAnchors};
use crate::report::Report;

/// An AP2 pair with its context, in the shape of a test vector.
#[derive(Deserialize)]
pub(super) struct Request {
    issuer_jwks: KeySet,
    #[serde(default, deserialize_with = "anchors")]
    issuer_roots: TrustAnchors,
    #[serde(default)]
    credential_types: Vec<String>,
    expected_aud: String,
    expected_nonce: String,
    expected_payee: Option<String>,
    seller_jwk: PublicKey,
    checkout_jwt: String,
    checkout_chain: String,
    payment_chain: String,
    usage: Option<Usage>,
    usage_by_mandate: Option<BTreeMap<String, Usage>>,
    unrevoked: Option<Vec<StatusReference>>,
    merchant_category: Option<String>,
    #[serde(default)]
    merchant_refundable: bool,
    agent_key: Option<Digest>,
    #[serde(default)]
    charges_at_once: bool,
}

pub(super) fn anchors<'de, D: serde::Deserializer<'de>>(source: D) -> Result<TrustAnchors, D::Error> {
    match Vec::<String>::deserialize(source)?.as_slice() {
        [] => Ok(TrustAnchors::default()),
        pems => TrustAnchors::from_pem(&pems.join("\n")).map_err(serde::de::Error::custom),
    }
}

/// One issuer, who is trusted either to sign mandates or to issue credentials, and never for both.
pub(super) struct Issuer {
    authorities: KeySet,
    of_credentials: Option<CredentialIssuer>,
}

impl Issuer {
    pub fn new(keys: KeySet, roots: &TrustAnchors, credential_types: &[String]) -> Self {
        if credential_types.is_empty() {
            return Self { authorities: keys, of_credentials: None };
        }
        let issuer = CredentialIssuer::new(credential_types).keys(keys).anchors(roots.clone());
        Self { authorities: KeySet::default(), of_credentials: Some(issuer) }
    }

    pub fn trust(&self, now: Timestamp) -> Trust<'_> {
        Trust::new(&self.authorities, now).credential_issuers(self.of_credentials.as_slice())
    }
}

/// An AP2 pair, and everything that it is checked against.
pub(super) struct PairCheck<'a> {
    pub chains: [&'a str; 2],
    pub issuer: &'a Issuer,
    pub checkout: &'a Checkout,
    pub recipient: Recipient<'a>,
    pub category: Option<&'a str>,
    pub is_refundable: bool,
    pub charges_at_once: bool,
    pub records: Records<'a>,
}

impl Request {
    /// `report` is optional, because reporting verifies the pair a second time.
    pub fn verify(&self, now: Timestamp, mut report: Option<&mut Report>) -> Verdict {
        let chains = [self.checkout_chain.as_str(), &self.payment_chain];
        let issuer = Issuer::new(self.issuer_jwks.clone(), &self.issuer_roots, &self.credential_types);
        let checkout = match Checkout::signed_by(&self.checkout_jwt, &self.seller_jwk) {
            Ok(checkout) => checkout,
            Err(error) => {
                if let Some(report) = &mut report {
                    issuer.trust(now).report(chains, report);
                    report.open_jws("The checkout", "the seller", &self.checkout_jwt);
                    report.check::<()>("the seller signed it", Err(error.clone()));
                }
                return error.into();
            }
        };
        let recipient = Recipient::new(&self.expected_aud, &self.expected_nonce).called_by(self.agent_key);
        let check = PairCheck {
            chains,
            issuer: &issuer,
            checkout: &checkout,
            recipient: self.expected_payee.as_ref().map_or(recipient, |id| recipient.payee(id)),
            category: self.merchant_category.as_deref(),
            is_refundable: self.merchant_refundable,
            charges_at_once: self.charges_at_once,
            records: Records {
                usage: self.usage,
                by_mandate: self.usage_by_mandate.as_ref(),
                unrevoked: self.unrevoked.as_deref(),
            },
        };
        check.verify(now, report)
    }
}

impl PairCheck<'_> {
    pub fn verify(&self, now: Timestamp, report: Option<&mut Report>) -> Verdict {
        let history = |id: &MandateId| self.records.usage(id);
        let mut verifier = Verifier::new(&self.issuer.authorities, self.checkout, self.recipient, now)
            .credential_issuers(self.issuer.of_credentials.as_slice())
            .refundable(self.is_refundable)
            .history(&history);
        if let Some(category) = self.category {
            verifier = verifier.category(category);
        }
        if self.charges_at_once {
            verifier = verifier.charges_at_once();
        }
        if let Some(report) = report {
            verifier.report(self.chains, report);
        }
        let [checkout_chain, payment_chain] = self.chains;
        match verifier.verify(checkout_chain, payment_chain) {
            Ok(pair) => self.records.verdict(
                "the mandates authorize",
                &pair,
                self.checkout,
                Some(self.derived(&pair)),
            ),
            Err(error) => error.into(),
        }
    }

    fn derived(&self, pair: &Authorization) -> Derived {
        Derived {
            checkout_hash: self.checkout.hash(),
            quote_hash: self.checkout.quote_hash(),
            open_checkout_hash: pair.open_checkout_hash(),
            checkout_receipt_reference: pair.checkout_references().spec,
            payment_receipt_reference: pair.payment_references().spec,
            checkout_receipt_reference_sdk: pair.checkout_references().sdk,
            payment_receipt_reference_sdk: pair.payment_references().sdk,
        }
    }
}
