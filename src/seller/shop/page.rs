//! A session as a person may see it.

use super::session::{Session, State};
use crate::money::Money;
use crate::rail::ReversalState;
use crate::seller::Seller;
use crate::store;

impl Seller {
    /// What a checkout's or an order's page may show: no secret id, and nothing about the buyer.
    pub async fn shop_page(&self, token: String, is_order: bool) -> store::Result<Option<Page>> {
        let which: fn(&Session) -> &_ =
            if is_order { |session| &session.order_page } else { |session| &session.checkout_page };
        let found = self.store.read(move |db| Session::by_token(db, &token, which)).await?;
        let Some(session) = found.filter(|session| !is_order || session.order.is_some()) else {
            return Ok(None);
        };
        let money = |minor: i64| {
            let sign = if minor < 0 { "−" } else { "" };
            Money::new(minor.unsigned_abs(), session.priced.currency)
                .map(|money| format!("{sign}{money}"))
                .unwrap_or_default()
        };
        let lines =
            session.priced.lines.iter().map(|line| {
                (format!("{} × {}", line.quantity, line.title), money(line.amount().cast_signed()))
            });
        let (totals, order) = (session.totals(), session.order.as_ref());
        let totals = totals.as_array().into_iter().flatten().filter_map(|total| {
            Some((total["display_text"].as_str()?.into(), money(total["amount"].as_i64()?)))
        });
        let returned = order
            .iter()
            .flat_map(|order| &order.reversals)
            .filter(|(_, reversal)| reversal.state == ReversalState::Done);
        let returned =
            returned.map(|(_, reversal)| ("Paid back".into(), money(-reversal.amount.minor().cast_signed())));
        let status = match session.state_at(self.clock.now()) {
            State::Open => "Not bought yet",
            State::Paying => "Being paid",
            State::Canceled => "Canceled or expired",
            State::Completed if order.is_some_and(|order| order.shipment.is_some()) => "Shipped",
            State::Completed => "Paid",
        };
        Ok(Some(Page {
            order_id: is_order.then(|| session.quote_id.order()),
            status,
            rows: lines.chain(totals).chain(returned).collect(),
        }))
    }
}

pub(crate) struct Page {
    pub order_id: Option<crate::id::OrderId>,
    pub status: &'static str,
    pub rows: Vec<(String, String)>,
}
