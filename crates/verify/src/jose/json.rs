//! Strict JSON parsing, which rejects duplicate members and deep nesting, and RFC 8785 canonical JSON.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, map::Entry};

use super::encoding::Error;
use crate::text::{clipped, quoted};

/// A JSON object.
pub type Object = Map<String, Value>;

/// The deepest nesting of objects and arrays that is accepted.
pub const MAX_DEPTH: usize = 32;
const LARGEST_EXACT_FLOAT: f64 = 9_007_199_254_740_991.0;

/// Parses JSON, rejecting duplicate members and nesting deeper than `MAX_DEPTH`. A whole float such as `1.0` is read as
/// an integer.
pub fn parse(bytes: &[u8]) -> Result<Value, Error> {
    parse_within(bytes, MAX_DEPTH, usize::MAX)
}

/// Parses JSON strictly, allowing at most `levels` of nesting and `containers` objects and arrays in total. The count
/// is limited because a parsed container can take eighty times as much memory as its text.
pub fn parse_within(bytes: &[u8], levels: usize, containers: usize) -> Result<Value, Error> {
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    let value = Strict { levels_left: levels, containers, seen: &Cell::new(0) }.deserialize(&mut reader);
    value.and_then(|value| reader.end().map(|()| value)).map_err(|error| Error(error.to_string()))
}

/// Parses JSON as strictly as `parse`, and fails unless the value is an object.
pub fn parse_object(bytes: &[u8]) -> Result<Object, Error> {
    match parse(bytes)? {
        Value::Object(object) => Ok(object),
        _ => Err(Error::new("it is not a JSON object")),
    }
}

/// Deserializes a `T` from `source`. An error names the path of the member that does not fit.
pub fn typed<'a, T, D>(source: D) -> Result<T, Error>
where
    T: Deserialize<'a>,
    D: Deserializer<'a> + Copy,
{
    // Tracking the path costs allocations, so it is done only once something is wrong.
    T::deserialize(source).or_else(|_| serde_path_to_error::deserialize(source)).map_err(|error| {
        let path = error.path().to_string();
        let problem = error.inner().to_string();
        // serde's message quotes a string of the wrong type. Remove the string, because it may be a credential.
        let problem = match (problem.split_once("string \""), problem.rsplit_once(", expected")) {
            (Some((before, _)), Some((_, expected))) => format!("{before}a string, expected{expected}"),
            _ => problem,
        };
        let problem = ["u64", "u32"].iter().fold(problem, |text, name| {
            text.replace(&format!("expected {name}"), "expected a whole number, not below 0")
        });
        let problem = problem.replace("expected i64", "expected a whole number");
        let message = if path == "." { problem } else { format!("{path}: {problem}") };
        Error(clipped(&message, 240))
    })
}

/// Serializes a value as compact JSON.
pub fn to_json(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::with_capacity(1024);
    serde_json::to_writer(&mut bytes, value).map(|()| bytes).map_err(|error| Error(error.to_string()))
}

/// Serializes a value as a string of compact JSON.
pub fn to_json_text(value: &impl Serialize) -> Result<String, Error> {
    String::from_utf8(to_json(value)?).map_err(|error| Error(error.to_string()))
}

/// Serializes `value` as canonical JSON, as defined by RFC 8785.
pub fn canonical(value: &Value) -> Result<Vec<u8>, Error> {
    if !is_plain(value) {
        return write_canonical(value, false);
    }
    let mut text = Vec::with_capacity(8192);
    write_plain(value, &mut text).map(|()| text).map_err(|error| Error(error.to_string()))
}

fn write_plain(value: &Value, text: &mut Vec<u8>) -> serde_json::Result<()> {
    match value {
        Value::String(string) => write_string(string, text),
        Value::Object(members) if !members.is_empty() => {
            for (index, (name, member)) in members.iter().enumerate() {
                text.push(if index == 0 { b'{' } else { b',' });
                write_string(name, text)?;
                text.push(b':');
                write_plain(member, text)?;
            }
            text.push(b'}');
            Ok(())
        }
        other => serde_json::to_writer(text, other),
    }
}

/// Appends `string` to `text` as a JSON string, with a fast path for long tokens that need no escapes. The scan for
/// escapes has no early exit, so that it compiles to vector code.
pub(crate) fn write_string(string: &str, text: &mut Vec<u8>) -> serde_json::Result<()> {
    if string.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
        return serde_json::to_writer(text, string);
    }
    [b"\"", string.as_bytes(), b"\""].into_iter().for_each(|part| text.extend_from_slice(part));
    Ok(())
}

/// Serializes `wrapper`, a struct that contains the JSON object `inner`, as RFC 8785 canonical JSON. The struct's
/// fields must be declared in sorted order, and all except `inner` must be text.
pub(crate) fn canonical_around(wrapper: &impl Serialize, inner: &Object) -> Result<Vec<u8>, Error> {
    write_canonical(wrapper, has_plain_members(inner))
}

fn write_canonical(value: &impl Serialize, is_plain: bool) -> Result<Vec<u8>, Error> {
    let written = if is_plain { serde_json::to_vec(value) } else { serde_json_canonicalizer::to_vec(value) };
    written.map_err(|error| Error(error.to_string()))
}

/// Whether serde_json's output for `value` is already canonical. serde_json is several times faster than the
/// canonicalizer.
fn is_plain(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.as_i64().is_some_and(|whole| whole.unsigned_abs() < 1 << 53),
        Value::Array(elements) => elements.iter().all(is_plain),
        Value::Object(object) => has_plain_members(object),
        _ => true,
    }
}

/// Whether serde_json's output for `object` is already canonical. The key order is checked because another crate in the
/// build can make serde_json keep insertion order.
fn has_plain_members(object: &Object) -> bool {
    object.keys().is_sorted() && object.iter().all(|(name, value)| name.is_ascii() && is_plain(value))
}

/// Deserializes a JSON object as strictly as [`parse`]. For use with `deserialize_with`.
pub(crate) fn strict_object<'de, D: Deserializer<'de>>(reader: D) -> Result<Object, D::Error> {
    match (Strict { levels_left: MAX_DEPTH - 1, containers: usize::MAX, seen: &Cell::new(0) })
        .deserialize(reader)?
    {
        Value::Object(object) => Ok(object),
        _ => Err(de::Error::custom("expected an object")),
    }
}

/// Unwraps a value built with `json!` into its object. Any other kind of value becomes an empty object.
pub fn members(value: Value) -> Object {
    match value {
        Value::Object(object) => object,
        _ => Object::new(),
    }
}

/// Removes an object's top-level null members, for formats that omit unused members.
pub fn without_nulls(value: Value) -> Value {
    let mut object = members(value);
    object.retain(|_, member| !member.is_null());
    object.into()
}

/// A serde visitor that builds a JSON value, rejecting duplicate members and enforcing the limits on size.
#[derive(Clone, Copy)]
struct Strict<'a> {
    levels_left: usize,
    containers: usize,
    seen: &'a Cell<usize>,
}

impl Strict<'_> {
    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        if self.seen.replace(self.seen.get() + 1) == self.containers {
            return Err(E::custom(format_args!("past the limit of {} objects and arrays", self.containers)));
        }
        match self.levels_left.checked_sub(1) {
            Some(levels_left) => Ok(Self { levels_left, ..self }),
            None => Err(E::custom(format_args!("nested deeper than the limit of {MAX_DEPTH} levels"))),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Strict<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Strict<'_> {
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
        let inner = self.deeper()?;
        let mut array = Vec::new();
        while let Some(element) = elements.next_element_seed(inner)? {
            array.push(element);
        }
        Ok(Value::Array(array))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        let mut object = Object::new();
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
