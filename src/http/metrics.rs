//! Prometheus metrics. Label values are fixed strings or configured witness names, never a caller's input.

use std::borrow::Cow;

use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use crate::model::{Call, Code, Refusal};

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Labels {
    door: Cow<'static, str>,
    operation: Cow<'static, str>,
    reason: &'static str,
    step: String,
}

pub(crate) struct Metrics {
    pub check_seconds: Histogram,
    pub commit_seconds: Histogram,
    calls: Family<Labels, Counter>,
    shed: Family<[(&'static str, &'static str); 1], Counter>,
    store_up: Gauge,
    unresolved_payments: Gauge,
    undelivered_webhooks: Gauge,
    witness_behind: Family<[(&'static str, String); 1], Gauge>,
    registry: Registry,
}

fn listed<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("counterfoil");
        let seconds = || Histogram::new(exponential_buckets(0.000_25, 2.0, 16));
        let all = &mut registry;
        Self {
            check_seconds: listed(all, "check_seconds", "The ten checks of one checkout", seconds()),
            commit_seconds: listed(
                all,
                "commit_seconds",
                "One write transaction, with its wait for the lock",
                seconds(),
            ),
            calls: listed(
                all,
                "calls",
                "Calls by how they ended. The reason of a success is ok",
                Family::default(),
            ),
            shed: listed(all, "shed", "Requests turned away to limit load", Family::default()),
            store_up: listed(all, "store_up", "1 if the store works", Gauge::default()),
            unresolved_payments: listed(
                all,
                "unresolved_payments",
                "Payments whose outcome is unknown",
                Gauge::default(),
            ),
            undelivered_webhooks: listed(
                all,
                "undelivered_webhooks",
                "Webhooks in the outbox",
                Gauge::default(),
            ),
            witness_behind: listed(
                all,
                "witness_behind_entries",
                "Ledger entries that a witness has not cosigned",
                Family::default(),
            ),
            registry,
        }
    }

    /// Logs a finished API call, and counts it by protocol, operation and outcome.
    pub fn ended(&self, call: &Call, refusal: Option<&Refusal>) {
        let door = call.facts.protocol.clone();
        let operation = call.facts.operation.clone();
        let (reason, step) = refusal.map_or(("ok", None), |refusal| (refusal.code.name(), refusal.step));
        let quote_id = call.facts.quote_id.as_ref().map(|id| id.as_str());
        tracing::info!(door = &*door, operation = &*operation, reason, step, quote_id, "answered");
        let step = step.map(|step| step.to_string()).unwrap_or_default();
        self.calls.get_or_create(&Labels { door, operation, reason, step }).inc();
    }

    pub fn witness_is_behind(&self, name: String, entries: u64) {
        self.witness_behind
            .get_or_create(&[("witness", name.escape_debug().to_string())])
            .set(entries.cast_signed());
    }

    pub fn shed(&self, code: Code) {
        self.shed.get_or_create(&[("reason", code.name())]).inc();
    }

    /// Renders all metrics as OpenMetrics text. `backlog` is `(payments with an unknown outcome, undelivered
    /// webhooks)`, or `None` if the database is down.
    pub fn text(&self, backlog: Option<(u64, u64)>) -> Result<String, Refusal> {
        self.store_up.set(backlog.is_some().into());
        if let Some((payments, webhooks)) = backlog {
            self.unresolved_payments.set(payments.cast_signed());
            self.undelivered_webhooks.set(webhooks.cast_signed());
        }
        let mut text = String::new();
        let written = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        written.map(|()| text).map_err(|_| Code::InternalError.because("The metrics could not be written."))
    }
}
