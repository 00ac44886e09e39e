//! The versions of a spec. Every one is read, and the newest is written.

use super::decode::{decode_and_expand, drop_decimal_points, shortened};
use super::ignored::ignored_keys;
use super::names::names_later_built_in;
use dkp_auto::Procedure;
use dkp_core::{Error, Model, Result};
use serde_json::{Map, Value};

const FIRST: u64 = 1;
const NEWEST: u64 = 4;
/// All that version 1 has at the top, and under `output`. Any other key makes a spec a later one.
const FIRST_KEYS: [&str; 5] = ["jitter", "input", "layers", "output", "likelihood"];
const FIRST_OUTPUT_KEYS: [&str; 2] = ["kernel", "readout"];
/// The most tables and lists inside each other.
const MAX_NESTING: usize = 48;

/// A model that was read from a [`Spec`](crate::Spec), with what its author should be told.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LoadedSpec {
    /// The model, validated.
    pub model: Model,
    /// How it is fitted, if the spec has a table `fit`.
    pub procedure: Option<Procedure>,
    /// A line for each key that a plug-in ignored. Only version 1 allows such a key.
    pub warnings: Vec<String>,
}

/// The spec as a table, with its version first and any procedure last.
pub(crate) fn versioned(model: &Model, procedure: Option<&Procedure>) -> Result<Map<String, Value>> {
    let unwritable = |cause| Error::Format(format!("the spec cannot be written: {cause}"));
    let mut spec = Map::from_iter([("version".to_owned(), Value::from(NEWEST))]);
    if let Value::Object(fields) = shortened::<Model>(serde_json::to_value(model).map_err(unwritable)?) {
        spec.extend(fields);
    }
    if let Some(procedure) = procedure {
        spec.insert("fit".into(), shortened::<Procedure>(serde_json::to_value(procedure).map_err(unwritable)?));
    }
    Ok(spec)
}

/// Reads and validates a table.
pub(crate) fn from_value(mut spec: Map<String, Value>) -> Result<LoadedSpec> {
    spec.values_mut().for_each(drop_decimal_points);
    let stated = spec.shift_remove("version").map(check_version).transpose()?;
    let mut spec = Value::Object(spec);
    if nesting(&spec) > MAX_NESTING {
        return Err(Error::Format(format!("a spec nests at most {MAX_NESTING} tables and lists deep")));
    }

    let fit = spec.as_object_mut().and_then(|spec| spec.shift_remove("fit"));
    let procedure = fit
        .map(|mut fit| decode_and_expand(&mut fit).map_err(|error| Error::Format(format!("fit.{error}"))))
        .transpose()?;
    let model: Model = decode_and_expand(&mut spec)?;
    let ignored = ignored_keys(&spec, &model);
    let is_first = stated.unwrap_or(FIRST) == FIRST && !uses_later_features(&spec);
    if let Some(fault) = ignored.first().filter(|_| !is_first) {
        return Err(Error::Format(format!("{fault}; correct it or remove it")));
    }
    model.validate()?;
    let warnings = ignored.iter().map(|fault| format!("{fault}; it is ignored, and is an error from version 2"));
    Ok(LoadedSpec { model, procedure, warnings: warnings.collect() })
}

fn uses_later_features(spec: &Value) -> bool {
    let has_other_key = |table: &Value, known: &[&str]| {
        table.as_object().into_iter().flat_map(Map::keys).any(|key| !known.contains(&key.as_str()))
    };
    let has_later_key = has_other_key(spec, &FIRST_KEYS) || has_other_key(&spec["output"], &FIRST_OUTPUT_KEYS);
    has_later_key || names_later_built_in(spec)
}

fn check_version(version: Value) -> Result<u64> {
    let remedy = match version.as_u64() {
        Some(known @ FIRST..=NEWEST) => return Ok(known),
        Some(newer) if newer > NEWEST => "upgrade dkp",
        _ => "write it as a whole number",
    };
    Err(Error::Format(format!(
        "the spec has version {version}, but this release reads versions {FIRST} to {NEWEST}; {remedy}"
    )))
}

fn nesting(value: &Value) -> usize {
    let inside = value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(Map::values));
    inside.map(|inner| 1 + nesting(inner)).max().unwrap_or(0)
}
