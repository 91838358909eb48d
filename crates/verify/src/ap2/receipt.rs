//! AP2's checkout and payment receipts.

use serde_json::Value;

use super::error::{Error, ErrorKind, unsound};
use super::references::ChainHashes;
use crate::jose::{Jws, PublicKey};

/// Verifies an AP2 receipt: `signer` signed it, its status is `Success`, and it refers to the last mandate in `chain`.
pub fn verify_receipt(receipt: &str, signer: &PublicKey, chain: &str) -> Result<(), Error> {
    let cites = ChainHashes::of(chain).ok_or_else(|| unsound("the chain has no mandate"))?.references;
    let claims = Jws::open(receipt, "JWT", signer)?;
    let reference = claims.get("reference").and_then(Value::as_str).unwrap_or_default();
    if !cites.spec.is(reference) && !cites.sdk.is(reference) {
        return Err(ErrorKind::WrongPurchase.because("the receipt's reference is to another mandate"));
    }
    if claims.get("status").is_none_or(|status| status != "Success") {
        return Err(unsound("the receipt's status is not Success"));
    }
    Ok(())
}
