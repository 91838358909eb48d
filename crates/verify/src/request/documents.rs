//! Requests to verify an envelope, a quote, a receipt, an intent, a ledger export or a dispute file.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::verdict::{Details, Outcome, Verdict};
use crate::envelope::{Call, Envelope};
use crate::intent::{Action, Decision, Intent};
use crate::jose::{Error, Jws, KeySet};
use crate::ledger::{Auditor, Policy, Signers};
use crate::spiffe::{Seller, SignerDocument};
use crate::{dispute, envelope, ledger, quote, receipt};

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
pub(super) struct IntentRequest {
    intent: Value,
    action: Value,
}

#[derive(Deserialize)]
pub(super) struct LedgerRequest {
    export: String,
    bundle: Option<Value>,
}

#[derive(Deserialize)]
pub(super) struct DisputeRequest {
    file: Value,
    bundle: Option<Value>,
    policy: Option<String>,
}

pub(super) fn envelope(request: &EnvelopeRequest, now: Timestamp) -> Verdict {
    let verify = || {
        let jws = Jws::parse(&request.envelope)?;
        let claims = jws.claims()?;
        let envelope = Envelope::new(&jws, &claims);
        let domain = envelope
            .trust_domain()
            .ok_or_else(|| Error::new("its iss is not spiffe://<lower-case domain>/<path>"))?;
        let key = jws.kid().and_then(|kid| request.buyer_jwks.get(kid));
        let key = key.ok_or_else(|| Error::new("no key of the buyer has its kid"))?;
        let seller_url = request.expected_aud.strip_suffix('/').unwrap_or(&request.expected_aud);
        envelope.verify(
            key,
            Call { seller_url, operation: &request.operation, input: &request.input },
            now,
        )?;
        let details = Details::Envelope { domain: domain.into(), agent_key: key.thumbprint() };
        Ok::<_, envelope::Error>(Verdict::accept("the buyer signed this call", details))
    };
    verify().unwrap_or_else(Verdict::refuse)
}

/// Returns the seller that `signer` names, unless `bundle` does not certify its key or shows it as revoked.
fn seller(signer: &SignerDocument, bundle: &Value, now: Timestamp) -> Result<Seller, Error> {
    let signers =
        Signers::verify(bundle, None, std::slice::from_ref(signer)).map_err(|why| Error(why.problem))?;
    let seller = signer.seller(&signers.bundle, now)?;
    signers.check_not_revoked(&seller.key.thumbprint().to_string(), None).map_err(Error)?;
    Ok(seller)
}

pub(super) fn quote(request: &QuoteRequest, now: Timestamp) -> Verdict {
    let verify = || {
        let seller = seller(&request.signer, &request.bundle, now)?;
        let checkout = quote::verify(&request.quote_jws, &seller)?;
        checkout.check_current(now).map_err(|error| Error(error.to_string()))?;
        let message = format!("{} signed a quote for {}", seller.url, checkout.total());
        let details = Details::Quote {
            seller: seller.url,
            amount: checkout.total(),
            quote_hash: checkout.quote_hash(),
            checkout_hash: checkout.hash(),
        };
        Ok::<_, Error>(Verdict::accept(message, details))
    };
    verify().unwrap_or_else(Verdict::refuse)
}

pub(super) fn receipt(request: &ReceiptRequest, now: Timestamp) -> Verdict {
    let verify = || {
        let checkout = quote::verify(&request.quote_jws, &seller(&request.signer, &request.bundle, now)?)?;
        let seller =
            seller(request.receipt_signer.as_ref().unwrap_or(&request.signer), &request.bundle, now)?;
        let receipt = receipt::verify(&request.receipt_jws, &seller.key, &checkout)?;
        let message = format!("{} signed a receipt for {}", seller.url, receipt.total);
        Ok::<_, Error>(Verdict::accept(message, Details::Receipt { receipt }))
    };
    verify().unwrap_or_else(Verdict::refuse)
}

pub(super) fn intent(request: &IntentRequest) -> Result<Verdict, Error> {
    let intent = Intent::from_json(&request.intent).map_err(|why| Error(format!("intent: {why}")))?;
    let action = Action::from_json(&request.action).map_err(|why| Error(format!("action: {why}")))?;
    let evaluation = intent.evaluate(&action);
    let verdict = match evaluation.decision {
        Decision::Allow | Decision::AllowWithMonitoring => Outcome::Accept,
        Decision::StepUp | Decision::Block => Outcome::Refuse,
    };
    let reason =
        evaluation.findings.first().map(|finding| format!(": {}", finding.message)).unwrap_or_default();
    let message = format!("the intent's decision is {}{reason}", evaluation.decision);
    Ok(Verdict { verdict, ..Verdict::accept(message, Details::Intent(evaluation)) })
}

pub(super) fn ledger(request: &LedgerRequest) -> Verdict {
    let audit = || {
        let mut lines = request.export.lines().filter(|line| !line.trim().is_empty());
        let mut auditor = Auditor::new(lines.next().unwrap_or_default(), request.bundle.as_ref())?;
        lines.try_for_each(|line| auditor.accept(auditor.examine(line)))?;
        let audit = auditor.finish()?;
        Ok::<_, ledger::Finding>(Verdict::accept(
            format!("{} entries verify {}", audit.entries, under_which_keys(request.bundle.as_ref())),
            Details::Ledger(audit),
        ))
    };
    audit().unwrap_or_else(Verdict::refuse)
}

pub(super) fn dispute(request: &DisputeRequest, now: Timestamp) -> Result<Verdict, Error> {
    let policy = request.policy.as_deref().map(Policy::parse).transpose();
    let policy = policy.map_err(|why| Error(format!("policy: {why}")))?;
    Ok(match dispute::review(&request.file, request.bundle.as_ref(), policy.as_ref(), now) {
        Ok(account) => {
            let keys = under_which_keys(request.bundle.as_ref());
            let message = format!("the evidence for the order {} verifies {keys}", account.order_id);
            Verdict::accept(message, Details::Dispute { account })
        }
        Err(why) => Verdict::refuse(why),
    })
}

fn under_which_keys(pinned: Option<&Value>) -> &'static str {
    match pinned {
        Some(_) => "under the given bundle",
        None => "under the file's own keys; give a bundle that you saved to prove whose they are",
    }
}
