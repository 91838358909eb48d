//! The contents of AP2 closed mandates. Parsing is strict: no default is filled in and no type is coerced.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::error::{Error, ErrorKind, unsound};
use crate::jose::PublicKey;
use crate::jose::json::{self, Object};
use crate::money::Money;

/// A merchant or a payee. Only the id is compared.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Party {
    pub id: String,
    #[serde(rename = "name")]
    _name: String,
}

/// A means of payment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instrument {
    /// The instrument's id. It can be a credential, such as a payment token.
    pub id: String,
    /// The instrument's type, such as `card`.
    #[serde(rename = "type")]
    pub kind: String,
    /// The instrument's other members, such as `description`.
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

/// An AP2 closed mandate, which authorizes one specific transaction.
pub(crate) trait Closed: for<'a> Deserialize<'a> {
    const VCT: &str;

    fn read(content: &Object) -> Result<Self, Error> {
        expect_vct(content, Self::VCT)?;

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

pub(super) fn confirmed_key(claims: &Object) -> Result<PublicKey, Error> {
    let jwk = claims.get("cnf").and_then(|cnf| cnf.get("jwk")).ok_or_else(|| unsound("it has no cnf.jwk"))?;
    PublicKey::from_jwk(jwk).map_err(|error| unsound(format!("cnf.jwk: {error}")))
}

pub(super) fn expect_vct(content: &Object, expected: &str) -> Result<(), Error> {
    match content.get("vct") {
        Some(vct) if vct == expected => Ok(()),
        _ => {
            Err(ErrorKind::Unsound
                .stating(format!("a mandate in this position must have the vct {expected}")))
        }
    }
}

/// Checks the JSON types of a mandate's or a constraint's known members. serde alone would accept an array for a
/// struct, an object for an enum, and null for a missing member, which AP2's schemas forbid.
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
            return Err(ErrorKind::Unsound
                .stating(format!("{name} has the wrong JSON type, or holds a value that has")));
        }
    }
    Ok(())
}
