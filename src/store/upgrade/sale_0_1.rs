//! Converts a sale from release 0.1, which stored it as the reply to `create_checkout`, to a `SaleProof`.

use counterfoil_verify::id::{DocumentHash, EntryHash};
use serde::Deserialize;

use crate::model::id::{CorrelationId, PaymentId, RequestId};
use crate::model::{Ap2Receipts, Attribution, SaleProof};
use crate::store::sql::from_json;
use crate::store::{Result, failed};

#[derive(Deserialize)]
struct Reply {
    request_id: RequestId,
    correlation_id: CorrelationId,
    payment_intent: PaymentIntent,
    receipt_jws: String,
    ap2: Option<Ap2Receipts>,
    evidence: Evidence,
}

#[derive(Deserialize)]
struct PaymentIntent {
    id: PaymentId,
    status: String,
}

#[derive(Deserialize)]
struct Evidence {
    merchant_id: String,
    agent_card_sha256: DocumentHash,
    audit_hash: EntryHash,
    completion_hash: EntryHash,
    signer: Signer,
}

#[derive(Deserialize)]
struct Signer {
    spiffe_id: String,
    key_url: String,
}

pub(super) fn proof(text: &str) -> Result<SaleProof> {
    let Reply { request_id, correlation_id, payment_intent, receipt_jws, ap2, evidence } = from_json(text)?;
    let (public_url, _) = evidence.signer.key_url.rsplit_once("/.well-known/").unwrap_or_default();
    Ok(SaleProof {
        payment: payment_intent.id,
        payment_status: payment_intent.status,
        payment_entry: evidence.audit_hash,
        completion_entry: evidence.completion_hash,
        signed_by: Attribution {
            merchant_id: evidence.merchant_id,
            public_url: public_url.parse().map_err(failed)?,
            agent_card_hash: evidence.agent_card_sha256,
            spiffe_id: evidence.signer.spiffe_id,
        },
        receipt_jws,
        ap2,
        request_id,
        correlation_id,
    })
}
