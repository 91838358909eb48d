//! Verification of AP2 v0.2 mandates. It is pure: time, keys and history come in as arguments.
//!
//! ```
//! use counterfoil_verify::ap2::{Checkout, Recipient, Verifier};
//! use counterfoil_verify::jose::{KeySet, PublicKey};
//!
//! # let path = std::fs::read_dir("../../fixtures/ap2-vectors")?.flatten().map(|file| file.path())
//! #     .find(|path| path.to_string_lossy().contains("v01")).ok_or("no vector")?;
//! # let case: serde_json::Value = serde_json::from_slice(&std::fs::read(path)?)?;
//! # let text = |name: &str| case[name].as_str().unwrap_or_default();
//! # let now = jiff::Timestamp::from_second(case["now"].as_i64().unwrap_or_default())?;
//! let issuers = KeySet::from_jwks(&case["issuer_jwks"])?;
//! let seller = PublicKey::from_jwk(&case["seller_jwk"])?;
//! let checkout = Checkout::signed_by(text("checkout_jwt"), &seller)?;
//! let recipient = Recipient::new(text("expected_aud"), text("expected_nonce"));
//!
//! let authorization = Verifier::new(&issuers, &checkout, recipient, now)
//!     .verify(text("checkout_chain"), text("payment_chain"))?;
//! assert_eq!(authorization.amount(), checkout.total());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! To accept mandates that a person's wallet signs, also call [`Verifier::credential_issuers`].

mod chain;
mod checkout;
mod constraint;
mod credential;
mod describe;
mod disclosure;
mod error;
mod explain;
mod issuer;
mod line_items;
mod link;
mod mandate;
#[cfg(test)]
mod nested_vectors;
mod open;
mod pair;
mod presentation;
mod receipt;
mod references;
mod segment;
mod signatures;
mod status;
mod usage;
mod verifier;
#[cfg(test)]
mod wallet_captures;

pub use crate::id::{MandateId, QuoteHash};
pub use crate::mandate::Recipient;
pub use chain::{References, Signer};
pub use checkout::Checkout;
pub use credential::Credential;
pub use error::{Cause, Error, ErrorKind};
pub(crate) use error::{bad_signature, unreadable, unsound};
pub use issuer::CredentialIssuer;
pub use mandate::Instrument;
pub use pair::VerifiedPair;
pub use presentation::UnverifiedChain;
pub use receipt::verify_receipt;
pub use references::ChainHashes;
pub use signatures::{Pair, RootKey, Trust};
pub use status::StatusReference;
pub use usage::{Allowance, Limit, Recurrence, Usage};
pub use verifier::{Authorization, Verifier};
