//! Base64url encoding and decoding, and the error type of the `jose` module.

use std::sync::LazyLock;

use base64::Engine as _;
use base64::engine::general_purpose::NO_PAD;

/// Why a key or a token cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

impl Error {
    /// Creates a key or token error with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

/// The base64url codec. It uses no padding, and rejects non-zero trailing bits.
#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon")))]
static BASE64URL: LazyLock<base64::engine::Simd> = LazyLock::new(|| base64::engine::Simd::url_safe(NO_PAD));
#[cfg(not(any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon"))))]
static BASE64URL: LazyLock<base64::engine::GeneralPurpose> =
    LazyLock::new(|| base64::engine::GeneralPurpose::new(&base64::alphabet::URL_SAFE, NO_PAD));

/// Encodes `bytes` as unpadded base64url.
pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64URL.encode(bytes)
}

/// Appends `bytes` to `text` as unpadded base64url.
pub fn encode_into(bytes: impl AsRef<[u8]>, text: &mut String) {
    BASE64URL.encode_string(bytes, text);
}

/// Decodes unpadded base64url. Padding and non-zero trailing bits are rejected, so that a token has only one encoding.
pub fn decode(text: &str) -> Result<Vec<u8>, Error> {
    BASE64URL.decode(text).map_err(|_| Error::new("it is not unpadded base64url"))
}

/// Decodes unpadded base64url as strictly as [`decode`], and appends the result to `bytes`.
pub fn decode_into(text: &[u8], bytes: &mut Vec<u8>) -> Result<(), Error> {
    BASE64URL.decode_vec(text, bytes).map_err(|_| Error::new("it is not unpadded base64url"))
}
