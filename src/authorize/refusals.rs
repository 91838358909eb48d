//! Recording refusals in the ledger, with an AP2 error receipt where one is due.

use counterfoil_verify::ap2::ChainHashes;

use super::Authorizer;
use crate::keys::ReceiptSigner;
use crate::model::{Call, Event, Refusal};
use crate::store::{self, Command, Lookup, Tx, Wanted};

/// A store command that records a refusal in the ledger, and returns it with the entry's hash.
pub(crate) struct RecordRefusal {
    pub call: Call,
    pub refusal: Refusal,
    /// The hashes that identify the buyer's checkout mandate, and a signed receipt saying that it was refused. The
    /// buyer gets the receipt only if it is certain that no payment was made under that mandate.
    receipt: Option<(ChainHashes, String)>,
}

impl RecordRefusal {
    pub fn plain(call: &Call, refusal: Refusal) -> Self {
        Self { call: call.clone(), refusal, receipt: None }
    }
}

impl Command for RecordRefusal {
    type Output = Refusal;

    fn prefetch(&self, wanted: &mut Wanted) {
        if let Some((chain, _)) = &self.receipt {
            wanted.add(Lookup::ATTEMPTS_BY_CLOSING, chain.closing.as_str());
            self.call
                .facts
                .quote_id
                .iter()
                .for_each(|quote| wanted.add(Lookup::ATTEMPT_COUNT, quote.as_str()));
        }
    }

    fn run(&self, tx: &mut Tx) -> store::Result<Refusal> {
        let mut refusal = self.refusal.clone();
        let quote = self.call.facts.quote_id.as_ref();
        if !refusal.needs_entry() {
            return Ok(refusal);
        }
        // A signed error receipt must never follow a payment under the same mandate.
        if let Some((chain, receipt)) = &self.receipt
            && !tx.may_have_paid(&chain.root, &chain.closing, quote)?
        {
            refusal.details.checkout_receipt = Some(receipt.clone());
        }
        refusal.details.audit_hash = Some(tx.append(&self.call, &Event::Refused(&self.refusal))?);
        Ok(refusal)
    }
}

impl Authorizer {
    /// Records a refusal in the ledger if it needs an entry, and returns it. If the write fails, returns that error
    /// instead.
    pub async fn record(&self, record: RecordRefusal) -> Refusal {
        if !record.refusal.needs_entry() {
            return record.refusal;
        }
        self.store.run(record).await.unwrap_or_else(Refusal::from)
    }

    /// Builds the command that records a refused purchase. `checkout_chain` is the request's checkout mandate in the
    /// AP2 protocol, valid or not. For a final refusal of that mandate, this also signs an error receipt for the buyer.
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
