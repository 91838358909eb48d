//! A seller's identity: its SPIFFE trust bundle, the SVIDs that vouch for its signing keys, and its key changes.

pub mod history;
mod svid;

pub use history::{KeyChange, KeyRole, Lineage, revocation};
pub use svid::{Seller, Signer, SignerDocument, TrustBundle};

/// Whether `text` can be a SPIFFE trust domain.
pub fn is_trust_domain(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte);
    text.len() <= 253 && text.split('.').all(|label| !label.is_empty() && label.bytes().all(allowed))
}

/// Whether `text` can be one segment of a SPIFFE id's path.
pub fn is_path_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..")
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}
