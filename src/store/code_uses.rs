//! Counts the uses of discount codes.

use super::sql::params;
use super::{Db, Lookup, Result, Tx, Wanted};

fn code_counter(code: &str) -> String {
    format!("uses of the code {}", code.to_lowercase())
}

impl Wanted {
    pub fn code_uses(&mut self, code: &str) {
        self.add(Lookup::COUNTER, code_counter(code));
    }
}

impl Db {
    pub fn code_uses(&mut self, code: &str) -> Result<u64> {
        self.counter(&code_counter(code))
    }
}

impl Tx<'_> {
    pub fn forget_code_uses(&mut self, code: &str) -> Result<()> {
        self.execute("DELETE FROM counters WHERE name = ?1", params![&code_counter(code)])
    }

    pub fn count_code_use(&mut self, code: &str, change: i64) -> Result<()> {
        self.count(&code_counter(code), change)
    }
}
