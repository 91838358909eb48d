//! Requests to verify an envelope, a quote or a receipt. Each function reports every check that its inputs allow.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::seller_keys::SellerKeys;
use super::verdict::{Details, Verdict};
use crate::ap2::{self, Checkout};
use crate::envelope::Envelope;
use crate::jose::{Digest, Error, Jws, KeySet, PublicKey};
use crate::report::{Missing, Report};
use crate::spiffe::{Seller, SignerDocument};
use crate::{quote, receipt};

const SIGNED_BY_THE_SELLER: &str = "the seller signed it";

#[derive(Deserialize)]
pub(super) struct EnvelopeRequest {
    envelope: String,
    buyer_jwks: KeySet,
    expected_aud: String,
    operation: String,
    input: Value,
}

#[derive(Deserialize)]
pub(super) struct QuoteRequest {
    quote_jws: String,
    bundle: Value,
    signer: SignerDocument,
}

#[derive(Deserialize)]
pub(super) struct ReceiptRequest {
    receipt_jws: String,
    quote_jws: String,
    bundle: Value,
    signer: SignerDocument,
    /// The SVID of the instance that signed the receipt, if another instance signed the quote.
    receipt_signer: Option<SignerDocument>,
}

#[derive(Deserialize)]
pub(super) struct Ap2ReceiptRequest {
    receipt: String,
    chain: String,
    seller_jwk: PublicKey,
}

impl EnvelopeRequest {
    pub fn verify(&self, now: Timestamp, report: &mut Report) -> Verdict {
        let check = EnvelopeCheck {
            token: &self.envelope,
            keys: Some(&self.buyer_jwks),
            audience: Some(&self.expected_aud),
            call: Some((&self.operation, &self.input)),
        };
        let found = check.verify(now, report).map(|(_, verdict)| verdict);
        Verdict::of(report, found)
    }
}

impl QuoteRequest {
    pub fn verify(self, now: Timestamp, report: &mut Report) -> Verdict {
        let keys = SellerKeys::Certified { bundle: self.bundle, signers: vec![self.signer] };
        let found = Quote::read("The quote", &self.quote_jws, Some(&keys), now, report)
            .and_then(|quote| quote.verdict(now, report));
        Verdict::of(report, found)
    }
}

impl ReceiptRequest {
    pub fn verify(self, now: Timestamp, report: &mut Report) -> Verdict {
        let signers = [self.signer].into_iter().chain(self.receipt_signer).collect();
        let keys = SellerKeys::Certified { bundle: self.bundle, signers };
        let quote = Quote::read("The quote", &self.quote_jws, Some(&keys), now, report);
        let found =
            quote.and_then(|quote| receipt(&self.receipt_jws, Some(&quote), Some(&keys), now, report));
        Verdict::of(report, found)
    }
}

impl Ap2ReceiptRequest {
    pub fn verify(self, report: &mut Report) -> Verdict {
        let keys = SellerKeys::Plain(KeySet::from_iter([self.seller_jwk]));
        let found = ap2_receipt(
            "The AP2 receipt",
            &self.receipt,
            &[&self.chain],
            Some(&keys),
            Timestamp::UNIX_EPOCH,
            report,
        );
        Verdict::of(report, found)
    }
}

/// An envelope, and as much as is known of the call that it signs.
pub(super) struct EnvelopeCheck<'a> {
    pub token: &'a str,
    pub keys: Option<&'a KeySet>,
    pub audience: Option<&'a str>,
    /// The operation's name and its input.
    pub call: Option<(&'a str, &'a Value)>,
}

impl EnvelopeCheck<'_> {
    /// Returns the signing key's thumbprint and the verdict, if the signature verifies. The report has the rest.
    pub fn verify(&self, now: Timestamp, report: &mut Report) -> Option<(Digest, Verdict)> {
        report.open_jws("The envelope", "the buyer", self.token);
        let parsed = Jws::parse(self.token).and_then(|jws| Ok((jws.claims()?, jws)));
        let (claims, jws) = report.check("it is a JWT", parsed.map_err(crate::envelope::Error::from))?;
        let envelope = Envelope::new(&jws, &claims);
        let no_domain = || "the envelope's iss is not spiffe://<lower-case domain>/<path>".to_owned();
        let domain = report.check("iss", envelope.trust_domain().ok_or_else(no_domain));
        let agent_key =
            report.check_with("the buyer signed it", self.keys.ok_or(Missing::BuyerKeys), |keys| {
                let key = jws.kid().and_then(|kid| keys.get(kid));
                let key = key.ok_or_else(|| Error::new("no key of the buyer has its kid"))?;
                envelope.check_signature(key).map(|()| key.thumbprint())
            });
        let claims = report.check("its claims are well formed", envelope.claims())?;
        report.check_with("aud", self.audience.ok_or(Missing::Audience), |url| {
            claims.check_audience(url.strip_suffix('/').unwrap_or(url))
        });
        report.check("jti and times", claims.check_times(now));
        report.check_with(
            "operation and input_hash",
            self.call.ok_or(Missing::Body),
            |(operation, input)| claims.check_call(operation, input),
        );
        let details = Details::Envelope { domain: domain?.into(), agent_key: agent_key? };
        Some((agent_key?, Verdict::accept("the buyer signed this call", details)))
    }
}

/// A quote or a UCP checkout that could be read. The report says whether its signature was verified.
pub(super) struct Quote {
    pub checkout: Checkout,
    /// The seller's URL, from its SVID or else from the quote's `iss`.
    pub seller_url: Option<String>,
}

impl Quote {
    pub fn read(
        title: &str,
        jws: &str,
        keys: Option<&SellerKeys>,
        now: Timestamp,
        report: &mut Report,
    ) -> Option<Self> {
        report.open_jws(title, "the seller", jws);
        let unusable = |error: ap2::Error| Error(error.to_string());
        let certified_url =
            report.check_with(SIGNED_BY_THE_SELLER, keys.ok_or(Missing::SellerKeys), |keys| {
                match keys.signer_of(jws, now)? {
                    (key, Some(url)) if Jws::parse(jws)?.typ() == Some(quote::TYPE) => {
                        quote::verify(jws, &Seller { key, url: url.clone() }).map(|_| Some(url))
                    }
                    (key, url) => Checkout::from_ucp(jws, &key).map(|_| url).map_err(unusable),
                }
            });
        let checkout =
            report.check("it has items and a total", Checkout::from_own_records(jws).map_err(unusable))?;
        Some(Self { seller_url: certified_url.flatten().or_else(|| checkout.claim("iss")), checkout })
    }

    /// The verdict on a quote that is offered now. Call it straight after [`Quote::read`].
    pub fn verdict(self, now: Timestamp, report: &mut Report) -> Option<Verdict> {
        let Self { checkout, seller_url } = self;
        report.check("it has not expired", checkout.check_current(now).map_err(|error| error.to_string()))?;
        let seller = seller_url.unwrap_or_else(|| "the seller".into());
        let message = format!("{seller} signed a quote for {}", checkout.total());
        let (quote_hash, checkout_hash) = (checkout.quote_hash(), checkout.hash());
        Some(Verdict::accept(
            message,
            Details::Quote { seller, amount: checkout.total(), quote_hash, checkout_hash },
        ))
    }
}

/// Returns the key that signed a receipt, once its signature has been verified.
fn receipt_key(
    jws: &str,
    keys: Option<&SellerKeys>,
    now: Timestamp,
    report: &mut Report,
) -> Option<PublicKey> {
    report.check_with(SIGNED_BY_THE_SELLER, keys.ok_or(Missing::SellerKeys), |keys| {
        let (key, _) = keys.signer_of(jws, now)?;
        Jws::parse(jws)?.verify(&key).map(|()| key)
    })
}

pub(super) fn receipt(
    jws: &str,
    quote: Option<&Quote>,
    keys: Option<&SellerKeys>,
    now: Timestamp,
    report: &mut Report,
) -> Option<Verdict> {
    report.open_jws("The receipt", "the seller", jws);
    let key = receipt_key(jws, keys, now, report)?;
    let receipt =
        report.check_with("it is for the whole of this quote", quote.ok_or(Missing::Quote), |quote| {
            receipt::verify(jws, &key, &quote.checkout)
        })?;
    let seller = quote?.seller_url.as_deref().unwrap_or("the seller");
    let message = format!("{seller} signed a receipt for {}", receipt.total);
    Some(Verdict::accept(message, Details::Receipt { receipt }))
}

/// Verifies an AP2 checkout or payment receipt, which must be for one of `chains`.
pub(super) fn ap2_receipt(
    title: &str,
    jws: &str,
    chains: &[&str],
    keys: Option<&SellerKeys>,
    now: Timestamp,
    report: &mut Report,
) -> Option<Verdict> {
    report.open_jws(title, "the seller", jws);
    let key = receipt_key(jws, keys, now, report)?;
    let outcomes = chains.iter().map(|chain| ap2::verify_receipt(jws, &key, chain));
    let is_for_another = |error: &ap2::Error| error.kind() == ap2::ErrorKind::WrongPurchase;
    let outcome = outcomes.min_by_key(|outcome| outcome.as_ref().err().map(is_for_another));
    report.check_with("it reports success for this mandate", outcome.ok_or(Missing::Body), |outcome| {
        outcome.map_err(|error| error.to_string())
    })?;
    Some(Verdict::accept("the seller signed a receipt for this mandate", None))
}
