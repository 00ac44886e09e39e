//! Reads a JSON value as `serde_json` does, but keeps the place and the cause of a fault.
//!
//! An error turns into text as it leaves a component. So the reader sets each one aside where it arises.

use super::cause::Cause;
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, Error, Expected, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use std::cell::{RefCell, RefMut};
use std::collections::VecDeque;
use std::convert::Infallible;
use std::fmt;
use std::marker::PhantomData;

/// The key that holds a component's name.
pub(super) const TYPE: &str = "type";

/// Where and why a value cannot be read.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// The keys and indices that lead to it. They end early at a part that buffers its settings, as a graph's node does.
    pub place: Vec<String>,
    /// What is wrong there.
    pub cause: Cause,
}

/// Reads a `T`, in which each component has its registered name.
pub fn read<T: DeserializeOwned>(value: &Value) -> Result<T, Fault> {
    let fault = RefCell::default();
    let read = Reader { value, is_key: false, fault: &fault }.read(PhantomData, None);
    read.map_err(|cause| fault.take().unwrap_or(Fault { place: Vec::new(), cause }))
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    value: &'a Value,
    is_key: bool,
    /// The innermost fault of the reading that is now failing.
    fault: &'a RefCell<Option<Fault>>,
}

impl<'a> Reader<'a> {
    /// Reads the value, which is at `step` in its table or list.
    fn read<'de, S: DeserializeSeed<'de>>(self, seed: S, step: Option<&str>) -> Result<S::Value, Cause> {
        let read = seed.deserialize(self);
        match &read {
            Ok(_) => *self.fault.borrow_mut() = None,
            Err(cause) => drop(self.set_aside(cause).place.splice(..0, step.map(str::to_owned))),
        }
        read
    }

    /// Keeps `cause`, unless it only repeats one from further in.
    fn set_aside(self, cause: &Cause) -> RefMut<'a, Fault> {
        RefMut::map(self.fault.borrow_mut(), |fault| {
            fault.get_or_insert_with(|| Fault { place: Vec::new(), cause: cause.clone() })
        })
    }

    /// The fault of finding this value where something else is `expected`.
    fn mismatch(self, expected: &dyn Expected) -> Cause {
        let Err(cause) = self.deserialize_any(Refusal(expected));
        cause
    }

    /// A component's name comes first, or else its settings would be buffered.
    fn entries(self) -> Entries<'a> {
        let mut entries = Vec::from_iter(self.value.as_object().into_iter().flatten());
        entries.sort_by_key(|&(key, value)| key != TYPE || !value.is_string());
        Entries { table: self, left: entries.into() }
    }
}

/// JSON writes a key that is a number or a truth value as a string.
macro_rules! scalars {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Cause> {
            let key = self.value.as_str().filter(|_| self.is_key).and_then(|key| key.parse::<Value>().ok());
            key.unwrap_or_else(|| self.value.clone()).$method(visitor).map_err(Cause::custom)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Cause;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Cause> {
        match self.value {
            Value::String(text) => visitor.visit_str(text).inspect_err(|cause| drop(self.set_aside(cause))),
            Value::Object(_) => visitor.visit_map(self.entries()),
            Value::Array(all) => {
                let mut items = Items { list: self, done: 0 };
                let read = visitor.visit_seq(&mut items)?;
                if items.done < all.len() { Err(Cause::invalid_length(all.len(), &"fewer items")) } else { Ok(read) }
            }
            // Handing the visitor to a `Value` would compile every type's reading a second time.
            Value::Number(number) => number.deserialize_any(visitor).map_err(Cause::custom),
            Value::Bool(truth) => visitor.visit_bool(*truth),
            Value::Null => visitor.visit_unit::<serde_json::Error>().map_err(Cause::custom),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Cause> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Cause> {
        visitor.visit_newtype_struct(self)
    }

    /// A struct is read from a table alone, which spares compiling its reading from a list.
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Cause> {
        if self.value.is_object() { visitor.visit_map(self.entries()) } else { Err(self.mismatch(&visitor)) }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Cause> {
        match self.value {
            Value::String(variant) => {
                visitor.visit_enum(StrDeserializer::new(variant)).inspect_err(|cause| drop(self.set_aside(cause)))
            }
            Value::Object(table) if table.len() == 1 => visitor.visit_enum(MapAccessDeserializer::new(self.entries())),
            _ => Err(Cause::custom("expected a name, or a table with one key")),
        }
    }

    scalars! {
        deserialize_bool deserialize_f32 deserialize_f64 deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
        deserialize_i128 deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
    }

    serde::forward_to_deserialize_any! {
        char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map identifier ignored_any
    }
}

/// Takes no value at all, and says what was expected instead.
struct Refusal<'a>(&'a dyn Expected);

impl Visitor<'_> for Refusal<'_> {
    type Value = Infallible;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

struct Entries<'a> {
    table: Reader<'a>,
    left: VecDeque<(&'a String, &'a Value)>,
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = Cause;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Cause> {
        let Some(&(key, _)) = self.left.front() else { return Ok(None) };
        Reader { value: &key.as_str().into(), is_key: true, ..self.table }.read(seed, Some(key)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Cause> {
        let (key, value) = self.left.pop_front().ok_or_else(|| Cause::custom("a value is missing"))?;
        Reader { value, ..self.table }.read(seed, Some(key))
    }
}

struct Items<'a> {
    list: Reader<'a>,
    done: usize,
}

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = Cause;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Cause> {
        let Some(value) = self.list.value.get(self.done) else { return Ok(None) };
        let index = self.done.to_string();
        self.done += 1;
        Reader { value, ..self.list }.read(seed, Some(&index)).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde::{Deserialize, Serialize};
    use serde_json::json;
    use std::collections::BTreeMap;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    enum Form {
        Unit,
        Pair(i8, char),
        Keyed { by_number: BTreeMap<u32, Option<f32>>, inner: Vec<Form> },
    }

    #[test]
    fn what_serde_writes_is_read_back_and_a_fault_has_its_place() {
        let by_number = BTreeMap::from([(3, Some(0.5)), (10, None)]);
        let form = Form::Keyed { by_number, inner: vec![Form::Unit, Form::Pair(-1, 'x')] };
        assert_eq!(read(&json!(form)), Ok(form));
        assert!(read::<Form>(&json!({ "Pair": [1, "x", 2] })).is_err());

        let fault = read::<Form>(&json!({ "Keyed": { "inner": ["Unit", "Unity"] } })).unwrap_err();
        assert_eq!(fault.place, ["Keyed", "inner", "1"]);
        assert_eq!(fault.cause, Cause::UnknownType { name: "Unity".into(), known: &["Unit", "Pair", "Keyed"] });
    }
}
