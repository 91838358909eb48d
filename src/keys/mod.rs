//! The seller's private keys, their rotation, and what the seller signs with them.

mod ap2_receipts;
mod folder;
mod identity;
mod keyring;
mod recipient;
mod rotation;
mod signing;

pub(crate) use ap2_receipts::ReceiptSigner;
pub use folder::read_key;
pub(crate) use folder::{KeyFolder, write_new_secret};
pub(crate) use identity::{Identity, Instance, KeyHistory};
pub(crate) use keyring::Keyring;
pub(crate) use recipient::Recipient;
pub(crate) use rotation::{Handover, Successor};
pub use signing::SigningKey;
pub(crate) use signing::{NoteKey, NoteSigner};
