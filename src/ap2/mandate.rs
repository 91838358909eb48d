//! What mandates say. Reading is strict: nothing is filled in and no type is coerced.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::constraint::Constraint;
use super::error::{Error, unsound};
use super::segment::{Place, Segment, Side};
use crate::id::MandateId;
use crate::jose::json::{self, Object};
use crate::jose::{Digest, PublicKey};
use crate::money::Money;

const MAX_CONSTRAINTS: usize = 64;

/// The fields of a closed mandate, which an open one can fix in advance.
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

/// A merchant or a payee. Only the id is compared.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Party {
    pub id: String,
    #[serde(rename = "name")]
    _name: String,
}

/// A means of payment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Instrument {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(flatten)]
    pub details: Object,
}

/// A payment initiation service provider.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(super) struct Pisp {
    pub legal_name: String,
    pub brand_name: String,
    pub domain_name: String,
}

/// A mandate that sets limits and hands the rest to a key.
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
        let jwk =
            content.get("cnf").and_then(|cnf| cnf.get("jwk")).ok_or_else(|| unsound("it has no cnf.jwk"))?;
        let key = PublicKey::from_jwk(jwk).map_err(|error| unsound(format!("cnf.jwk: {error}")))?;
        let has_expiry = content.get("exp").or(envelope.get("exp")).is_some_and(Value::is_i64);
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

    /// No mandate may leave everything to the agent, or for ever.
    pub fn check_bounded(&self) -> Result<(), Error> {
        // A withheld exp looks like a decoy, so one that is missing cannot mean "no end".
        if !self.has_expiry {
            return Err(unsound("an open mandate must disclose an exp"));
        }
        let required = match self.place.side {
            Side::Checkout => "checkout.line_items",
            Side::Payment => "payment.reference",
        };
        // An unresolved constraint refuses the pair later, with the code that lets an agent try again.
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

/// A mandate that names one transaction.
pub(crate) trait Closed: for<'a> Deserialize<'a> {
    const VCT: &str;

    fn read(content: &Object) -> Result<Self, Error> {
        expect_vct(content, Self::VCT)?;
        if content.contains_key("cnf") {
            return Err(unsound("a closed mandate may not have cnf"));
        }
        check_types(content)?;
        Ok(json::typed(content)?)
    }
}

#[derive(Debug, Deserialize)]
pub(crate) struct ClosedCheckout {
    pub(super) checkout_jwt: String,
    pub(super) checkout_hash: String,
}

impl Closed for ClosedCheckout {
    const VCT: &str = "mandate.checkout.1";
}

#[derive(Debug, Deserialize)]
pub(crate) struct ClosedPayment {
    pub(super) transaction_id: String,
    pub(super) payee: Party,
    pub(super) payment_amount: Money,
    pub(super) payment_instrument: Instrument,
    pub(super) pisp: Option<Pisp>,
    pub(super) execution_date: Option<String>,
    #[serde(rename = "risk_data")]
    _risk_data: Option<Object>,
}

impl Closed for ClosedPayment {
    const VCT: &str = "mandate.payment.1";
}

fn expect_vct(content: &Object, expected: &str) -> Result<(), Error> {
    match content.get("vct") {
        Some(vct) if vct == expected => Ok(()),
        _ => Err(unsound(format!("a mandate in this position must have the vct {expected}"))),
    }
}

/// serde would read an array as a struct, an object as an enum's name, and null as absent. AP2's schemas do not.
pub(super) fn check_types(object: &Object) -> Result<(), Error> {
    for (name, value) in object {
        let fits = match name.as_str() {
            "payee" | "payment_amount" | "payment_instrument" | "pisp" | "risk_data" => value.is_object(),
            "frequency" | "execution_date" | "not_before" | "not_after" => value.is_string(),
            "min" | "max_occurrences" => value.is_number(),
            "allowed" | "acceptable_items" => {
                value.as_array().is_some_and(|all| all.iter().all(Value::is_object))
            }
            "items" => value.as_array().is_some_and(|all| {
                all.iter().all(|item| item.as_object().is_some_and(|item| check_types(item).is_ok()))
            }),
            _ => true,
        };
        if !fits {
            return Err(unsound(format!("{name} has the wrong JSON type, or holds a value that has")));
        }
    }
    Ok(())
}
