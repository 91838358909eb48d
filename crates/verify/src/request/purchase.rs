//! What a seller knows about a mandate's earlier use and revocation, and the verdict on a mandate that passed.

use std::collections::BTreeMap;

use super::verdict::{Derived, Details, Purchase, Verdict};
use crate::ap2::{Checkout, ErrorKind, StatusReference, Usage};
use crate::id::MandateId;
use crate::jose::Digest;
use crate::mandate::{Authorized, Mandate};

/// What the caller has looked up. The verifier keeps no state, so it knows nothing else.
#[derive(Clone, Copy, Default)]
pub(super) struct Records<'a> {
    /// The usage of every mandate that `by_mandate` does not list. `None` if it is not known.
    pub usage: Option<Usage>,
    pub by_mandate: Option<&'a BTreeMap<String, Usage>>,
    /// The status list entries that show a mandate as valid. `None` if no list was read.
    pub unrevoked: Option<&'a [StatusReference]>,
}

impl Records<'_> {
    pub fn usage(&self, id: &MandateId) -> Option<Usage> {
        self.by_mandate.and_then(|known| known.get(id.as_str()).copied()).or(self.usage)
    }

    /// Accepts a mandate that passed every stage, unless it has a status that is missing from `unrevoked`.
    pub fn verdict(
        &self,
        subject: &str,
        authorized: &Authorized<impl Mandate>,
        checkout: &Checkout,
        derived: Option<Derived>,
    ) -> Verdict {
        let (amount, mandates, statuses) =
            (authorized.amount(), authorized.mandates(), authorized.statuses());
        if self.unrevoked.is_some_and(|valid| statuses.iter().any(|status| !valid.contains(status))) {
            let why =
                "the issuer can revoke this, and its entry in the status list is not among the `unrevoked`";
            return ErrorKind::UntrustedIssuer.because(why).into();
        }
        // A mandate that buys many times would otherwise pay for one checkout again.
        let checkout_key = format!("checkout/{}", Digest::of(checkout.id()));
        if self
            .by_mandate
            .and_then(|known| known.get(&checkout_key))
            .is_some_and(|usage| usage.total_uses > 0)
        {
            return ErrorKind::Spent.because("this checkout has been paid for already").into();
        }
        let mut message = format!("{subject} {amount}");
        if let Some(date) = authorized.scheduled_for() {
            message += &format!(" on {date} and no sooner, so a seller that charges at once refuses them");
        }
        if self.unrevoked.is_none() && !statuses.is_empty() {
            message += ", if the credential is not revoked; its status list was not read";
        }
        if mandates.iter().any(|id| self.usage(id).is_none()) {
            message += "; earlier use was not checked";
        }
        let after =
            |id: &MandateId| self.usage(id).unwrap_or_default().after(amount, authorized.checked_at());
        let spends = mandates.iter().map(|id| (id.as_str().to_owned(), after(id)));
        let paid = (checkout_key, Usage::default().after(amount, authorized.checked_at()));
        let purchase = Purchase {
            amount,
            instrument: authorized.instrument().cloned(),
            agent_key: authorized.agent_key(),
            execution_date: authorized.execution_date(),
            mandates: mandates.to_vec(),
            spends: spends.chain([paid]).collect(),
            statuses: statuses.to_vec(),
            derived,
        };
        Verdict::accept(message, Details::Purchase(purchase.into()))
    }
}
