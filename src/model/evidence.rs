//! The private record of why a purchase was allowed. Its hash is in the ledger.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::ap2::Usage;
use crate::id::{DocumentHash, MandateId};
use crate::intent::Policy;
use crate::jose::PublicKey;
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

/// Evidence in its RFC 8785 form.
pub(crate) struct EncodedEvidence {
    pub text: String,
    pub hash: DocumentHash,
}

impl PurchaseEvidence {
    pub fn encode(&self) -> anyhow::Result<EncodedEvidence> {
        let text = String::from_utf8(crate::jose::json::canonical(&serde_json::to_value(self)?)?)?;
        Ok(EncodedEvidence { hash: DocumentHash::of(&text), text })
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

impl SignedAuthorization {
    /// Each signed part, with what it is called.
    pub fn parts(&self) -> Vec<(&'static str, &Signed)> {
        match self {
            Self::Ap2 { checkout, payment } => {
                vec![("checkout mandate", checkout), ("payment mandate", payment)]
            }
            Self::Jws { mandate } => vec![("mandate", mandate)],
            Self::Platform { .. } => Vec::new(),
            Self::Token { token } => vec![("operator token", token)],
        }
    }
}
