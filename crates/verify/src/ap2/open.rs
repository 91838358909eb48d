//! Open mandates: the limits that a person sets, and the key that may spend within them.

use serde_json::Value;

use super::constraint::Constraint;
use super::error::{Error, unsound};
use super::mandate::{confirmed_key, expect_vct};
use super::segment::{Place, Segment, Side};
use crate::id::MandateId;
use crate::jose::{Digest, PublicKey};

const MAX_CONSTRAINTS: usize = 64;

/// The fields of a closed mandate that an open mandate can fix in advance.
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
    /// The hash of the segment as presented, which `sd_hash` and `payment.reference` cite.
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
            return Err(unsound(format!(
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

    /// Checks that the open mandate is limited: it must have an expiry, and the constraint that its chain requires.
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
            return Err(unsound(format!(
                "an open {} mandate needs a {required} constraint",
                self.place.side
            )));
        }
        Ok(())
    }
}
