//! Tells whether a store's sales were made with real money, and moves a test-only store aside.

use std::path::Path;

use anyhow::ensure;

use super::sql::Row;
use super::sqlite::Sqlite;
use super::{Db, Location, Result, backup, schema};

/// With `ORDER BY id DESC LIMIT 1` in place of `max`, SQLite would read and sort every payment at each start.
const LAST_SALE: &str =
    "SELECT is_live FROM attempts WHERE id = (SELECT max(id) FROM attempts WHERE state = 'paid')";

impl Db {
    /// Whether the newest sale was made with real money. `None` if nothing has been sold.
    pub fn is_last_sale_live(&mut self) -> Result<Option<bool>> {
        Ok(self.first(LAST_SALE, &[], Row::number)?.map(|is_live| is_live == 1))
    }

    pub fn has_live_sales(&mut self) -> Result<bool> {
        let statement = "SELECT id FROM attempts WHERE is_live = 1 AND state = 'paid' LIMIT 1";
        Ok(self.first(statement, &[], Row::text)?.is_some())
    }
}

impl Location {
    pub fn move_test_store(&self, to: &Path) -> anyhow::Result<()> {
        self.check_not_on_postgres()?;
        self.check_exists()?;
        let _alone = self.lock_out_others()?;
        let mut db = Db::new(Box::new(Sqlite::open(&self.database_file())?));
        schema::migrate(&mut db, backup::before_migration(self))?;
        let live_payment = db.first("SELECT id FROM attempts WHERE is_live = 1 LIMIT 1", &[], Row::text)?;
        ensure!(live_payment.is_none(), "this store has real payments, whose records you must keep");
        drop(db);
        std::fs::rename(&self.data, to)?;
        Ok(crate::util::durable::sync_name(to)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_sale_is_found_through_an_index() {
        let mut db = Db::new(Box::new(Sqlite::in_memory().unwrap()));
        schema::migrate(&mut db, |_| Ok(())).unwrap();
        let step = |row: &mut Row| row.number().and(row.number()).and(row.number()).and(row.text());
        let plan = db.all(&format!("EXPLAIN QUERY PLAN {LAST_SALE}"), &[], step).unwrap();
        let reads: Vec<_> = plan.iter().filter(|step| step.contains("attempts")).collect();
        assert!(reads.len() == 2 && reads.iter().all(|step| step.contains("USING INDEX")), "{plan:?}");
    }
}
