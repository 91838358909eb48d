//! The seller's private keys, on disk and in memory.

use std::fs;
use std::io::{ErrorKind, Write as _};
use std::os::unix::fs::{DirBuilderExt as _, OpenOptionsExt as _};
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::SignerDocument;
use crate::jose::{self, CLOCK_SKEW_SECONDS, NoteKey, NoteSigner, SigningKey};

const SVID_LIFE_SECONDS: i64 = 30 * 24 * 3600;

/// A folder of PKCS #8 key files, each readable by its owner alone.
#[derive(Clone, Debug)]
pub(crate) struct KeyFolder(pub PathBuf);

impl KeyFolder {
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}.pem"))
    }

    pub fn read(&self, name: &str) -> anyhow::Result<SigningKey> {
        self.parse(name, SigningKey::from_pkcs8)
    }

    pub fn read_or_create(&self, name: &str) -> anyhow::Result<SigningKey> {
        self.create_if_missing(name, || SigningKey::generate()?.to_pkcs8())?;
        self.read(name)
    }

    /// Puts `key` in the place of the one there, in one step.
    pub fn replace(&self, name: &str, key: &SigningKey) -> anyhow::Result<()> {
        let staged = self.stage(name, key.to_pkcs8()?)?;
        fs::rename(&staged, self.path(name))?;
        Ok(fs::File::open(&self.0)?.sync_all()?)
    }

    fn parse<T>(&self, name: &str, parse: impl Fn(&[u8]) -> Result<T, jose::Error>) -> anyhow::Result<T> {
        let path = self.path(name);
        let text = crate::files::read_text(&path)?;
        let key = pem::parse(text).map_err(anyhow::Error::from).and_then(|pem| Ok(parse(pem.contents())?));
        key.with_context(|| format!("cannot use the key file {}", path.display()))
    }

    fn stage(&self, name: &str, der: Vec<u8>) -> anyhow::Result<PathBuf> {
        let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        let staged = self.0.join(format!(".{name}.{}", uuid::Uuid::new_v4()));
        write_new_secret(&staged, pem::encode_config(&pem::Pem::new("PRIVATE KEY", der), config).as_bytes())?;
        Ok(staged)
    }

    /// A link either appears whole or fails, so neither a crash nor a second process leaves half a key.
    fn create_if_missing(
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

/// Writes a file that only its owner can read. It never overwrites.
pub(crate) fn write_new_secret(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let write = || {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
        let mut file = fs::OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
        file.write_all(bytes)?;
        file.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// The keys that all instances of one seller share.
pub(crate) struct Identity {
    pub operator: SigningKey,
    pub checkpoints: NoteSigner,
    trust_domain_key: SigningKey,
    spiffe_prefix: String,
    audience: String,
}

/// One instance's key, with the SVID that vouches for it.
pub(crate) struct Instance {
    pub key: SigningKey,
    pub document: SignerDocument,
    pub issued_at: i64,
}

impl Identity {
    pub const SHARED_KEYS: [&str; 3] = ["trust-domain", "operator", "checkpoint"];

    pub fn open(
        folder: &KeyFolder,
        trust_domain: &str,
        merchant_id: &str,
        public_url: &str,
    ) -> anyhow::Result<Self> {
        folder.create_if_missing("checkpoint", || NoteKey::generate()?.to_pkcs8())?;
        let origin = format!("{trust_domain}/merchant/{merchant_id}");
        Ok(Self {
            operator: folder.read_or_create("operator")?,
            trust_domain_key: folder.read_or_create("trust-domain")?,
            spiffe_prefix: format!("spiffe://{origin}"),
            audience: format!("{public_url}/ledger"),
            checkpoints: NoteSigner::new(origin, folder.parse("checkpoint", NoteKey::from_pkcs8)?),
        })
    }

    /// The public halves of [`Identity::SHARED_KEYS`], which the store pins.
    pub fn fingerprints(&self) -> [String; 3] {
        [self.trust_domain_key.kid().into(), self.operator.kid().into(), self.checkpoints.fingerprint()]
    }

    pub fn bundle(&self) -> Value {
        json!({
            "keys": [self.trust_domain_key.public().published("jwt-svid")],
            "spiffe_sequence": 1,
            "spiffe_refresh_hint": 3600,
        })
    }

    /// Vouches for `key`. An `earlier` SVID is kept while it is in the first half of its life and still says the same.
    pub fn vouch(
        &self,
        key: SigningKey,
        earlier: Option<SignerDocument>,
        now: Timestamp,
    ) -> anyhow::Result<Instance> {
        let spiffe_id = format!("{}/{}", self.spiffe_prefix, key.kid());
        let bundle = super::TrustBundle::from_json(&self.bundle())?;
        if let Some(document) = earlier
            && let Ok(signer) = document.verify(&bundle)
            && (signer.spiffe_id == spiffe_id && signer.aud == [self.audience.as_str()])
            && is_fresh(signer.iat, now)
        {
            return Ok(Instance { key, document, issued_at: signer.iat });
        }
        // Backdated, so that a verifier whose clock is a little behind accepts it at once.
        let issued_at = now.as_second() - CLOCK_SKEW_SECONDS;
        let public_jwk = key.public().published("sig");
        let claims = json!({
            "sub": spiffe_id,
            "aud": [self.audience],
            "iat": issued_at,
            "exp": issued_at + SVID_LIFE_SECONDS,
            "cnf": {"jwk": public_jwk},
            "checkpoint_vkey": self.checkpoints.verifier_key(),
        });
        let svid = self.trust_domain_key.token("JWT", &claims)?;
        let document = SignerDocument { spiffe_id, instance_id: key.kid().into(), public_jwk, svid };
        Ok(Instance { key, document, issued_at })
    }
}

fn is_fresh(issued_at: i64, now: Timestamp) -> bool {
    (0..SVID_LIFE_SECONDS / 2).contains(&(now.as_second() - issued_at))
}

impl Instance {
    pub fn needs_renewal(&self, now: Timestamp) -> bool {
        !is_fresh(self.issued_at, now)
    }

    pub fn is_vouched_at(&self, at: Timestamp) -> bool {
        (0..SVID_LIFE_SECONDS).contains(&(at.as_second() - self.issued_at))
    }
}
