//! Open mandates: the limits that a person sets, and the key that may spend within them.

use serde_json::Value;

use super::constraint::Constraint;
use super::error::{Error, ErrorKind, unsound};
use super::mandate::{confirmed_key, expect_vct};
use super::segment::{Place, Segment, Side};
use crate::id::MandateId;
use crate::jose::{Digest, PublicKey};

const MAX_CONSTRAINTS: usize = 64;

/// The fields of the final purchase approval (closed mandate) that an earlier delegation (open mandate) can fix in
/// advance.
const PRESETTABLE: [&str; 9] = [
    "checkout_jwt",
    "checkout_hash",
    "transaction_id",
    "payee",
    "payment_amount",
    "payment_instrument",
    "pisp",
    "execution_date",
    "risk_data",
];

/// An AP2 open mandate, which sets limits and delegates the purchase to the holder of `key`.
pub(super) struct Open {
    pub place: Place,
    pub id: MandateId,
    /// The hash of this mandate's JWT and disclosures, as presented. The next JWT in the chain cites it in `sd_hash`,
    /// and a payment mandate cites it in `payment.reference`.
    pub hash: Digest,
    pub key: PublicKey,
    pub constraints: Vec<Constraint>,
    pub presets: Vec<(&'static str, Value)>,
    has_expiry: bool,
}

impl Open {
    pub fn read(segment: Segment, id: MandateId, hash: Digest) -> Result<Self, Error> {
        let Segment { place, envelope, mut content, hides_a_limit, .. } = segment;
        expect_vct(
            &content,
            match place.side {
                Side::Checkout => "mandate.checkout.open.1",
                Side::Payment => "mandate.payment.open.1",
            },
        )?;
        let key = confirmed_key(&content)?;
        let has_expiry = content.get("exp").or(envelope.get("exp")).is_some_and(Value::is_number);
        let Some(Value::Array(listed)) = content.get("constraints") else {
            return Err(unsound("it has no constraints array"));
        };
        if listed.len() > MAX_CONSTRAINTS {
            return Err(ErrorKind::Unsound.stating(format!(
                "it has {} constraints, and the limit is {MAX_CONSTRAINTS}",
                listed.len()
            )));
        }
        let mut constraints =
            listed.iter().map(|value| Constraint::read(place.side, value)).collect::<Result<Vec<_>, _>>()?;
        if hides_a_limit {
            constraints.push(Constraint::Withheld);
        }
        let presets =
            PRESETTABLE.into_iter().filter_map(|name| Some((name, content.remove(name)?))).collect();
        Ok(Self { place, id, hash, key, constraints, presets, has_expiry })
    }

    /// Checks that this delegation to an agent (open mandate) has the required limits: an expiry, plus
    /// `checkout.line_items` in a checkout chain or `payment.reference` in a payment chain.
    pub fn check_bounded(&self) -> Result<(), Error> {
        // A withheld `exp` looks like a decoy digest, so a missing one cannot be taken to mean "never expires".
        if !self.has_expiry {
            return Err(unsound("an open mandate must disclose an exp"));
        }
        let required = match self.place.side {
            Side::Checkout => "checkout.line_items",
            Side::Payment => "payment.reference",
        };
        // An unresolved constraint passes here. It fails later, with the error code that lets the agent retry.
        if !self
            .constraints
            .iter()
            .any(|constraint| constraint.name() == required || constraint.is_unresolved())
        {
            return Err(ErrorKind::Unsound
                .stating(format!("an open {} mandate needs a {required} constraint", self.place.side)));
        }
        Ok(())
    }
}
