//! Whether a store's sales were made with real money.

use std::path::Path;

use anyhow::ensure;
use counterfoil_verify::ledger::EntryType;

use super::sql::{Db, Row, params};
use super::sqlite::Sqlite;
use super::{Location, Result};

const IS_LIVE: &str = r#"entry LIKE '%"rail":"stripe"%'"#;

impl Db {
    /// `None` if nothing has been sold.
    pub fn is_last_sale_live(&mut self) -> Result<Option<bool>> {
        let statement = format!(
            "SELECT CAST(CASE WHEN {IS_LIVE} THEN 1 ELSE 0 END AS BIGINT) FROM ledger WHERE type = ?1 ORDER BY seq DESC LIMIT 1"
        );
        Ok(self
            .first(&statement, params![EntryType::CheckoutCompleted.as_str()], Row::number)?
            .map(|live| live == 1))
    }

    /// In a store with none, this reads every sale.
    pub fn has_live_sales(&mut self) -> Result<bool> {
        let statement = format!("SELECT seq FROM ledger WHERE type = ?1 AND {IS_LIVE} LIMIT 1");
        Ok(self.first(&statement, params![EntryType::CheckoutCompleted.as_str()], Row::number)?.is_some())
    }
}

impl Location {
    pub fn move_test_store(&self, to: &Path) -> anyhow::Result<()> {
        self.check_not_on_postgres()?;
        self.check_exists()?;
        let _alone = self.lock_out_others()?;
        let mut db = Db::new(Box::new(Sqlite::read_only(&self.database_file())?));
        let has_live_payments = db.first(
            r#"SELECT id FROM attempts WHERE terms LIKE '%"rail":"stripe"%' LIMIT 1"#,
            &[],
            Row::text,
        )?;
        ensure!(
            !db.has_live_sales()? && has_live_payments.is_none(),
            "this store has real payments, whose records you must keep"
        );
        drop(db);
        std::fs::rename(&self.data, to)?;
        Ok(crate::util::durable::sync_name(to)?)
    }
}
