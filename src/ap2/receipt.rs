//! AP2's checkout and payment receipts.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::chain::References;
use super::error::{Error, ErrorKind, unsound};
use crate::id::{OrderId, PaymentId};
use crate::jose::json::{Object, members};
use crate::jose::{self, Digest, Jws, PublicKey, SigningKey};

/// Signs receipts as `issuer`.
pub(crate) struct Receipts<'a> {
    pub key: &'a SigningKey,
    pub issuer: &'a str,
    pub now: Timestamp,
}

impl Receipts<'_> {
    pub fn checkout_success(&self, reference: Digest, order: &OrderId) -> Result<String, jose::Error> {
        self.sign("Success", reference, json!({"order_id": order}))
    }

    pub fn checkout_error(&self, reference: Digest, code: &str, why: &str) -> Result<String, jose::Error> {
        self.sign("Error", reference, json!({"error": code, "error_description": why}))
    }

    /// `network_id` is the nearest thing to the card network's confirmation that the rail reports.
    pub fn payment_success(
        &self,
        reference: Digest,
        payment: &PaymentId,
        network_id: &str,
    ) -> Result<String, jose::Error> {
        let ids = json!({"payment_id": payment, "psp_confirmation_id": payment, "network_confirmation_id": network_id});
        self.sign("Success", reference, ids)
    }

    pub fn payment_error(
        &self,
        reference: Digest,
        payment: &str,
        code: &str,
        why: &str,
    ) -> Result<String, jose::Error> {
        self.sign("Error", reference, json!({"payment_id": payment, "error": code, "error_description": why}))
    }

    fn sign(&self, status: &str, reference: Digest, rest: Value) -> Result<String, jose::Error> {
        let mut claims = members(
            json!({"status": status, "iss": self.issuer, "iat": self.now.as_second(), "reference": reference}),
        );
        claims.extend(members(rest));
        self.key.token("JWT", &claims)
    }
}

/// The claims of a success receipt that `signer` made for this closed mandate, in either form of reference.
pub(crate) fn open_success(receipt: &str, signer: &PublicKey, cites: References) -> Result<Object, Error> {
    let claims = Jws::open(receipt, "JWT", signer)?;
    let reference = claims.get("reference").and_then(Value::as_str).unwrap_or_default();
    if !cites.spec.is(reference) && !cites.sdk.is(reference) {
        return Err(ErrorKind::WrongPurchase.because("the receipt's reference is to another mandate"));
    }
    if claims.get("status").is_none_or(|status| status != "Success") {
        return Err(unsound("the receipt's status is not Success"));
    }
    Ok(claims)
}
