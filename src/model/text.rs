//! Short strings that a caller supplies.

use serde::{Deserialize, Serialize};

const MAX_TEXT_BYTES: usize = 256;

/// A string supplied by a caller, limited to `MAX_TEXT_BYTES`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Text(pub String);

impl Text {
    pub fn is_blank(text: &Option<Self>) -> bool {
        text.as_ref().is_none_or(|text| text.0.trim().is_empty())
    }
}

impl TryFrom<String> for Text {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        (text.len() <= MAX_TEXT_BYTES)
            .then_some(Self(text))
            .ok_or(format!("it is longer than the limit of {MAX_TEXT_BYTES} bytes"))
    }
}
