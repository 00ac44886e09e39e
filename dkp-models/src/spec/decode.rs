//! From a table to a model or a component, with errors that say where the fault is.

use super::names::{at, expand_buffered_names, expand_name, types};
use dkp_core::registry::{Cause, Fault, read};
use dkp_core::wording::short_name;
use dkp_core::{Error, Result, limits};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Each short name costs one more reading of the spec.
const MOST_EXPANSIONS: usize = 2 * limits::LAYERS;
const RENAME: &str = "; two components of one trait have that name, so rename the plug-in";

/// Reads what a user wrote, in which a built-in may have its [short name](super::names).
pub(crate) fn decode<T: DeserializeOwned>(mut value: Value) -> Result<T> {
    decode_and_expand(&mut value)
}

/// [`decode`], which leaves the full names in `value`.
pub(super) fn decode_and_expand<T: DeserializeOwned>(value: &mut Value) -> Result<T> {
    for _ in 0..=MOST_EXPANSIONS {
        match read(value) {
            Ok(decoded) => return Ok(decoded),
            Err(fault) if expand_name(value, &fault) || expand_buffered_names::<T>(value, &fault) => {}
            Err(fault) => return Err(explain(&fault, value, short_name)),
        }
    }
    Err(Error::Format(format!("a spec names at most {MOST_EXPANSIONS} nodes and priors; use fewer, or a `*` in paths")))
}

/// Reads what the library wrote, so that a built-in never stands in for a plug-in that is not linked.
pub(crate) fn decode_exactly<T: DeserializeOwned>(value: &Value) -> Result<T> {
    read(value).map_err(|fault| explain(&fault, &mut value.clone(), |name| name))
}

/// The written form of a `T` with the short names of built-ins, unless a plug-in has taken one of them.
pub(crate) fn shortened<T: Serialize + DeserializeOwned>(full: Value) -> Value {
    let mut short = full.clone();
    for name in types(&mut short) {
        *name = short_name(name).to_owned();
    }
    if short == full {
        return full;
    }
    let written = |read: Result<T>| serde_json::to_value(read.ok()?).ok();
    if written(decode(short.clone())) == written(decode_exactly(&full)) { short } else { full }
}

fn explain(Fault { place, cause }: &Fault, value: &mut Value, spelling: fn(&str) -> &str) -> Error {
    // A registry's only other objection to a name is that it has it twice.
    let is_shared = matches!(cause, Cause::Other(_)) && at(value, place).is_some_and(|name| name.is_string());
    let remedy = if is_shared && place.last().is_some_and(|key| key == "type") { RENAME } else { "" };
    let cause = cause.describe(spelling) + remedy;
    Error::Format(if place.is_empty() { cause } else { format!("{}: {cause}", place.join(".")) })
}

/// Many programs write every number with a point, so 100.0 must do for a count.
pub(crate) fn drop_decimal_points(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_decimal_points),
        Value::Object(fields) => fields.values_mut().for_each(drop_decimal_points),
        _ => {
            if let Some(whole) = value.as_f64().filter(|number| number.fract() == 0.0 && (0.0..1e15).contains(number)) {
                *value = (whole as u64).into();
            }
        }
    }
}
