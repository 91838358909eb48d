//! The constraints in an open mandate: the ten types of AP2 v0.2, and Counterfoil's own type that carries an intent.

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::{Number, Value};

use super::checkout::Checkout;
use super::disclosure::INTENT;
use super::error::{Error, ErrorKind, unreadable, unsound};
use super::line_items::{self, Requirement};
use super::mandate::{ClosedPayment, Instrument, Party, Pisp, check_types};
use super::segment::Side;
use super::usage::{Limit, Recurrence};
use crate::intent::Intent;
use crate::jose::json;
use crate::money::{Currency, Money};
use crate::text::{self, quoted};

pub(super) enum Constraint {
    AllowedMerchants(Vec<Party>),
    LineItems(Vec<Requirement>),
    AmountRange {
        min: Money,
        max: Money,
    },
    AllowedPayees(Vec<Party>),
    AllowedInstruments(Vec<Instrument>),
    AllowedPisps(Vec<Pisp>),
    ExecutionDate(Window),
    Budget(Money),
    Recurrence(Recurrence),
    Reference(String),
    Intent(Intent),
    /// A constraint whose type is missing, unknown or misplaced, such as a payment constraint in a checkout mandate.
    Unknown(String),
    /// A constraint, or part of one, that the agent hid: the mandate has its SD-JWT digest, but its value was not sent.
    Withheld,
}

#[derive(Deserialize)]
struct Allowed<T> {
    allowed: Vec<T>,
}

#[derive(Deserialize)]
struct Items {
    items: Vec<Requirement>,
}

#[derive(Deserialize)]
struct Range {
    currency: Currency,
    max: u64,
    min: Option<u64>,
}

#[derive(Deserialize)]
struct Budget {
    currency: Currency,
    max: Number,
}

#[derive(Deserialize)]
struct Reference {
    conditional_transaction_id: String,
}

/// The period in which a `payment.execution_date` constraint allows the payment.
#[derive(Deserialize)]
pub(super) struct Window {
    pub not_before: Option<String>,
    pub not_after: Option<String>,
}

/// The purchase that a mandate's constraints are evaluated against: the checkout, the payment and the current time.
pub(super) struct ConstraintContext<'a> {
    pub checkout: &'a Checkout,
    pub payment: &'a ClosedPayment,
    pub now: Timestamp,
}

impl Constraint {
    pub fn read(side: Side, value: &Value) -> Result<Self, Error> {
        let name = value["type"].as_str().unwrap_or_default();
        let constraint = Self::read_named(side, name, value).map_err(|error| error.within(name))?;
        if let Some(members) = value.as_object().filter(|_| !constraint.is_unresolved()) {
            check_types(members).map_err(|error| error.within(name))?;
        }
        Ok(constraint)
    }

    fn read_named(side: Side, name: &str, value: &Value) -> Result<Self, Error> {
        fn allowed<'a, T: Deserialize<'a>>(value: &'a Value) -> Result<Vec<T>, Error> {
            Ok(json::typed::<Allowed<T>, _>(value)?.allowed)
        }
        Ok(match (side, name) {
            (Side::Checkout, "checkout.allowed_merchants") => Self::AllowedMerchants(allowed(value)?),
            (Side::Checkout, "checkout.line_items") => Self::LineItems(json::typed::<Items, _>(value)?.items),
            (Side::Payment, "payment.allowed_payees") => Self::AllowedPayees(allowed(value)?),
            (Side::Payment, "payment.allowed_payment_instruments") => {
                Self::AllowedInstruments(allowed(value)?)
            }
            (Side::Payment, "payment.allowed_pisps") => Self::AllowedPisps(allowed(value)?),
            (Side::Payment, "payment.execution_date") => Self::ExecutionDate(json::typed(value)?),
            (Side::Payment, "payment.agent_recurrence") => Self::Recurrence(json::typed(value)?),
            (Side::Payment, "payment.reference") => {
                Self::Reference(json::typed::<Reference, _>(value)?.conditional_transaction_id)
            }
            (Side::Payment, "payment.amount_range") => {
                let Range { currency, max, min } = json::typed(value)?;
                let money = |minor| Money::new(minor, currency).map_err(unreadable);
                Self::AmountRange { min: money(min.unwrap_or(0))?, max: money(max)? }
            }
            (Side::Payment, "payment.budget") => {
                // A budget is in major units, unlike every other amount, because the official SDK reads it that way.
                let Budget { currency, max } = json::typed(value)?;
                let major: Decimal = max.to_string().parse().map_err(|_| unsound("max is out of range"))?;
                Self::Budget(Money::floor_of_major(major, currency).map_err(unreadable)?)
            }
            (_, INTENT) => {
                let intent = &value["intent"];
                let read =
                    if intent.get("intent_id").is_some() { Intent::from_kata } else { Intent::from_json };
                Self::Intent(read(intent).map_err(|error| unsound(format!("intent: {error}")))?)
            }
            _ => Self::Unknown(name.to_owned()),
        })
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::AllowedMerchants(_) => "checkout.allowed_merchants",
            Self::LineItems(_) => "checkout.line_items",
            Self::AmountRange { .. } => "payment.amount_range",
            Self::AllowedPayees(_) => "payment.allowed_payees",
            Self::AllowedInstruments(_) => "payment.allowed_payment_instruments",
            Self::AllowedPisps(_) => "payment.allowed_pisps",
            Self::ExecutionDate(_) => "payment.execution_date",
            Self::Budget(_) => "payment.budget",
            Self::Recurrence(_) => "payment.agent_recurrence",
            Self::Reference(_) => "payment.reference",
            Self::Intent(_) => INTENT,
            Self::Unknown(_) | Self::Withheld => "constraints",
        }
    }

    pub fn is_unresolved(&self) -> bool {
        matches!(self, Self::Unknown(_) | Self::Withheld)
    }

    /// Returns the budget or recurrence that this constraint sets, which must be checked against earlier purchases.
    pub fn limit(&self) -> Option<Limit> {
        match self {
            Self::Budget(max) => Some(Limit::Budget(*max)),
            Self::Recurrence(recurrence) => Some(Limit::Recurrence(*recurrence)),
            _ => None,
        }
    }

    /// Checks the constraint against this purchase, ignoring earlier ones. Returns `None` for constraints that are
    /// checked elsewhere: recurrence, `payment.reference` and the buyer's spending rules (intents).
    pub fn check(&self, purchase: &ConstraintContext) -> Option<Result<(), Error>> {
        let is_for_another_stage = matches!(self, Self::Recurrence(_) | Self::Reference(_) | Self::Intent(_));
        (!is_for_another_stage)
            .then(|| self.check_purchase(purchase).map_err(|error| error.of_constraint(self.name())))
    }

    fn check_purchase(&self, purchase: &ConstraintContext) -> Result<(), Error> {
        let ConstraintContext { checkout, payment, now } = *purchase;
        let amount = payment.payment_amount;
        let require = |holds: bool, otherwise: &dyn Fn() -> String| match holds {
            true => Ok(()),
            false => Err(ErrorKind::ConstraintViolated.because(otherwise())),
        };
        let listed = |parties: &[Party], id: &str| {
            let found = !id.is_empty() && parties.iter().any(|party| party.id == id);
            require(found, &|| {
                format!("{} is not among the {} disclosed as allowed", quoted(id), parties.len())
            })
        };
        let same_currency = |limit: Money| match limit.currency() == amount.currency() {
            true => Ok(()),
            false => Err(ErrorKind::ConstraintViolated
                .stating(format!("it is in {}, and the total is {amount}", limit.currency()))),
        };
        match self {
            Self::AllowedMerchants(allowed) => {
                listed(allowed, checkout.merchant_id.as_deref().unwrap_or_default())
            }
            Self::AllowedPayees(allowed) => listed(allowed, &payment.payee.id),
            Self::LineItems(items) if items.is_empty() => require(false, &|| "it lists no items".into()),
            Self::LineItems(items) => line_items::check(items, &checkout.cart)
                .map_err(|why| ErrorKind::ConstraintViolated.because(why)),
            Self::AmountRange { min, max } => {
                same_currency(*max)?;
                if !amount.is_within(*max) {
                    return Err(ErrorKind::AmountAboveCap
                        .stating(format!("the total is {amount}; the mandate allows {max}"))
                        .over(*max, None));
                }
                let below = || format!("the total is {amount}, below the minimum of {min}");
                min.is_within(amount)
                    .then_some(())
                    .ok_or_else(|| ErrorKind::ConstraintViolated.stating(below()))
            }
            // An instrument's id can be a credential, so no message repeats it.
            Self::AllowedInstruments(allowed) => {
                let found = allowed.iter().any(|entry| entry.admits(&payment.payment_instrument));
                require(found, &|| "the payment_instrument is not among those disclosed as allowed".into())
            }
            Self::AllowedPisps(allowed) => {
                let found = payment.pisp.as_ref().is_some_and(|pisp| allowed.contains(pisp));
                require(found, &|| "the pisp is missing, or not among those disclosed as allowed".into())
            }
            Self::ExecutionDate(window) => window.check(payment.execution_date.as_deref(), now),
            Self::Budget(max) => same_currency(*max),
            // Decided at the usage, binding and intent stages.
            Self::Recurrence(_) | Self::Reference(_) | Self::Intent(_) => Ok(()),
            Self::Unknown(name) => Err(ErrorKind::ConstraintUnresolved.because(format!(
                "the type {} is not one that this verifier can evaluate here",
                quoted(name)
            ))),
            Self::Withheld => Err(ErrorKind::ConstraintUnresolved.because(
                "a constraint or a required item is withheld, and may be a limit; disclose them all",
            )),
        }
    }
}

impl Instrument {
    /// Whether the instrument `used` matches this allow-list entry in every field that the entry has, except
    /// `description`.
    pub(super) fn admits(&self, used: &Self) -> bool {
        let same =
            |(name, value): (&String, &Value)| name == "description" || used.details.get(name) == Some(value);
        self.id == used.id && self.kind == used.kind && self.details.iter().all(same)
    }
}

impl Window {
    pub fn check(&self, execution_date: Option<&str>, now: Timestamp) -> Result<(), Error> {
        let at = execution_date.map(span).transpose()?.map_or(now, |(start, _)| start);
        let violated =
            |side, bound| Err(ErrorKind::ConstraintViolated.stating(format!("{at} is {side} {bound}")));
        match (
            self.not_before.as_deref().map(span).transpose()?,
            self.not_after.as_deref().map(span).transpose()?,
        ) {
            (Some((first, _)), _) if at < first => violated("before", first),
            (_, Some((_, last))) if at > last => violated("after", last),
            _ => Ok(()),
        }
    }
}

pub(super) fn span(text: &str) -> Result<(Timestamp, Timestamp), Error> {
    text::span(text).ok_or_else(|| {
        ErrorKind::ConstraintViolated
            .because(format!("{} is neither a date nor an RFC 3339 time", quoted(text)))
    })
}
