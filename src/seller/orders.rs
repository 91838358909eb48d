//! What becomes of a sale, and who is told.

use std::sync::Arc;

use anyhow::anyhow;
use serde_json::{Value, json};

use super::purchase::Purchase;
use super::shop::{Session, Shipment};
use super::{Seller, Trail};
use crate::jose::json::without_nulls;
use crate::ledger::{EntryType, timestamp};
use crate::store::{self, Db, Tx};
use crate::ucp::Release;

impl Seller {
    /// A sale as the merchant's own system gets it, and as `orders show` prints it.
    fn merchant_view(
        &self,
        db: &mut Db,
        purchase: &Purchase,
        sale: &Value,
        session: Option<&Session>,
    ) -> store::Result<Value> {
        let reversals =
            db.reversals(&purchase.id)?.into_iter().filter(|(_, reversal)| !reversal.id.is_empty());
        let reversals = reversals.map(|(_, found)| json!({"id": found.id, "kind": found.kind, "state": found.state, "amount": found.amount.minor()}));
        Ok(without_nulls(json!({
            "order_id": sale["order_id"],
            "quote_id": purchase.quote_id,
            "at": timestamp(purchase.at),
            "amount": purchase.terms.amount.minor(),
            "currency": purchase.terms.amount.currency(),
            "rail": purchase.terms.rail,
            "livemode": purchase.terms.rail.is_live(),
            "payment_intent": sale["payment_intent"]["id"],
            "receipt_jws": sale["receipt_jws"],
            "reversals": reversals.collect::<Value>(),
            "flight": session.is_none().then_some(&sale["checkout"]),
            "order": session.and_then(|session| self.order_view(session, Release::LATEST)),
            "buyer": session.and_then(Session::buyer),
            "tax": session.and_then(Session::tax),
        })))
    }

    /// Queues the webhooks in the same transaction as the change that they tell of.
    pub(super) fn announce(
        &self,
        tx: &mut Tx,
        event: &str,
        purchase: &Purchase,
        sale: &Value,
        session: Option<&Session>,
    ) -> store::Result<()> {
        if self.config.merchant.order_webhook.is_some() {
            let mut body = self.merchant_view(tx, purchase, sale, session)?;
            body["event"] = json!(event);
            tx.queue_webhook(&purchase.quote_id, None, &body)?;
        }
        if let Some(session) = session
            && let Some(order) = session.order.as_ref().filter(|order| order.webhook.is_some())
        {
            tx.queue_webhook(
                &purchase.quote_id,
                order.webhook.as_ref(),
                &json!(self.order_view(session, order.release)),
            )?;
        }
        Ok(())
    }

    /// Follows the ledger entry for the change, whose position keeps the webhooks in order.
    pub(super) fn update_order(
        &self,
        tx: &mut Tx,
        purchase: &Purchase,
        change: impl FnOnce(&mut Session),
    ) -> store::Result<()> {
        let mut session: Option<Session> = tx.session(&purchase.quote_id)?;
        if let Some(session) = &mut session {
            change(session);
            session.save(tx)?;
        }
        self.announce(
            tx,
            "order.updated",
            purchase,
            purchase.outcome.as_ref().unwrap_or(&Value::Null),
            session.as_ref(),
        )
    }

    pub async fn orders(self: &Arc<Self>, purchases: Vec<Purchase>) -> store::Result<Vec<Value>> {
        let seller = self.clone();
        let view = move |db: &mut Db, purchase: &Purchase| {
            let session = db.session(&purchase.quote_id)?;
            seller.merchant_view(
                db,
                purchase,
                purchase.outcome.as_ref().unwrap_or(&Value::Null),
                session.as_ref(),
            )
        };
        self.store.read(move |db| purchases.iter().map(|purchase| view(db, purchase)).collect()).await
    }

    /// Returns false if it had been shipped before.
    pub async fn ship(self: &Arc<Self>, purchase: Purchase, shipment: Shipment) -> anyhow::Result<bool> {
        let seller = self.clone();
        let shipped = self.store.write(move |tx| {
            match tx.session::<Session>(&purchase.quote_id)?.and_then(|session| session.order) {
                None => return Ok(Err(anyhow!("that purchase is a flight, and has nothing to ship"))),
                Some(order) if order.shipment.is_some() => return Ok(Ok(false)),
                Some(_) => {}
            }
            let facts = Trail::internal("orders ship", "cli")
                .facts(json!({"quote_id": purchase.quote_id, "order_id": purchase.quote_id.order()}));
            tx.append(
                &seller.instance(),
                EntryType::OrderShipped,
                &purchase.terms.trail.correlation_id,
                facts,
            )?;
            let ship = |session: &mut Session| {
                session.order.iter_mut().for_each(|order| order.shipment = Some(shipment.clone()))
            };
            seller.update_order(tx, &purchase, ship).map(|()| Ok(true))
        });
        shipped.await?
    }
}
