//! Files and folders that outlast a power cut. On macOS, the standard library's sync is the full one.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt as _;
use std::path::Path;

pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A new name is not on disk until its folder has been synced.
pub(crate) fn sync_name(path: &Path) -> io::Result<()> {
    File::open(folder_of(path))?.sync_all()
}

pub(crate) fn create_folders(path: &Path, mode: u32) -> io::Result<()> {
    let missing: Vec<_> =
        path.ancestors().take_while(|each| !each.as_os_str().is_empty() && !each.exists()).collect();
    DirBuilder::new().recursive(true).mode(mode).create(path)?;
    missing.into_iter().try_for_each(sync_name)
}

/// A reader finds the old file or all of the new one, whenever the power fails.
pub(crate) fn replace(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let mut staged = tempfile::NamedTempFile::new_in(folder_of(path))?;
    write(staged.as_file_mut())?;
    staged.as_file().sync_all()?;
    staged.persist(path)?;
    sync_name(path)
}
