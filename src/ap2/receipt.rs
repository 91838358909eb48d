//! AP2's checkout and payment receipts.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::chain::References;
use super::error::{Error, ErrorKind, unsound};
use crate::id::{OrderId, PaymentId};
use crate::jose::json::Object;
use crate::jose::{self, Digest, Jws, PublicKey, SigningKey};

/// Signs receipts as `issuer`.
pub(crate) struct ReceiptSigner<'a> {
    pub key: &'a SigningKey,
    pub issuer: &'a str,
    pub now: Timestamp,
}

#[derive(Default, Serialize)]
struct Claims<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error_description: Option<&'a str>,
    iat: i64,
    iss: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    network_confirmation_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    order_id: Option<&'a OrderId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    payment_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    psp_confirmation_id: Option<&'a str>,
    reference: Option<Digest>,
    status: &'a str,
}

impl ReceiptSigner<'_> {
    pub fn checkout_success(&self, reference: Digest, order: &OrderId) -> Result<String, jose::Error> {
        self.sign(reference, Claims { order_id: Some(order), ..Claims::default() })
    }

    pub fn checkout_error(&self, reference: Digest, code: &str, why: &str) -> Result<String, jose::Error> {
        self.sign(reference, Claims { error: Some(code), error_description: Some(why), ..Claims::default() })
    }

    /// `network_id` is the nearest thing to the card network's confirmation that the rail reports.
    pub fn payment_success(
        &self,
        reference: Digest,
        payment: &PaymentId,
        network_id: &str,
    ) -> Result<String, jose::Error> {
        let (id, network_confirmation_id) = (Some(payment.as_str()), Some(network_id));
        self.sign(
            reference,
            Claims { payment_id: id, psp_confirmation_id: id, network_confirmation_id, ..Claims::default() },
        )
    }

    pub fn payment_error(
        &self,
        reference: Digest,
        payment: &str,
        code: &str,
        why: &str,
    ) -> Result<String, jose::Error> {
        let (error, error_description) = (Some(code), Some(why));
        self.sign(
            reference,
            Claims { payment_id: Some(payment), error, error_description, ..Claims::default() },
        )
    }

    fn sign(&self, reference: Digest, claims: Claims) -> Result<String, jose::Error> {
        let status = if claims.error.is_some() { "Error" } else { "Success" };
        let (iat, reference) = (self.now.as_second(), Some(reference));
        self.key.token("JWT", &Claims { iat, iss: self.issuer, reference, status, ..claims })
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
