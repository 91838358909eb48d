//! Moves a SQLite store to PostgreSQL, in such a way that the two databases can never both serve.

use anyhow::{Context as _, bail, ensure};
use counterfoil_verify::ledger::checkpoint::Checkpoint;

use super::location::{Location, postgres};
use super::settings::{BACKUP, MOVED, MOVING, RETIRED};
use super::sql::{Param, Row};
use super::sqlite::{Sqlite, sqlite};
use super::{Db, backup, schema};
use crate::config::Secret;

/// Copies the SQLite store to PostgreSQL, and retires the SQLite file. Returns the ledger's size and root, which match
/// in both. It is safe to run again after a failure.
pub(crate) fn move_to_postgres(location: &Location, url: &Secret) -> anyhow::Result<Checkpoint> {
    location.check_exists()?;
    let _alone = location.lock_out_others()?;
    let file = location.database_file();
    let mut source = Db::new(sqlite(&file)()?);
    schema::migrate(&mut source, backup::before_migration(location))?;
    let retired = source.setting(RETIRED)?;
    let expected = source.head()?.checkpoint();
    ensure!(retired.as_deref() != Some(BACKUP), "{} is a backup; restore it first", file.display());
    ensure!(retired.as_deref() != Some(MOVED), "{} has been moved already; set DATABASE_URL", file.display());

    let mut target = Db::new(postgres(url)?().context("cannot reach PostgreSQL")?);
    schema::migrate(&mut target, |_| Ok(()))?;
    target.sql.begin_write()?;
    match target.first("SELECT name FROM settings LIMIT 1", &[], Row::text)? {
        None => Sqlite::open(&file)?.each_row(|table, row| {
            let slots: Vec<_> = (1..=row.len()).map(|number| format!("?{number}")).collect();
            let params: Vec<_> = row.iter().map(Param::from).collect();
            target.execute(&format!("INSERT INTO {table} VALUES ({})", slots.join(", ")), &params)
        })?,
        // An earlier run committed to PostgreSQL, but stopped before it marked the SQLite store as moved.
        Some(_) if retired.is_some() => {}
        Some(_) => bail!("a seller has used that PostgreSQL database already; give an empty one"),
    }
    target.unset(RETIRED)?;
    ensure!(
        target.head()?.checkpoint() == expected,
        "that PostgreSQL database holds another ledger; give an empty one"
    );

    source.set(RETIRED, MOVING)?;
    target
        .sql
        .commit()
        .context("the move is unfinished, and SQLite will not serve; run this again with the same URL")?;
    source.set(RETIRED, MOVED)?;
    location.mark_as_on_postgres();
    Ok(expected)
}
