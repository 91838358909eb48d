//! The part of migration 3 that rewrites the unsigned rows of releases 0.1 and 0.2 in the current format, so that no
//! other code has to know the old ones. Ledger entries and evidence are signed or hashed, and are never rewritten.

mod documents;
mod sale_0_1;

use jiff::Timestamp;
use serde_json::Value;

use super::order_index::{NUMBER_BEFORE_THE_FIRST, ORDER_NUMBERS};
use super::sql::{Row, from_json, params, to_json};
use super::stock::NOT_YET;
use super::{Db, Result};
use crate::model::{Order, SaleProof};

/// The JSON columns that can hold a checkout, a priced cart, a reservation or a refund, each as `(table, key, column, row filter)`.
const DOCUMENTS: [(&str, &str, &str, &str); 6] = [
    ("attempt_terms", "attempt_id", "body", r#"body LIKE '%"code":%'"#),
    ("sessions", "quote_id", "body", "1 = 1"),
    ("handoffs", "id", "body", "1 = 1"),
    ("replies", "id", "reply", "kind = 'refused'"),
    ("outbox", "id", "body", "is_rendered = 0"),
    ("reversals", "attempt_id || '/' || name", "reversal", r#"reversal LIKE '%"id":""%'"#),
];

/// Rewrites the rows of releases 0.1 and 0.2 in the current format. `found` is the schema version before the migration.
/// A store of release 0.2 can still hold rows from 0.1.
pub(super) fn rewrite_rows(db: &mut Db, found: usize) -> Result<()> {
    if !matches!(found, 1 | 2) {
        return Ok(());
    }
    rewrite(
        db,
        ("attempts", "id", "outcome", "state = 'paid' AND packed IS NULL"),
        |text| match from_json::<SaleProof>(text) {
            Ok(_) => Ok(None),
            Err(_) => to_json(&sale_0_1::proof(text)?).map(Some),
        },
    )?;
    for place in DOCUMENTS {
        rewrite(db, place, |text| {
            let stored: Value = from_json(text)?;
            let mut current = stored.clone();
            documents::update(&mut current)?;
            (current != stored).then(|| to_json(&current)).transpose()
        })?;
    }
    number_orders(db)?;
    if found == 1 { Ok(()) } else { doubt_entered_sales(db) }
}

/// Runs `update` on a text column of each matching row, and stores the result if it is `Some`. Rows are read in
/// batches, to limit memory use.
fn rewrite(
    db: &mut Db,
    (table, key, column, condition): (&str, &str, &str, &str),
    update: impl Fn(&str) -> Result<Option<String>>,
) -> Result<()> {
    let select =
        format!("SELECT {key}, {column} FROM {table} WHERE {key} > ?1 AND {condition} ORDER BY 1 LIMIT 256");
    let replace = format!("UPDATE {table} SET {column} = ?2 WHERE {key} = ?1");
    let mut after = String::new();
    loop {
        let rows = db.all(&select, params![&after], |row: &mut Row| Ok((row.text()?, row.text()?)))?;
        for (key, text) in &rows {
            if let Some(text) = update(text)? {
                db.execute(&replace, params![key, &text])?;
            }
        }
        let Some((last, _)) = rows.into_iter().next_back() else { return Ok(()) };
        after = last;
    }
}

/// Gives every order its running number, oldest first, and writes its row afresh. Release 0.1 had no such rows.
fn number_orders(db: &mut Db) -> Result<()> {
    let mut after = String::new();
    let mut count = 0;
    loop {
        let sales = db.sales_after(&after)?;
        let Some(last) = sales.last() else { break };
        after = last.attempt.id.to_string();
        for sale in sales {
            count += 1;
            let order = Order { number: Some(NUMBER_BEFORE_THE_FIRST + count), ..db.order(sale)? };
            db.put_order(&order)?;
        }
    }
    db.execute("INSERT INTO counters (name, value) VALUES (?1, ?2)", params![ORDER_NUMBERS, count])
}

/// Marks the sales since each item's last stock count as not yet entered in the merchant's own system, so that they are
/// still subtracted from stock. In a shop with no webhook, release 0.2 counted a sale as entered at once, which could
/// oversell.
fn doubt_entered_sales(db: &mut Db) -> Result<()> {
    for (item, baseline) in db.counted_items()? {
        let since = baseline.map_or(Timestamp::UNIX_EPOCH, |baseline| baseline.as_of);
        let statement = "UPDATE stock_sales SET heard_at = ?3 WHERE item_id = ?1 AND heard_at >= ?2";
        db.execute(statement, params![&item, since, NOT_YET])?;
    }
    Ok(())
}
