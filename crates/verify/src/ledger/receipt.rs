//! Verifying a receipt against the ledger, which still works after the receipt's key has been retired or revoked.

use serde::{Deserialize, Serialize};

use super::{Entry, EntryType, Signers};
use crate::id::DocumentHash;
use crate::jose::{Jws, Validity, json};

/// Proof that the ledger recorded a receipt: the sale's `checkout.completed` entry and its inclusion proof.
#[derive(Serialize, Deserialize)]
pub struct ReceiptProof {
    /// The sale's `checkout.completed` entry, which contains the receipt's hash.
    pub entry: Entry,
    /// The Merkle proof that the entry is in the ledger, in C2SP's `tlog-proof` text format.
    pub proof: String,
}

impl ReceiptProof {
    /// Checks that the entry is in the ledger and records this receipt, and verifies the receipt's signature. The
    /// signing key must have been certified at the receipt's `iat`, and not revoked before the entry.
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
