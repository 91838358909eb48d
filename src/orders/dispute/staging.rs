//! Uploading a purchase's evidence to its dispute at the payment processor, as a draft that a person reviews and
//! submits.

use crate::model::{Call, Code, Event, Order, Refusal, Sale, Shipment};
use crate::orders::action_key::ActionKey;
use crate::orders::service::Orders;
use crate::rail::DisputeEvidence;
use crate::store::{self, Command, Db, Tx};

/// Uploads an order's evidence to its open dispute as a draft, and records that in the ledger. Returns `false` if the
/// idempotency key `key` was already used.
pub(in crate::orders) async fn stage(
    orders: &Orders,
    order: &Order,
    key: ActionKey,
    call: &Call,
) -> Result<bool, Refusal> {
    // A repeat must not reach the payment processor: a person may have edited the draft since, or the dispute may have
    // ended.
    let mut seen = order.clone();
    if !orders.store.read(move |db| note(db, &mut seen, key)).await?? {
        return Ok(false);
    }
    let dispute = send(orders, order).await?;
    orders.store.run(RecordStaging { sale: order.sale.clone(), dispute, key, call: call.clone() }).await?
}

/// Returns the name of the database counter which records that the action with this idempotency key was done on a
/// flight purchase. Shop orders store their keys themselves, but a flight has no such order record.
fn flight_counter(sale: &Sale, key: ActionKey) -> String {
    format!("action {} on {}", key.id, sale.attempt.quote_id)
}

/// Returns whether the idempotency key `key` is new for this order. For an order of goods (as opposed to a flight), it
/// also adds the key to `order`, without saving it.
fn note(db: &mut Db, order: &mut Order, key: ActionKey) -> store::Result<Result<bool, Refusal>> {
    match order.session.as_mut().and_then(|session| session.order.as_mut()) {
        Some(placed) => Ok(key.add_to(placed)),
        None => Ok(Ok(db.counter(&flight_counter(&order.sale, key))? == 0)),
    }
}

struct RecordStaging {
    sale: Sale,
    dispute: String,
    key: ActionKey,
    call: Call,
}

impl Command for RecordStaging {
    type Output = Result<bool, Refusal>;

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let Self { sale, dispute, key, call } = self;
        let mut order = tx.order(sale.clone())?;
        if let not_new @ (Ok(false) | Err(_)) = note(tx, &mut order, *key)? {
            return Ok(not_new);
        }
        match &order.session {
            Some(session) => tx.save_session(session)?,
            None => tx.count(&flight_counter(sale, *key), 1)?,
        }
        tx.append(call, &Event::EvidenceStaged(&sale.attempt.quote_id, dispute)).map(|_| Ok(true))
    }
}

/// Uploads the order's evidence to its open dispute at the payment processor as a draft, and returns the dispute's id.
async fn send(orders: &Orders, order: &Order) -> Result<String, Refusal> {
    let refused = |why: String| Code::ActionRefused.because(format!("Nothing was staged: {why}."));
    let dispute = order.open_dispute().ok_or_else(|| refused("the order has no open dispute".into()))?;
    if !dispute.awaits_evidence() {
        return Err(refused("the evidence has been sent, and the bank is reviewing it".into()));
    }
    orders.refunds.check_rail(&order.sale).await?;
    let (_, account) = orders.dispute_file(order.sale.clone()).await?;

    let session = order.session.as_ref();
    let shipments = order.shipments();
    let to = session
        .filter(|session| session.priced.is_shipped())
        .and_then(|session| session.cart.destination.as_ref());
    let listed = |part: fn(&Shipment) -> &Option<String>| {
        shipments.iter().filter_map(|each| part(each).as_deref()).collect::<Vec<_>>().join(", ")
    };
    let lines = session
        .iter()
        .flat_map(|session| &session.priced.lines)
        .map(|line| format!("{} × {}", line.quantity, line.title));
    let evidence = DisputeEvidence {
        account: account.in_words(),
        products: lines.collect::<Vec<_>>().join("\n"),
        email: session.and_then(|session| session.cart.email()).unwrap_or_default().into(),
        address: to.iter().flat_map(|to| to.lines()).collect::<Vec<_>>().join("\n"),
        carriers: listed(|shipment| &shipment.tracking.carrier),
        tracking_numbers: listed(|shipment| &shipment.tracking.tracking_number),
        shipped_on: shipments
            .first()
            .map(|first| crate::util::clock::day(first.occurred_at).to_string())
            .unwrap_or_default(),
    };
    orders.refunds.rail.stage_evidence(dispute.id.as_str(), &evidence).await.map_err(|why| {
        Code::RailUnavailable
            .because(format!("The evidence may not be staged: {why}."))
            .remedied("Repeat this later.")
    })?;
    Ok(dispute.id.to_string())
}
