//! The evidence of one purchase, and verifying its signatures again.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::unsigned::{PersonAuthorization, PlatformAuthorization};
use crate::ap2::{Error, Pair, RootKey, Usage};
use crate::id::MandateId;
use crate::intent::MerchantFacts;
use crate::jose::{self, Anchor, Digest, Jws, PublicKey};
use crate::mandate::{Recipient, Signed};
use crate::mandate_jws;
use crate::operator_token::OperatorToken;

/// Everything that is needed to repeat the verification of a purchase.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PurchaseEvidence {
    /// What authorized the purchase, such as the buyer's signed permission (mandate) or a person's own payment.
    pub authorization: SignedAuthorization,
    /// When the seller checked the expiry and limits of the purchase's authorization.
    pub checked_at: Timestamp,
    /// The id of each signed permission to buy (mandate), paired with its uses and spending before this purchase.
    pub earlier_usage: Vec<(MandateId, Usage)>,
    /// The merchant's category and refund policy, as they were checked against the buyer's spending rules (intents).
    pub merchant: MerchantFacts,
    /// The quote that was bought: the checkout as the seller signed it, as a compact JWS.
    pub quote_jws: String,
}

/// What authorized a purchase, exactly as it was received, with any keys that it was verified under.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "format", rename_all = "snake_case", deny_unknown_fields)]
#[expect(missing_docs, reason = "each variant's one field is the thing that the variant describes")]
pub enum SignedAuthorization {
    /// The buyer's two signed permissions in the AP2 protocol: one to order (checkout mandate) and one to pay (payment
    /// mandate).
    Ap2(Box<Ap2Evidence>),
    /// A `mandate_jws`: one signed JWT that lets one agent buy once, up to an amount.
    Jws { mandate: SignedToken },
    /// An access token with a spending limit, which the merchant issued (an operator token).
    Token { token: SignedToken },
    /// An agent platform that the merchant trusts completed the checkout, without a signed permission from the buyer.
    Platform { platform: PlatformAuthorization },
    /// A person paid on the payment processor's hosted page, so there is no signed permission for an agent (mandate).
    Person { person: PersonAuthorization },
}

/// The buyer's signed permissions to order and to pay (AP2 checkout and payment mandates), and any exceptions to the
/// usual checks that the merchant allowed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ap2Evidence {
    /// The chain of signed tokens that permits the agent to place this order (the AP2 checkout mandate).
    pub checkout: SignedToken,
    /// The chain of signed tokens that permits the agent to make this payment (the AP2 payment mandate).
    pub payment: SignedToken,
    /// The `aud` of the buyer's signed permission to pay (payment mandate), if the merchant allowed it to name someone
    /// other than the seller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payment_audience: Option<String>,
    /// Set if the seller charged a payment token from the request, in place of the payment method that the buyer's
    /// signed permission (mandate) names. The value says what links the two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_tied_by: Option<TokenTie>,
}

/// The evidence that a payment token belongs to the payment method named in the buyer's signed permission (mandate).
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TokenTie {
    /// The only evidence that the payment token belongs to the authorized payment method is that the caller says so.
    CallersWord,
}

/// A signed token or chain of tokens that authorized a purchase, with the issuer's key that verified it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignedToken {
    /// The trusted root certificate that the token's `x5c` certificate chain led to, if it had such a chain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub anchor: Option<Anchor>,
    /// The name of the token's issuer, as the seller knows it.
    pub issuer: String,
    /// The issuer's public key, under which the token was verified.
    pub key: PublicKey,
    /// The signed token or chain of tokens, exactly as received.
    pub text: String,
}

impl SignedToken {
    /// Returns the issuer's key and root certificate, which verify the first token in a chain of signed AP2 tokens.
    pub fn root_key(&self) -> RootKey {
        RootKey { key: self.key.clone(), anchor: self.anchor.clone() }
    }
}

impl SignedAuthorization {
    /// Verifies the authorization's signatures again, under the recorded keys. `caller` is the thumbprint of the key
    /// that signed the purchase request.
    pub(crate) fn verify_signatures(&self, caller: Option<Digest>) -> Result<Signed, Error> {
        if let Self::Jws { mandate: token } | Self::Token { token } = self
            && token.anchor.is_some()
        {
            return Err(
                jose::Error::new("it names a root certificate, which only an AP2 chain can have").into()
            );
        }
        Ok(match self {
            Self::Ap2(ap2) => Pair::parse(&ap2.checkout.text, &ap2.payment.text)?
                .verify_under([ap2.checkout.root_key(), ap2.payment.root_key()], caller)?
                .into_any(),
            // The record does not say whether the issuer was a guest, and a review looks up no status list.
            Self::Jws { mandate } => {
                mandate_jws::Token::parse(&mandate.text)?.verify_self_issued(&mandate.key, None)?.into_any()
            }
            Self::Token { token } => {
                OperatorToken::verify(&Jws::parse(&token.text)?, &token.key)??.into_mandate()?.into_any()
            }
            Self::Platform { platform } => platform.clone().into_mandate(),
            Self::Person { person } => person.clone().into_mandate(),
        })
    }

    /// Returns the audience that this authorization must name, for the seller with this URL and merchant id.
    pub fn recipient<'a>(&'a self, public_url: &'a str, merchant_id: &'a str) -> Recipient<'a> {
        let seller = Recipient::seller(public_url, merchant_id);
        match self {
            Self::Ap2(ap2) if let Some(audience) = &ap2.payment_audience => {
                seller.payment_addressed_to(audience, None)
            }
            _ => seller,
        }
    }

    /// Whether the charge uses a payment token from the request, in place of the payment method that the buyer's signed
    /// permission (mandate) names.
    pub fn has_callers_token(&self) -> bool {
        matches!(self, Self::Ap2(ap2) if ap2.token_tied_by.is_some())
    }

    /// Returns each signed token of this authorization as `(label, token)`. A dispute summary shows the label, such as
    /// "payment mandate".
    pub(crate) fn parts(&self) -> Vec<(&'static str, &SignedToken)> {
        match self {
            Self::Ap2(ap2) => vec![("checkout mandate", &ap2.checkout), ("payment mandate", &ap2.payment)],
            Self::Jws { mandate } => vec![("mandate", mandate)],
            Self::Platform { .. } | Self::Person { .. } => Vec::new(),
            Self::Token { token } => vec![("operator token", token)],
        }
    }
}
