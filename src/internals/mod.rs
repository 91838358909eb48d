pub mod fuzz;

pub use crate::buyer::*;
pub use crate::jose::signing::SigningKey;

/// Packs text as the store does.
pub fn pack(text: &str, quote: &str) -> anyhow::Result<Vec<u8>> {
    Ok(crate::store::packing::pack_without(text, quote)?)
}

/// The text in a `packed` column.
pub fn unpack(packed: &[u8], quote: &str) -> anyhow::Result<String> {
    Ok(crate::store::packing::unpack_with(packed, quote)?)
}

/// Reads `<name>.pem` from a seller's key folder.
pub fn read_key(folder: &std::path::Path, name: &str) -> anyhow::Result<SigningKey> {
    crate::identity::KeyFolder(folder.into()).read(name)
}
