//! Lossless compression for text that is full of JWTs, to about a third of its size. This is a stored format.
//!
//! Base64 hides repeats from a compressor, and a mandate embeds its whole quote under two layers of base64. So each
//! part of a token that is canonical base64url of text is decoded, and put between two marker bytes that never occur in
//! UTF-8. A third marker byte replaces a flight's quote, which is stored in its own row. The result is compressed as
//! one zstd frame.

use std::cell::RefCell;

use counterfoil_verify::jose;
use zstd::bulk::{Compressor, Decompressor};

use super::sql::{Param, Row};
use super::{Result, failed};

const OPEN: u8 = 0xFF;
const CLOSE: u8 = 0xFE;
const KNOWN: u8 = 0xFD;
const MAX_DEPTH: usize = 4;
/// The largest decompressed size that is accepted. It is far above what the limits on a request allow.
const MAX_BYTES: usize = 16 << 20;
/// Text up to this length is stored uncompressed. Three such rows already fit in a database page, so there is little to
/// gain.
const SHORT_BYTES: usize = 2400;

thread_local! {
    static COMPRESSOR: RefCell<Option<Compressor<'static>>> = const { RefCell::new(None) };
    static DECOMPRESSOR: RefCell<Option<Decompressor<'static>>> = const { RefCell::new(None) };
}

/// Text as it is stored: either plain in a text column, or compressed in the `packed` column beside it.
#[derive(Clone)]
pub(crate) enum StoredText {
    Plain(String),
    Packed(Vec<u8>),
}

impl StoredText {
    pub fn of(text: String, known: &str) -> Result<Self> {
        Ok(if text.len() <= SHORT_BYTES {
            Self::Plain(text)
        } else {
            Self::Packed(pack_without(&text, known)?)
        })
    }

    pub(super) fn columns(&self) -> [Param<'_>; 2] {
        match self {
            Self::Plain(text) => [Param::Text(text), Param::Null],
            Self::Packed(bytes) => [Param::Text(""), Param::Blob(bytes)],
        }
    }

    pub(super) fn read(row: &mut Row, known: &str) -> Result<String> {
        let text = row.text()?;
        row.optional(Row::blob)?.map_or(Ok(text), |bytes| unpack_with(&bytes, known))
    }
}

pub(crate) fn pack(text: &str) -> Result<Vec<u8>> {
    pack_without(text, "")
}

/// Compresses `text`, replacing each copy of `known` with a marker byte. Unpacking needs the same `known`.
pub(crate) fn pack_without(text: &str, known: &str) -> Result<Vec<u8>> {
    let mut opened = Vec::with_capacity(text.len());
    open_tokens(text.as_bytes(), known.as_bytes(), MAX_DEPTH, &mut opened);
    let compress = |kept: &mut Option<Compressor>| match kept {
        Some(compressor) => compressor.compress(&opened),
        None => kept.insert(Compressor::new(1)?).compress(&opened),
    };
    COMPRESSOR.with_borrow_mut(compress).map_err(failed)
}

fn open_tokens(text: &[u8], known: &[u8], depth: usize, out: &mut Vec<u8>) {
    let mut copied = 0;
    let mut start = 0;
    let mut decoded = Vec::new();
    while let Some(rest @ [_, ..]) = text.get(start..) {
        let is_known = !known.is_empty() && rest.starts_with(known);
        let length = if is_known {
            known.len()
        } else {
            memchr::memchr3(b'.', b'~', b'"', rest).unwrap_or(rest.len())
        };
        if is_known || (depth > 0 && decode(rest.get(..length).unwrap_or_default(), &mut decoded)) {
            out.extend_from_slice(text.get(copied..start).unwrap_or_default());
            copied = start + length;
            if is_known {
                out.push(KNOWN);
            } else {
                out.push(OPEN);
                open_tokens(&decoded, known, depth - 1, out);
                out.push(CLOSE);
            }
        }
        start += length + 1;
    }
    out.extend_from_slice(text.get(copied..).unwrap_or_default());
}

fn decode(part: &[u8], decoded: &mut Vec<u8>) -> bool {
    decoded.clear();
    // The base64 of a JSON object starts with `ey`, and that of an array with `Wy`.
    matches!(part, [b'e' | b'W', b'y', ..])
        && jose::decode_into(part, decoded).is_ok()
        && memchr::memchr3(OPEN, CLOSE, KNOWN, decoded).is_none()
}

pub(crate) fn unpack(packed: &[u8]) -> Result<String> {
    unpack_with(packed, "")
}

pub(crate) fn unpack_with(packed: &[u8], known: &str) -> Result<String> {
    let damaged = || failed("a packed row is damaged");
    let size =
        zstd::zstd_safe::get_frame_content_size(packed).ok().flatten().and_then(|size| size.try_into().ok());
    let size = size.filter(|size| *size <= MAX_BYTES).ok_or_else(damaged)?;
    let decompress = |kept: &mut Option<Decompressor>| match kept {
        Some(decompressor) => decompressor.decompress(packed, size),
        None => kept.insert(Decompressor::new()?).decompress(packed, size),
    };
    let opened = DECOMPRESSOR.with_borrow_mut(decompress).map_err(|_| damaged())?;
    let mut text = Vec::with_capacity(2 * size);
    let mut starts = Vec::new();
    let mut copied = 0;
    for at in memchr::memchr3_iter(OPEN, CLOSE, KNOWN, &opened) {
        text.extend_from_slice(opened.get(copied..at).unwrap_or_default());
        if opened.get(at) == Some(&OPEN) {
            starts.push(text.len());
        } else if opened.get(at) == Some(&KNOWN) {
            text.extend_from_slice(
                Some(known.as_bytes()).filter(|known| !known.is_empty()).ok_or_else(damaged)?,
            );
        } else {
            let inner =
                text.split_off(starts.pop().filter(|_| starts.len() < MAX_DEPTH).ok_or_else(damaged)?);
            text.extend_from_slice(jose::encode(inner).as_bytes());
        }
        copied = at + 1;
    }
    text.extend_from_slice(opened.get(copied..).unwrap_or_default());
    String::from_utf8(text).ok().filter(|_| starts.is_empty()).ok_or_else(damaged)
}
