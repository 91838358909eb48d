//! Requests to verify whatever a person saved or pasted, with whichever keys they have. A check that lacks an input is
//! skipped, and a skipped check rules out an acceptance.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::ap2::{Issuer, PairCheck, anchors};
use super::documents::{DisputeRequest, LedgerRequest};
use super::found::Found;
use super::mandate_jws::JwsCheck;
use super::purchase::Records;
use super::seller_keys::SellerKeys;
use super::tokens::{self, EnvelopeCheck, Quote};
use super::verdict::Verdict;
use crate::ap2::{Checkout, Recipient, UnverifiedChain, Usage};
use crate::dispute;
use crate::intent::MerchantFacts;
use crate::jose::{Error, Jws, KeySet, TrustAnchors, json};
use crate::mandate::Nonce;
use crate::report::{Missing, Report};
use crate::text::quoted;

const TRUST: &str = "What this rests on";

#[derive(Deserialize)]
pub(super) struct Request<'a> {
    #[serde(borrow)]
    pub texts: Vec<&'a str>,
    issuer_jwks: Option<KeySet>,
    #[serde(default, deserialize_with = "anchors")]
    issuer_roots: TrustAnchors,
    #[serde(default)]
    credential_types: Vec<String>,
    buyer_jwks: Option<KeySet>,
    seller_keys: Option<SellerKeys>,
    expected_aud: Option<String>,
    expected_nonce: Option<String>,
    merchant_category: Option<String>,
    #[serde(default)]
    merchant_refundable: bool,
}

/// Returns a whole request that was pasted, with the members of the `any` request around it in place of its own.
pub(super) fn merge(inner: &Value, outer: &Value, report: &mut Report) -> Result<Value, Error> {
    const ISSUER: [&str; 3] = ["issuer_jwks", "issuer_roots", "credential_types"];
    // serde also reads the kind from an object with that one member.
    if inner["verify"] == "any" || inner["verify"].get("any").is_some() {
        return Err(Error::new("an `any` request cannot hold another"));
    }
    let mut merged = json::members(inner.clone());
    // Whoever names the issuer trusts none of the file's ways to name it.
    if ISSUER.iter().any(|name| outer.get(name).is_some()) {
        merged.retain(|name, _| !ISSUER.contains(&name.as_str()));
    }
    for (name, value) in outer.as_object().into_iter().flatten() {
        match name.as_str() {
            "verify" | "texts" => {}
            "seller_keys" => {
                return Err(Error::new("this test vector has its own seller's key; give only its mandates"));
            }
            name => drop(merged.insert(name.into(), value.clone())),
        }
    }
    report.open(TRUST);
    report.say("This is a test vector. Any keys, time and expected values that you did not give came from the file itself.");
    Ok(merged.into())
}

impl Request<'_> {
    pub fn verify(&self, found: &Found, now: Timestamp, report: &mut Report) -> Result<Verdict, Error> {
        let bundle = || self.seller_keys.as_ref().map(|keys| keys.bundle().cloned()).transpose();
        if let Some(export) = found.ledger {
            return Ok(LedgerRequest { export, bundle: bundle()? }.verify(report));
        }
        if let Some(file) = found.dispute.clone() {
            if (self.issuer_jwks.is_some() || !self.issuer_roots.is_empty())
                && let Err(why) = dispute::check_issuer(
                    &file,
                    &self.issuer_jwks.clone().unwrap_or_default(),
                    &self.issuer_roots,
                )
            {
                return Ok(Verdict::refuse(why));
            }
            return DisputeRequest { file, bundle: bundle()?, policy: None }.verify(now, report);
        }
        let verdict = if found.receipt.is_some() || !found.ap2_receipts.is_empty() {
            let is_untied = found.chains().is_some() && found.ap2_receipts.is_empty();
            if is_untied || found.mandate_jws.is_some() || found.envelope.is_some() {
                return Err(Error::new(
                    "a receipt says nothing of this mandate or envelope, so verify the two separately",
                ));
            }
            self.receipts(found, now, report)
        } else if found.chains().is_some() || found.mandate_jws.is_some() || found.envelope.is_some() {
            self.call(found, now, report)
        } else if found.quotes.is_empty() || found.call.is_some() {
            return Err(Error::new("the call has no mandate, so give its envelope too"));
        } else {
            self.quotes(found, now, report)
        };
        self.name_the_keys(report);
        Ok(Verdict::of(report, verdict))
    }

    fn quotes(&self, found: &Found, now: Timestamp, report: &mut Report) -> Option<Verdict> {
        let verify = |(number, jws): (u32, &String)| {
            Quote::read(&format!("Quote {number}"), jws, self.seller_keys.as_ref(), now, report)?
                .verdict(now, report)
        };
        let mut verdicts: Vec<_> = (1..).zip(&found.quotes).map(verify).collect();
        match verdicts.len() {
            1 => verdicts.pop()?,
            count => Some(Verdict::accept(format!("the seller signed all {count} quotes"), None)),
        }
    }

    /// Verifies a finished purchase's receipts. Its mandates only say what the receipts must be for.
    fn receipts(&self, found: &Found, now: Timestamp, report: &mut Report) -> Option<Verdict> {
        let keys = self.seller_keys.as_ref();
        let mut verdict = found.receipt.as_ref().and_then(|jws| {
            let quote = self.quote(found, now, report);
            tokens::receipt(jws, quote.as_ref(), keys, now, report)
        });
        let chains = found.chains();
        // A reply has AP2 receipts beside its own, and they can be checked only with the mandates.
        if chains.is_some() || found.receipt.is_none() {
            for (number, jws) in (1..).zip(&found.ap2_receipts) {
                let chains = chains.as_ref().map_or(&[][..], |both| both);
                let own =
                    tokens::ap2_receipt(&format!("AP2 receipt {number}"), jws, chains, keys, now, report);
                verdict = verdict.or(own);
            }
        }
        let caveat = match (chains, found.ap2_receipts.len()) {
            (Some(_), _) => "; the mandates were matched to their receipts, and not verified",
            (None, 1..) => "; its AP2 receipts were not checked, since that takes the mandates",
            (None, 0) => "",
        };
        verdict.map(|verdict| verdict.if_accepted(caveat))
    }

    /// Verifies a call's envelope and mandate, whichever of them there are.
    fn call(&self, found: &Found, now: Timestamp, report: &mut Report) -> Option<Verdict> {
        let quote = self.quote(found, now, report);
        let audience =
            self.expected_aud.as_deref().or(quote.as_ref().and_then(|quote| quote.seller_url.as_deref()));
        if let (Some(Quote { checkout, .. }), Some(("create_checkout", body))) = (&quote, &found.call) {
            report.check("the call's body names it", check_body(body, checkout));
        }
        let envelope = found.envelope.as_ref().and_then(|token| {
            let call = found.call.as_ref().map(|(operation, input)| (*operation, input));
            EnvelopeCheck { token, keys: self.buyer_jwks.as_ref(), audience, call }.verify(now, report)
        });
        let (agent_key, envelope_verdict) = envelope.unzip();
        let purchase = quote.as_ref().map(|Quote { checkout, .. }| {
            let aud = audience.unwrap_or_default();
            let mut recipient = match checkout.merchant_id() {
                Some(id) if self.expected_aud.is_none() => Recipient::seller(audience.unwrap_or(id), id),
                _ => Recipient::seller(aud, aud),
            };
            if let Some(nonce) = &self.expected_nonce {
                recipient.address.nonce = Nonce::Given(nonce);
                recipient.payment_address = recipient.address;
            }
            (checkout, recipient.called_by(agent_key))
        });
        // Judge the mandates as unused, so that a budget or a recurrence can be checked at all.
        let records = Records { usage: Some(Usage::default()), ..Records::default() };
        let verdict = if let Some(token) = &found.mandate_jws {
            let merchant = MerchantFacts {
                category: self.merchant_category.clone(),
                refundable: self.merchant_refundable,
                ..MerchantFacts::default()
            };
            JwsCheck {
                token,
                issuer: None,
                keys: self.issuer_jwks.as_ref(),
                purchase,
                agent_key,
                merchant,
                records,
            }
            .verify(now, report)
        } else if let Some(chains) = found.chains() {
            self.pair(chains, purchase, records, now, report)
        } else {
            return envelope_verdict;
        };
        if audience.is_none() {
            report
                .withdraw(|check| check.starts_with("aud") || check.starts_with("nonce"), Missing::Audience);
        }
        report.open(TRUST);
        report.say("Only the seller knows whether a mandate has been spent, and only its issuer whether it is revoked.");
        verdict.map(|verdict| verdict.if_accepted("; earlier use was not checked"))
    }

    fn pair(
        &self,
        chains: [&str; 2],
        purchase: Option<(&Checkout, Recipient)>,
        records: Records,
        now: Timestamp,
        report: &mut Report,
    ) -> Option<Verdict> {
        let keys = self.issuer_jwks.clone().unwrap_or_default();
        let issuer = &Issuer::new(keys, &self.issuer_roots, &self.credential_types);
        let Some((checkout, recipient)) = purchase else {
            issuer.trust(now).report(chains, report);
            report.open("This purchase");
            report.skip("the mandates authorize it", Missing::Quote);
            return None;
        };
        let category = self.merchant_category.as_deref();
        let check = PairCheck {
            chains,
            issuer,
            checkout,
            recipient,
            category,
            is_refundable: self.merchant_refundable,
            charges_at_once: false,
            records,
        };
        Some(check.verify(now, Some(report)))
    }

    /// Reports the quote that the other documents cite. Failing that it takes the first, or the checkout chain's copy.
    fn quote(&self, found: &Found, now: Timestamp, report: &mut Report) -> Option<Quote> {
        let carried = found
            .checkout_chain
            .as_ref()
            .and_then(|chain| UnverifiedChain::closing_claim(chain, "checkout_jwt"));
        let tokens = found.receipt.iter().chain(&found.mandate_jws);
        let claims = tokens.filter_map(|jws| Jws::parse(jws).ok()?.claims().ok().map(Value::from));
        let citing: Vec<_> = found.call.iter().map(|(_, body)| body.clone()).chain(claims).collect();
        let is_cited = |jws: &&String| {
            let Ok(checkout) = Checkout::from_own_records(jws) else { return false };
            let hash = checkout.quote_hash().to_string();
            citing.iter().any(|claims| claims["quote_id"] == checkout.id() || claims["quote_hash"] == hash)
        };
        let quotes = || found.quotes.iter();
        let same = quotes().find(|jws| carried.as_ref() == Some(jws));
        let jws = quotes().find(is_cited).or(same).or(found.quotes.first()).or(carried.as_ref())?;
        Quote::read("The quote", jws, self.seller_keys.as_ref(), now, report)
    }

    fn name_the_keys(&self, report: &mut Report) {
        let thumbprints = |keys: &KeySet| keys.keys().map(|key| key.thumbprint().to_string()).collect();
        let given: [(_, Option<Vec<_>>); 3] = [
            ("issuer", self.issuer_jwks.as_ref().map(thumbprints)),
            ("buyer", self.buyer_jwks.as_ref().map(thumbprints)),
            ("seller", self.seller_keys.as_ref().map(SellerKeys::thumbprints)),
        ];
        for (party, keys) in given.into_iter().filter_map(|(party, keys)| Some((party, keys?.join(", ")))) {
            report.open(TRUST);
            report.say(format!(
                "These keys were trusted as the {party}'s, which the {party} can confirm: {keys}."
            ));
        }
    }
}

/// Checks that the members of a `create_checkout` body agree with its quote.
fn check_body(body: &Value, checkout: &Checkout) -> Result<(), String> {
    let expected = [
        ("quote_id", checkout.id().to_owned()),
        ("quote_hash", checkout.quote_hash().to_string()),
        ("currency", checkout.total().currency().to_string()),
        ("merchant_id", checkout.merchant_id().unwrap_or_default().to_owned()),
    ];
    expected.into_iter().try_for_each(|(name, expected)| match body.get(name) {
        None if name == "quote_hash" => Ok(()),
        Some(found) if *found == expected => Ok(()),
        _ => Err(format!("the call's {name} must be the quote's, {}", quoted(&expected))),
    })
}
