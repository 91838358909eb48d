//! Finding and shipping orders.

use std::sync::Arc;

use anyhow::Context as _;

use crate::clock::Clock;
use crate::identity::Keyring;
use crate::model::{Call, Event, Order, Sale, Shipment};
use crate::store::{self, Command, OrderChange, Store, Tx};
use crate::text::quoted;

pub(crate) struct Orders {
    pub store: Arc<Store>,
    pub keyring: Arc<Keyring>,
    pub clock: Clock,
}

pub(super) fn no_such_sale(name: &str) -> String {
    format!("no completed purchase has the quote id, order id or payment intent id {}", quoted(name.trim()))
}

impl Orders {
    /// By its quote id, order id or payment intent id.
    pub async fn find(&self, name: &str) -> anyhow::Result<Order> {
        let wanted = name.trim().to_owned();
        let found =
            self.store.read(move |db| db.sale(&wanted)?.map(|sale| db.order(sale)).transpose()).await?;
        found.with_context(|| no_such_sale(name))
    }

    /// Newest first.
    pub async fn latest(&self, limit: u64) -> store::Result<Vec<Order>> {
        self.store
            .read(move |db| db.latest_sales(limit)?.into_iter().map(|sale| db.order(sale)).collect())
            .await
    }

    /// Returns false if it had been shipped before.
    pub async fn ship(&self, sale: Sale, shipment: Shipment) -> anyhow::Result<bool> {
        let call = Call::internal(&self.clock, "orders ship", "cli")
            .within(&sale.attempt.details.call.correlation_id);
        self.store
            .run(Ship { sale, shipment, call })
            .await?
            .context("that purchase is a flight, and has nothing to ship")
    }
}

/// It says whether anything changed, or gives `None` for a sale with no goods.
struct Ship {
    sale: Sale,
    shipment: Shipment,
    call: Call,
}

impl Command for Ship {
    type Output = Option<bool>;

    fn run(&self, tx: &mut Tx) -> store::Result<Option<bool>> {
        let quote = &self.sale.attempt.quote_id;
        let mut session = tx.session(quote)?;
        let Some(order) = session.as_mut().and_then(|session| session.order.as_mut()) else {
            return Ok(None);
        };
        if order.shipment.replace(self.shipment.clone()).is_some() {
            return Ok(Some(false));
        }
        tx.merchant_heard(quote, tx.now)?;
        tx.append(&self.call, &Event::Shipped(quote))?;
        tx.save_order(OrderChange::Shipped, &self.sale, session).map(|()| Some(true))
    }
}
