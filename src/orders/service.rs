//! The `Orders` service, with its methods for finding and listing orders.

use std::collections::HashMap;
use std::sync::Arc;

use counterfoil_verify::ledger::Entry;
use counterfoil_verify::text::quoted;

use crate::backend::Backend;
use crate::keys::Keyring;
use crate::model::id::{OrderId, QuoteId};
use crate::model::{Alert, Code, Download, Filter, Order, OrderFilter, OrderState, Refusal};
use crate::payments::Refunds;
use crate::store::{self, Db, MakeSearchable, Store};
use crate::util::clock::Clock;
use counterfoil_verify::jose::Digest;

const MAX_SEARCH_BYTES: usize = 500;

pub(crate) struct Orders {
    pub store: Arc<Store>,
    pub keyring: Arc<Keyring>,
    pub clock: Clock,
    pub refunds: Refunds,
    pub backend: Arc<dyn Backend>,
    pub bookkeeper: super::Bookkeeper,
}

pub(crate) struct OrderPage {
    pub orders: Vec<Order>,
    /// The cursor to pass as `after` for the next page, or `None` on the last page.
    pub next: Option<OrderId>,
    /// Whether more orders match. A search says so without a cursor.
    pub has_more: bool,
}

pub(super) fn no_such_sale(name: &str) -> Refusal {
    let why = format!("No order has the number or id {}.", quoted(name.trim()));
    Code::NotFound.because(why).remedied("Take the id from the list of orders.")
}

/// The merchant's own system, such as Medusa, and an order's id there.
pub(crate) struct KeptIn {
    pub system: &'static str,
    pub id: String,
}

impl Orders {
    pub const MAX_PAGE: u64 = 200;

    /// The most orders that are counted in a queue.
    pub const MAX_COUNTED: u64 = 10_000;

    /// Finds an order for staff, by its number, quote id, order id or payment intent id.
    pub async fn find(&self, name: &str) -> Result<Order, Refusal> {
        let wanted = name.to_owned();
        let found = self
            .store
            .read(move |db| db.sale_for_staff(&wanted)?.map(|sale| db.order(sale)).transpose())
            .await?;
        found.ok_or_else(|| no_such_sale(name))
    }

    /// Returns where staff manage this order, or `None` if they manage it in Counterfoil.
    pub async fn kept_in(&self, order: &Order) -> store::Result<Option<KeptIn>> {
        let quote = order.sale.attempt.quote_id.clone();
        let Some(backend_orders) = self.backend.orders() else {
            return Ok(None);
        };
        let there = self.store.read(move |db| db.live_backend_order(&quote)).await?;
        Ok(there
            .map(|there| KeptIn { system: backend_orders.name(), id: there.reference.unwrap_or_default() }))
    }

    pub async fn list(&self, filter: OrderFilter) -> Result<OrderPage, Refusal> {
        if !(1..=Self::MAX_PAGE).contains(&filter.limit) {
            return Err(Refusal::invalid(format!("limit must be between 1 and {}", Self::MAX_PAGE)));
        }
        if filter.search.as_ref().is_some_and(|typed| typed.len() > MAX_SEARCH_BYTES) {
            return Err(Code::RequestInvalid
                .because("That search is too long.")
                .remedied("Search for a name or a number."));
        }
        let read = move |db: &mut Db| {
            let mut ids = db.order_ids(&filter)?;
            let has_more = ids.len() as u64 > filter.limit;
            ids.truncate(filter.limit as usize);
            let orders = ids.iter().map(|quote| db.order_of(quote)).collect::<store::Result<_>>()?;
            let next = ids.last().filter(|_| has_more && filter.search.is_none()).map(QuoteId::order);
            Ok(OrderPage { orders, next, has_more })
        };
        Ok(self.store.read(read).await?)
    }

    /// Returns each queue with its length, up to [`Self::MAX_COUNTED`].
    pub async fn queues(&self) -> store::Result<Vec<(OrderState, u64)>> {
        let count = |db: &mut Db| {
            OrderState::QUEUES
                .into_iter()
                .map(|state| Ok((state, db.queue_length(state, Self::MAX_COUNTED)?)))
                .collect()
        };
        self.store.read(count).await
    }

    /// Raises an alert if a buyer could not get a file, and clears it once one could.
    pub async fn note_download(
        &self,
        download: &Download<'_>,
        failure: Option<&String>,
    ) -> store::Result<()> {
        let id = format!("download/{}", Digest::of(download.file));
        match failure {
            Some(why) => {
                self.store
                    .raise_fault(Alert::download_failing(&id, self.clock.now(), &download.title, why))
                    .await
            }
            None => self.store.clear_fault(&id).await,
        }
    }

    pub async fn make_searchable(&self) -> store::Result<()> {
        if self.store.read(Db::has_unsearchable_orders).await? {
            self.store.run(MakeSearchable).await
        } else {
            Ok(())
        }
    }

    /// Returns the order's latest `limit` ledger entries, oldest first.
    pub async fn history(&self, order: &Order, limit: u64) -> store::Result<Vec<Entry>> {
        let quote_id = Some(order.sale.attempt.quote_id.to_string());
        let filter = Filter { quote_id, limit: Some(limit), newest_first: true, ..Filter::default() };
        Ok(self.store.read(move |db| db.entries(&filter)).await?.into_iter().rev().collect())
    }

    /// Returns the number of units that are paid for but not yet shipped, keyed by variant id, or by product id if the
    /// variants share stock.
    pub async fn units_to_ship(&self) -> store::Result<HashMap<String, u64>> {
        self.store.read(|db| db.units_to_ship()).await
    }
}
