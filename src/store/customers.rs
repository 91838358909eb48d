//! Finds the stored data that mentions a customer's email address, for export and erasure.

use std::collections::BTreeSet;

use super::order_index::email_key;
use super::sql::{Row, params, to_json};
use super::{Db, Result, Tx};
use crate::model::HostedPayment;
use crate::model::id::QuoteId;

/// Returns a SQL condition that `column`, in lower case, contains the parameter `?1`. It needs a scan, so it is meant
/// for short-lived rows, which are few.
fn mentions(column: &str) -> String {
    format!("replace(lower({column}), ?1, '') <> lower({column})")
}

fn member(email: &str) -> Result<String> {
    // Lower-case only ASCII, to match SQLite's `lower`.
    Ok(format!("\"email\":{}", to_json(&email.trim().to_ascii_lowercase())?))
}

impl Db {
    /// Returns the quote ids of the orders and checkouts whose buyer has this email address.
    pub fn purchases_by(&mut self, email: &str) -> Result<BTreeSet<QuoteId>> {
        let member = member(email)?;
        let body = mentions("body");
        let mut found = BTreeSet::from_iter(self.all(
            "SELECT quote_id FROM orders WHERE email = ?1",
            params![&email_key(email)],
            Row::quote,
        )?);
        for unsold in
            ["purge_at IS NOT NULL", "quote_id IN (SELECT quote_id FROM attempts WHERE state = 'reserved')"]
        {
            found.extend(self.all(
                &format!("SELECT quote_id FROM sessions WHERE {unsold} AND {body}"),
                params![&member],
                Row::quote,
            )?);
        }
        Ok(found)
    }

    /// Returns the payments on the processor's hosted page for which this email address was entered, no matter whose
    /// checkout they belong to.
    pub fn drafts_by(&mut self, email: &str) -> Result<Vec<HostedPayment>> {
        self.all(
            &format!("SELECT body FROM handoffs WHERE {} ORDER BY id", mentions("body")),
            params![&member(email)?],
            Row::json,
        )
    }
}

impl Tx<'_> {
    /// Erases the stored idempotent replies that contain this email address; their idempotency keys stay used. A reply
    /// can outlive its checkout, or show an address that has since been changed.
    pub fn drop_replies_to(&mut self, email: &str) -> Result<()> {
        let statement =
            format!("UPDATE replies SET reply = NULL WHERE purge_at IS NOT NULL AND {}", mentions("reply"));
        self.execute(&statement, params![&member(email)?])
    }
}
