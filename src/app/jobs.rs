//! The background jobs that run while the seller serves.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::App;
use crate::model::{Alert, Call, Event, RailMode};
use crate::store::{self, Append, Purge};

const SECOND: Duration = Duration::from_secs(1);

impl App {
    /// Runs all background jobs for as long as the seller serves. They run concurrently, so no job waits for another.
    pub(super) async fn run_jobs(self: Arc<Self>) {
        let services = &self.services;
        let now = || self.services.clock.now();
        tokio::join!(
            every(SECOND / 2, "refresh the keys", || self.refresh_keys(now())),
            every(self.witness_seconds * SECOND, "ask the witnesses", || services.witnessing.submit()),
            every(SECOND, "read the restore mark", || self.store.refresh_restore_mark()),
            every(SECOND, "note the ledger's head", || self.high_water.save(&self.store)),
            every(SECOND, "recover payments", || services.payments.recover(now(), &services.tasks)),
            every(SECOND, "follow payment pages", || self.poll_hosted_payments()),
            every(SECOND, "check the store against the rail", async || {
                services.payments.check_memory().await;
                Ok::<_, std::convert::Infallible>(())
            }),
            every(60 * SECOND, "note that all payments are known", || services
                .payments
                .note_payments_known(now())),
            self.poll_adjustments(),
            self.record_simulated_chargebacks(),
            every(2 * SECOND, "count the ledger's new entries", || services.ledger.count_new_entries()),
            every(SECOND, "add new orders to the search index", || services.orders.make_searchable()),
            every(5 * SECOND, "reconcile with the rail", || services.payments.reconcile_daily(now())),
            every(10 * SECOND, "follow payments that have no order", || services
                .payments
                .follow_strays(now())),
            every(2 * SECOND, "retry refunds", || self.retry_refunds()),
            every(SECOND, "mail new alerts", || services.alerts.mail_news(now())),
            self.follow_backend(),
            every(SECOND / 2, "deliver the outbox", || self.outbox.tick(now())),
            every(SECOND / 2, "reload the catalog, so the old one is still served", || self.reload_catalog()),
            every(SECOND / 10, "store the catalog's new stock figures", || self.catalog.apply_new_figures()),
            every(60 * SECOND, "erase old evidence", || services.erasure.erase_by_age(now())),
            every(60 * SECOND, "purge what has expired", || self.purge()),
            every(60 * SECOND, "compress finished payments", || self.pack_cold_attempts(now())),
            every(60 * SECOND, "record shed requests", || self.record_shed()),
            every(SECOND, "forget idle clients", async || {
                services.admission.forget_idle_clients();
                Ok::<_, std::convert::Infallible>(())
            }),
        );
    }

    /// Checks whether people have paid on the hosted payment pages that are due for a poll. The work runs in a tracked
    /// task, so that stopping the job does not interrupt a capture.
    async fn poll_hosted_payments(&self) -> anyhow::Result<()> {
        let services = self.services.clone();
        let turn = async move { services.shop.poll_hosted_payments(services.clock.now(), &*services).await };
        Ok(self.services.tasks.spawn(turn).await??)
    }

    /// Retries the refunds that are due. The work runs in a tracked task, so that stopping the job does not interrupt a
    /// refund.
    async fn retry_refunds(&self) -> anyhow::Result<()> {
        let services = self.services.clone();
        let turn = async move { services.orders.retry_refunds(services.clock.now()).await };
        Ok(self.services.tasks.spawn(turn).await??)
    }

    async fn record_simulated_chargebacks(&self) {
        if self.services.site.rail == RailMode::Simulation {
            let payments = &self.services.payments;
            every(SECOND, "record simulated chargebacks", || payments.record_simulated_chargebacks()).await;
        }
    }

    async fn poll_adjustments(&self) {
        if self.poll_seconds > 0 {
            let pause = SignedDuration::from_secs(self.poll_seconds.into());
            let services = &self.services;
            every(SECOND / 2, "read the rail's refunds and disputes", || {
                services.payments.poll_adjustments(pause, services.clock.now())
            })
            .await;
        }
    }

    /// Runs `turn`, one poll of the merchant's own shop system. Raises the alert `id` if the poll fails, and clears it
    /// if the poll succeeds.
    async fn watch(
        &self,
        id: &str,
        task: &str,
        turn: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        let Err(error) = turn.await else { return Ok(self.store.clear_fault(id).await?) };
        let alert = Alert::poll_failing(id, self.services.clock.now(), task, &format!("{error:#}"));
        self.store.raise_fault(alert).await?;
        Err(error)
    }

    async fn follow_backend(&self) {
        let Some((remote, settings)) = &self.backend else { return };
        let poll = settings.poll_seconds.get() * SECOND;
        let refresh = settings.refresh_seconds.get() * SECOND;
        let services = &self.services;
        let copy = async || {
            tokio::time::sleep(if remote.health().is_stale {
                Duration::ZERO
            } else {
                refresh.saturating_sub(poll)
            })
            .await;
            self.watch("backend/products", "copy the products from your shop system", remote.refresh()).await
        };
        // Run in a tracked task, so that stopping the job does not interrupt a refund.
        let advance = async || {
            let ours = services.clone();
            anyhow::Ok(
                services
                    .tasks
                    .spawn(async move { ours.orders.advance_backend_orders(ours.clock.now()).await })
                    .await??,
            )
        };
        tokio::join!(
            every(poll.min(refresh), "copy the products, so the old ones are still served", copy),
            every(6 * poll, "take orders", || {
                self.watch("backend/selling", "take orders in your shop system", remote.check_can_sell())
            }),
            every(poll, "read the changes to orders", || {
                let read = async {
                    services.orders.read_backend_order_changes(services.clock.now()).await?;
                    services.shop.follow_hand_overs(None).await.map(drop)
                };
                self.watch("backend/orders", "read the changes to orders in your shop system", read)
            }),
            every(60 * SECOND, "compare the orders", || services
                .orders
                .compare_backend_orders_daily(services.clock.now())),
            every(SECOND / 4, "bring orders into step", advance),
        );
    }

    async fn reload_catalog(&self) -> anyhow::Result<()> {
        let now = self.services.clock.now();
        let was_stale = self.catalog.cache.is_stale();
        let outcome = super::backend::reload(&self.catalog, now).await;
        if outcome.is_err() || was_stale != self.catalog.cache.is_stale() {
            self.report_catalog(outcome.as_ref().err(), now).await?;
        }
        outcome
    }

    /// Raises the alert that the catalog is unreadable if there is an error, and otherwise clears it.
    pub(super) async fn report_catalog(
        &self,
        refusal: Option<&anyhow::Error>,
        now: Timestamp,
    ) -> store::Result<()> {
        match refusal {
            Some(error) => {
                self.store.raise_fault(Alert::catalog_unreadable(now, &format!("{error:#}"))).await
            }
            None => self.store.clear_fault(Alert::CATALOG).await,
        }
    }

    pub async fn purge(&self) -> store::Result<()> {
        while self.store.run(Purge).await? {}
        Ok(())
    }

    pub async fn pack_cold_attempts(&self, now: Timestamp) -> store::Result<()> {
        self.store.pack_cold_attempts(now).await
    }

    /// Writes one ledger entry that counts the requests rejected by rate limits or overload since the previous such
    /// entry.
    pub(super) async fn record_shed(&self) -> store::Result<()> {
        let counts @ [rate_limited, overloaded] = self.services.admission.take_shed();
        if rate_limited + overloaded == 0 {
            return Ok(());
        }
        tracing::warn!(rate_limited, overloaded, "requests were shed");
        let entry = Append(
            Call::internal(&self.services.clock, "shed", "upkeep"),
            Event::Shed { rate_limited, overloaded },
        );
        self.store.run(entry).await.inspect_err(|_| self.services.admission.count_shed(counts))
    }
}

async fn every<E: std::fmt::Display, F: Future<Output = Result<(), E>>>(
    pause: Duration,
    task: &str,
    run: impl Fn() -> F,
) {
    // An outage is logged when it starts or changes, and not at every try.
    let mut logged = None;
    loop {
        let failure = run().await.err().map(|error| format!("{error:#}"));
        if let Some(error) = failure.as_ref().filter(|_| failure != logged) {
            tracing::error!(error, "cannot {task}");
        }
        logged = failure;
        tokio::time::sleep(pause).await;
    }
}
