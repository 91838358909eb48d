//! Stores the console's sign-in sessions. Only a cookie's hash is stored, and never the token used to sign in.

use counterfoil_verify::jose::Digest;
use jiff::Timestamp;

use super::sql::{Row, params, to_json};
use super::{Command, Db, Result, Tx};
use crate::model::Operator;

impl Db {
    pub fn signed_in(&mut self, cookie: Digest, now: Timestamp) -> Result<Option<Operator>> {
        self.first(
            "SELECT operator FROM sign_ins WHERE id = ?1 AND expires_at > ?2",
            params![&cookie.to_string(), now],
            Row::json,
        )
    }
}

pub(crate) struct SignIn(pub Digest, pub Operator);

impl Command for SignIn {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> Result<()> {
        let Self(cookie, operator) = self;
        let now = tx.now;
        tx.execute("DELETE FROM sign_ins WHERE expires_at <= ?1", params![now])?;
        tx.execute(
            "INSERT INTO sign_ins (id, expires_at, operator) VALUES (?1, ?2, ?3)",
            params![&cookie.to_string(), operator.until, &to_json(operator)?],
        )
    }
}

pub(crate) struct SignOut(pub Digest);

impl Command for SignOut {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> Result<()> {
        tx.execute("DELETE FROM sign_ins WHERE id = ?1", params![&self.0.to_string()])
    }
}
