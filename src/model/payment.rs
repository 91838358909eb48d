use serde::{Deserialize, Serialize};

use crate::id::{AttemptId, PaymentId};
use crate::money::Money;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum RailMode {
    Simulation,
    StripeTest,
    Stripe,
}

impl RailMode {
    pub fn is_live(self) -> bool {
        self == Self::Stripe
    }
}

/// The exact request, stored with the reservation so that every resend is the same.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Charge {
    pub key: AttemptId,
    pub mode: RailMode,
    pub amount: Money,
    /// In the rail's own form. It can hold a credential.
    pub request: String,
    pub api_version: Option<String>,
    /// The payment that a person has authorized, which is captured in place of a new charge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub captures: Option<PaymentId>,
}

/// A payment that has succeeded.
#[derive(Clone, Debug)]
pub(crate) struct Payment {
    pub id: PaymentId,
    pub status: String,
    pub network_id: String,
}

impl Charge {
    pub fn without_request(key: AttemptId, amount: Money, mode: RailMode) -> Self {
        Self { key, mode, amount, request: String::new(), api_version: None, captures: None }
    }

    /// A total of zero is paid without asking anyone.
    pub fn without_rail(&self) -> Option<Payment> {
        (self.amount.minor() == 0).then(|| {
            let id = format!("pi_free_{}", self.key.as_str().replace('-', ""));
            Payment { id: PaymentId(id.clone()), status: "not_required".into(), network_id: id }
        })
    }
}
