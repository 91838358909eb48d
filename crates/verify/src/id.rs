//! Hashes and ids. Each has its own type, so that one cannot be passed for another.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::jose::{Digest, sha256};

macro_rules! hex_hash {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String", into = "String")]
        pub struct $name([u8; 32]);

        impl $name {
            /// Returns the SHA-256 hash of `bytes`, exactly as given.
            pub fn of(bytes: impl AsRef<[u8]>) -> Self {
                Self(sha256(bytes))
            }
        }

        impl TryFrom<String> for $name {
            type Error = &'static str;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                let mut bytes = [0; 32];
                match hex::decode_to_slice(&text, &mut bytes) {
                    Ok(()) if !text.bytes().any(|byte| byte.is_ascii_uppercase()) => Ok(Self(bytes)),
                    _ => Err("a hash is 64 lower-case hexadecimal digits"),
                }
            }
        }

        impl From<$name> for String {
            fn from(hash: $name) -> Self {
                hash.to_string()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let mut digits = [0; 64];
                hex::encode_to_slice(self.0, &mut digits).map_err(|_| fmt::Error)?;
                f.pad(str::from_utf8(&digits).map_err(|_| fmt::Error)?)
            }
        }
    };
}

hex_hash! {
    /// SHA-256 of a quote's decoded payload, written in hexadecimal.
    QuoteHash
}
hex_hash! {
    /// SHA-256 of a ledger entry, written in hexadecimal.
    EntryHash
}
hex_hash! {
    /// SHA-256 of a document such as a receipt or a purchase's evidence, written in hexadecimal. Quotes and ledger
    /// entries have their own hash types.
    DocumentHash
}

/// The id under which the uses and spending of a mandate (a signed permission to buy) are counted. It never depends on
/// a signature, because anyone can turn one valid ECDSA signature into another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct MandateId(pub String);

impl MandateId {
    /// Derives a mandate's id by hashing the token's issuer and its `jti` claim.
    pub(crate) fn of_token(issuer: &str, jti: &str) -> Self {
        Self(Digest::of(format!("{issuer}\n{jti}")).to_string())
    }

    /// Returns the mandate's id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for MandateId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
