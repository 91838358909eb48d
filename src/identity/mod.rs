//! Who the seller is: its keys, and the SVIDs in which the trust domain vouches for them.

mod history;
#[cfg(feature = "server")]
mod keyring;
#[cfg(feature = "server")]
mod keys;
#[cfg(feature = "server")]
mod recipient;
#[cfg(feature = "server")]
mod rotation;
mod svid;

pub(crate) use history::{KeyChange, KeyRole, Lineage, revocation};
#[cfg(feature = "server")]
pub(crate) use keyring::Keyring;
#[cfg(feature = "server")]
pub(crate) use keys::{Identity, Instance, KeyFolder, KeyHistory, write_new_secret};
#[cfg(feature = "server")]
pub(crate) use recipient::Recipient;
#[cfg(feature = "server")]
pub(crate) use rotation::{Handover, Successor};
pub(crate) use svid::{Signer, SignerDocument, TrustBundle};

/// Whether `text` can be a SPIFFE trust domain.
pub(crate) fn is_trust_domain(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte);
    text.len() <= 253 && text.split('.').all(|label| !label.is_empty() && label.bytes().all(allowed))
}

/// Whether `text` can be one segment of a SPIFFE id's path.
pub(crate) fn is_path_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..")
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}
