//! One purchase's evidence, in a file that can be checked with no network or database.

mod account;
mod review;

use std::sync::Arc;

use anyhow::Context as _;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) use account::Account;
pub(crate) use review::review;

use super::Seller;
use super::dossier::Dossier;
use super::purchase::Purchase;
use super::shop::{Session, Shipment};
use crate::id::DocumentHash;
use crate::identity::SignerDocument;
use crate::jose::json::{self, canonical};
use crate::ledger::{Entry, EntryType};
use crate::store::{self, Db, Filter};

pub(crate) const FORMAT: &str = "counterfoil.dispute.1";
const SEAL_TYPE: &str = "dispute+jwt";

/// The file, but for its `seal`: the seller's signature over all of this, without which a refund could be left out unseen.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    format: String,
    bundle: Value,
    signers: Vec<SignerDocument>,
    evidence: Dossier,
    receipts: Receipts,
    entries: Vec<Proven>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shipment: Option<Shipment>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Receipts {
    receipt_jws: String,
    checkout_receipt: Option<String>,
    payment_receipt: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Proven {
    entry: Entry,
    proof: String,
}

impl Seller {
    pub async fn dispute_file(self: &Arc<Self>, purchase: Purchase) -> anyhow::Result<Value> {
        let seller = self.clone();
        let contents = self.store.read(move |db| seller.gather(db, &purchase)).await?;
        let mut file = json!(
            contents.context("this purchase's evidence has been erased; only its ledger entries remain")?
        );
        let claims =
            json!({"iat": self.clock.now().as_second(), "sha256": DocumentHash::of(canonical(&file)?)});
        file["seal"] = json!(self.instance().key.token(SEAL_TYPE, &claims)?);
        Ok(file)
    }

    fn gather(&self, db: &mut Db, purchase: &Purchase) -> store::Result<Option<Contents>> {
        use EntryType::*;
        let Some(evidence) = db.evidence(&purchase.id)? else { return Ok(None) };
        let mut entries = Vec::new();
        // Refusals are left out: anyone who knows a quote's id can add to them.
        for kind in [
            QuoteCreated,
            CheckoutAuthorized,
            PaymentIntentCreated,
            CheckoutCompleted,
            OrderShipped,
            PaymentRefunded,
            RefundReversed,
            PaymentDisputed,
        ] {
            let filter = Filter {
                quote_id: Some(purchase.quote_id.to_string()),
                kind: Some(kind.as_str().into()),
                newest_first: true,
                // The attempt that paid is the last one that was authorized.
                limit: Some(if kind == CheckoutAuthorized { 1 } else { u64::MAX }),
                ..Filter::default()
            };
            for entry in db.entries(&filter)? {
                entries
                    .push(Proven { proof: self.inclusion_proof(db, entry.seq)?.unwrap_or_default(), entry });
            }
        }
        entries.sort_by_key(|proven| proven.entry.seq);
        let reply = purchase.outcome.as_ref().unwrap_or(&Value::Null);
        let mut receipts = json::members(reply["ap2"].clone());
        receipts.insert("receipt_jws".into(), reply["receipt_jws"].clone());
        Ok(Some(Contents {
            format: FORMAT.into(),
            bundle: self.identity.bundle(),
            signers: db.signers()?,
            evidence: json::typed(&json::parse(evidence.as_bytes())?)?,
            receipts: json::typed(&receipts)?,
            shipment: db.session::<Session>(&purchase.quote_id)?.and_then(|session| session.order?.shipment),
            entries,
        }))
    }
}
