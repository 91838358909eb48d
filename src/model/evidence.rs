//! The private record of why a purchase was allowed. Its hash is in the ledger.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::ap2::Usage;
use crate::id::{AttemptId, MandateId, PaymentId};
use crate::intent::Policy;
use crate::jose::json::write_string;
use crate::jose::{self, PublicKey};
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
    Ap2 { checkout: Signed, payment: Signed },
    Jws { mandate: Signed },
    Token { token: Signed },
    Platform { platform: PlatformAuthorization },
    Person { person: PersonAuthorization },
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Signed {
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
        out.extend_from_slice(br#"{"issuer":"#);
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
        let Self::Ap2 { checkout, payment } = self else { return serde_json::to_writer(out, self) };
        checkout.write(r#"{"checkout":"#, out)?;
        payment.write(r#","format":"ap2","payment":"#, out).map(|()| out.push(b'}'))
    }

    /// Each signed part, with what it is called.
    pub fn parts(&self) -> Vec<(&'static str, &Signed)> {
        match self {
            Self::Ap2 { checkout, payment } => {
                vec![("checkout mandate", checkout), ("payment mandate", payment)]
            }
            Self::Jws { mandate } => vec![("mandate", mandate)],
            Self::Platform { .. } | Self::Person { .. } => Vec::new(),
            Self::Token { token } => vec![("operator token", token)],
        }
    }
}
