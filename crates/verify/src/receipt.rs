//! `receipt_jws`, the seller's signed statement that a quote was paid.

use serde::{Deserialize, Serialize};

use crate::ap2::Checkout;
use crate::id::{EntryHash, QuoteHash};
use crate::jose::{Error, Jws, PublicKey, json};
use crate::money::Money;

/// The `typ` in a receipt's header.
pub const TYPE: &str = "receipt+jwt";

/// The claims of a seller's signed receipt, which link it to the quote, the payment and the ledger entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Receipt {
    /// The hash of the quote that was paid.
    pub quote_hash: QuoteHash,
    /// The amount that was paid.
    #[serde(flatten)]
    pub total: Money,
    /// The payment processor's id for the payment.
    pub payment_intent: Option<String>,
    /// The hash of the ledger entry that records the payment.
    pub audit_hash: EntryHash,
}

/// Checks that `signer` signed the receipt, and that it is for the whole total of `checkout`.
pub fn verify(receipt_jws: &str, signer: &PublicKey, checkout: &Checkout) -> Result<Receipt, Error> {
    let receipt: Receipt = json::typed(&Jws::open(receipt_jws, TYPE, signer)?)?;
    if receipt.quote_hash != checkout.quote_hash() || receipt.total != checkout.total() {
        return Err(Error::new("the receipt is for another purchase"));
    }
    Ok(receipt)
}
