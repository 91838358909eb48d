//! The seller's private key files.

use std::fs;
use std::io::{ErrorKind, Write as _};
use std::os::unix::fs::OpenOptionsExt as _;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use counterfoil_verify::jose;

use super::SigningKey;
use crate::util::durable;

/// A folder of PKCS #8 key files, each readable by its owner alone.
#[derive(Clone, Debug)]
pub(crate) struct KeyFolder(pub PathBuf);

impl KeyFolder {
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}.pem"))
    }

    /// Returns the `retired` subfolder, where old private keys are archived after a rotation.
    pub fn retired(&self) -> Self {
        Self(self.0.join("retired"))
    }

    pub fn read(&self, name: &str) -> anyhow::Result<SigningKey> {
        self.parse(name, SigningKey::from_pkcs8)
    }

    pub fn read_or_create(&self, name: &str) -> anyhow::Result<SigningKey> {
        self.create_if_missing(name, || SigningKey::generate()?.to_pkcs8())?;
        self.read(name)
    }

    /// Atomically replaces the key file `name` with the given key.
    pub fn replace(&self, name: &str, pkcs8: Vec<u8>) -> anyhow::Result<()> {
        let staged = self.stage(name, pkcs8)?;
        fs::rename(&staged, self.path(name))?;
        Ok(fs::File::open(&self.0)?.sync_all()?)
    }

    pub(super) fn parse<T>(
        &self,
        name: &str,
        parse: impl Fn(&[u8]) -> Result<T, jose::Error>,
    ) -> anyhow::Result<T> {
        let path = self.path(name);
        let text = crate::util::files::read_text(&path)?;
        let key = pem::parse(text).map_err(anyhow::Error::from).and_then(|pem| Ok(parse(pem.contents())?));
        key.with_context(|| format!("cannot use the key file {}", path.display()))
    }

    fn stage(&self, name: &str, der: Vec<u8>) -> anyhow::Result<PathBuf> {
        let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        let staged = self.0.join(format!(".{name}.{}", uuid::Uuid::new_v4()));
        write_new_secret(&staged, pem::encode_config(&pem::Pem::new("PRIVATE KEY", der), config).as_bytes())?;
        Ok(staged)
    }

    /// Creates the key file `name` from `make`, unless it exists. The file is hard-linked into place, so neither a
    /// crash nor a second process can leave a partial key.
    pub(super) fn create_if_missing(
        &self,
        name: &str,
        make: impl Fn() -> Result<Vec<u8>, jose::Error>,
    ) -> anyhow::Result<()> {
        if self.path(name).exists() {
            return Ok(());
        }
        let staged = self.stage(name, make()?)?;
        let linked = fs::hard_link(&staged, self.path(name));
        fs::remove_file(&staged)?;
        match linked {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error.into()),
            _ => Ok(fs::File::open(&self.0)?.sync_all()?),
        }
    }
}

/// Creates a file that only its owner can read, and syncs it to disk. Fails if the file already exists.
pub(crate) fn write_new_secret(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let write = || {
        durable::create_folders(durable::folder_of(path), 0o700)?;
        let mut file = fs::OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
        file.write_all(bytes)?;
        file.sync_all().and_then(|()| durable::sync_name(path))
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Reads the private key `<name>.pem` from a seller's key folder.
pub fn read_key(folder: &Path, name: &str) -> anyhow::Result<SigningKey> {
    KeyFolder(folder.into()).read(name)
}
