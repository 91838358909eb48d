//! Reads and decodes text files that people edit by hand or export from other programs.

use std::io::Read as _;
use std::path::Path;

use counterfoil_verify::jose::json;
use encoding_rs::Encoding;
use quick_xml::events::Event;

/// Reads a text file as UTF-8, or as UTF-16 if its byte-order mark says so.
pub(crate) fn read_text(path: &Path) -> anyhow::Result<String> {
    let bytes =
        std::fs::read(path).map_err(|error| anyhow::anyhow!("cannot read {}: {error}", path.display()))?;
    decode(&bytes, path.display())
}

/// Reads all of standard input, decoded like [`read_text`].
pub(crate) fn read_stdin() -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    decode(&bytes, "standard input")
}

/// Decodes bytes as UTF-8, or as UTF-16 if a byte-order mark says so. `name` identifies the source
/// in the error message.
pub(crate) fn decode(bytes: &[u8], name: impl std::fmt::Display) -> anyhow::Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => anyhow::bail!(
            "{name} is not UTF-8 text; save it again with the encoding UTF-8, which a spreadsheet calls CSV UTF-8"
        ),
    }
}

/// Decodes a product feed like [`decode`], falling back to the encoding in its XML declaration or `content_type`. Valid
/// UTF-8 is always read as UTF-8, because servers and editors often leave a stale encoding label.
pub(crate) fn decode_feed(
    bytes: &[u8],
    content_type: Option<&str>,
    name: impl std::fmt::Display,
) -> anyhow::Result<String> {
    decode(bytes, name).or_else(|error| {
        let charset = content_type.and_then(|kind| kind.parse::<mime::Mime>().ok());
        let charset =
            charset.and_then(|kind| Encoding::for_label(kind.get_param(mime::CHARSET)?.as_str().as_bytes()));
        let declared = match quick_xml::Reader::from_reader(bytes).read_event() {
            Ok(Event::Decl(declaration)) => {
                declaration.encoding().and_then(|label| Encoding::for_label(label.ok()?.as_ref().as_ref()))
            }
            _ => None,
        };
        match declared.or(charset).map(|encoding| encoding.decode(bytes)) {
            Some((text, _, false)) if !text.contains('\0') => Ok(text.into_owned()),
            _ => Err(error),
        }
    })
}

/// Reads and parses a JSON file, accepting a byte-order mark. Errors include the file's path.
pub(crate) fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    let value = json::parse(read_text(path)?.as_bytes());
    value
        .and_then(|value| json::typed(&value))
        .map_err(|error| anyhow::anyhow!("{}: {error}", path.display()))
}
