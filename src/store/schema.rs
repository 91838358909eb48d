//! Migrates a database's schema to the current version.

use super::sql::Migration;
use super::{Connect, Db, Result, failed, upgrade};

macro_rules! migration {
    ($file:literal) => {
        Migration {
            sqlite: include_str!(concat!("migrations/sqlite/", $file)),
            postgres: include_str!(concat!("migrations/postgres/", $file)),
        }
    };
}

/// The schema migrations, in order from version 1. A released migration must never change what it does.
const MIGRATIONS: [Migration; 3] = [migration!("0001.sql"), migration!("0002.sql"), migration!("0003.sql")];

pub(super) const VERSION: usize = MIGRATIONS.len();

/// Connects to the database, and migrates its schema to the current version.
pub(crate) fn open(connect: &Connect, before_migration: impl FnOnce(usize) -> Result<()>) -> Result<Db> {
    let mut db = Db::new(connect()?);
    migrate(&mut db, before_migration)?;
    db.check_in_service().map(|()| db)
}

/// Migrates the schema to the current version. Unless the database is empty, `before` is called with the old version
/// just before any change.
pub(super) fn migrate(db: &mut Db, before: impl FnOnce(usize) -> Result<()>) -> Result<()> {
    if check_known(db.sql.schema_version()?)? == VERSION {
        return Ok(());
    }
    apply(db, &MIGRATIONS, before)
}

fn apply(db: &mut Db, migrations: &[Migration], before: impl FnOnce(usize) -> Result<()>) -> Result<()> {
    // Read the version again under the write lock, since another process may have migrated first.
    db.sql.begin_migration()?;
    let found = check_known(db.sql.schema_version()?)?;
    if (1..migrations.len()).contains(&found) {
        before(found)?;
    }
    for (version, migration) in (1..).zip(migrations).skip(found) {
        db.sql.migrate(version, migration)?;
    }
    upgrade::rewrite_rows(db, found)?;
    db.sql.commit()
}

pub(super) fn check_known(found: usize) -> Result<usize> {
    if found > VERSION {
        return Err(failed(format!(
            "the database has schema {found}, and this release knows only up to {VERSION}; run the newer release"
        )));
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{Location, backup};

    #[test]
    fn a_migration_waits_for_a_backup_of_the_old_schema() {
        let folder = tempfile::tempdir().unwrap();
        let location = Location { data: folder.path().join("data"), database_url: None };
        let open = || Db::new(location.connect().unwrap()().unwrap());
        let later =
            [&MIGRATIONS[..], &[Migration { sqlite: "CREATE TABLE later (id TEXT)", postgres: "" }]].concat();
        migrate(&mut open(), |_| panic!("an empty database needs no backup")).unwrap();

        // With no keys the backup fails, and so does the migration.
        assert!(apply(&mut open(), &later, backup::before_migration(&location)).is_err());
        assert_eq!(open().sql.schema_version().unwrap(), VERSION);

        for name in ["trust-domain", "operator", "checkpoint"] {
            location.keys().read_or_create(name).unwrap();
        }
        apply(&mut open(), &later, backup::before_migration(&location)).unwrap();
        assert_eq!(open().sql.schema_version().unwrap(), VERSION + 1);
        let files = folder.path().join("data").read_dir().unwrap().map(|file| file.unwrap().path());
        let saved =
            files.into_iter().find(|path| path.extension().is_some_and(|kind| kind == "backup")).unwrap();
        backup::restore(&location, &saved, None, jiff::Timestamp::now()).unwrap();
        assert_eq!(open().sql.schema_version().unwrap(), VERSION);
    }
}
