//! Files that people save.

use std::path::Path;

use counterfoil_verify::jose::json;

/// Reads a file that a person may have saved. A byte-order mark selects UTF-8 or UTF-16.
pub(crate) fn read_text(path: &Path) -> anyhow::Result<String> {
    let bytes =
        std::fs::read(path).map_err(|error| anyhow::anyhow!("cannot read {}: {error}", path.display()))?;
    decode(&bytes, path.display())
}

/// `name` is what a message calls it.
pub(crate) fn decode(bytes: &[u8], name: impl std::fmt::Display) -> anyhow::Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => anyhow::bail!(
            "{name} is not UTF-8 text; save it again with the encoding UTF-8, which a spreadsheet calls CSV UTF-8"
        ),
    }
}

/// Reads a JSON file that a person may have saved.
pub(crate) fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    let value = json::parse(read_text(path)?.as_bytes());
    value
        .and_then(|value| json::typed(&value))
        .map_err(|error| anyhow::anyhow!("{}: {error}", path.display()))
}
