//! Parses the public keys that backups are encrypted to.

use std::sync::Arc;

/// A public key of the `age` encryption tool, classic or post-quantum, that a backup is encrypted to.
#[derive(Clone)]
pub(crate) struct Recipient(pub Arc<dyn age::Recipient + Send + Sync>);

impl std::str::FromStr for Recipient {
    type Err = &'static str;

    #[expect(deprecated, reason = "most people's age-keygen still makes classic keys")]
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let classic = text.trim().parse::<age::x25519::Recipient>().map(|key| Self(Arc::new(key)));
        let any =
            classic.or_else(|_| text.trim().parse::<age::pq::Recipient>().map(|key| Self(Arc::new(key))));
        any.map_err(|_| "give the public key that age-keygen printed, which starts with age1")
    }
}
