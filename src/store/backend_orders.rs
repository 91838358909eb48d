//! Stores back-end orders: orders in the merchant's own system. Their states change in the same transactions as the
//! payments that they wait for.

use jiff::Timestamp;

use super::sql::{Row, params, to_json};
use super::{Command, Db, Lookup, Result, Tx, failed};
use crate::model::id::{BackendOrderId, QuoteId};
use crate::model::{BackendOrder, BackendOrderChange, BackendOrderState};

/// The name of the setting that holds the time up to which order changes have been read from the merchant's system.
const CHANGES_READ_TO: &str = "bookings_read_to";
const HAND_OVERS_READ_TO: &str = "hand_overs_read_to";

impl Lookup {
    /// An order in the merchant's own system, by its record's id.
    pub const BACKEND_ORDER: Self = Self("SELECT body FROM bookings WHERE id = ?1");
    /// A checkout's live order in the merchant's own system, by quote id.
    pub const LIVE_BACKEND_ORDER: Self = Self("SELECT body FROM bookings WHERE live_quote = ?1");
}

impl Db {
    pub fn backend_order(&mut self, id: &BackendOrderId) -> Result<Option<BackendOrder>> {
        self.look_up_one(Lookup::BACKEND_ORDER, id.as_str(), Row::json)
    }

    pub fn live_backend_order(&mut self, quote: &QuoteId) -> Result<Option<BackendOrder>> {
        self.look_up_one(Lookup::LIVE_BACKEND_ORDER, quote.as_str(), Row::json)
    }

    pub fn due_backend_orders(&mut self, now: Timestamp) -> Result<Vec<BackendOrder>> {
        self.all(
            "SELECT body FROM bookings WHERE due_at <= ?1 ORDER BY due_at LIMIT 64",
            params![now],
            Row::json,
        )
    }

    /// Returns the orders whose last sync with the merchant's own system failed, among the 1,000 that are due soonest.
    pub fn failing_backend_orders(&mut self) -> Result<Vec<BackendOrder>> {
        let all = "SELECT body FROM bookings WHERE due_at IS NOT NULL ORDER BY due_at LIMIT 1000";
        let waiting: Vec<BackendOrder> = self.all(all, &[], Row::json)?;
        Ok(waiting.into_iter().filter(|backend_order| backend_order.fault.is_some()).collect())
    }

    /// Returns up to 256 records of orders in the merchant's own system whose id sorts after `id`, in id order.
    pub fn backend_orders_after(&mut self, id: &str) -> Result<Vec<BackendOrder>> {
        self.all("SELECT body FROM bookings WHERE id > ?1 ORDER BY id LIMIT 256", params![id], Row::json)
    }

    /// Returns how far the orders of the shop's own checkout have been read.
    pub fn hand_overs_read_to(&mut self) -> Result<Option<Timestamp>> {
        self.time_setting(HAND_OVERS_READ_TO)
    }

    /// Returns two times: first, how far order changes have been read from the merchant's own system; second, when the
    /// earliest order for that system was opened.
    pub fn backend_order_changes_read_to(&mut self) -> Result<(Option<Timestamp>, Option<Timestamp>)> {
        let statement = "SELECT (SELECT value FROM settings WHERE name = ?1), (SELECT body FROM bookings ORDER BY id LIMIT 1)";
        let read = |row: &mut Row| {
            let read_to = row.optional(Row::text)?.map(|text| text.parse()).transpose().map_err(failed)?;
            Ok((read_to, row.optional(Row::json::<BackendOrder>)?.map(|first| first.opened_at)))
        };
        Ok(self.first(statement, params![CHANGES_READ_TO], read)?.unwrap_or_default())
    }
}

impl Tx<'_> {
    pub fn save_backend_order(&mut self, backend_order: &BackendOrder) -> Result<()> {
        let live_quote = if backend_order.is_live() { backend_order.quote_id.as_str() } else { "" };
        self.execute_for(
            &[backend_order.id.as_str(), backend_order.quote_id.as_str()],
            "INSERT INTO bookings (id, live_quote, due_at, body) VALUES (?1, NULLIF(?2, ''), ?3, ?4)
             ON CONFLICT (id) DO UPDATE SET live_quote = excluded.live_quote, due_at = excluded.due_at, body = excluded.body",
            params![backend_order.id.as_str(), live_quote, backend_order.due_at, &to_json(backend_order)?],
        )
    }

    /// Returns the record of this quote's order in the merchant's own system, unless it was abandoned or released.
    /// Returns `None` if no such system is configured any more, because orders are then managed in Counterfoil.
    pub fn backend_order_of(&mut self, quote: &QuoteId) -> Result<Option<BackendOrder>> {
        if self.has_backend { self.live_backend_order(quote) } else { Ok(None) }
    }
}

/// A command that schedules a sync of the listed orders, which changed in the merchant's own system. It also saves its
/// second field, the time up to which changes have been read.
pub(crate) struct NoteBackendOrderChanges(pub Vec<BackendOrderChange>, pub Timestamp);

impl Command for NoteBackendOrderChanges {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> Result<()> {
        for change in &self.0 {
            let Some(mut backend_order) =
                tx.backend_order(&change.backend_order)?.filter(|known| known.changed_at < Some(change.at))
            else {
                continue;
            };
            backend_order.changed_at = Some(change.at);
            // A change by staff may have fixed a failing order, or may be unrelated to the failure.
            if backend_order.state == BackendOrderState::Placed
                || (backend_order.state == BackendOrderState::Released && backend_order.fault.is_none())
            {
                backend_order.due_at = Some(tx.now);
            }
            tx.save_backend_order(&backend_order)?;
        }
        tx.set(CHANGES_READ_TO, &self.1.to_string())
    }
}

pub(crate) struct NoteHandOversRead(pub Timestamp);

impl Command for NoteHandOversRead {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> Result<()> {
        tx.set(HAND_OVERS_READ_TO, &self.0.to_string())
    }
}
