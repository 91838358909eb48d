pub mod fuzz;

pub use crate::buyer::*;
pub use crate::jose::signing::SigningKey;

/// Reads `<name>.pem` from a seller's key folder.
pub fn read_key(folder: &std::path::Path, name: &str) -> anyhow::Result<SigningKey> {
    crate::identity::KeyFolder(folder.into()).read(name)
}
