//! Writes files and folders so that they survive a power failure. On macOS, the standard library's sync already does a
//! full flush to disk (`F_FULLFSYNC`).

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt as _;
use std::path::Path;

pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Syncs the folder that contains `path`. A newly created or renamed file is not durable until that is done.
pub(crate) fn sync_name(path: &Path) -> io::Result<()> {
    File::open(folder_of(path))?.sync_all()
}

pub(crate) fn create_folders(path: &Path, mode: u32) -> io::Result<()> {
    let missing: Vec<_> =
        path.ancestors().take_while(|each| !each.as_os_str().is_empty() && !each.exists()).collect();
    DirBuilder::new().recursive(true).mode(mode).create(path)?;
    missing.into_iter().try_for_each(sync_name)
}

/// Atomically replaces a file with what `write` produces. Even after a power failure, a reader finds either the old
/// file or the complete new one.
pub(crate) fn replace(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let mut staged = tempfile::NamedTempFile::new_in(folder_of(path))?;
    write(staged.as_file_mut())?;
    staged.as_file().sync_all()?;
    staged.persist(path)?;
    sync_name(path)
}
