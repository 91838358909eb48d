//! A simulated payment processor and webhook sender, on a slow network that loses requests and replies.

use std::ops::RangeInclusive;

use async_trait::async_trait;
use counterfoil_verify::money::{Currency, Money};
use jiff::{SignedDuration, Timestamp};

use super::pages::payment_of;
use super::world::{Life, PageStatus, RailPayment, World, pause};
use crate::model::id::{AccountId, PaymentId};
use crate::model::{
    Adjustment, AdjustmentId, AdjustmentKind, AdjustmentState, Charge, Email, Notice, Outgoing, Payment,
    RailMode, Receiver,
};
use crate::orders::Sender;
use crate::rail::{
    ChargeRequest, Outcome, Page, PaymentLabel, Rail, RailCharge, RailEvent, Refund, RefundError, Search,
};

/// The page size of the simulated processor's lists. It is small so that even short lists need a cursor.
const PAGE: usize = 3;

pub fn euros(minor: u64) -> Money {
    Money::new(minor, Currency::EUR).unwrap()
}

impl RailPayment {
    pub fn outcome(&self) -> Outcome {
        match self.is_charged {
            true => Outcome::Paid(Payment {
                id: self.id.clone(),
                status: "succeeded".into(),
                network_id: String::new(),
                was_captured_earlier: false,
            }),
            false => Outcome::Declined { payment: Some(self.id.clone()), code: "generic_decline".into() },
        }
    }
}

impl World {
    /// Makes a payment, or returns the one already made under this idempotency key. Returns `None` if another attempt
    /// has used the key. Like Stripe, it forgets a key after 24 hours, and would then charge again.
    fn charge(&mut self, account: usize, charge: &Charge) -> Option<RailPayment> {
        let is_remembered = |made: &&RailPayment| {
            (made.account, made.idempotency_key.as_str()) == (account, charge.idempotency_key())
                && self.now.duration_since(made.at) < SignedDuration::from_hours(24)
        };
        if let Some(made) = self.payments.iter().find(is_remembered) {
            return (made.key == charge.key).then(|| made.clone());
        }
        let (quote, instrument, seller, units): (String, String, _, _) =
            serde_json::from_str(&charge.request).unwrap();
        let made = RailPayment {
            key: charge.key.clone(),
            idempotency_key: charge.idempotency_key().into(),
            account,
            label: PaymentLabel {
                attempt: charge.key.clone(),
                quote: crate::model::id::QuoteId(quote.clone()),
                seller,
                units,
                is_captured_by_seller: false,
            },
            id: PaymentId(format!("pi_{}", self.payments.len())),
            at: self.now,
            quote,
            instrument,
            amount: charge.amount.minor(),
            is_charged: !self.fault(4),
            refunded_outside_at: None,
        };
        self.note(
            if made.is_charged { "rail charged" } else { "rail declined" },
            format!("{} {} {} {}", made.id, made.quote, made.instrument, made.amount),
        );
        self.payments.push(made.clone());
        self.events.push(RailEvent::Payment(made.key.clone(), Some(made.id.clone())));
        Some(made)
    }

    /// Returns how much of a payment has been refunded, including pending refunds, in minor units.
    pub fn refunded(&self, payment: &PaymentId) -> u64 {
        self.refunds
            .iter()
            .filter(|made| made.payment == *payment && made.withholds())
            .map(|made| made.amount.minor())
            .sum()
    }

    pub fn refund(
        &mut self,
        key: Option<&str>,
        payment: &PaymentId,
        amount: u64,
    ) -> Result<Adjustment, RefundError> {
        if let Some(made) = self.refunds.iter().find(|made| key.is_some() && made.key.as_deref() == key) {
            return Ok(made.clone());
        }
        let paid = self.payments.iter().find(|made| made.id == *payment).unwrap().amount;
        if self.refused_keys.iter().any(|refused| Some(refused.as_str()) == key) {
            return Err(RefundError::KeyUsedUp("400".into()));
        }
        if self.is_refusing && key.is_some() {
            self.note("refund refused", payment);
        }
        if self.refunded(payment) + amount > paid || self.fault(5) || (self.is_refusing && key.is_some()) {
            let is_stored = self.random.bool();
            self.refused_keys.extend(key.filter(|_| is_stored).map(str::to_owned));
            return Err(RefundError::Refused("400".into()));
        }
        let id = format!("re_{}", self.refunds.len());
        let state = if self.fault(5) { AdjustmentState::Pending } else { AdjustmentState::Done };
        let made = Adjustment::new(
            AdjustmentKind::Refund,
            AdjustmentId::Acknowledged(id),
            key.map(str::to_owned),
            payment.clone(),
            euros(amount),
            state,
        );
        self.note("rail refunded", format!("{} {payment} {amount} {}", made.id, made.state));
        // The simulated processor keeps a refund's creation time in `seen_at`.
        self.refunds.push(Adjustment { seen_at: Some(self.now), ..made.clone() });
        self.events.push(RailEvent::Adjustments(payment.clone()));
        Ok(made)
    }
}

/// Returns the page that follows the cursor `after`, newest first. `all` must be oldest first, and each element is (id,
/// creation time, item).
fn page_of<T>(all: Vec<(String, Timestamp, T)>, after: Option<&str>) -> Page<T> {
    let mut rest = all.into_iter().rev();
    if let Some(after) = after {
        rest.find(|(id, ..)| id == after);
    }
    let page: Vec<_> = rest.by_ref().take(PAGE).collect();
    let next = rest.next().and(page.last()).map(|(id, at, _)| (id.clone(), *at));
    Page { items: page.into_iter().map(|(.., item)| item).collect(), next }
}

impl Life {
    /// Fails with a 404 if the payment belongs to a different processor account than this process uses.
    fn check_owns(&self, payment: &PaymentId) -> Result<(), String> {
        let world = self.world.lock();
        let is_elsewhere =
            world.payments.iter().any(|made| made.id == *payment && made.account != self.account);
        if is_elsewhere { Err("404".into()) } else { Ok(()) }
    }

    /// Simulates one direction of a network call: a random delay, then possibly the loss of the message.
    pub async fn cross(&self, lost_one_in: u64) -> Result<(), String> {
        pause(&self.world).await;
        if self.fails(lost_one_in) { Err("it was lost".into()) } else { Ok(()) }
    }
}

#[async_trait]
impl Rail for Life {
    fn mode(&self) -> RailMode {
        RailMode::StripeTest
    }

    fn chargeable(&self, total: Money) -> Result<Money, String> {
        Ok(total)
    }

    async fn account(&self) -> Result<Option<AccountId>, String> {
        Ok(Some(AccountId(format!("acct_{}", self.account))))
    }

    fn prepare(&self, order: &ChargeRequest) -> Result<Charge, String> {
        let units = order.goods.map(|(_, priced)| priced.taken()).unwrap_or_default();
        let request =
            serde_json::json!([order.quote, order.instrument.unwrap().id, order.seller, units]).to_string();
        Ok(Charge { request, ..Charge::without_request(order.attempt.clone(), order.amount, self.mode()) })
    }

    async fn charge(&self, charge: &Charge) -> Outcome {
        if let Err(why) = self.cross(6).await {
            return Outcome::Unknown { payment: None, why, resend: true };
        }
        if let Some(payment) = &charge.captures {
            let outcome = self.world.lock().capture(self.account, payment);
            let lost = |why| Outcome::Unknown { payment: Some(payment.clone()), why, resend: true };
            return self.cross(4).await.map_or_else(lost, |()| outcome);
        }
        if self.world.lock().fault(10) {
            return if self.world.lock().fault(2) {
                Outcome::NotTaken("401".into())
            } else {
                Outcome::Rejected("400".into())
            };
        }
        let Some(made) = self.world.lock().charge(self.account, charge) else { return Outcome::KeyTaken };
        if let Err(why) = self.cross(4).await {
            let payment = self.world.lock().fault(3).then(|| made.id.clone());
            return Outcome::Unknown { resend: payment.is_none(), payment, why };
        }
        made.outcome()
    }

    async fn find(
        &self,
        charge: &Charge,
        payment: Option<&PaymentId>,
        window: RangeInclusive<Timestamp>,
        after: Option<&str>,
    ) -> Result<Search, String> {
        self.cross(3).await?;
        let world = self.world.lock();
        if let Some(payment) = &charge.captures {
            return Ok(world.outcome_of_page(self.account, payment)?.map_or(Search::Absent, Search::Found));
        }
        let ours = world.payments.iter().filter(|made| made.account == self.account);
        if let Some(id) = payment {
            return ours
                .clone()
                .find(|made| made.id == *id)
                .map(|made| Search::Found(made.outcome()))
                .ok_or("404".into());
        }
        let made_then =
            ours.filter(|made| window.contains(&made.at)).map(|made| (made.id.to_string(), made.at, made));
        let Page { items, next } = page_of(made_then.collect(), after);
        Ok(match items.iter().find(|made| made.key == charge.key) {
            Some(made) => Search::Found(made.outcome()),
            None => next.map_or(Search::Absent, |(cursor, _)| Search::Unfinished(cursor)),
        })
    }

    async fn release(&self, payment: &PaymentId) -> Result<bool, String> {
        self.cross(6).await?;
        let world = &mut *self.world.lock();
        let page = world.page_of(self.account, payment)?;
        world.close_page(page).map(|()| world.pages[page].state == PageStatus::Canceled)
    }

    async fn refund(&self, refund: &Refund<'_>) -> Result<Adjustment, RefundError> {
        self.cross(3).await.map_err(RefundError::NotTaken)?;
        self.check_owns(refund.payment).map_err(RefundError::Refused)?;
        self.cross(8).await.map_err(RefundError::Unknown)?;
        let made = self.world.lock().refund(Some(refund.key), refund.payment, refund.amount.minor());
        self.cross(6).await.map_err(RefundError::Unknown)?;
        made
    }

    async fn refunds(&self, payment: &PaymentId) -> Result<Vec<Adjustment>, String> {
        self.cross(6).await?;
        self.check_owns(payment)?;
        Ok(self.world.lock().refunds.iter().filter(|made| made.payment == *payment).cloned().collect())
    }

    async fn disputes(&self, _: &PaymentId) -> Result<Vec<Adjustment>, String> {
        self.cross(6).await.map(|()| Vec::new())
    }

    async fn stage_evidence(&self, _: &str, _: &crate::rail::DisputeEvidence) -> Result<(), String> {
        Err("there is no such dispute".into())
    }

    async fn adjustments(
        &self,
        kind: AdjustmentKind,
        _: Timestamp,
        after: Option<&str>,
    ) -> Result<Page<Adjustment>, String> {
        let refunds = self.world.lock().refunds.clone();
        let ours =
            refunds.into_iter().filter(|made| made.kind == kind && self.check_owns(&made.payment).is_ok());
        let page = page_of(
            ours.map(|made| {
                (made.id.to_string(), made.seen_at.unwrap(), Adjustment { seen_at: None, ..made })
            })
            .collect(),
            after,
        );
        self.cross(12).await.map(|()| page)
    }

    async fn charges(&self, since: Timestamp, after: Option<&str>) -> Result<Page<RailCharge>, String> {
        let mut all = Vec::new();
        {
            let world = self.world.lock();
            let mut add = |id: &PaymentId, at, amount, is_captured, label: &PaymentLabel| {
                let charge = RailCharge {
                    id: id.clone(),
                    amount: Some(amount),
                    is_captured,
                    label: Some(label.clone()),
                };
                all.extend((at >= since).then(|| (id.to_string(), at, charge)));
            };
            // A hosted payment is listed by when its page was opened, and not by when it was captured.
            let by_agents = world.payments.iter().filter(|made| !made.label.is_captured_by_seller);
            for made in by_agents.filter(|made| made.is_charged && made.account == self.account) {
                add(&made.id, made.at, euros(made.amount), true, &made.label);
            }
            for (number, page) in
                world.pages.iter().enumerate().filter(|(_, page)| page.account == self.account)
            {
                if matches!(page.state, PageStatus::Authorized | PageStatus::Captured) {
                    add(
                        &payment_of(number),
                        page.opened_at,
                        page.amount,
                        page.state == PageStatus::Captured,
                        &page.label,
                    );
                }
            }
        }
        all.sort_by_key(|(_, at, _)| *at);
        self.cross(12).await.map(|()| page_of(all, after))
    }

    async fn expand(&self, _: &str) -> Result<Option<RailEvent>, String> {
        Ok(None)
    }
}

#[async_trait]
impl Sender for Life {
    async fn deliver(&self, message: &Outgoing) -> anyhow::Result<()> {
        let sent_at = self.world.lock().now;
        self.cross(4).await.map_err(anyhow::Error::msg)?;
        // Drop a webhook to the merchant if a stock count overtook it. That race is left to `stock_lag_seconds`.
        let is_overtaken = message.to == Receiver::Merchant && self.world.lock().recounted_at > Some(sent_at);
        anyhow::ensure!(!is_overtaken, "lost on the way");
        match &message.notice {
            Notice::Order(event, order) => {
                let mut world = self.world.lock();
                world.note("webhook", format!("{} {event:?} {}", message.id, order.sale.order_id()));
                world.webhooks.push((
                    message.to == Receiver::Merchant,
                    *event,
                    (**order).clone(),
                    message.id.clone(),
                ));
            }
            Notice::Email(email) if let Email::Confirmation(order) = &**email => {
                self.world.lock().confirmations.push(order.sale.order_id())
            }
            Notice::Email(_) => self.world.lock().note("letter", &message.id),
            Notice::Rendered(_) => panic!("nothing here queues a rendered body"),
        }
        self.cross(6).await.map_err(anyhow::Error::msg)
    }
}
