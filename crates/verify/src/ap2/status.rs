//! References into a Token Status List, where an issuer publishes which of its tokens are revoked.

use serde::Deserialize;
use serde_json::Value;

use super::error::{Error, unsound};

/// The status list entry that says whether a credential or a mandate is revoked. Its URI and index can identify the
/// holder, so do not log either.
#[derive(Clone, PartialEq, Eq, serde::Serialize, Deserialize)]
pub struct StatusReference {
    uri: String,
    idx: u64,
}

impl StatusReference {
    /// Reads a `status` claim. A claim without a `status_list` cannot be checked, so it is an error.
    pub(crate) fn read(status: Option<&Value>) -> Result<Option<Self>, Error> {
        let read = |status: &Value| {
            let listed = Some(&status["status_list"]).filter(|listed| listed.is_object());
            listed
                .and_then(|listed| Self::deserialize(listed).ok())
                .ok_or_else(|| unsound("its status must have a status_list, with a uri and a whole idx"))
        };
        status.map(read).transpose()
    }

    /// Returns the URL of the issuer's revocation (status) list. The fetched list must have this URL as its `sub`.
    pub fn uri(&self) -> &str {
        &self.uri
    }

    /// Returns the position of the mandate or credential in the issuer's revocation (status) list.
    pub fn index(&self) -> u64 {
        self.idx
    }
}

impl std::fmt::Debug for StatusReference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StatusReference").finish_non_exhaustive()
    }
}
