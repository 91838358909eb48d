//! The signing keys for test purchases.

use std::path::Path;

use anyhow::Context as _;
use serde_json::json;

use crate::keys::{KeyFolder, SigningKey, write_new_secret};

/// The signing keys for test purchases: the test mandate issuer's (authority), the test buyer's, and some that a seller
/// must refuse.
pub struct Wallet {
    /// The URL that identifies the test issuer of mandates (the authority).
    pub issuer: String,
    /// The domain name in the test buyer's SPIFFE identity, `spiffe://<domain>/<path>`.
    pub domain: String,
    /// The key of the test issuer (authority), which signs the mandates that permit a buyer to spend.
    pub authority: SigningKey,
    /// The test buyer's key, which signs its requests and the tokens that bind AP2 mandates to a quote.
    pub buyer: SigningKey,
    /// A key that is in the buyer's key set, but that the merchant has revoked.
    pub revoked: SigningKey,
    /// A key that no seller trusts, for testing forged signatures.
    pub stranger: SigningKey,
    /// The seller's operator key, which signs operator tokens. `None` unless it was read from the seller's key folder.
    pub operator: Option<SigningKey>,
}

impl Wallet {
    /// Creates the sandbox keys and their JWKS files under `folder/sandbox`, keeping any that already exist.
    pub fn create(folder: &Path) -> anyhow::Result<Self> {
        let keys = KeyFolder(folder.join("sandbox"));
        for (set, names) in [("authority", &["authority"][..]), ("buyer", &["buyer", "revoked"])] {
            let jwks = names.iter().map(|name| Ok(keys.read_or_create(name)?.public().published("sig")));
            let jwks = json!({"keys": jwks.collect::<anyhow::Result<Vec<_>>>()?});
            let path = keys.0.join(format!("{set}.jwks.json"));
            if !path.exists() {
                write_new_secret(&path, format!("{jwks:#}\n").as_bytes())?;
            }
        }
        Self::open(folder)
    }

    /// Loads the sandbox keys that [`Wallet::create`] wrote under `folder/sandbox`.
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let keys = KeyFolder(folder.join("sandbox"));
        let read = |name| {
            keys.read(name)
                .context("the sandbox keys are needed; run this in a folder made by `counterfoil init FOLDER --sandbox`")
        };
        Ok(Self {
            authority: read("authority")?,
            buyer: read("buyer")?,
            revoked: read("revoked")?,
            ..Self::unknown()?
        })
    }

    /// Returns a wallet of freshly generated keys, which no seller trusts.
    pub fn unknown() -> anyhow::Result<Self> {
        Ok(Self {
            issuer: "https://authority.sandbox.test".into(),
            domain: "buyer.sandbox.test".into(),
            authority: SigningKey::generate()?,
            buyer: SigningKey::generate()?,
            revoked: SigningKey::generate()?,
            stranger: SigningKey::generate()?,
            operator: None,
        })
    }

    /// Returns this wallet with the operator key from a seller's `keys` folder, if the key can be read.
    #[must_use]
    pub fn with_operator(self, keys: &Path) -> Self {
        Self { operator: KeyFolder(keys.into()).read("operator").ok(), ..self }
    }

    pub(super) fn key(&self, name: &str) -> anyhow::Result<&SigningKey> {
        match name {
            "authority" => Ok(&self.authority),
            "buyer" => Ok(&self.buyer),
            "revoked" => Ok(&self.revoked),
            "stranger" => Ok(&self.stranger),
            "operator" => {
                self.operator.as_ref().context("the operator key is not in this seller's data folder")
            }
            _ => anyhow::bail!("there is no key called {name:?}"),
        }
    }
}
