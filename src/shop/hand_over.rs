//! Handing a buyer over to the shop's own checkout, and recording the order that they place there.

use counterfoil_verify::jose::Digest;
use jiff::{SignedDuration, Timestamp};
use url::Url;

use super::Shop;
use crate::model::id::QuoteId;
use crate::model::{Call, Event, Refusal, Session, SessionState, TaggedOrder};
use crate::store::{self, Command, Db, Tx};
use crate::util::clock;

/// How far each poll overlaps the previous one, because the shop can commit changes out of time order.
const OVERLAP: SignedDuration = SignedDuration::from_secs(30);
/// How far the first poll looks back, to allow for the shop's clock.
const FIRST_LOOK_BACK: SignedDuration = SignedDuration::from_hours(24);

/// Returns the tag that a checkout's link carries. Quote ids are in the ledger, so it also has a part that only holders
/// of the link know. Analytics tools see it, so it gives no access to the checkout.
fn tag(session: &Session) -> String {
    format!(
        "{}.{:.20}",
        session.quote_id,
        Digest::of_json(&("hand over", session.checkout_page.reveal())).to_string()
    )
}

/// Returns the checkout that an order belongs to, with whether the order is news to it. A checkout has one order: the
/// first with its tag and any of its goods.
fn checkout_of(db: &mut Db, found: &TaggedOrder) -> store::Result<Option<(Session, bool)>> {
    let quote = found.tag.split_once('.').map_or("", |(quote, _)| quote);
    let is_its = |session: &Session| {
        tag(session).eq_ignore_ascii_case(&found.tag)
            && session.order.is_none()
            && session.priced.lines.iter().any(|line| found.items.contains(&line.item))
            && session.shop_order.as_ref().is_none_or(|known| known.number == found.order.number)
    };
    let session = db.session(&QuoteId(quote.into()))?.filter(is_its);
    Ok(session.map(|session| {
        let is_news = session.shop_order.as_ref().is_none_or(|known| !known.is_paid && found.order.is_paid);
        (session, is_news)
    }))
}

impl Shop {
    /// Returns where the buyer of an open checkout goes on, or `None` if this shop does not hand buyers over.
    pub async fn hand_over_link(&self, session: &Session) -> Result<Option<Url>, Refusal> {
        let now = self.clock.now();
        let Some(shop) = self.backend.hand_over().filter(|_| session.state_at(now) == SessionState::Open)
        else {
            return Ok(None);
        };
        let asker = session.payer();
        shop.link(&session.cart, &tag(session), asker, now).await.map(Some)
    }

    /// Records the orders that handed-over buyers have placed or paid since the last poll, or since `since`. Returns how
    /// many of the orders read belong to a checkout.
    pub async fn follow_hand_overs(&self, since: Option<Timestamp>) -> anyhow::Result<u64> {
        let Some(shop) = self.backend.hand_over() else { return Ok(0) };
        let stored = self.store.read(|db| db.hand_overs_read_to()).await?;
        let read_to = stored.unwrap_or(clock::after(self.clock.now(), -FIRST_LOOK_BACK));
        let from = clock::after(read_to, -OVERLAP);
        let (orders, newest) = shop.tagged_orders(since.map_or(from, |since| since.min(from))).await?;
        let mut known = 0;
        for found in orders {
            let wanted = found.clone();
            let Some((_, is_news)) = self.store.read(move |db| checkout_of(db, &wanted)).await? else {
                continue;
            };
            known += 1;
            if is_news {
                self.store
                    .run(RecordShopOrder(found, Call::internal(&self.clock, "hand_over", "backend")))
                    .await?;
            }
        }
        let newest = newest.unwrap_or(read_to).max(read_to);
        if Some(newest) != stored {
            self.store.run(store::NoteHandOversRead(newest)).await?;
        }
        Ok(known)
    }
}

struct RecordShopOrder(TaggedOrder, Call);

impl Command for RecordShopOrder {
    type Output = ();

    fn run(&self, tx: &mut Tx) -> store::Result<()> {
        let Some((mut session, true)) = checkout_of(tx, &self.0)? else { return Ok(()) };
        let (order, mut call) = (&self.0.order, self.1.clone());
        session.describe(&mut call);
        call.facts.no_mandate = true;
        if session.shop_order.replace(order.clone()).is_none() {
            tx.append(&call, &Event::ShopOrderPlaced(order))?;
            // An agent that has seen its checkout end must not see it come back to life.
            let is_open = session.state_at(tx.now) == SessionState::Open;
            session.state = if is_open { SessionState::Completed } else { SessionState::Canceled };
            session.priced.messages.clear();
            // The shop has the buyer's real details, so those that the agent sent are not kept.
            session.forget_buyer();
        }
        if order.is_paid {
            tx.append(&call, &Event::ShopOrderPaid(order))?;
        }
        tx.save_session(&session)
    }
}
