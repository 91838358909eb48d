//! Backup and restore. A backup is one SQLite file: a snapshot of the store, plus a table with the shared keys.
//!
//! The instance key is left out, since it may have been rotated by the time of a restore.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use jiff::Timestamp;
use tempfile::NamedTempFile;

use super::settings::{BACKUP, RESTORED_AT, RETIRED};
use super::sql::{Row, params};
use super::sqlite::Sqlite;
use super::{Db, Location, Result, failed, schema};
use crate::keys::{Identity, Recipient, write_new_secret};
use crate::util::durable::{folder_of, sync_name};
use crate::util::files;

/// Copies the database `source` to a private temporary file beside `destination`, and opens the copy. The caller moves
/// it into place once it is complete.
fn stage(source: &Path, destination: &Path) -> anyhow::Result<(NamedTempFile, Db)> {
    let folder = folder_of(destination);
    let staged =
        NamedTempFile::new_in(folder).with_context(|| format!("cannot write in {}", folder.display()))?;
    let copy = Sqlite::copy(source, staged.path())?;
    Ok((staged, Db::new(Box::new(copy))))
}

fn put_in_place(staged: NamedTempFile, destination: &Path) -> anyhow::Result<()> {
    // Sync first, so that a crash cannot leave the final name on an incomplete file.
    staged.as_file().sync_all()?;
    staged.persist_noclobber(destination)?;
    Ok(sync_name(destination)?)
}

/// Writes a backup to `destination`, encrypted to `recipients` if there are any, and returns its number of ledger
/// entries. It is safe to run while the seller is serving.
pub(crate) fn back_up(
    location: &Location,
    destination: &Path,
    recipients: &[Recipient],
) -> anyhow::Result<u64> {
    ensure!(
        !destination.exists(),
        "{} is there already, and a backup never overwrites",
        destination.display()
    );
    location.check_exists()?;
    // Read the keys before the store. A newer store can update older keys, but an older store rejects newer keys.
    let pems = Identity::SHARED_KEYS.map(|name| files::read_text(&location.keys().path(name)));
    // Stage an encrypted backup in the data folder, so that its plaintext is never written anywhere else.
    let file = location.database_file();
    let is_encrypted = !recipients.is_empty();
    let (mut staged, mut copy) = stage(&file, if is_encrypted { &file } else { destination })?;
    ensure!(
        copy.setting(RETIRED)?.is_none(),
        "this store was moved to PostgreSQL; back that up with pg_dump"
    );
    copy.set(RETIRED, BACKUP)?;
    copy.execute("CREATE TABLE backup_keys (name TEXT PRIMARY KEY, pem TEXT NOT NULL)", &[])?;
    for (name, pem) in Identity::SHARED_KEYS.into_iter().zip(pems) {
        copy.execute("INSERT INTO backup_keys VALUES (?1, ?2)", params![name, &pem?])?;
    }
    let entries = copy.last_seq()?;
    drop(copy);
    if is_encrypted {
        let folder = folder_of(destination);
        let sealed =
            NamedTempFile::new_in(folder).with_context(|| format!("cannot write in {}", folder.display()))?;
        let mut writer = age::Encryptor::with_recipients(recipients.iter().map(|each| &*each.0 as _))?
            .wrap_output(sealed)?;
        io::copy(&mut File::open(staged.path())?, &mut writer)?;
        staged = writer.finish()?;
    }
    put_in_place(staged, destination).map(|()| entries)
}

/// Decrypts `backup` with an age identity file, into a private temporary file in the data folder.
fn decrypt(location: &Location, backup: &Path, identity: &Path) -> anyhow::Result<NamedTempFile> {
    let unusable = || format!("{} is not an identity file from age-keygen", identity.display());
    let lines: String =
        files::read_text(identity)?.lines().map(|line| format!("{}\n", line.trim())).collect();
    let keys = age::IdentityFile::from_buffer(lines.as_bytes())
        .with_context(unusable)?
        .into_identities()
        .with_context(unusable)?;
    let opened = age::Decryptor::new(File::open(backup)?)
        .and_then(|file| file.decrypt(keys.iter().map(|key| key.as_ref() as _)));
    let mut reader =
        opened.with_context(|| format!("{} does not open with that identity", backup.display()))?;
    let mut plain = NamedTempFile::new_in(&location.data)?;
    io::copy(&mut reader, &mut plain).with_context(|| format!("{} is damaged", backup.display()))?;
    Ok(plain)
}

/// Returns the hook that backs up a SQLite store before a schema migration. The hook does nothing on PostgreSQL.
pub(crate) fn before_migration(location: &Location) -> impl FnOnce(usize) -> Result<()> + Send + use<> {
    let location = location.clone();
    move |version| {
        if !location.database_file().exists() || location.database_url.is_some() {
            return Ok(());
        }
        let file =
            location.data.join(format!("schema-{version}-{}.backup", Timestamp::now().as_millisecond()));
        back_up(&location, &file, &[])
            .map(|_| tracing::info!(backup = %file.display(), "migrating the store of an earlier release"))
            .map_err(|error| failed(format!("no backup before the migration: {error:#}")))
    }
}

/// Replaces the database with a backup, marked as restored at `at`. `identity` is the `age` key file that decrypts an
/// encrypted backup. Returns where the old database was moved, if there was one.
pub(crate) fn restore(
    location: &Location,
    backup: &Path,
    identity: Option<&Path>,
    at: Timestamp,
) -> anyhow::Result<Option<PathBuf>> {
    location.check_not_on_postgres()?;
    let _alone = location.lock_out_others()?;
    let file = location.database_file();
    ensure!(backup.is_file(), "there is no file at {}", backup.display());
    let unusable = || {
        format!(
            "{} is not a whole file from `counterfoil backup`; if it is encrypted, give --identity",
            backup.display()
        )
    };
    let plain = identity.map(|identity| decrypt(location, backup, identity)).transpose()?;
    let (staged, mut copy) =
        stage(plain.as_ref().map_or(backup, NamedTempFile::path), &file).with_context(unusable)?;
    schema::check_known(copy.sql.schema_version()?)?;

    let mut missing = Vec::new();
    for name in Identity::SHARED_KEYS {
        let pem = copy.first("SELECT pem FROM backup_keys WHERE name = ?1", params![name], Row::text);
        let pem = pem.ok().flatten().with_context(unusable)?;
        let path = location.keys().path(name);
        if !path.exists() {
            missing.push((path, pem));
        } else if !files::read_text(&path)?.split_whitespace().eq(pem.split_whitespace()) {
            bail!(
                "{} is not the backup's key; if this is the right folder, move its keys away first",
                path.display()
            );
        }
    }
    copy.execute("DROP TABLE backup_keys", &[])?;
    copy.unset(RETIRED)?;
    copy.set(RESTORED_AT, &at.to_string())?;
    drop(copy);

    missing.iter().try_for_each(|(path, pem)| write_new_secret(path, pem.as_bytes()))?;
    let aside = file.with_file_name(format!("replaced-{}.db", at.as_second()));
    for suffix in ["", "-wal", "-shm"] {
        let [mut from, mut to] = [&file, &aside].map(|path| path.clone().into_os_string());
        [&mut from, &mut to].into_iter().for_each(|name| name.push(suffix));
        if Path::new(&from).exists() {
            fs::rename(from, to)?;
        }
    }
    put_in_place(staged, &file).map(|()| aside.exists().then_some(aside))
}
