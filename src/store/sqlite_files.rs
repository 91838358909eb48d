//! Detects that SQLite's files were deleted or replaced. SQLite itself would keep writing to the unlinked files.

use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Error, Result};

/// A path and the inode that it first pointed to, for detecting that the file was deleted or replaced.
pub(super) struct Pinned {
    path: PathBuf,
    inode: Option<(u64, u64)>,
    /// The file's size at the last check, and its largest size since [`Pinned::has_shrunk`] was last called.
    sizes: [AtomicU64; 2],
}

impl Pinned {
    pub fn new(path: PathBuf) -> Self {
        let (inode, size) =
            path.metadata().map_or((None, 0), |file| (Some((file.dev(), file.ino())), file.len()));
        Self { path, inode, sizes: [size, size].map(AtomicU64::new) }
    }

    pub fn log_of(database: &Path) -> Self {
        // SQLite keeps the write-ahead log beside a symbolic link's target.
        let mut path = database.canonicalize().unwrap_or_else(|_| database.into()).into_os_string();
        path.push("-wal");
        Self::new(path.into())
    }

    pub fn check(&self) -> Result<()> {
        match self.path.metadata() {
            Ok(file) if self.inode == Some((file.dev(), file.ino())) => {
                self.sizes[1].fetch_max(self.sizes[0].swap(file.len(), Relaxed), Relaxed);
                Ok(())
            }
            _ if self.inode.is_none() => Ok(()),
            _ => Err(Error::Lost(format!(
                "{} was deleted or replaced while in use; stop the seller, and put the store back with `counterfoil restore`",
                self.path.file_name().unwrap_or_default().display()
            ))),
        }
    }

    pub fn has_shrunk(&self) -> bool {
        let size = self.sizes[0].load(Relaxed);
        self.sizes[1].swap(size, Relaxed) > size
    }
}
