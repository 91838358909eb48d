//! JSON with one reading: no repeated members and bounded depth.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, map::Entry};

use super::Error;
use crate::text::{clipped, quoted};

pub(crate) type Object = Map<String, Value>;

pub(crate) const MAX_DEPTH: usize = 32;
const LARGEST_EXACT_FLOAT: f64 = 9_007_199_254_740_991.0;

pub(crate) fn parse(bytes: &[u8]) -> Result<Value, Error> {
    parse_nested(bytes, MAX_DEPTH)
}

/// For a protocol that wraps its payload in a few levels of its own.
pub(crate) fn parse_nested(bytes: &[u8], levels: usize) -> Result<Value, Error> {
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    let value = Strict { levels_left: levels }.deserialize(&mut reader);
    value.and_then(|value| reader.end().map(|()| value)).map_err(|error| Error(error.to_string()))
}

pub(crate) fn parse_object(bytes: &[u8]) -> Result<Object, Error> {
    match parse(bytes)? {
        Value::Object(object) => Ok(object),
        _ => Err(Error::new("it is not a JSON object")),
    }
}

/// Reads typed data, naming the path of whatever does not fit.
pub(crate) fn typed<'a, T, D>(source: D) -> Result<T, Error>
where
    T: Deserialize<'a>,
    D: Deserializer<'a> + Copy,
{
    // Tracking the path costs allocations, so it is done only once something is wrong.
    T::deserialize(source).or_else(|_| serde_path_to_error::deserialize(source)).map_err(|error| {
        let (path, problem) = (error.path().to_string(), error.inner().to_string());
        // serde repeats a misplaced string, and that string may be a credential.
        let problem = match (problem.split_once("string \""), problem.rsplit_once(", expected")) {
            (Some((before, _)), Some((_, expected))) => format!("{before}a string, expected{expected}"),
            _ => problem,
        };
        let message = if path == "." { problem } else { format!("{path}: {problem}") };
        Error(clipped(&message, 240))
    })
}

/// The RFC 8785 form.
pub(crate) fn canonical(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    serde_json_canonicalizer::to_vec(value).map_err(|error| Error(error.to_string()))
}

/// The members of an object built with `json!`.
pub(crate) fn members(value: Value) -> Object {
    match value {
        Value::Object(object) => object,
        _ => Object::new(),
    }
}

/// The same object without its null members, for formats that omit what they do not use.
pub(crate) fn without_nulls(value: Value) -> Value {
    members(value).into_iter().filter(|(_, member)| !member.is_null()).collect()
}

#[derive(Clone, Copy)]
struct Strict {
    levels_left: usize,
}

impl Strict {
    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        match self.levels_left.checked_sub(1) {
            Some(levels_left) => Ok(Self { levels_left }),
            None => Err(E::custom(format_args!("nested deeper than the limit of {MAX_DEPTH} levels"))),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Strict {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Strict {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    // Clients built on protobuf send every number as a float, so 1.0 is the integer 1.
    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        let whole = value.fract() == 0.0 && value.abs() <= LARGEST_EXACT_FLOAT;
        Ok(if whole { (value as i64).into() } else { value.into() })
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Value, A::Error> {
        let (inner, mut array) = (self.deeper()?, Vec::new());
        while let Some(element) = elements.next_element_seed(inner)? {
            array.push(element);
        }
        Ok(Value::Array(array))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let (inner, mut object) = (self.deeper()?, Object::new());
        while let Some(name) = members.next_key::<String>()? {
            match object.entry(name) {
                Entry::Vacant(slot) => slot.insert(members.next_value_seed(inner)?),
                Entry::Occupied(taken) => {
                    return Err(de::Error::custom(format_args!(
                        "the member {} appears twice",
                        quoted(taken.key())
                    )));
                }
            };
        }
        Ok(Value::Object(object))
    }
}
