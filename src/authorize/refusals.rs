//! Putting a refusal in the ledger, with AP2's error receipt where one is due.

use counterfoil_verify::ap2::ChainHashes;

use super::Authorizer;
use crate::keys::ReceiptSigner;
use crate::model::{Call, Event, Refusal};
use crate::store::{self, Command, Tx};

/// It gives the refusal back, with its entry's hash.
pub(crate) struct RecordRefusal {
    pub call: Call,
    pub refusal: Refusal,
    /// Signed in advance, and handed out only if that mandate has not paid.
    receipt: Option<(ChainHashes, String)>,
}

impl RecordRefusal {
    pub fn plain(call: &Call, refusal: Refusal) -> Self {
        Self { call: call.clone(), refusal, receipt: None }
    }
}

impl Command for RecordRefusal {
    type Output = Refusal;

    fn run(&self, tx: &mut Tx) -> store::Result<Refusal> {
        let mut refusal = self.refusal.clone();
        let quote = self.call.facts.quote_id.as_ref();
        if !refusal.needs_entry() {
            return Ok(refusal);
        }
        // A signed "this failed" must never follow a payment under the same mandate.
        if let Some((chain, receipt)) = &self.receipt
            && !tx.may_have_paid(&chain.root, &chain.closing, quote.map(|id| id.as_str()))?
        {
            refusal.details.checkout_receipt = Some(receipt.clone());
        }
        refusal.details.audit_hash = Some(tx.append(&self.call, &Event::Refused(&self.refusal))?);
        Ok(refusal)
    }
}

impl Authorizer {
    /// If the entry cannot be written, that failure is the refusal.
    pub async fn record(&self, record: RecordRefusal) -> Refusal {
        if !record.refusal.needs_entry() {
            return record.refusal;
        }
        self.store.run(record).await.unwrap_or_else(Refusal::from)
    }

    /// `checkout_chain` is the call's AP2 checkout mandate, however unsound.
    pub fn prepare_refusal(
        &self,
        call: &Call,
        refusal: Refusal,
        checkout_chain: Option<&str>,
    ) -> RecordRefusal {
        let is_due =
            refusal.step >= Some(5) && !refusal.code.is_retryable() && refusal.details.original.is_none();
        let chain = checkout_chain.filter(|_| is_due).and_then(ChainHashes::of);
        let receipt = chain
            .and_then(|chain| self.error_receipt(call, &refusal, &chain).map(|receipt| (chain, receipt)));
        RecordRefusal { call: call.clone(), refusal, receipt }
    }

    fn error_receipt(&self, call: &Call, refusal: &Refusal, chain: &ChainHashes) -> Option<String> {
        let conventions =
            call.facts.mandate_issuer.as_ref().and_then(|issuer| self.trust.conventions(issuer));
        let reference =
            conventions.map_or(chain.references.spec, |conventions| conventions.cite(chain.references));
        let instance = self.keyring.instance();
        let issuer = self.seller.public_url.as_str();
        let signer = ReceiptSigner { key: &instance.key, issuer, now: self.clock.now() };
        signer.checkout_error(reference, refusal.ap2_error(), &refusal.message).ok()
    }
}
