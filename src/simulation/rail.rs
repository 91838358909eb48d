//! A rail and a network that are slow, and lose requests and replies.

use std::ops::RangeInclusive;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};

use super::world::{Life, RailPayment, World, pause};
use crate::id::PaymentId;
use crate::model::{
    Charge, Letter, Notice, Outgoing, Payment, RailMode, Receiver, Reversal, ReversalKind, ReversalState,
};
use crate::money::{Currency, Money};
use crate::orders::Courier;
use crate::rail::{ChargeRequest, Outcome, Rail, RailCharge, RailEvent, Refund, RefundError};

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
            }),
            false => Outcome::Declined { payment: Some(self.id.clone()), code: "generic_decline".into() },
        }
    }
}

impl World {
    /// Like Stripe, it forgets a key after 24 hours, and would then charge again.
    fn charge(&mut self, charge: &Charge) -> RailPayment {
        let is_remembered = |made: &&RailPayment| {
            made.key == charge.key && self.now.duration_since(made.at) < SignedDuration::from_hours(24)
        };
        if let Some(made) = self.payments.iter().find(is_remembered) {
            return made.clone();
        }
        let (quote, instrument) = charge.request.split_once(' ').unwrap();
        let made = RailPayment {
            key: charge.key.clone(),
            id: PaymentId(format!("pi_{}", self.payments.len())),
            at: self.now,
            quote: quote.into(),
            instrument: instrument.into(),
            amount: charge.amount.minor(),
            is_charged: !self.fault(4),
            refunded_outside_at: None,
        };
        self.note(
            if made.is_charged { "rail charged" } else { "rail declined" },
            format!("{} {} {}", made.id, charge.request, made.amount),
        );
        self.payments.push(made.clone());
        made
    }

    /// What has gone back, or is on its way.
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
    ) -> Result<Reversal, RefundError> {
        if let Some(made) = self.refunds.iter().find(|made| key.is_some() && made.key.as_deref() == key) {
            return Ok(made.clone());
        }
        let paid = self.payments.iter().find(|made| made.id == *payment).unwrap().amount;
        if self.refused_keys.iter().any(|refused| Some(refused.as_str()) == key) {
            return Err(RefundError::KeyUsedUp("400".into()));
        }
        if self.refunded(payment) + amount > paid || self.fault(5) {
            let is_stored = self.random.bool();
            self.refused_keys.extend(key.filter(|_| is_stored).map(str::to_owned));
            return Err(RefundError::Refused("400".into()));
        }
        let (id, state) = (
            format!("re_{}", self.refunds.len()),
            if self.fault(5) { ReversalState::Pending } else { ReversalState::Done },
        );
        let made = Reversal::new(
            ReversalKind::Refund,
            id,
            key.map(str::to_owned),
            payment.clone(),
            euros(amount),
            state,
        );
        self.note("rail refunded", format!("{} {payment} {amount} {}", made.id, made.state));
        self.refunds.push(made.clone());
        self.events.push(RailEvent::Reversals(payment.clone()));
        Ok(made)
    }
}

impl Life {
    /// One way across the network.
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

    fn prepare(&self, order: &ChargeRequest) -> Result<Charge, String> {
        let request = format!("{} {}", order.quote, order.instrument.unwrap().id);
        Ok(Charge {
            key: order.attempt.clone(),
            mode: self.mode(),
            amount: order.amount,
            request,
            api_version: None,
            captures: None,
        })
    }

    async fn charge(&self, charge: &Charge, _: bool) -> Outcome {
        if let Err(why) = self.cross(6).await {
            return Outcome::Unknown { payment: None, why, resend: true };
        }
        if let Some(payment) = &charge.captures {
            let outcome = self.world.lock().capture(payment);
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
        let made = self.world.lock().charge(charge);
        if let Err(why) = self.cross(4).await {
            let payment = self.world.lock().fault(3).then(|| made.id.clone());
            return Outcome::Unknown { resend: payment.is_none(), payment, why };
        }
        made.outcome()
    }

    async fn find(
        &self,
        charge: &Charge,
        _: Option<&PaymentId>,
        window: RangeInclusive<Timestamp>,
    ) -> Result<Option<Outcome>, String> {
        self.cross(3).await?;
        if let Some(payment) = &charge.captures {
            return Ok(self.world.lock().outcome_of_page(payment));
        }
        Ok(self
            .world
            .lock()
            .payments
            .iter()
            .find(|made| made.key == charge.key && window.contains(&made.at))
            .map(RailPayment::outcome))
    }

    async fn refund(&self, refund: &Refund<'_>) -> Result<Reversal, RefundError> {
        self.cross(3).await.map_err(RefundError::NotTaken)?;
        self.cross(8).await.map_err(RefundError::Unknown)?;
        let made = self.world.lock().refund(Some(refund.key), refund.payment, refund.amount.minor());
        self.cross(6).await.map_err(RefundError::Unknown)?;
        made
    }

    async fn refunds(&self, payment: &PaymentId) -> Result<Vec<Reversal>, String> {
        self.cross(6).await?;
        Ok(self.world.lock().refunds.iter().filter(|made| made.payment == *payment).cloned().collect())
    }

    async fn disputes(&self, _: &PaymentId) -> Result<Vec<Reversal>, String> {
        self.cross(6).await.map(|()| Vec::new())
    }

    async fn stage_evidence(&self, _: &str, _: &crate::rail::DisputeEvidence) -> Result<(), String> {
        Err("there is no such dispute".into())
    }

    async fn reversals_since(&self, _: Timestamp) -> Result<Vec<Reversal>, String> {
        let refunds = self.world.lock().refunds.clone();
        self.cross(6).await.map(|()| refunds)
    }

    async fn statement(&self, _: Timestamp) -> Result<(Vec<RailCharge>, Vec<Reversal>), String> {
        let statement = {
            let world = self.world.lock();
            let charge = |made: &RailPayment| RailCharge {
                id: made.id.clone(),
                amount: Some(euros(made.amount)),
                attempt: Some(made.key.clone()),
            };
            (
                world.payments.iter().filter(|made| made.is_charged).map(charge).collect(),
                world.refunds.clone(),
            )
        };
        self.cross(6).await.map(|()| statement)
    }
}

#[async_trait]
impl Courier for Life {
    async fn deliver(&self, message: &Outgoing) -> anyhow::Result<()> {
        let sent_at = self.world.lock().now;
        self.cross(4).await.map_err(anyhow::Error::msg)?;
        // A count that overtakes a webhook is what `stock_lag_seconds` is for, and this shop sets none.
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
            Notice::Letter(letter) if let Letter::Confirmation(order) = &**letter => {
                self.world.lock().confirmations.push(order.sale.order_id())
            }
            Notice::Letter(_) => self.world.lock().note("letter", &message.id),
            Notice::Rendered(_) => panic!("nothing here queues a rendered body"),
        }
        self.cross(6).await.map_err(anyhow::Error::msg)
    }
}
