//! Building the signed file of a purchase's evidence for a dispute.

use anyhow::Context as _;
use counterfoil_verify::dispute::{
    self, Contents, DisputeSummary, FORMAT, Proven, Receipts, SEAL_TYPE, Seal, Sealed, hash,
};
use counterfoil_verify::evidence::PurchaseEvidence;
use counterfoil_verify::jose::json::{self, Object};
use counterfoil_verify::ledger::{Entry, EntryType};
use serde::Deserialize as _;
use serde_json::Value;

use crate::keys::Identity;
use crate::model::{Code, Destination, Filter, Refusal, Sale, Session, Shipment};
use crate::orders::Orders;
use crate::store::{self, Db};

/// The page that a merchant prints for a bank.
#[derive(askama::Template)]
#[template(path = "dispute.html")]
pub(crate) struct DisputePage {
    pub account: DisputeSummary,
}

impl Orders {
    /// Returns a purchase's signed dispute file, and what it proves.
    pub async fn dispute_file(&self, sale: Sale) -> Result<(Value, DisputeSummary), Refusal> {
        let refused = |error: anyhow::Error| match error.downcast::<store::Error>() {
            Ok(error) => error.into(),
            Err(error) => Code::ActionRefused
                .because(format!("No dispute file can be made: {error:#}."))
                .remedied("The purchase's ledger entries and its receipt still prove the sale."),
        };
        let file = self.seal(sale).await.map_err(refused)?;
        let account = dispute::review(&file, None, None, self.clock.now())
            .context("the stored evidence does not verify");
        Ok((file, account.map_err(refused)?))
    }

    async fn seal(&self, sale: Sale) -> anyhow::Result<Value> {
        let identity = self.keyring.shared();
        let now = self.clock.now();
        let contents = self.store.read(move |db| gather(db, sale, &identity, now)).await?;
        let contents = contents.context("this purchase's evidence has been erased")?;
        let contents = serde_json::to_value(contents)?;
        let seal = Seal { iat: self.clock.now().as_second(), sha256: hash(&contents)? };
        let seal = self.keyring.instance().key.token(SEAL_TYPE, &seal)?;
        Ok(serde_json::to_value(Sealed { seal, contents: Object::deserialize(contents)? })?)
    }
}

fn gather(
    db: &mut Db,
    Sale { attempt, proof }: Sale,
    identity: &Identity,
    now: jiff::Timestamp,
) -> store::Result<Option<Contents<Shipment, Destination>>> {
    use EntryType::*;
    let session = db.session(&attempt.quote_id)?;
    let placed = session.as_ref().and_then(|session| session.order.as_ref());
    let undone: Vec<_> =
        placed.iter().flat_map(|order| &order.undone).map(|parcel| Shipment::id(parcel.number)).collect();
    let is_undone = |entry: &Entry| undone.iter().any(|id| entry.shipment_id() == Some(id));
    let Some(evidence) = db.evidence(&attempt)? else { return Ok(None) };
    let mut entries = Vec::new();
    // Refusals are left out, because anyone who knows a quote's id can cause more of them.
    for kind in [
        QuoteCreated,
        CheckoutAuthorized,
        PaymentIntentCreated,
        CheckoutCompleted,
        OrderShipped,
        OrderDelivered,
        RefundPending,
        PaymentRefunded,
        RefundFailed,
        RefundReversed,
        PaymentDisputed,
    ] {
        let filter = Filter {
            quote_id: Some(attempt.quote_id.to_string()),
            kind: Some(kind.as_str().into()),
            newest_first: true,
            // The attempt that paid is the last one that was authorized.
            limit: Some(if kind == CheckoutAuthorized { 1 } else { u64::MAX }),
            ..Filter::default()
        };
        for entry in db.entries(&filter)?.into_iter().filter(|entry| !is_undone(entry)) {
            entries.push(Proven {
                proof: db.signed_proof(entry.seq, &identity.checkpoints)?.unwrap_or_default(),
                witnessed: db.witnessed_proofs(entry.seq)?,
                entry,
            });
        }
    }
    entries.sort_by_key(|proven| proven.entry.seq);
    let (checkout_receipt, payment_receipt) =
        proof.ap2.map(|ap2| (ap2.checkout_receipt, ap2.payment_receipt)).unzip();
    let evidence: PurchaseEvidence = json::typed(&json::parse(evidence.as_bytes())?)?;
    let mut shipments = session.iter().flat_map(Session::shipments).cloned();
    let is_signed =
        dispute::has_destination(&evidence.quote_jws)? && placed.is_none_or(|order| !order.is_readdressed);
    let shipped = session.as_ref().filter(|session| session.priced.is_shipped() && !is_signed);
    Ok(Some(Contents {
        format: FORMAT.into(),
        bundle: identity.bundle_of(&db.key_history()?, now),
        signers: db.signers()?,
        evidence,
        receipts: Receipts { receipt_jws: proof.receipt_jws, checkout_receipt, payment_receipt },
        shipment: shipments.next(),
        more_shipments: shipments.collect(),
        destination: shipped.and_then(|session| session.cart.destination.clone()),
        entries,
    }))
}
