//! The names of components, and how a plug-in keeps its own.
//!
//! A trait has one registry, in which a name may stand only once. So each built-in that the first release lacks is
//! registered as `dkp.NAME`, and leaves `NAME` free. In a spec, `NAME` means a plug-in of that name if the program has
//! one, and otherwise the built-in. A model file always holds the full name.

use super::decode::{decode, decode_exactly};
use dkp_core::wording::BUILT_IN_PREFIX;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::{Error as Located, Segment};

/// If `error` is about the short name of a built-in, writes its full name into `value`. Returns whether it did.
pub(super) fn expand_name(value: &mut Value, error: &Located<serde_json::Error>) -> bool {
    let message = error.inner().to_string();
    let Some((name, known)) = message.strip_prefix("unknown variant `").and_then(|rest| rest.split_once('`')) else {
        return false;
    };
    let full_name = format!("{BUILT_IN_PREFIX}{name}");
    if !known.contains(&format!("`{full_name}`")) {
        return false;
    }

    // The path ends early inside a component that buffers its settings, so the name may be further down.
    let mut place = value;
    for segment in error.path() {
        place = match segment {
            Segment::Map { key } if key != "type" && place.get(key).is_some() => &mut place[key],
            Segment::Seq { index } if place.get(index).is_some() => &mut place[index],
            _ => break,
        };
    }
    let Some(found) = types(place).into_iter().find(|found| *found == name) else { return false };
    *found = full_name;
    true
}

/// The written form of a `T` with the short names of built-ins, unless a plug-in has taken one of them.
pub(super) fn shortened<T: Serialize + DeserializeOwned>(full: Value) -> Value {
    let mut short = full.clone();
    for name in types(&mut short) {
        *name = dkp_core::wording::short_name(name).to_owned();
    }
    if short == full {
        return full;
    }
    let written = |read: dkp_core::Result<T>| serde_json::to_value(read.ok()?).ok();
    if written(decode(short.clone())) == written(decode_exactly(&full)) { short } else { full }
}

/// Whether `value` names a built-in that the first release lacks.
pub(super) fn names_later_built_in(value: &Value) -> bool {
    types(&mut value.clone()).iter().any(|name| name.starts_with(BUILT_IN_PREFIX))
}

/// The `type` of each component in `value`.
fn types(value: &mut Value) -> Vec<&mut String> {
    let mut found = Vec::new();
    match value {
        Value::Array(items) => found.extend(items.iter_mut().flat_map(types)),
        Value::Object(fields) => {
            for (key, field) in fields {
                if key != "type" || !field.is_string() {
                    found.extend(types(field));
                } else if let Value::String(name) = field {
                    found.push(name);
                }
            }
        }
        _ => {}
    }
    found
}
