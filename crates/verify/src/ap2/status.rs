//! A token's place in its issuer's Token Status List.

use serde::Deserialize;
use serde_json::Value;

use super::error::{Error, unsound};

/// Where an issuer says whether a credential still stands. Both parts tell its holder apart, so log neither.
#[derive(Clone, PartialEq, Eq, serde::Serialize, Deserialize)]
pub struct StatusReference {
    uri: String,
    idx: u64,
}

impl StatusReference {
    /// Reads a `status` claim. One of another kind cannot be checked, and so is refused.
    pub(crate) fn read(status: Option<&Value>) -> Result<Option<Self>, Error> {
        let read = |status: &Value| {
            let listed = Some(&status["status_list"]).filter(|listed| listed.is_object());
            listed
                .and_then(|listed| Self::deserialize(listed).ok())
                .ok_or_else(|| unsound("its status must have a status_list, with a uri and a whole idx"))
        };
        status.map(read).transpose()
    }

    /// The list's address, which is also the `sub` that the list must have.
    pub fn uri(&self) -> &str {
        &self.uri
    }

    /// The credential's place in the list.
    pub fn index(&self) -> u64 {
        self.idx
    }
}

impl std::fmt::Debug for StatusReference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StatusReference").finish_non_exhaustive()
    }
}
