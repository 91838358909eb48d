//! Describes what a pair of AP2 mandates authorized, in sentences for someone who does not know AP2.

use super::chain::Chain;
use super::constraint::Constraint;
use super::mandate::{ClosedCheckout, ClosedPayment, Party};
use super::usage::Frequency;
use crate::text::{as_written, moment};

pub(super) fn pair(
    checkout: &Chain<ClosedCheckout>,
    payment: &Chain<ClosedPayment>,
    [checkout_issuer, payment_issuer]: [&str; 2],
) -> Vec<String> {
    let closed = &payment.closed;
    let mut sentences = checkout.describe(checkout_issuer, "what to buy");
    sentences.extend(payment.describe(payment_issuer, "how to pay"));
    if let (Some(buyer), Some(payer)) = (&checkout.holder, &payment.holder)
        && buyer.key != payer.key
    {
        sentences
            .push("Two different wallet keys signed, and nothing shows that one person holds both.".into());
    }
    // An instrument's id can be a credential, so only its type is shown.
    sentences.push(format!(
        "The signed payment is {} to {}, with an instrument of the type {}.",
        closed.payment_amount,
        as_written(&closed.payee.id),
        as_written(&closed.payment_instrument.kind)
    ));
    sentences
}

impl<C> Chain<C> {
    fn describe(&self, issuer: &str, about: &str) -> Vec<String> {
        let when = self.issued_at().map(|at| format!(" at {}", moment(at))).unwrap_or_default();
        let until = self.expires_at().map(|at| format!(", good until {}", moment(at))).unwrap_or_default();
        let mut sentences = Vec::from_iter(self.holder.as_ref().map(|holder| {
            format!(
                "{issuer} issued a credential of the type {} to the person's wallet.",
                as_written(&holder.vct)
            )
        }));
        let (signer, itself) =
            if self.holder.is_some() { ("The person's wallet", "") } else { (issuer, " itself") };
        sentences.push(match self.open.is_empty() {
            true => format!("{signer}{itself} approved {about} for this very checkout{when}{until}."),
            false => format!("{signer} signed a mandate on {about}{when}{until}."),
        });
        for mandate in &self.open {
            let fixed = mandate.presets.iter().map(|(name, _)| format!("its {name} fixed in advance"));
            let limits: Vec<_> = mandate.constraints.iter().map(Constraint::in_words).chain(fixed).collect();
            let agent = mandate.key.thumbprint();
            sentences.push(format!(
                "It was handed to the agent with the key {agent}, with these limits: {}.",
                limits.join("; ")
            ));
        }
        let did = if self.open.is_empty() { "presented" } else { "signed" };
        sentences.extend(self.closing.agent.as_ref().map(|key| {
            match (key.thumbprint(), &self.closing.address) {
                (agent, Some(address)) => format!(
                    "The agent with the key {agent} {did} it for this very checkout at {}.",
                    moment(address.iat.0)
                ),
                (agent, None) => format!(
                    "It names the agent with the key {agent}. By the seller's word, that key signed the call."
                ),
            }
        }));
        sentences
    }
}

impl Constraint {
    pub(super) fn in_words(&self) -> String {
        let ids = |parties: &[Party]| {
            parties.iter().map(|party| as_written(&party.id)).collect::<Vec<_>>().join(" or ")
        };
        match self {
            Self::AllowedMerchants(allowed) => format!("only from {}", ids(allowed)),
            Self::AllowedPayees(allowed) => format!("paid only to {}", ids(allowed)),
            Self::LineItems(items) => items.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and "),
            Self::AmountRange { min, max } if min.minor() == 0 => format!("at most {max}"),
            Self::AmountRange { min, max } => format!("from {min} to {max}"),
            Self::AllowedInstruments(_) => "only with a means of payment that it lists".into(),
            Self::AllowedPisps(_) => "only through a payment provider that it lists".into(),
            Self::ExecutionDate(window) => {
                let bound = |bound: &Option<String>| bound.as_deref().map_or("any time".into(), as_written);
                format!("paid from {} to {}", bound(&window.not_before), bound(&window.not_after))
            }
            Self::Budget(max) => format!("at most {max} over all its purchases"),
            Self::Recurrence(recurrence) => {
                let times =
                    recurrence.max_occurrences.map(|max| format!(", up to {max} times")).unwrap_or_default();
                match recurrence.frequency {
                    Frequency::OnDemand => format!("reusable on demand{times}"),
                    regular => format!("reusable {}{times}", format!("{regular:?}").to_lowercase()),
                }
            }
            Self::Intent(_) => "only within the person's intent".into(),
            Self::Reference(_) => "only together with the mandate on what to buy".into(),
            Self::Unknown(_) | Self::Withheld => "a limit that cannot be evaluated".into(),
        }
    }
}
