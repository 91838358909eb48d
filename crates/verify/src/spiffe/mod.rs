//! A seller's identity: its SPIFFE trust bundle, the SVIDs that vouch for its signing keys, and its key changes.

pub mod history;
mod svid;

pub use history::{KeyChange, KeyRole, Lineage, revocation};
pub use svid::{Seller, Signer, SignerDocument, TrustBundle};

/// Whether `text` is a valid SPIFFE trust domain, the host part of an id such as `spiffe://shop.example/agent`.
pub fn is_trust_domain(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte);
    text.len() <= 253 && text.split('.').all(|label| !label.is_empty() && label.bytes().all(allowed))
}

/// Whether `text` is valid as one path segment of a SPIFFE id, such as `agent` in `spiffe://shop.example/agent`.
pub fn is_path_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..")
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}
