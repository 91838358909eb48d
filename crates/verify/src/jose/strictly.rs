//! Reading JSON into types as strictly as a JSON Schema would.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Error as _, IntoDeserializer, Unexpected, Visitor};
use serde_json::{Error, Value};

/// A JSON deserializer that is stricter than serde's: it does not accept null for an optional member, an array for a
/// struct, or an object for an enum. Its errors name the type that was found, and never the value.
#[derive(Clone, Copy)]
pub(crate) struct Strictly<'a>(pub &'a Value);

impl Strictly<'_> {
    fn wrong_type(self, expected: &str) -> Error {
        let found = match self.0 {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Number(_) => "a number",
            Value::String(_) => "a string",
            Value::Array(_) => "an array",
            Value::Object(_) => "an object",
        };
        Error::invalid_type(Unexpected::Other(found), &expected)
    }
}

impl<'a> IntoDeserializer<'a, Error> for Strictly<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'a> Deserializer<'a> for Strictly<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.0.deserialize_any(visitor).map_err(|error| {
            self.wrong_type(
                error.to_string().rsplit_once(", expected ").map_or("another type", |(_, kind)| kind),
            )
        })
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let elements = self.0.as_array().ok_or_else(|| self.wrong_type("an array"))?;
        visitor.visit_seq(SeqDeserializer::new(elements.iter().map(Strictly)))
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let members = self.0.as_object().ok_or_else(|| self.wrong_type("an object"))?;
        visitor.visit_map(MapDeserializer::new(
            members.iter().map(|(name, value)| (name.as_str(), Strictly(value))),
        ))
    }

    fn deserialize_struct<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &str,
        names: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.0.as_str().filter(|name| names.contains(name)) {
            Some(name) => visitor.visit_enum(name.into_deserializer()),
            None => Err(Error::custom(format!("it must be one of {}", names.join(", ")))),
        }
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct tuple
        tuple_struct identifier ignored_any
    }
}
