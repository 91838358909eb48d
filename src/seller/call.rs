//! One call, from any door, to its answer and its place in the ledger.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use tracing::Instrument as _;

use super::checks::{self, Bearer, CheckoutRequest};
use super::{Code, Refusal, Room, Seller, Trail, input, purchase, search};
use crate::ap2::Outline;
use crate::id::RequestId;
use crate::ledger::EntryType;
use crate::store::{self, Tx};

const MAX_BEARER_BYTES: usize = 8 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Search,
    Checkout,
}

impl Operation {
    pub const ALL: [Self; 2] = [Self::Search, Self::Checkout];

    pub fn name(self) -> &'static str {
        match self {
            Self::Search => "search_flights",
            Self::Checkout => "create_checkout",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|operation| operation.name() == name)
    }
}

/// What a door knows about a call before it reads the body.
#[derive(Clone)]
pub(crate) struct Arrival {
    pub request_id: RequestId,
    /// The whole `Authorization` header.
    pub authorization: Option<String>,
    pub room: Room,
}

/// A refusal as the caller sees it.
#[derive(Debug)]
pub(crate) struct Refused {
    pub code: Code,
    pub body: Value,
}

impl Refused {
    /// For an answer that has no ledger entry.
    pub fn unrecorded(refusal: &Refusal, request_id: &RequestId) -> Self {
        Self { code: refusal.code, body: refusal.body(request_id, None) }
    }

    pub(super) fn crashed(request_id: &RequestId) -> Self {
        Self::unrecorded(&Code::InternalError.because("The seller failed while answering."), request_id)
    }

    /// The message and the remedy, for a client that shows one line.
    pub fn in_words(&self) -> String {
        let error = &self.body["error"];
        [&error["message"], &error["remedy"]].map(|text| text.as_str().unwrap_or_default()).join(" ")
    }
}

impl Seller {
    /// Answers a call. It runs as its own task, so a caller that hangs up cannot stop a purchase halfway.
    pub async fn call(
        self: &Arc<Self>,
        door: &'static str,
        operation: Operation,
        arrival: Arrival,
        input: Value,
    ) -> Result<Value, Refused> {
        let (seller, request_id) = (self.clone(), arrival.request_id.clone());
        let work = async move {
            let (mut trail, _room) = (Trail::new(arrival.request_id, operation.name(), door), arrival.room);
            let bearer = Bearer { header: arrival.authorization.as_deref(), operation, input: &input };
            match seller.answer(&bearer, &mut trail).await {
                Ok(reply) => {
                    seller.metrics.ended(&trail, None);
                    Ok(reply)
                }
                Err(refusal) => {
                    // In a flood, hundreds of refusals wait for the writer at once.
                    let chain = input["mandate_ap2"]["checkout"].as_str().map(str::to_owned);
                    drop(input);
                    Err(seller.refuse(&mut trail, refusal, chain.as_deref()).await)
                }
            }
        };
        self.tasks.spawn(work.in_current_span()).await.unwrap_or_else(|_| Err(Refused::crashed(&request_id)))
    }

    /// Records a call that its door could not read.
    pub async fn unreadable(
        self: &Arc<Self>,
        door: &str,
        operation: Option<Operation>,
        request_id: RequestId,
        why: Refusal,
    ) -> Refused {
        self.refuse(
            &mut Trail::new(request_id, operation.map_or("unknown", Operation::name), door),
            why,
            None,
        )
        .await
    }

    async fn answer(self: &Arc<Self>, bearer: &Bearer<'_>, trail: &mut Trail) -> Result<Value, Refusal> {
        self.check_capacity()?;
        if bearer.header.is_none() {
            self.admit_anonymous(trail)?;
        }
        let (validator, breach) = match bearer.operation {
            Operation::Search => (&self.documents.search_input, Code::RequestInvalid),
            Operation::Checkout => (&self.documents.checkout_input, Code::CheckoutInvalid),
        };
        input::validate(bearer.input, validator, breach, trail)?;
        if bearer.header.is_some_and(|header| header.len() > "Bearer ".len() + MAX_BEARER_BYTES) {
            return Err(Code::RequestTooLarge
                .because(format!("The bearer is longer than the limit of {MAX_BEARER_BYTES} bytes.")));
        }
        match bearer.operation {
            Operation::Search => {
                let request = search::Request::read(bearer.input, self.clock.now())?;
                let caller = checks::identify(self, bearer, trail).await?;
                search::run(self, request, &caller, trail).await
            }
            Operation::Checkout => {
                let request = CheckoutRequest::deserialize(bearer.input)
                    .map_err(|_| breach.because("The input cannot be read."))?;
                let verdict = self.timed(checks::run(self, bearer, &request, trail)).await?;
                purchase::complete(self, verdict, trail).await
            }
        }
    }

    pub(super) async fn timed<T>(&self, checks: impl Future<Output = T>) -> T {
        let started = std::time::Instant::now();
        let verdict = checks.await;
        self.metrics.check_seconds.observe(started.elapsed().as_secs_f64());
        verdict
    }

    /// Puts a refusal in the ledger, and adds AP2's error receipt where one is due.
    pub(super) async fn refuse(
        self: &Arc<Self>,
        trail: &mut Trail,
        mut refusal: Refusal,
        checkout_chain: Option<&str>,
    ) -> Refused {
        // A bearer that proved nothing must not be a way to grow the ledger without limit.
        if refusal.code != Code::Overloaded
            && let Err(limited) = self.admit_anonymous(trail)
        {
            refusal = limited;
        }
        if refusal.audit_hash.is_none() && refusal.is_recorded() {
            let (seller, trail, chain) = (self.clone(), trail.clone(), outline(&refusal, checkout_chain));
            let written = self.store.write(move |tx| seller.record(tx, &trail, refusal, chain));
            refusal = written.await.unwrap_or_else(Refusal::from);
        }
        self.refused(trail, &refusal)
    }

    /// Counts a refusal that needs no more recording.
    pub(super) fn refused(&self, trail: &Trail, refusal: &Refusal) -> Refused {
        if !self.count_if_shed(refusal.code) {
            self.metrics.ended(trail, Some(refusal));
        }
        Refused { code: refusal.code, body: refusal.body(&trail.request_id, Some(&trail.correlation_id)) }
    }

    pub(super) fn record(
        &self,
        tx: &mut Tx,
        trail: &Trail,
        mut refusal: Refusal,
        chain: Option<Outline>,
    ) -> store::Result<Refusal> {
        let mut facts = trail.facts(
            json!({"reason": refusal.code.rule().name, "first_use": refusal.details.get("first_use")}),
        );
        facts.insert("step".into(), json!(refusal.step));
        // A signed "this failed" must never follow a payment under the same mandate.
        let unpaid = match chain {
            Some(chain) if !tx.may_have_paid(&chain.root, &chain.closing, trail.fact("quote_id"))? => {
                Some(chain.references)
            }
            _ => None,
        };
        refusal.audit_hash =
            Some(tx.append(&self.instance(), EntryType::RequestRefused, &trail.correlation_id, facts)?);
        let Some(references) = unpaid.filter(|_| !refusal.details.contains_key("original")) else {
            return Ok(refusal);
        };

        let authority = trail.fact("mandate_issuer").and_then(|issuer| self.trust.authority(issuer));
        let reference = authority.map_or(references.spec, |authority| authority.cite(references));
        let code = refusal.ap2_error.unwrap_or(if refusal.step < Some(7) {
            "invalid_credential"
        } else {
            "invalid_mandate"
        });
        let receipt = self.receipts(&self.instance()).checkout_error(reference, code, &refusal.message)?;
        Ok(refusal.with("checkout_receipt", receipt))
    }
}

impl Refusal {
    /// An unknown payment must say so even when that cannot be written down.
    pub(super) fn is_recorded(&self) -> bool {
        !matches!(
            self.code,
            Code::RateLimited | Code::Overloaded | Code::StoreUnavailable | Code::PaymentAmbiguous
        )
    }
}

/// The chain that a refusal's error receipt would cite.
pub(super) fn outline(refusal: &Refusal, checkout_chain: Option<&str>) -> Option<Outline> {
    let is_final = refusal.step.is_some_and(|step| step >= 5) && !refusal.code.rule().retryable;
    checkout_chain.filter(|_| is_final).map(Outline::of)
}
