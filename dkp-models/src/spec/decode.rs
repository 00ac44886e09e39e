//! From a table to a model or a component, with errors that say where the fault is.

use super::names::expand_name;
use dkp_core::wording::{BUILT_IN_PREFIX, nearest};
use dkp_core::{Error, Result, limits};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Error as Located;

/// Each short name costs one more reading of the spec.
const MOST_EXPANSIONS: usize = 2 * limits::LAYERS;

/// Reads what a user wrote, in which a built-in may have its [short name](super::names).
pub(crate) fn decode<T: DeserializeOwned>(mut value: Value) -> Result<T> {
    decode_and_expand(&mut value)
}

/// [`decode`], which leaves the full names in `value`.
pub(super) fn decode_and_expand<T: DeserializeOwned>(value: &mut Value) -> Result<T> {
    for _ in 0..=MOST_EXPANSIONS {
        match serde_path_to_error::deserialize(&*value) {
            Ok(decoded) => return Ok(decoded),
            Err(error) if expand_name(value, &error) => {}
            Err(error) => return Err(explain(&error, |cause| cause.replace(&format!("`{BUILT_IN_PREFIX}"), "`"))),
        }
    }
    Err(Error::Format(format!("a spec names at most {MOST_EXPANSIONS} nodes and priors; use fewer, or a `*` in paths")))
}

/// Reads what the library wrote, so that a built-in never stands in for a plug-in that is not linked.
pub(crate) fn decode_exactly<T: DeserializeOwned>(value: &Value) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| explain(&error, |cause| cause))
}

fn explain(error: &Located<serde_json::Error>, reword: impl Fn(String) -> String) -> Error {
    let place = error.path().to_string().replace('[', ".").replace(']', "");
    let mut cause = with_nearest(reword(error.inner().to_string().replace("unknown variant", "unknown type")));
    if cause.starts_with("non-unique tag") {
        cause += "; two components of one trait have that name, so rename the plug-in";
    }
    Error::Format(if place == "." { cause } else { format!("{place}: {cause}") })
}

/// Adds the nearest known name to serde's "unknown field `x`, expected `a` or `b`".
pub(crate) fn with_nearest(message: String) -> String {
    let mut names = message.split('`').skip(1).step_by(2);
    let wrong = names.next().filter(|_| message.starts_with("unknown"));
    match wrong.and_then(|wrong| nearest(wrong, names)) {
        Some(nearest) => message.replacen(", expected", &format!(" (did you mean `{nearest}`?), expected"), 1),
        None => message,
    }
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
