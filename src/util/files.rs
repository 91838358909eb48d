//! Files that people save.

use std::path::Path;

use counterfoil_verify::jose::json;
use encoding_rs::Encoding;
use quick_xml::events::Event;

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

/// Like [`decode`], for a feed that may declare another encoding: in an XML declaration, or in the `content_type` that
/// it was served with. Text that is valid UTF-8 is read as that, because servers and editors often leave a stale label.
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

/// Reads a JSON file that a person may have saved.
pub(crate) fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    let value = json::parse(read_text(path)?.as_bytes());
    value
        .and_then(|value| json::typed(&value))
        .map_err(|error| anyhow::anyhow!("{}: {error}", path.display()))
}
