//! The keys that a rehearsal signs with.

use std::path::Path;

use anyhow::Context as _;
use serde_json::json;

use crate::keys::{KeyFolder, SigningKey, write_new_secret};

/// The sandbox authority's key, and the sandbox buyer's.
pub struct Wallet {
    /// The authority's name.
    pub issuer: String,
    /// The buyer's domain.
    pub domain: String,
    /// Signs open mandates.
    pub authority: SigningKey,
    /// Signs envelopes and closing hops.
    pub buyer: SigningKey,
    /// In the buyer's key set, but revoked by the merchant.
    pub revoked: SigningKey,
    /// Known to nobody.
    pub stranger: SigningKey,
    /// The seller's operator key, where its data folder can be read.
    pub operator: Option<SigningKey>,
}

impl Wallet {
    /// Makes the keys and their key sets under `folder/sandbox`, keeping any that are there.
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

    /// Reads what [`Wallet::create`] made.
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

    /// Fresh keys, which no seller trusts.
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

    /// Adds the operator key from a seller's `keys` folder, if it is there.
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
