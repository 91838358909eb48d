//! Runs a UCP call from either REST or MCP: authenticates it, performs it, and records any refusal in the ledger.

use std::sync::Arc;

use counterfoil_verify::jose;
use serde::Serialize;

use super::checkout::CheckoutView;
use super::message::Message;
use super::offering::Header;
use super::operation::{UcpCall, UcpOperation};
use super::release::Capability;
use super::{OrderView, browse, habits, platform_auth, requests};
use crate::api::Services;
use crate::api::common::calls::Inbound;
use crate::api::common::input;
use crate::model::id::recorded_id;
use crate::model::{Call, Code, Refusal, RefusalReply, Session};
use crate::shop::{Reply, SessionRefusal};

/// Runs a UCP call, and returns the reply as JSON text. `Err` is a protocol error. A business failure, such as a
/// declined card, is an `Ok` reply with `messages`, as UCP specifies.
pub(crate) async fn answer(services: &Arc<Services>, call: UcpCall) -> Result<String, RefusalReply> {
    let ours = services.clone();
    let request_id = call.request.request_id.clone();
    let inbound = services.inbound(&call.request, call.operation.recorded_name(), call.protocol);
    services.detach(request_id, async move { respond(&ours, call, inbound).await }).await
}

async fn respond(
    services: &Services,
    mut call: UcpCall,
    mut inbound: Inbound,
) -> Result<String, RefusalReply> {
    let operation = call.operation;
    inbound.call.facts.claimed_exercise =
        call.input["exercise"].as_str().filter(|tag| input::is_exercise_tag(tag)).map(Into::into);
    inbound.note_request_id(&call.http.headers);
    if let Some(id) = call.input["correlation_id"].as_str().filter(|id| !id.trim().is_empty()) {
        inbound.call.correlate_as_told(recorded_id(id).into());
    }
    let platform = match platform_auth::receive(services, &call, &mut inbound).await {
        Ok(platform) => platform,
        Err(refusal) => return Err(turn_down(services, operation, &mut inbound, refusal, None).await),
    };
    // Normalize only after authentication, because the idempotency record must hash the request as it was sent.
    habits::tidy(&mut call.input);
    let anonymous_client = inbound.call.facts.actor.is_none().then_some(inbound.client);
    let is_cart = operation.capability() == Capability::Cart;
    let view = CheckoutView { services, platform: &platform, anonymous_client, is_cart };
    let reply = match perform(&call, &view, &mut inbound.call).await {
        Ok(reply) => reply,
        Err(SessionRefusal(mut refusal, session)) => {
            if refusal.code == Code::NotFound && refusal.details.remedy.is_none() {
                refusal = refusal.remedied(
                    "Check the id. A cart, a checkout or an order is shown only to the platform that made it.",
                );
            }
            let refused = turn_down(
                services,
                operation,
                &mut inbound,
                refusal,
                call.input["ap2"]["checkout_mandate"].as_str(),
            )
            .await;
            return explain(&view, operation, refused, session.as_deref());
        }
    };
    if operation.is_write() {
        // A stored refusal that is returned again counts as a replay in the metrics, not as another refusal.
        let refusal = match &reply {
            Reply::Refused(refused, _) if refused.request_id == inbound.call.request_id => {
                Some(&refused.refusal)
            }
            _ => None,
        };
        services.metrics.ended(&inbound.call, refusal);
    }
    match reply {
        Reply::Rendered(text) => Ok(text),
        Reply::Checkout(session) => {
            view.show(&session, None).map_err(|refusal| refusal.unrecorded(&inbound.call.request_id))
        }
        Reply::Refused(refused, session) => explain(&view, operation, *refused, session.as_deref()),
    }
}

async fn perform(
    call: &UcpCall,
    view: &CheckoutView<'_>,
    record: &mut Call,
) -> Result<Reply, SessionRefusal> {
    let Services { shop, handlers, site, .. } = view.services;
    let agreement = &view.platform.agreement;
    let shopper = &view.platform.shopper;
    let needed = call.operation.capability();
    if !agreement.has(needed) {
        let name = agreement.release.name(needed);
        return Err(Code::CapabilitiesIncompatible
            .stating(format!("The platform's profile does not list {name}."))
            .into());
    }
    requests::check_arguments(call)?;
    let id = call.id.as_str();
    let input = &call.input;
    if let Some(edit) = requests::edit(call)? {
        return shop.edit(&edit, shopper, view, record).await;
    }
    match call.operation {
        UcpOperation::Complete => {
            shop.complete(&requests::completion(id, input, handlers)?, shopper, view, record).await
        }
        UcpOperation::GetCart => Ok(Reply::Checkout(shop.cart(id, shopper).await?.into())),
        UcpOperation::Get => Ok(Reply::Checkout(shop.checkout(&call.id, shopper).await?.into())),
        UcpOperation::GetOrder => {
            let why = "Only the authenticated platform that placed an order may read it.";
            let anonymous =
                || Code::AuthorizationMissing.because(why).remedied("Send X-API-Key, or sign the request.");
            let session = shop.order(&call.id, shopper.identity.as_ref().ok_or_else(anonymous)?).await?;
            let session =
                session.as_ref().map(|session| session.for_its_agent(shopper.is_listed_owner_of(session)));
            let order = session
                .as_ref()
                .and_then(|session| OrderView::of(session, agreement.release, &site.seller.public_url));
            let order =
                order.ok_or_else(|| Code::NotFound.because("This shop has no such order for you."))?;
            Ok(Reply::Rendered(jose::json::to_json_text(&order)?))
        }
        _ => Ok(Reply::Rendered(browse::browse(view.services, call, agreement).await?)),
    }
}

/// Records the refusal of a UCP call in the ledger, and returns the reply for it. Refused reads are recorded too, so
/// that their `request_id` can be looked up, unless an anonymous caller is over the rate limit.
pub(super) async fn turn_down(
    services: &Services,
    operation: UcpOperation,
    inbound: &mut Inbound,
    refusal: Refusal,
    chain: Option<&str>,
) -> RefusalReply {
    if operation.is_write() || (refusal.needs_entry() && services.admit_anonymous(inbound).is_ok()) {
        return services.refuse(inbound, refusal, chain).await;
    }
    services.count_if_shed(refusal.code);
    refusal.unrecorded(&inbound.call.request_id)
}

/// The JSON reply for a business failure, such as an unknown id, when there is no checkout or cart to return with the
/// error message.
#[derive(Serialize)]
struct Failure<'a> {
    messages: [Message<'a>; 1],
    ucp: Header<'a>,
}

fn explain(
    view: &CheckoutView,
    operation: UcpOperation,
    refused: RefusalReply,
    session: Option<&Session>,
) -> Result<String, RefusalReply> {
    let text = match (Message::of_refusal(&refused, false), session) {
        (None, _) => return Err(refused.clone()),
        (Some(_), Some(session)) => view.show(session, Some(&refused)),
        (Some(message), None) => {
            let mut ucp = view.platform.agreement.header(operation.capability());
            ucp.status = Some("error");
            jose::json::to_json_text(&Failure { messages: [message], ucp }).map_err(Refusal::from)
        }
    };
    text.map_err(|refusal| refusal.unrecorded(&refused.request_id))
}
