//! An authorization byte for byte, with the keys that it was checked against.

use serde::{Deserialize, Serialize};

use super::{Ap2Mandate, JwsMandate, Mandate, OperatorToken, PlatformWord};
use crate::ap2::{Pair, Presented, Side};
use crate::jose::{Jws, PublicKey};
use crate::seller::{Code, Refusal};

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "format", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Evidence {
    Ap2 { checkout: Signed, payment: Signed },
    Jws { mandate: Signed },
    Token { token: Signed },
    Platform { platform: PlatformWord },
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Signed {
    pub text: String,
    pub issuer: String,
    pub key: PublicKey,
}

impl Signed {
    fn verified(&self) -> Result<Jws<'_>, Refusal> {
        let jws = Jws::parse(&self.text).and_then(|jws| jws.verify(&self.key).map(|()| jws));
        jws.map_err(|error| Code::MandateInvalid.because(format!("The token is refused: {error}.")))
    }
}

impl Evidence {
    /// Check 5 again, under the keys that were kept.
    pub fn reopen(&self) -> Result<Box<dyn Mandate>, Refusal> {
        Ok(match self {
            Self::Ap2 { checkout, payment } => Box::new(Ap2Mandate(Pair {
                checkout: Presented::parse(Side::Checkout, &checkout.text)?.verify(&checkout.key)?,
                payment: Presented::parse(Side::Payment, &payment.text)?.verify(&payment.key)?,
            })),
            Self::Jws { mandate } => Box::new(JwsMandate::read(&mandate.verified()?)?),
            Self::Platform { platform } => Box::new(platform.clone()),
            Self::Token { token } => Box::new(OperatorToken::read(&token.verified()?)?),
        })
    }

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
