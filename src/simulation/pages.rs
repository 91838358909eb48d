//! The rail's pages: a person authorizes on one, and the seller captures or cancels.

use async_trait::async_trait;

use super::world::{Life, PageStatus, RailPage, RailPayment, World};
use crate::id::PaymentId;
use crate::model::{Handoff, HostedPage, Released, Seller};
use crate::rail::{HostedPages, Outcome, PageState, RailEvent};

pub fn payment_of(page: usize) -> PaymentId {
    PaymentId(format!("pi_page_{page}"))
}

impl World {
    pub fn page_status(&self, number: usize) -> PageStatus {
        match &self.pages[number] {
            RailPage { state: PageStatus::Open, expires_at, .. } if *expires_at <= self.now => {
                PageStatus::Expired
            }
            page => page.state,
        }
    }

    pub fn move_page(&mut self, number: usize, to: PageStatus, what: &str) {
        self.pages[number].state = to;
        self.events.push(RailEvent::Page(self.pages[number].key.clone()));
        self.note(what, format!("page {number}, {}", self.pages[number].amount));
    }

    /// `None` while it waits to be captured.
    pub fn outcome_of_page(&self, payment: &PaymentId) -> Option<Outcome> {
        match self.pages[self.page_of(payment)].state {
            PageStatus::Authorized => None,
            PageStatus::Captured => {
                self.payments.iter().find(|made| made.id == *payment).map(RailPayment::outcome)
            }
            _ => Some(Outcome::Declined { payment: Some(payment.clone()), code: "canceled".into() }),
        }
    }

    /// Now and then the bank has let the authorization go.
    pub fn capture(&mut self, payment: &PaymentId) -> Outcome {
        let number = self.page_of(payment);
        if self.pages[number].state == PageStatus::Authorized && self.fault(8) {
            self.move_page(number, PageStatus::Canceled, "authorization lapsed");
        }
        if let RailPage { state: PageStatus::Authorized, key, quote, amount, .. } = &self.pages[number] {
            self.payments.push(RailPayment {
                key: key.clone(),
                id: payment.clone(),
                at: self.now,
                quote: quote.clone(),
                instrument: "a person's card".into(),
                amount: amount.minor(),
                is_charged: true,
                refunded_outside_at: None,
            });
            self.move_page(number, PageStatus::Captured, "captured");
        }
        self.outcome_of_page(payment).unwrap()
    }

    fn page_of(&self, payment: &PaymentId) -> usize {
        (0..self.pages.len()).find(|number| payment_of(*number) == *payment).unwrap()
    }
}

#[async_trait]
impl HostedPages for Life {
    async fn open_page(&self, handoff: &Handoff, _: &Seller) -> Result<HostedPage, String> {
        self.cross(10).await?;
        let number = {
            let world = &mut *self.world.lock();
            let number = world.pages.iter().position(|page| page.key == handoff.id).unwrap_or_else(|| {
                world.pages.push(RailPage {
                    key: handoff.id.clone(),
                    quote: handoff.quote_id.to_string(),
                    amount: handoff.amount,
                    expires_at: handoff.expires_at(),
                    state: PageStatus::Open,
                    is_forgettable: false,
                });
                world.pages.len() - 1
            });
            world.pages[number].is_forgettable |= world.is_past_backup;
            number
        };
        self.cross(10).await?;
        Ok(HostedPage { id: number.to_string(), url: "https://rail.test/".parse().unwrap() })
    }

    async fn read_page(&self, page: &HostedPage) -> Result<PageState, String> {
        self.cross(8).await?;
        let number = page.id.parse::<usize>().unwrap();
        let (status, amount) = {
            let world = self.world.lock();
            (world.page_status(number), world.pages[number].amount)
        };
        self.cross(8).await?;
        Ok(match status {
            PageStatus::Open => PageState::Open,
            PageStatus::Authorized | PageStatus::Captured => {
                PageState::Authorized { payment: payment_of(number), amount }
            }
            PageStatus::Expired | PageStatus::Canceled => PageState::Ended,
        })
    }

    async fn close_page(&self, page: &HostedPage) -> Result<Released, String> {
        self.cross(6).await?;
        let (number, released);
        {
            let world = &mut *self.world.lock();
            number = page.id.parse::<usize>().unwrap();
            match world.pages[number].state {
                PageStatus::Open => world.move_page(number, PageStatus::Expired, "page closed"),
                PageStatus::Authorized => {
                    world.move_page(number, PageStatus::Canceled, "authorization canceled")
                }
                _ => {}
            }
            released = match world.pages[number].state {
                PageStatus::Canceled => Released::Canceled(payment_of(number)),
                PageStatus::Captured => Released::CapturedElsewhere(payment_of(number)),
                _ => Released::Nothing,
            };
        }
        self.cross(6).await.map(|()| released)
    }
}
