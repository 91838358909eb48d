//! Prometheus metrics. Every label is one of our own fixed words.

use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use super::{Code, Refusal, Seller, Trail};

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Call {
    door: String,
    operation: String,
    reason: &'static str,
    step: String,
}

pub(super) struct Metrics {
    pub check_seconds: Histogram,
    pub commit_seconds: Histogram,
    calls: Family<Call, Counter>,
    shed: Family<[(&'static str, &'static str); 1], Counter>,
    store_up: Gauge,
    unresolved_payments: Gauge,
    undelivered_webhooks: Gauge,
    registry: Registry,
}

fn listed<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let (mut registry, seconds) =
            (Registry::with_prefix("counterfoil"), || Histogram::new(exponential_buckets(0.000_25, 2.0, 16)));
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
            registry,
        }
    }

    /// Counts and logs the end of a call.
    pub fn ended(&self, trail: &Trail, refusal: Option<&Refusal>) {
        let [door, operation] = ["door", "operation"].map(|name| trail.fact(name).unwrap_or_default());
        let (reason, step) = refusal.map_or(("ok", None), |refusal| (refusal.code.rule().name, refusal.step));
        tracing::info!(door, operation, reason, step, quote_id = trail.fact("quote_id"), "answered");
        let step = step.map(|step| step.to_string()).unwrap_or_default();
        self.calls
            .get_or_create(&Call { door: door.into(), operation: operation.into(), reason, step })
            .inc();
    }

    pub fn shed(&self, code: Code) {
        self.shed.get_or_create(&[("reason", code.rule().name)]).inc();
    }
}

impl Seller {
    /// OpenMetrics text. It is served when the store is down too, since that is when it is wanted most.
    pub async fn metrics_text(self: &std::sync::Arc<Self>) -> Result<String, Refusal> {
        let (metrics, health) = (&self.metrics, self.health().await);
        metrics.store_up.set(health.is_ok().into());
        if let Ok(health) = health {
            metrics.unresolved_payments.set(health["unresolved_payments"].as_i64().unwrap_or_default());
            metrics.undelivered_webhooks.set(health["undelivered_webhooks"].as_i64().unwrap_or_default());
        }
        let mut text = String::new();
        let written = prometheus_client::encoding::text::encode(&mut text, &metrics.registry);
        written.map(|()| text).map_err(|_| Code::InternalError.because("The metrics could not be written."))
    }
}
