//! Requests to verify an AP2 pair or a `mandate_jws`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::verdict::{Derived, Details, Purchase, Verdict};
use crate::ap2::{Authorization, Checkout, CredentialIssuer, Error, ErrorKind, Recipient, Usage, Verifier};
use crate::id::MandateId;
use crate::intent::MerchantFacts;
use crate::jose::{Digest, KeySet, PublicKey, TrustAnchors};
use crate::mandate::{Authorized, Mandate};
use crate::mandate_jws::Token;
use crate::text::quoted;

/// An AP2 pair with its context, in the shape of a test vector.
#[derive(Deserialize)]
pub(super) struct Ap2Request {
    issuer_jwks: KeySet,
    #[serde(default, deserialize_with = "anchors")]
    issuer_roots: TrustAnchors,
    #[serde(default)]
    credential_types: Vec<String>,
    expected_aud: String,
    expected_nonce: String,
    seller_jwk: PublicKey,
    checkout_jwt: String,
    checkout_chain: String,
    payment_chain: String,
    /// The history of every mandate that `usage_by_mandate` does not list.
    usage: Option<Usage>,
    #[serde(default)]
    usage_by_mandate: BTreeMap<String, Usage>,
    merchant_category: Option<String>,
    agent_key: Option<Digest>,
    #[serde(default)]
    charges_at_once: bool,
    #[serde(default)]
    explain: bool,
}

#[derive(Deserialize)]
pub(super) struct JwsRequest {
    issuer_jwks: KeySet,
    expected_iss: String,
    expected_aud: String,
    agent_key: Digest,
    seller_jwk: PublicKey,
    checkout_jwt: String,
    mandate_jws: String,
    usage: Option<Usage>,
    merchant_category: Option<String>,
    #[serde(default)]
    merchant_refundable: bool,
}

fn anchors<'de, D: serde::Deserializer<'de>>(source: D) -> Result<TrustAnchors, D::Error> {
    match Vec::<String>::deserialize(source)?.as_slice() {
        [] => Ok(TrustAnchors::default()),
        pems => TrustAnchors::from_pem(&pems.join("\n")).map_err(serde::de::Error::custom),
    }
}

pub(super) fn ap2(request: &Ap2Request, now: Timestamp) -> Verdict {
    let checkout = match Checkout::signed_by(&request.checkout_jwt, &request.seller_jwk) {
        Ok(checkout) => checkout,
        Err(error) => return error.into(),
    };
    let history = |id: &MandateId| request.usage_by_mandate.get(id.as_str()).copied().or(request.usage);
    let recipient =
        Recipient::new(&request.expected_aud, &request.expected_nonce).called_by(request.agent_key);
    let credential_issuers = [CredentialIssuer::new(&request.credential_types)
        .keys(request.issuer_jwks.clone())
        .anchors(request.issuer_roots.clone())];
    // Keys that are trusted to issue credentials are not trusted to sign mandates.
    let authorities =
        if request.credential_types.is_empty() { &request.issuer_jwks } else { &KeySet::default() };
    let mut verifier = Verifier::new(authorities, &checkout, recipient, now)
        .credential_issuers(&credential_issuers)
        .history(&history);
    if let Some(category) = &request.merchant_category {
        verifier = verifier.category(category);
    }
    if request.charges_at_once {
        verifier = verifier.charges_at_once();
    }
    let verdict = match verifier.verify(&request.checkout_chain, &request.payment_chain) {
        Ok(authorization) => {
            accept("the mandates authorize", &authorization, Some(derived(&checkout, &authorization)))
        }
        Err(error) => error.into(),
    };
    let explanation =
        request.explain.then(|| verifier.explain(&request.checkout_chain, &request.payment_chain));
    Verdict { explanation, ..verdict }
}

pub(super) fn mandate_jws(request: &JwsRequest, now: Timestamp) -> Verdict {
    let verify = || {
        let checkout = Checkout::signed_by(&request.checkout_jwt, &request.seller_jwk)?;
        let token = Token::parse(&request.mandate_jws)?;
        if token.issuer() != request.expected_iss {
            return Err(ErrorKind::UntrustedIssuer
                .because(format!("the issuer {} is not trusted", quoted(token.issuer()))));
        }
        let kid = token.kid()?;
        let key = request.issuer_jwks.get(kid).ok_or_else(|| {
            ErrorKind::UntrustedIssuer.because(format!("no trusted key has the kid {}", quoted(kid)))
        })?;
        let recipient =
            Recipient::new(&request.expected_aud, checkout.id()).called_by(Some(request.agent_key));
        let merchant = MerchantFacts {
            category: request.merchant_category.clone(),
            refundable: request.merchant_refundable,
        };
        let authorized = token
            .verify_signature(key)?
            .addressed_to(recipient)?
            .bound_to(&checkout)?
            .allowed_at(now)?
            .within_intents(&merchant)?
            .unspent_at(now, &|_| request.usage)?;
        Ok::<_, Error>(accept("the mandate authorizes", &authorized, None))
    };
    verify().unwrap_or_else(Verdict::from)
}

fn accept(subject: &str, authorized: &Authorized<impl Mandate>, derived: Option<Derived>) -> Verdict {
    let mut message = format!("{subject} {}", authorized.amount());
    if let Some(date) = authorized.scheduled_for() {
        message += &format!(" on {date} and no sooner, so a seller that charges at once refuses them");
    }
    if !authorized.statuses().is_empty() {
        message += ", if the credential is not revoked; its status list was not read";
    }
    let purchase = Purchase {
        amount: authorized.amount(),
        instrument: authorized.instrument().cloned(),
        agent_key: authorized.agent_key(),
        execution_date: authorized.execution_date(),
        mandates: authorized.mandates().to_vec(),
        statuses: authorized.statuses().to_vec(),
        derived,
    };
    Verdict::accept(message, Details::Purchase(purchase.into()))
}

fn derived(checkout: &Checkout, authorization: &Authorization) -> Derived {
    Derived {
        checkout_hash: checkout.hash(),
        quote_hash: checkout.quote_hash(),
        open_checkout_hash: authorization.open_checkout_hash(),
        checkout_receipt_reference: authorization.checkout_references().spec,
        payment_receipt_reference: authorization.payment_references().spec,
        checkout_receipt_reference_sdk: authorization.checkout_references().sdk,
        payment_receipt_reference_sdk: authorization.payment_references().sdk,
    }
}
