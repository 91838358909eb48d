//! Simulated people who edit a platform's checkout in the browser, pay in any of their open tabs, and may never return.

use std::cell::RefCell;
use std::collections::HashMap;

use counterfoil_verify::ledger::Entry;

use super::cluster::Cluster;
use super::pages::payment_of;
use super::shop::Platform;
use super::world::{PageStatus, RailPage, World, clock, pause};
use crate::model::{Call, Detail, HostedPayment, HostedPaymentState, Line, Order, Text};
use crate::shop::{Progress, SavedDraft};

/// A browser tab on a hosted payment page, with the email, lines and total that the person saw before opening it.
struct Tab {
    page: usize,
    token: String,
    email: String,
    lines: Vec<Line>,
    total: u64,
}

#[derive(Default)]
pub struct People {
    tabs: RefCell<Vec<Tab>>,
    /// What a browser remembers of each checkout's page, with the email that its person typed.
    saved: RefCell<HashMap<String, (SavedDraft, String)>>,
    /// What the seller told the people who paid, as (the hosted payment page's index, whether it was reported as paid).
    told: RefCell<Vec<(usize, bool)>>,
}

fn call(cluster: &Cluster) -> Call {
    Call::internal(&clock(&cluster.world), "pay", "page")
}

impl People {
    pub async fn act(&self, cluster: &Cluster<'_>, platform: &Platform) {
        if self.tabs.borrow().is_empty() || cluster.below(3) > 0 {
            self.open_a_tab(cluster, platform).await;
        }
        let open = self.tabs.borrow().len();
        if open > 0 && cluster.below(4) > 0 {
            let tab = open - 1 - cluster.below(open.min(3)) * cluster.below(2);
            if cluster.below(4) == 0 {
                platform.rush(cluster).await;
            }
            let twice = async {
                if cluster.below(3) == 0 {
                    self.pay(cluster, tab).await;
                }
            };
            tokio::join!(self.pay(cluster, tab), twice, deliver_an_event(cluster));
        }
    }

    async fn open_a_tab(&self, cluster: &Cluster<'_>, platform: &Platform) -> Option<()> {
        let token = platform.a_continue_url(cluster)?;
        let app = cluster.any_instance().app;
        let session = app.services.shop.by_checkout_page(token.clone()).await.ok()??;
        // A person who comes back to a link finds the edits that their browser saved.
        let last = self.saved.borrow().get(&token).filter(|_| cluster.below(3) > 0).cloned();
        let is_back = last.is_some();
        let (last, email) = last
            .unwrap_or_else(|| (SavedDraft::of(&session), format!("person{}@buyer.test", cluster.below(2))));
        let mut edited = last.clone();
        if !is_back {
            edited.set_detail(Detail::Email, Some(Text(email.clone())));
        }
        if cluster.below(2) == 0 {
            edited.lines[0].quantity.chosen = cluster.below(4) as u32;
        }
        let shown = app.services.shop.review(session, &last, &edited).await.ok()?;
        let is_bought = shown.session.order.is_some();
        assert!(is_bought || shown.draft.email() == Some(email.as_str()), "a saved edit was lost");
        let goods = |draft: &SavedDraft| {
            // A line of no units is one that the person has removed, so it is no change when the agent drops it too.
            let wanted = draft.lines.iter().filter(|line| line.quantity.chosen > 0);
            Vec::from_iter(wanted.map(|line| (line.item.chosen.0.clone(), line.quantity.chosen)))
        };
        let is_told = shown.saved.changes != last.changes;
        let (before, after) = (goods(&edited), goods(&shown.saved));
        assert!(is_told || before == after, "{before:?} became {after:?}, and the person was not told");
        if is_back {
            cluster.note(if is_told { "came back to a change" } else { "came back" }, "");
        }
        // A bought checkout's page has no form, and makes the browser forget its draft.
        if is_bought {
            self.saved.borrow_mut().remove(&token);
        } else {
            self.saved.borrow_mut().insert(token.clone(), (shown.saved.clone(), email.clone()));
        }
        pause(&cluster.world).await;
        let instance = cluster.any_instance();
        let services = &instance.app.services;
        let shop = &instance.app.services.shop;
        let review =
            shop.review(shop.by_checkout_page(token).await.ok()??, &shown.saved, &shown.saved).await.ok()?;
        let opened = shop.start_hosted_payment(review, None, &**services, &mut call(cluster)).await.ok();
        let HostedPayment { page: Some(page), state: HostedPaymentState::Waiting, token, .. } =
            opened.filter(|_| !instance.life.is_dead())?
        else {
            return None;
        };
        let page = page.id.parse().unwrap();
        let total = shown.priced.total();
        cluster.note("tab", format!("page {page} at {total}"));
        self.tabs.borrow_mut().push(Tab {
            token: token.reveal().into(),
            lines: shown.priced.lines,
            page,
            email,
            total,
        });
        self.one_page_is_open(&cluster.world.lock(), page);
        Some(())
    }

    fn one_page_is_open(&self, world: &World, newest: usize) {
        let is_payable = |(number, page): &(usize, &RailPage)| {
            (page.quote == world.pages[newest].quote && !page.is_forgettable)
                && matches!(world.page_status(*number), PageStatus::Open | PageStatus::Authorized)
                && self.tabs.borrow().iter().any(|tab| tab.page == *number)
        };
        assert!(
            world.pages.iter().enumerate().filter(is_payable).count() <= 1,
            "a checkout has two open pages"
        );
    }

    async fn pay(&self, cluster: &Cluster<'_>, tab: usize) -> Option<()> {
        let (page, token) = self.tabs.borrow().get(tab).map(|tab| (tab.page, tab.token.clone()))?;
        pause(&cluster.world).await;
        if cluster.world.lock().page_status(page) == PageStatus::Open && cluster.below(6) > 0 {
            cluster.world.lock().move_page(page, PageStatus::Authorized, "authorized");
        }
        pause(&cluster.world).await;
        let instance = Some(cluster.any_instance()).filter(|_| cluster.below(4) > 0)?;
        let rollbacks = cluster.rollbacks.get();
        let services = &instance.app.services;
        let hosted_payment = services.shop.by_payment_page(&token).await.ok()??;
        let (outcome, is_paid) = match services
            .shop
            .follow(hosted_payment, crate::rail::Priority::Visitor, &**services, &call(cluster))
            .await
            .ok()?
        {
            Progress::Paid => ("Paid".into(), true),
            Progress::CalledOff(why, _) => (format!("{why:?}"), false),
            Progress::Unpaid | Progress::Confirming => return None,
        };
        cluster.note(&outcome, format!("page {page}"));
        // A rollback can lose a sale, so ignore "not paid" after one. Correcting that is left to `reconcile`.
        (is_paid || rollbacks == 0).then(|| self.told.borrow_mut().push((page, is_paid)))
    }

    pub fn check(&self, orders: &[Order], entries: &[Entry], world: &World) {
        for (number, page) in world.pages.iter().enumerate() {
            assert!(page.state != PageStatus::Authorized, "page {number} is left authorized");
        }
        for (page, is_paid) in self.told.borrow().iter() {
            let kept = world.pages[*page].state == PageStatus::Captured;
            let is_returned = || world.refunded(&payment_of(*page)) == world.pages[*page].amount.minor();
            assert!(
                kept == *is_paid || (kept && is_returned()),
                "the payer of page {page} was told otherwise"
            );
        }
        for Order { sale, session, .. } in orders {
            let tabs = self.tabs.borrow();
            let payment = &sale.proof.payment;
            let tab = tabs.iter().find(|tab| payment_of(tab.page) == *payment);
            let email = session.as_ref().and_then(|session| session.cart.email());
            assert_eq!(email, tab.map(|tab| tab.email.as_str()), "a draft has reached another's order");
            assert_eq!(world.confirmations.contains(&sale.order_id()), tab.is_some());
            let entry = entries.iter().find(|entry| entry.hash == sale.proof.completion_entry).unwrap();
            let says_person =
                entry.fact("mandate_format") == Some("person") && entry.facts.contains_key("no_mandate");
            assert_eq!(says_person, tab.is_some(), "the ledger is wrong about who made {payment}");
            if let Some((tab, session)) = tab.zip(session.as_ref()) {
                assert!(
                    (tab.total, &tab.lines) == (sale.amount().minor(), &session.priced.lines),
                    "{payment} was not what was shown"
                );
            }
        }
    }
}

/// Delivers one of the payment processor's webhook events to a random instance, most often the latest event.
pub async fn deliver_an_event(cluster: &Cluster<'_>) {
    pause(&cluster.world).await;
    pause(&cluster.world).await;
    let count = cluster.world.lock().events.len();
    if count > 0 {
        let back = cluster.below(count) * cluster.below(2);
        let event = cluster.world.lock().events[count - 1 - back].clone();
        drop(cluster.any_instance().app.services.read_again(event, &call(cluster)).await);
    }
}
