//! Verifying a receipt by the ledger, which still works once its key has been retired or revoked.

use serde::{Deserialize, Serialize};

use super::{Entry, EntryType, Signers};
use crate::id::DocumentHash;
use crate::jose::{Jws, Validity, json};

/// A sale's `checkout.completed` entry, with its `tlog-proof`.
#[derive(Serialize, Deserialize)]
pub struct ReceiptProof {
    pub entry: Entry,
    pub proof: String,
}

impl ReceiptProof {
    pub fn check(&self, receipt_jws: &str, signers: &Signers) -> Result<(), String> {
        let Self { entry, proof } = self;
        signers.check_proven(entry, proof)?;
        let hash = DocumentHash::of(receipt_jws).to_string();
        if !entry.is(EntryType::CheckoutCompleted) || entry.fact("receipt_hash") != Some(&hash) {
            return Err(format!("entry {} does not record this receipt", entry.seq));
        }
        let jws = Jws::parse(receipt_jws).map_err(|error| error.to_string())?;
        let Validity { iat, .. } =
            jws.claims().and_then(|claims| json::typed(&claims)).map_err(|error| error.to_string())?;
        let kid = jws.kid().unwrap_or_default();
        signers.check_not_revoked(kid, Some(entry.seq))?;
        let key = iat.and_then(|iat| signers.key_at(kid, iat)).ok_or("no SVID vouches for its signer")?;
        Jws::open(receipt_jws, crate::receipt::TYPE, key).map(drop).map_err(|error| error.to_string())
    }
}
