//! What every call that can write goes through: its own task, the limits, and an entry if it is refused.

use tracing::Instrument as _;

use crate::api::{RequestMeta, Services};
use crate::model::id::RequestId;
use crate::model::{Call, Code, Refusal, RefusalReply};

const MAX_CALLS_IN_FLIGHT: usize = 512;

pub(in crate::api) struct Inbound {
    pub call: Call,
    pub client: std::net::IpAddr,
    /// Whether it has been taken from the allowance for anonymous calls.
    is_admitted: bool,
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

    /// Runs `answer` as a task, so that a caller who hangs up cannot stop a purchase halfway.
    pub(in crate::api) async fn detach<T: Send + 'static>(
        &self,
        request_id: RequestId,
        answer: impl Future<Output = Result<T, RefusalReply>> + Send + 'static,
    ) -> Result<T, RefusalReply> {
        self.tasks
            .spawn(answer.in_current_span())
            .await
            .unwrap_or_else(|_| Err(Refusal::crashed().unrecorded(&request_id)))
    }

    pub(in crate::api) fn check_capacity(&self) -> Result<(), Refusal> {
        if self.tasks.len() > MAX_CALLS_IN_FLIGHT {
            return Err(Code::Overloaded
                .because(format!("The seller is at its limit of {MAX_CALLS_IN_FLIGHT} calls in flight.")));
        }
        Ok(())
    }

    /// A call that has proved no identity counts once against the allowance for those.
    pub(in crate::api) fn admit_anonymous(&self, inbound: &mut Inbound) -> Result<(), Refusal> {
        let is_due = inbound.call.facts.actor.is_none() && !std::mem::replace(&mut inbound.is_admitted, true);
        self.admission.spend_anonymous(inbound.client, is_due.into())
    }

    /// Puts a refusal in the ledger. `checkout_chain` is the AP2 mandate that its error receipt would cite.
    pub(in crate::api) async fn refuse(
        &self,
        inbound: &mut Inbound,
        mut refusal: Refusal,
        checkout_chain: Option<&str>,
    ) -> RefusalReply {
        // A bearer that proved nothing must not be a way to grow the ledger without limit.
        if refusal.code != Code::Overloaded
            && let Err(limited) = self.admit_anonymous(inbound)
        {
            refusal = limited;
        }
        let refusal = self
            .authorizer
            .load_full()
            .record(self.authorizer.load_full().prepare_refusal(&inbound.call, refusal, checkout_chain))
            .await;
        if !self.count_if_shed(refusal.code) {
            self.metrics.ended(&inbound.call, Some(&refusal));
        }
        refusal.answering(&inbound.call)
    }

    /// Records a call that its door could not read.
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
