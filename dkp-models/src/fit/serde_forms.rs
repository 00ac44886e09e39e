//! How the options are written, where serde's own form would be awkward or would lose a value.

use crate::spec::{decode, drop_decimal_points};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// A table as in a spec, or text such as `matern:smoothness=1.5`.
pub(super) fn component<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<Option<T>, D::Error> {
    let component = match Value::deserialize(from)? {
        Value::Null => return Ok(None),
        Value::String(text) => crate::spec::component(&text),
        mut table => {
            drop_decimal_points(&mut table);
            decode(table)
        }
    };
    component.map(Some).map_err(Error::custom)
}

/// A family's name.
pub(super) mod family {
    use super::*;
    use crate::preset::Family;

    pub fn serialize<S: Serializer>(family: &Option<Family>, to: S) -> Result<S::Ok, S::Error> {
        family.map(|family| family.to_string()).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Family>, D::Error> {
        let Some(name) = Option::<String>::deserialize(from)? else { return Ok(None) };
        name.parse().map(Some).map_err(Error::custom)
    }
}

/// A spec with its version, checked as one in a file is.
pub(super) mod spec {
    use super::*;
    use crate::spec::{from_value, versioned};
    use dkp_core::Model;

    pub fn serialize<S: Serializer>(model: &Option<Model>, to: S) -> Result<S::Ok, S::Error> {
        let table = model.as_ref().map(|model| versioned(model, None)).transpose();
        table.map_err(serde::ser::Error::custom)?.serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Model>, D::Error> {
        let Some(table) = Option::deserialize(from)? else { return Ok(None) };
        from_value(table).map(|loaded| Some(loaded.model)).map_err(Error::custom)
    }
}

/// A number, or text for one that is not finite. JSON would write that as null, which reads back as unset.
pub(super) mod unbounded {
    use super::*;

    #[derive(Serialize, Deserialize)]
    #[serde(untagged, expecting = "expected a number, or \"inf\"")]
    enum Written {
        Number(f64),
        Text(String),
    }

    pub fn serialize<S: Serializer>(number: &Option<f64>, to: S) -> Result<S::Ok, S::Error> {
        let written = |number: f64| match number.is_finite() {
            true => Written::Number(number),
            false => Written::Text(number.to_string()),
        };
        number.map(written).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
        match Option::deserialize(from)? {
            None => Ok(None),
            Some(Written::Number(number)) => Ok(Some(number)),
            Some(Written::Text(text)) => {
                text.parse().map(Some).map_err(|_| Error::custom(format_args!("`{text}` is not a number")))
            }
        }
    }
}

/// A span of time, in seconds.
pub(super) mod seconds {
    use super::*;
    use std::time::Duration;

    pub fn serialize<S: Serializer>(span: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
        span.map(|span| span.as_secs_f64()).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
        let Some(seconds) = Option::<f64>::deserialize(from)? else { return Ok(None) };
        match Duration::try_from_secs_f64(seconds) {
            Ok(span) => Ok(Some(span)),
            Err(_) => Err(Error::custom(format_args!("{seconds} seconds is not a span of time"))),
        }
    }
}
