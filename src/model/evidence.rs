//! The private record of why a purchase was allowed. Its hash is in the ledger.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::ap2::Usage;
use crate::id::{AttemptId, MandateId, PaymentId};
use crate::intent::Policy;
use crate::jose::json::write_string;
use crate::jose::{self, Anchor, PublicKey};
use crate::money::Money;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PurchaseEvidence {
    pub authorization: SignedAuthorization,
    pub checked_at: Timestamp,
    pub earlier_usage: Vec<(MandateId, Usage)>,
    pub merchant: Policy,
    pub quote_jws: String,
}

impl PurchaseEvidence {
    /// The RFC 8785 form of evidence with these members, written without copying them.
    pub fn canonical(
        authorization: &SignedAuthorization,
        checked_at: Timestamp,
        earlier_usage: &[(MandateId, Usage)],
        merchant: &Policy,
        quote_jws: &str,
    ) -> Result<String, jose::Error> {
        let mut text = Vec::with_capacity(5 * quote_jws.len());
        let mut write = || {
            text.extend_from_slice(br#"{"authorization":"#);
            authorization.write(&mut text)?;
            text.extend_from_slice(format!(r#","checked_at":"{checked_at}","earlier_usage":"#).as_bytes());
            // Its sums can be too large for a plain number.
            serde_json_canonicalizer::to_writer(&earlier_usage, &mut text)?;
            text.extend_from_slice(br#","merchant":"#);
            serde_json::to_writer(&mut text, merchant)?;
            text.extend_from_slice(br#","quote_jws":"#);
            write_string(quote_jws, &mut text).map(|()| text.push(b'}'))
        };
        write().map_err(|error| jose::Error(error.to_string()))?;
        String::from_utf8(text).map_err(|error| jose::Error(error.to_string()))
    }
}

/// An authorization byte for byte, with the keys that it was checked against.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "format", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum SignedAuthorization {
    Ap2(Box<Ap2Evidence>),
    Jws { mandate: Signed },
    Token { token: Signed },
    Platform { platform: PlatformAuthorization },
    Person { person: PersonAuthorization },
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ap2Evidence {
    pub checkout: Signed,
    pub payment: Signed,
    /// Whom the payment hop is addressed to, where the merchant lets that be someone else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payment_audience: Option<String>,
    /// Set if a token was charged in place of the mandate's instrument.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_tied_by: Option<TokenTie>,
}

/// What shows that a token stands for the instrument that a mandate names.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TokenTie {
    CallersWord,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Signed {
    /// The root certificate that a credential's `x5c` led to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub anchor: Option<Anchor>,
    pub issuer: String,
    pub key: PublicKey,
    pub text: String,
}

/// A listed platform's own word that the person agreed, where the merchant accepts that.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PlatformAuthorization {
    pub cap: Money,
    pub profile_url: Url,
}

/// A person paid on the rail's page, with no mandate. It is what the rail said of that.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PersonAuthorization {
    pub amount: Money,
    pub attempt_id: AttemptId,
    /// `None` if there was nothing to pay.
    pub payment_intent: Option<PaymentId>,
}

impl Signed {
    fn write(&self, before: &str, out: &mut Vec<u8>) -> serde_json::Result<()> {
        out.extend_from_slice(before.as_bytes());
        out.push(b'{');
        if let Some(anchor) = &self.anchor {
            out.extend_from_slice(br#""anchor":"#);
            serde_json::to_writer(&mut *out, anchor).map(|()| out.push(b','))?;
        }
        out.extend_from_slice(br#""issuer":"#);
        write_string(&self.issuer, out)?;
        out.extend_from_slice(br#","key":"#);
        serde_json::to_writer(&mut *out, &self.key)?;
        out.extend_from_slice(br#","text":"#);
        write_string(&self.text, out).map(|()| out.push(b'}'))
    }
}

impl SignedAuthorization {
    /// serde writes a tag first, which is in order for all but AP2.
    fn write(&self, out: &mut Vec<u8>) -> serde_json::Result<()> {
        let Self::Ap2(ap2) = self else { return serde_json::to_writer(out, self) };
        ap2.checkout.write(r#"{"checkout":"#, out)?;
        ap2.payment.write(r#","format":"ap2","payment":"#, out)?;
        if let Some(audience) = &ap2.payment_audience {
            out.extend_from_slice(br#","payment_audience":"#);
            write_string(audience, out)?;
        }
        if let Some(tie) = &ap2.token_tied_by {
            out.extend_from_slice(br#","token_tied_by":"#);
            serde_json::to_writer(&mut *out, tie)?;
        }
        out.push(b'}');
        Ok(())
    }

    /// Whether what is charged is a token that the caller sent beside a mandate.
    pub fn has_callers_token(&self) -> bool {
        matches!(self, Self::Ap2(ap2) if ap2.token_tied_by.is_some())
    }

    /// Each signed part, with what it is called.
    pub fn parts(&self) -> Vec<(&'static str, &Signed)> {
        match self {
            Self::Ap2(ap2) => vec![("checkout mandate", &ap2.checkout), ("payment mandate", &ap2.payment)],
            Self::Jws { mandate } => vec![("mandate", mandate)],
            Self::Platform { .. } | Self::Person { .. } => Vec::new(),
            Self::Token { token } => vec![("operator token", token)],
        }
    }
}
