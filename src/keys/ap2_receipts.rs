//! Signing AP2's checkout and payment receipts.

use counterfoil_verify::jose::{self, Digest};
use jiff::Timestamp;
use serde::Serialize;

use super::SigningKey;
use crate::model::id::{OrderId, PaymentId};

/// Signs the JWT receipts with which AP2 (the Agent Payments Protocol) tells a buyer's agent whether its checkout and
/// its payment succeeded. They are issued in the name of `issuer`.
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

    /// Signs the JWT receipt that tells the buyer's agent that its payment succeeded. `network_id` is the payment
    /// processor's closest equivalent of a card network confirmation id.
    pub fn payment_success(
        &self,
        reference: Digest,
        payment: &PaymentId,
        network_id: &str,
    ) -> Result<String, jose::Error> {
        let id = Some(payment.as_str());
        let network_confirmation_id = Some(network_id);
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
        let error = Some(code);
        let error_description = Some(why);
        self.sign(
            reference,
            Claims { payment_id: Some(payment), error, error_description, ..Claims::default() },
        )
    }

    fn sign(&self, reference: Digest, claims: Claims) -> Result<String, jose::Error> {
        let status = if claims.error.is_some() { "Error" } else { "Success" };
        let iat = self.now.as_second();
        let reference = Some(reference);
        self.key.token("JWT", &Claims { iat, iss: self.issuer, reference, status, ..claims })
    }
}
