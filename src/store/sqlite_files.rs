//! Noticing that SQLite's files were deleted or replaced. SQLite itself would go on writing to the ones that are gone.

use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};

use super::{Error, Result};

/// A path, and the file that it led to.
pub(super) struct Pinned(PathBuf, Option<(u64, u64)>);

fn inode(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

impl Pinned {
    pub fn new(path: PathBuf) -> Self {
        let found = inode(&path);
        Self(path, found)
    }

    pub fn log_of(database: &Path) -> Self {
        // SQLite keeps the log beside a link's target.
        let mut path = database.canonicalize().unwrap_or_else(|_| database.into()).into_os_string();
        path.push("-wal");
        Self::new(path.into())
    }

    pub fn check(&self) -> Result<()> {
        if self.1.is_none() || inode(&self.0) == self.1 {
            return Ok(());
        }
        Err(Error::Lost(format!(
            "{} was deleted or replaced while in use; stop the seller, and put the store back with `counterfoil restore`",
            self.0.file_name().unwrap_or_default().display()
        )))
    }
}
