//! The evidence of one purchase, and verifying its signatures again.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::unsigned::{PersonAuthorization, PlatformAuthorization};
use crate::ap2::{Error, Pair, RootKey, Usage};
use crate::id::MandateId;
use crate::intent::MerchantFacts;
use crate::jose::{Anchor, Digest, Jws, PublicKey};
use crate::mandate::{Recipient, Signed};
use crate::mandate_jws;
use crate::operator_token::OperatorToken;

/// Everything that is needed to repeat the verification of a purchase.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PurchaseEvidence {
    /// The mandate, or whatever else authorized the purchase.
    pub authorization: SignedAuthorization,
    /// When the mandate's terms were checked.
    pub checked_at: Timestamp,
    /// What each mandate had bought before this purchase.
    pub earlier_usage: Vec<(MandateId, Usage)>,
    /// The facts about the merchant that the intents were evaluated against.
    pub merchant: MerchantFacts,
    /// The seller's signed checkout.
    pub quote_jws: String,
}

/// An authorization exactly as it was received, with the keys that it was verified under.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "format", rename_all = "snake_case", deny_unknown_fields)]
#[expect(missing_docs, reason = "each variant's one field is the thing that the variant describes")]
pub enum SignedAuthorization {
    /// A pair of AP2 mandates.
    Ap2(Box<Ap2Evidence>),
    /// A `mandate_jws`.
    Jws { mandate: SignedToken },
    /// An operator token.
    Token { token: SignedToken },
    /// A listed platform, without a mandate.
    Platform { platform: PlatformAuthorization },
    /// A person who paid on the payment processor's page, without a mandate.
    Person { person: PersonAuthorization },
}

/// A pair of AP2 mandates, and the exceptions that the merchant allowed for it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ap2Evidence {
    /// The checkout chain.
    pub checkout: SignedToken,
    /// The payment chain.
    pub payment: SignedToken,
    /// The `aud` of the payment chain, if the merchant allowed it to be someone other than the seller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payment_audience: Option<String>,
    /// Set if a payment token from the request was charged in place of the mandate's instrument.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_tied_by: Option<TokenTie>,
}

/// What shows that a payment token belongs to the instrument that a mandate names.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TokenTie {
    /// The caller says that the token belongs to the instrument, and there is no other proof.
    CallersWord,
}

/// A token or an AP2 chain, with the issuer's key that verified it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignedToken {
    /// The root certificate that a credential's `x5c` led to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub anchor: Option<Anchor>,
    /// The name under which the seller trusts the key.
    pub issuer: String,
    /// The issuer's key.
    pub key: PublicKey,
    /// The token or the chain, as received.
    pub text: String,
}

impl SignedToken {
    /// The key and the root certificate that an AP2 chain is verified under.
    pub fn root_key(&self) -> RootKey {
        RootKey { key: self.key.clone(), anchor: self.anchor.clone() }
    }
}

impl SignedAuthorization {
    /// Verifies the signatures again, under the recorded keys. `caller` is the key that signed the request.
    pub(crate) fn verify_signatures(&self, caller: Option<Digest>) -> Result<Signed, Error> {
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

    /// Whom this authorization must be addressed to, at the seller with this URL and merchant id.
    pub fn recipient<'a>(&'a self, public_url: &'a str, merchant_id: &'a str) -> Recipient<'a> {
        let seller = Recipient::seller(public_url, merchant_id);
        match self {
            Self::Ap2(ap2) if let Some(audience) = &ap2.payment_audience => {
                seller.payment_addressed_to(audience, None)
            }
            _ => seller,
        }
    }

    /// Whether the charge uses a payment token that the caller sent beside the mandate.
    pub fn has_callers_token(&self) -> bool {
        matches!(self, Self::Ap2(ap2) if ap2.token_tied_by.is_some())
    }

    /// Each signed part, with its name in a dispute summary.
    pub(crate) fn parts(&self) -> Vec<(&'static str, &SignedToken)> {
        match self {
            Self::Ap2(ap2) => vec![("checkout mandate", &ap2.checkout), ("payment mandate", &ap2.payment)],
            Self::Jws { mandate } => vec![("mandate", mandate)],
            Self::Platform { .. } | Self::Person { .. } => Vec::new(),
            Self::Token { token } => vec![("operator token", token)],
        }
    }
}
