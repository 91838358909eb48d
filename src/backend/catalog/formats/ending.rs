//! Detects a catalog file whose last row is still being written.

use std::sync::Arc;

/// Whether the last complete catalog file ended with a line break. The next version is compared with this to detect a
/// half-written file.
#[derive(Clone, Default)]
pub(crate) enum Ending {
    #[default]
    Unknown,
    LineBreak,
    /// The catalog file ended without a line break. The value is the file's whole text.
    Bare(Arc<str>),
}

impl Ending {
    pub(super) fn of(text: &str) -> Self {
        if text.ends_with('\n') { Self::LineBreak } else { Self::Bare(text.into()) }
    }

    /// Whether `unended`, a last row with no line break after it, may be truncated. True if the previous file ended
    /// with a line break, or had a longer row that starts with the same text.
    pub(super) fn suspects(&self, unended: &str) -> bool {
        match self {
            Self::Unknown => false,
            Self::LineBreak => true,
            Self::Bare(text) => text
                .split(&format!("\n{unended}"))
                .skip(1)
                .any(|rest| !matches!(rest.chars().next(), None | Some('\n'))),
        }
    }
}

pub(in crate::backend::catalog) fn with_plain_line_breaks(text: &str) -> std::borrow::Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
}
