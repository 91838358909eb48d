//! One UCP call, from either transport, to its answer and its place in the ledger.

use std::sync::Arc;

use serde_json::{Value, json};
use tracing::Instrument as _;

use super::answers::{self, Answer, Earlier, StoredRefusal};
use super::message;
use super::session::Session;
use super::visit::{UcpCall, Visit};
use crate::id::{QuoteId, RequestId};
use crate::seller::{Code, Refusal, Refused, Seller, Trail};
use crate::seller::{call, settlement};
use crate::store::{self, State, Tx};
use crate::ucp::Capability;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum UcpOperation {
    Create,
    Get,
    Update,
    Complete,
    Cancel,
    GetOrder,
    Search,
    Lookup,
    GetProduct,
}

impl UcpOperation {
    pub const ALL: [Self; 9] = [
        Self::Create,
        Self::Get,
        Self::Update,
        Self::Complete,
        Self::Cancel,
        Self::GetOrder,
        Self::Search,
        Self::Lookup,
        Self::GetProduct,
    ];

    /// The name of its MCP tool.
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create_checkout",
            Self::Get => "get_checkout",
            Self::Update => "update_checkout",
            Self::Complete => "complete_checkout",
            Self::Cancel => "cancel_checkout",
            Self::GetOrder => "get_order",
            Self::Search => "search_catalog",
            Self::Lookup => "lookup_catalog",
            Self::GetProduct => "get_product",
        }
    }

    pub fn is_write(self) -> bool {
        matches!(self, Self::Create | Self::Update | Self::Complete | Self::Cancel)
    }

    pub fn capability(self) -> Capability {
        match self {
            Self::GetOrder => Capability::Order,
            Self::Search => Capability::Search,
            Self::Lookup | Self::GetProduct => Capability::Lookup,
            _ => Capability::Checkout,
        }
    }

    fn trail(self, request_id: RequestId, door: &str) -> Trail {
        Trail::new(request_id, &format!("ucp.{}", self.name()), door)
    }
}

/// A refusal, with the session to show beside it if there is one.
pub(super) struct Failure(pub Refusal, pub Option<Box<Session>>);

impl<E: Into<Refusal>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into(), None)
    }
}

impl Refusal {
    pub(super) fn beside(self, session: Session) -> Failure {
        Failure(self, Some(Box::new(session)))
    }
}

pub(super) fn no_such_session() -> Refusal {
    Code::NotFound.because("This shop has no such checkout for you.")
}

impl Seller {
    /// The error is a protocol error. A business failure is an `Ok` with `messages`, as UCP has it.
    pub async fn ucp(self: &Arc<Self>, call: UcpCall) -> Result<Value, Refused> {
        let (seller, request_id) = (self.clone(), call.arrival.request_id.clone());
        let work = async move {
            let mut trail = call.operation.trail(call.arrival.request_id.clone(), call.door);
            let visit = match seller.receive(&call, &mut trail).await {
                Ok(visit) => visit,
                Err(refusal) => {
                    return Err(seller.turn_down(call.operation, &mut trail, refusal, None).await);
                }
            };
            match seller.perform(&call, &visit, &mut trail).await {
                Ok(reply) if call.operation.is_write() => {
                    seller.metrics.ended(&trail, None);
                    Ok(reply)
                }
                Ok(reply) => Ok(reply),
                Err(failure) => seller.explain(&call, &visit, trail, failure).await,
            }
        };
        self.tasks.spawn(work.in_current_span()).await.unwrap_or_else(|_| Err(Refused::crashed(&request_id)))
    }

    /// For a call that its door could not read.
    pub async fn ucp_unreadable(
        self: &Arc<Self>,
        door: &str,
        operation: UcpOperation,
        request_id: RequestId,
        why: Refusal,
    ) -> Refused {
        self.turn_down(operation, &mut operation.trail(request_id, door), why, None).await
    }

    async fn turn_down(
        self: &Arc<Self>,
        operation: UcpOperation,
        trail: &mut Trail,
        refusal: Refusal,
        chain: Option<&str>,
    ) -> Refused {
        if operation.is_write() {
            self.refuse(trail, refusal, chain).await
        } else {
            self.count_if_shed(refusal.code);
            Refused::unrecorded(&refusal, &trail.request_id)
        }
    }

    async fn perform(
        self: &Arc<Self>,
        call: &UcpCall,
        visit: &Visit,
        trail: &mut Trail,
    ) -> Result<Value, Failure> {
        let needed = call.operation.capability();
        if !visit.agreement.has(needed) {
            let name = visit.agreement.release.name(needed);
            return Err(Code::CapabilitiesIncompatible
                .because(format!("The platform's profile does not list {name}."))
                .into());
        }
        let (id, caller) = (call.id.clone(), visit.identity.clone());
        match call.operation {
            UcpOperation::Create | UcpOperation::Update | UcpOperation::Cancel => {
                self.edit(call, visit, trail).await
            }
            UcpOperation::Complete => self.complete(call, visit, trail).await,
            UcpOperation::Search | UcpOperation::Lookup | UcpOperation::GetProduct => {
                Ok(self.browse(call, visit).await?)
            }
            UcpOperation::Get => {
                // Today's terms are shown and not saved, so a read never counts as having agreed to them.
                let seller = self.clone();
                let session = self
                    .store
                    .read(move |db| match Session::find(db, &id, caller.as_ref())? {
                        Some(session) => Ok(seller.repriced(db, &session)?.or(Some(session))),
                        None => Ok(None),
                    })
                    .await?;
                Ok(self.checkout_view(&session.ok_or_else(no_such_session)?, visit, None)?)
            }
            // An order's id is in the ledger, so it guards nothing.
            UcpOperation::GetOrder if caller.is_none() => {
                let why = "Only the authenticated platform that placed an order may read it.";
                Err(Code::AuthorizationMissing
                    .because(why)
                    .remedied("Send X-API-Key, or sign the request.")
                    .into())
            }
            UcpOperation::GetOrder => {
                let quote = QuoteId::of_purchase(&id);
                let session: Option<Session> =
                    self.store.read(move |db| quote.map_or(Ok(None), |quote| db.session(&quote))).await?;
                let ours = session.filter(|session| session.owner == caller);
                let order = ours.and_then(|session| self.order_view(&session, visit.agreement.release));
                Ok(order.ok_or_else(|| Code::NotFound.because("This shop has no such order for you."))?)
            }
        }
    }

    async fn explain(
        self: &Arc<Self>,
        call: &UcpCall,
        visit: &Visit,
        mut trail: Trail,
        Failure(mut refusal, session): Failure,
    ) -> Result<Value, Refused> {
        if let Some(session) = session.as_ref().filter(|_| trail.fact("quote_id").is_none()) {
            session.describe(&mut trail);
        }
        if refusal.code == Code::NotFound {
            refusal = refusal
                .remedied("Check the id. A checkout or an order is shown only to the platform that made it.");
        }
        let chain = call.input["ap2"]["checkout_mandate"].as_str();
        let is_remembered = visit.key.is_some()
            && !refusal.code.rule().retryable
            && message::is_business(refusal.code)
            && (session.is_some() || refusal.code == Code::ItemUnavailable);
        if !is_remembered {
            let refused = self.turn_down(call.operation, &mut trail, refusal, chain).await;
            return self.refusal_view(call.operation, visit, refused, session.as_deref(), &trail);
        }
        let (seller, chain, ours) =
            (self.clone(), call::outline(&refusal, chain), (visit.clone(), trail.clone()));
        let written = self
            .store
            .write(move |tx| seller.refuse_for_good(tx, &ours.0, &ours.1, Failure(refusal, session), chain));
        match written.await.unwrap_or_else(|error| Err(error.into())) {
            Ok((answer, session, refusal)) => {
                self.metrics.ended(&trail, refusal.as_ref());
                self.answer_view(call.operation, visit, answer, session.as_ref(), &trail)
            }
            Err(Failure(refusal, session)) => {
                let refused = self.turn_down(call.operation, &mut trail, refusal, None).await;
                self.refusal_view(call.operation, visit, refused, session.as_deref(), &trail)
            }
        }
    }

    /// One transaction has the entry, the key's answer and, with `price_changed`, the terms that are now shown.
    fn refuse_for_good(
        &self,
        tx: &mut Tx,
        visit: &Visit,
        trail: &Trail,
        Failure(mut refusal, session): Failure,
        chain: Option<crate::ap2::Outline>,
    ) -> store::Result<Result<(Answer, Option<Session>, Option<Refusal>), Failure>> {
        let quote = session.as_ref().map_or_else(QuoteId::fresh, |session| session.quote_id.clone());
        match Earlier::read(tx, visit.key.as_ref())? {
            Earlier::Conflict => return Ok(Err(super::editing::conflict().into())),
            Earlier::Answered(quote, answer) => {
                return Ok(Ok((answer, self.record_replay(tx, &quote, trail.clone())?, None)));
            }
            Earlier::Attempt(attempt) if attempt.state != State::Declined => {
                return Ok(Err(Failure(
                    Code::CheckoutInProgress.because("This purchase is being paid right now."),
                    session,
                )));
            }
            Earlier::Attempt(_) if refusal.code == Code::PaymentDeclined => {}
            Earlier::Attempt(attempt) => refusal = settlement::already_settled(&attempt),
            Earlier::None => {
                if let Err(full) = answers::make_room(tx, &quote)? {
                    return Ok(Err(full.into()));
                }
            }
        }
        let mut session = session.map(|session| *session);
        if refusal.code == Code::PriceChanged
            && let Some(stored) = tx.session::<Session>(&quote)?
        {
            let shown = self.repriced(tx, &stored)?.unwrap_or(stored);
            shown.save(tx)?;
            session = Some(shown);
        }
        if refusal.audit_hash.is_none() {
            refusal = self.record(tx, trail, refusal, chain)?;
        }
        let stored =
            StoredRefusal { refusal: refusal.body(&trail.request_id, Some(&trail.correlation_id)), session };
        visit.key.iter().try_for_each(|key| tx.remember(key, &quote, Some(&stored.within_bound())))?;
        Ok(Ok((Answer::Refusal(stored.into()), None, Some(refusal))))
    }

    /// `current` is shown where the answer has no checkout of its own.
    pub(super) fn answer_view(
        &self,
        operation: UcpOperation,
        visit: &Visit,
        answer: Answer,
        current: Option<&Session>,
        trail: &Trail,
    ) -> Result<Value, Refused> {
        match answer {
            Answer::Reply(reply) => Ok(reply),
            Answer::Refusal(stored) => self.refusal_view(
                operation,
                visit,
                stored.refused(),
                stored.session.as_ref().or(current),
                trail,
            ),
            Answer::Checkout => current
                .ok_or_else(no_such_session)
                .and_then(|session| self.checkout_view(session, visit, None))
                .map_err(|refusal| Refused::unrecorded(&refusal, &trail.request_id)),
        }
    }

    fn refusal_view(
        &self,
        operation: UcpOperation,
        visit: &Visit,
        refused: Refused,
        session: Option<&Session>,
        trail: &Trail,
    ) -> Result<Value, Refused> {
        let Some(message) = message::of_refusal(&refused, session.is_some()) else { return Err(refused) };
        let Some(session) = session else {
            let mut ucp = visit.agreement.header(operation.capability());
            ucp["status"] = json!("error");
            return Ok(json!({"ucp": ucp, "messages": [message]}));
        };
        self.checkout_view(session, visit, Some(message))
            .map_err(|refusal| Refused::unrecorded(&refusal, &trail.request_id))
    }

    /// Gives a key's answer again.
    pub(super) async fn replay(
        self: &Arc<Self>,
        operation: UcpOperation,
        visit: &Visit,
        trail: &Trail,
        (quote, answer): (QuoteId, Answer),
    ) -> Result<Value, Failure> {
        let (seller, ours) = (self.clone(), trail.clone());
        let current = self.store.write(move |tx| seller.record_replay(tx, &quote, ours)).await?;
        let view = self.answer_view(operation, visit, answer, current.as_ref(), trail);
        Ok(view.map_err(|refused| refused.code.because("The checkout cannot be shown any more."))?)
    }
}
