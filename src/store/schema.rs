use super::{Db, Result, failed};

/// Numbered from 1. A released migration is never edited.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/0001.sql")];

pub(super) const VERSION: usize = MIGRATIONS.len();

pub(super) fn migrate(db: &mut Db) -> Result<()> {
    if is_current(db.0.schema_version()?)? {
        return Ok(());
    }
    // Asked again under the write lock, since another process may have got there first.
    db.0.begin_write()?;
    let found = db.0.schema_version()?;
    is_current(found)?;
    for (version, script) in (1..).zip(MIGRATIONS).skip(found) {
        db.0.migrate(version, script)?;
    }
    db.0.commit()
}

fn is_current(found: usize) -> Result<bool> {
    if found > VERSION {
        return Err(failed(format!(
            "the database has schema {found}, and this release knows only up to {VERSION}; run the newer release"
        )));
    }
    Ok(found == VERSION)
}
