//! Steps shared by every API call that can write: running in its own task, applying rate and capacity limits, and
//! recording a refusal in the ledger.

use tracing::Instrument as _;

use crate::api::{RequestMeta, Services};
use crate::model::id::{RequestId, recorded_id};
use crate::model::{Call, Code, Refusal, RefusalReply};

const MAX_CALLS_IN_FLIGHT: usize = 512;

/// An API call in progress, with the client's address and its rate-limit state.
pub(in crate::api) struct Inbound {
    pub call: Call,
    pub client: std::net::IpAddr,
    /// Whether this call has already been counted against the rate limit for anonymous callers.
    is_admitted: bool,
}

impl Inbound {
    /// Records the caller's own `Request-Id` header, by which it can find this call in the ledger.
    pub fn note_request_id(&mut self, headers: &axum::http::HeaderMap) {
        let given = crate::http::client::field(headers, "request-id").filter(|id| !id.trim().is_empty());
        self.call.facts.caller_request_id = given.map(|id| recorded_id(&id).to_string());
    }
}

impl Services {
    pub(in crate::api) fn inbound(
        &self,
        meta: &RequestMeta,
        operation: &'static str,
        protocol: &'static str,
    ) -> Inbound {
        Inbound {
            call: Call::new(&self.clock, meta.request_id.clone(), operation, protocol),
            client: meta.client,
            is_admitted: false,
        }
    }

    /// Runs `answer` as its own task, so that a client disconnect cannot stop a purchase halfway.
    pub(in crate::api) fn detach<T: Send + 'static>(
        &self,
        request_id: RequestId,
        answer: impl Future<Output = Result<T, RefusalReply>> + Send + 'static,
    ) -> impl Future<Output = Result<T, RefusalReply>> {
        // A purchase's future is large. Boxing it at once keeps each caller and wrapper from copying it.
        let task = self.tasks.spawn(Box::pin(answer).in_current_span());
        async move { task.await.unwrap_or_else(|_| Err(Refusal::crashed().unrecorded(&request_id))) }
    }

    pub(in crate::api) fn check_capacity(&self) -> Result<(), Refusal> {
        if self.tasks.len() > MAX_CALLS_IN_FLIGHT {
            return Err(Code::Overloaded
                .because(format!("The seller is at its limit of {MAX_CALLS_IN_FLIGHT} calls in flight.")));
        }
        Ok(())
    }

    /// Counts an unauthenticated call against the anonymous rate limit, at most once. Fails if the limit is reached.
    pub(in crate::api) fn admit_anonymous(&self, inbound: &mut Inbound) -> Result<(), Refusal> {
        let is_due = inbound.call.facts.actor.is_none() && !std::mem::replace(&mut inbound.is_admitted, true);
        self.admission.spend_anonymous(inbound.client, is_due.into())
    }

    /// Records a refused call in the audit ledger, and returns the error reply. `checkout_chain` is the buyer's signed
    /// purchase authorization (AP2 checkout mandate), if the call had one; the reply's error receipt refers to it.
    pub(in crate::api) async fn refuse(
        &self,
        inbound: &mut Inbound,
        mut refusal: Refusal,
        checkout_chain: Option<&str>,
    ) -> RefusalReply {
        // Calls with an invalid bearer token are rate limited too, so that they cannot grow the ledger without bound.
        if refusal.code != Code::Overloaded
            && let Err(limited) = self.admit_anonymous(inbound)
        {
            refusal = limited;
        }
        let authorizer = self.authorizer.load_full();
        let refusal =
            authorizer.record(authorizer.prepare_refusal(&inbound.call, refusal, checkout_chain)).await;
        if !self.count_if_shed(refusal.code) {
            self.metrics.ended(&inbound.call, Some(&refusal));
        }
        refusal.answering(&inbound.call)
    }

    /// Records the refusal of a request that could not be parsed, and returns the reply for it.
    pub(in crate::api) async fn unreadable(
        &self,
        protocol: &'static str,
        operation: Option<&'static str>,
        meta: &RequestMeta,
        why: Refusal,
    ) -> RefusalReply {
        self.refuse(&mut self.inbound(meta, operation.unwrap_or("unknown"), protocol), why, None).await
    }

    pub(in crate::api) fn count_if_shed(&self, code: Code) -> bool {
        let is_shed = self.admission.count_if_shed(code);
        if is_shed {
            self.metrics.shed(code);
        }
        is_shed
    }
}
