//! A test's store: SQLite, or a schema of its own in the PostgreSQL that `COUNTERFOIL_TEST_POSTGRES` names.

use tokio_postgres::{NoTls, SimpleQueryMessage};

use super::*;

/// The first column of each row.
pub fn postgres(url: &str, statement: &str) -> Result<Vec<String>, String> {
    let run = async {
        let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
        tokio::spawn(connection);
        let messages = client.simple_query(statement).await.map_err(|error| format!("{error:?}"))?;
        let first = |message| {
            if let SimpleQueryMessage::Row(row) = message { row.get(0).map(str::to_owned) } else { None }
        };
        Ok(messages.into_iter().filter_map(first).collect())
    };
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    std::thread::scope(|scope| scope.spawn(|| runtime().block_on(run)).join()).unwrap()
}

pub fn fresh_postgres() -> Option<String> {
    let url = std::env::var("COUNTERFOIL_TEST_POSTGRES").ok()?;
    let schema = format!("test_{}", uuid::Uuid::new_v4().simple());
    postgres(&url, &format!("CREATE SCHEMA {schema}")).unwrap();
    Some(format!("{url}?options=-csearch_path%3D{schema}"))
}

impl Shop {
    pub fn on_sqlite(mut self) -> Self {
        self.env.retain(|(name, _)| *name != "DATABASE_URL");
        self
    }

    pub fn through(mut self, proxy: &Proxy) -> Self {
        for (_, url) in self.env.iter_mut().filter(|(name, _)| *name == "DATABASE_URL") {
            *url = proxy.before(url);
        }
        self
    }

    pub fn postgres_url(&self) -> Option<&str> {
        self.env.iter().find(|(name, _)| *name == "DATABASE_URL").map(|(_, url)| url.as_str())
    }

    pub fn sqlite(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path("data/counterfoil.db")).unwrap()
    }

    /// Runs one statement behind the seller's back, and gives the first column of each row, which must be text.
    pub fn sql(&self, statement: &str) -> Result<Vec<String>, String> {
        let on_sqlite = || {
            self.sqlite()
                .prepare(statement)?
                .query_map([], |row| row.get(0))?
                .collect::<rusqlite::Result<_>>()
        };
        self.postgres_url()
            .map_or_else(|| on_sqlite().map_err(|error| error.to_string()), |url| postgres(url, statement))
    }

    /// The `packed` column of a table, as it is stored.
    pub fn packed(&self, table: &str) -> Vec<Vec<u8>> {
        let digits = self.postgres_url().map_or("hex(packed)", |_| "encode(packed, 'hex')");
        let rows = self.sql(&format!("SELECT {digits} FROM {table} WHERE packed IS NOT NULL")).unwrap();
        rows.iter().map(|row| hex::decode(row).unwrap()).collect()
    }

    /// Whether SQLite's files have these bytes, in a live row or not.
    pub fn files_have(&self, needle: &[u8]) -> bool {
        let has = |name| {
            memchr::memmem::find(&std::fs::read(self.path(name)).unwrap_or_default(), needle).is_some()
        };
        has("data/counterfoil.db") || has("data/counterfoil.db-wal")
    }

    /// Whether a packed row has this text, or SQLite's files do, or PostgreSQL's private tables.
    pub fn store_has(&self, needle: &str) -> bool {
        let packed = ["attempts", "evidence", "quotes"].map(|table| self.packed(table)).concat();
        if packed
            .iter()
            .any(|row| counterfoil::internals::unpack(row, "(its quote)").unwrap().contains(needle))
        {
            return true;
        }
        if self.postgres_url().is_some() {
            let rows = |table| self.sql(&format!("SELECT {table}::text FROM {table}")).unwrap().concat();
            return ["attempts", "attempt_terms", "evidence", "sessions", "replies", "outbox"]
                .map(rows)
                .concat()
                .contains(needle);
        }
        self.files_have(needle.as_bytes())
    }
}
