//! The simulated processor's hosted payment pages. A person authorizes a payment, and the seller captures or cancels
//! it.

use async_trait::async_trait;
use jiff::Timestamp;

use super::world::{Life, PageStatus, RailPage, RailPayment, World};
use crate::model::id::{AttemptId, PaymentId, SellerId};
use crate::model::{HostedPage, HostedPayment, Released, Seller};
use crate::rail::{HostedPages, Outcome, PageError, PageState, PaymentLabel, Priority, RailEvent};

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
        self.events.push(RailEvent::Payment(self.pages[number].key.clone(), None));
        self.note(what, format!("page {number}, {}", self.pages[number].amount));
    }

    /// Returns the outcome of a payment made on a hosted page, or `None` while it is authorized but not yet captured.
    pub fn outcome_of_page(&self, account: usize, payment: &PaymentId) -> Result<Option<Outcome>, String> {
        Ok(match self.pages[self.page_of(account, payment)?].state {
            PageStatus::Authorized => None,
            PageStatus::Captured => {
                self.payments.iter().find(|made| made.id == *payment).map(RailPayment::outcome)
            }
            _ => Some(Outcome::Declined { payment: Some(payment.clone()), code: "canceled".into() }),
        })
    }

    pub fn close_page(&mut self, number: usize) -> Result<(), String> {
        match self.pages[number].state {
            PageStatus::Open => self.move_page(number, PageStatus::Expired, "page closed"),
            PageStatus::Authorized if self.is_refusing => {
                self.note("cancellation refused", number);
                return Err("403".into());
            }
            PageStatus::Authorized => self.move_page(number, PageStatus::Canceled, "authorization canceled"),
            _ => {}
        }
        Ok(())
    }

    /// Captures a payment that a person authorized on the hosted payment page. As an injected fault, the authorization
    /// has sometimes expired.
    pub fn capture(&mut self, account: usize, payment: &PaymentId) -> Outcome {
        let Ok(number) = self.page_of(account, payment) else { return Outcome::unknown("404") };
        if self.pages[number].state == PageStatus::Authorized && self.fault(8) {
            self.move_page(number, PageStatus::Canceled, "authorization lapsed");
        }
        if let RailPage { state: PageStatus::Authorized, key, quote, amount, label, .. } =
            &mut self.pages[number]
        {
            label.is_captured_by_seller = true;
            self.payments.push(RailPayment {
                key: key.clone(),
                idempotency_key: String::new(),
                account,
                label: label.clone(),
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
        self.outcome_of_page(account, payment).unwrap().unwrap()
    }

    pub fn page_of(&self, account: usize, payment: &PaymentId) -> Result<usize, String> {
        let is_it =
            |number: &usize| payment_of(*number) == *payment && self.pages[*number].account == account;
        (0..self.pages.len()).find(is_it).ok_or("404".into())
    }
}

impl Life {
    fn number_of(&self, page: &HostedPage) -> Result<usize, String> {
        self.world.lock().page_of(self.account, &payment_of(page.id.parse().unwrap()))
    }
}

#[async_trait]
impl HostedPages for Life {
    async fn open_page(
        &self,
        hosted_payment: &HostedPayment,
        _: &Seller,
        seller: &SellerId,
    ) -> Result<HostedPage, PageError> {
        self.cross(10).await.map_err(PageError::Failed)?;
        let number = {
            let world = &mut *self.world.lock();
            let number = world
                .pages
                .iter()
                .position(|page| page.key == hosted_payment.id && page.account == self.account)
                .unwrap_or_else(|| {
                    world.pages.push(RailPage {
                        key: hosted_payment.id.clone(),
                        account: self.account,
                        label: PaymentLabel {
                            attempt: hosted_payment.id.clone(),
                            quote: hosted_payment.quote_id.clone(),
                            seller: Some(seller.clone()),
                            units: Some(hosted_payment.priced.taken()),
                            is_captured_by_seller: false,
                        },
                        opened_at: world.now,
                        quote: hosted_payment.quote_id.to_string(),
                        amount: hosted_payment.amount,
                        expires_at: hosted_payment.expires_at(),
                        state: PageStatus::Open,
                        is_forgettable: false,
                    });
                    world.pages.len() - 1
                });
            world.pages[number].is_forgettable |= world.is_past_backup;
            number
        };
        self.cross(10).await.map_err(PageError::Failed)?;
        Ok(HostedPage { id: number.to_string(), url: "https://rail.test/".parse().unwrap() })
    }

    async fn read_page(&self, page: &HostedPage, _: Priority) -> Result<PageState, String> {
        self.cross(8).await?;
        let number = self.number_of(page)?;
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

    async fn paid_pages(&self, _: Timestamp) -> Result<Vec<AttemptId>, String> {
        self.cross(6).await?;
        let world = self.world.lock();
        let paid = world
            .pages
            .iter()
            .filter(|page| page.state == PageStatus::Authorized && page.account == self.account);
        Ok(paid.map(|page| page.key.clone()).collect())
    }

    async fn close_page(&self, page: &HostedPage) -> Result<Released, String> {
        self.cross(6).await?;
        let number = self.number_of(page)?;
        let released;
        {
            let world = &mut *self.world.lock();
            world.close_page(number)?;
            released = match world.pages[number].state {
                PageStatus::Canceled => Released::Canceled(payment_of(number)),
                PageStatus::Captured => Released::CapturedElsewhere(payment_of(number)),
                _ => Released::Nothing,
            };
        }
        self.cross(6).await.map(|()| released)
    }
}
