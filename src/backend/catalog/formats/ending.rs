use std::sync::Arc;

/// How the last file that was whole ended, by which one that is still being written is known.
#[derive(Clone, Default)]
pub(crate) enum Ending {
    #[default]
    Unknown,
    LineBreak,
    /// With the file's text.
    Bare(Arc<str>),
}

impl Ending {
    pub(super) fn of(text: &str) -> Self {
        if text.ends_with('\n') { Self::LineBreak } else { Self::Bare(text.into()) }
    }

    /// Whether a last row that no line break ends may have been cut short.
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
