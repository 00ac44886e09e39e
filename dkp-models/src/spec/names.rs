//! The names of components, and how a plug-in keeps its own.
//!
//! A trait has one registry, in which a name may stand only once. So each built-in that the first release lacks is
//! registered as `dkp.NAME`, and leaves `NAME` free. In a spec, `NAME` means a plug-in of that name if the program has
//! one, and otherwise the built-in. A model file always holds the full name.

use dkp_core::SortByNumber;
use dkp_core::registry::{Cause, Fault, read};
use dkp_core::wording::BUILT_IN_PREFIX;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The most names inside one plug-in that buffers its settings. Each doubles the readings that it may take.
const MOST_BUFFERED: usize = 8;

/// If `fault` is about the short name of a built-in, writes its full name into `value`. Returns whether it did.
pub(super) fn expand_name(value: &mut Value, fault: &Fault) -> bool {
    let Cause::UnknownType { name, known } = &fault.cause else { return false };
    let full_name = format!("{BUILT_IN_PREFIX}{name}");
    let found = match at(value, &fault.place).filter(|_| known.contains(&full_name.as_str())) {
        Some(Value::String(found)) => Some(found),
        further_down => further_down.and_then(|table| types(table).into_iter().find(|found| *found == name)),
    };
    let has_found = found.map(|found| found.clone_from(&full_name)).is_some();
    // All of a model's nodes share a registry, as do all its priors. A reading for each would take quadratic time.
    if let [list, entry, ..] = fault.place.as_slice()
        && let Some((_, within)) = [("nodes", "/type"), ("parameters", "/prior/type")].iter().find(|it| it.0 == list)
        && value[list][entry].pointer(within).is_some_and(|own| *own == *full_name)
    {
        let entries = value[list].as_object_mut().into_iter().flat_map(|entries| entries.values_mut());
        let names = entries.filter_map(|entry| entry.pointer_mut(within)).filter(|own| own.as_str() == Some(name));
        names.for_each(|own| *own = full_name.as_str().into());
    }
    has_found
}

/// A plug-in that buffers its settings, as `#[serde(flatten)]` does, does not pass on which name it could not find. So
/// this expands the fewest names inside it with which it can be read, and returns whether there are such.
pub(super) fn expand_buffered_names<T: DeserializeOwned>(value: &mut Value, fault: &Fault) -> bool {
    let Cause::Other(_) = fault.cause else { return false };
    let count = at(value, &fault.place).map_or(0, |table| types(table).len());
    let mut choices = Vec::from_iter(1..1_u32 << count.min(MOST_BUFFERED));
    choices.sort_by_number(|choice| f64::from(choice.count_ones()));
    let expanded = choices.into_iter().find_map(|choice| {
        let mut expanded = value.clone();
        let names = types(at(&mut expanded, &fault.place)?).into_iter().zip(0..MOST_BUFFERED);
        names.filter(|(_, bit)| choice >> bit & 1 == 1).for_each(|(name, _)| name.insert_str(0, BUILT_IN_PREFIX));
        let still_fails = read::<T>(&expanded).is_err_and(|next| next.place.starts_with(&fault.place));
        (!still_fails).then_some(expanded)
    });
    expanded.map(|expanded| *value = expanded).is_some()
}

/// What these keys and indices lead to.
pub(super) fn at<'a>(value: &'a mut Value, place: &[String]) -> Option<&'a mut Value> {
    place.iter().try_fold(value, |value, step| match value {
        Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
        table => table.get_mut(step),
    })
}

/// Whether `value` names a built-in that the first release lacks.
pub(super) fn names_later_built_in(value: &Value) -> bool {
    types(&mut value.clone()).iter().any(|name| name.starts_with(BUILT_IN_PREFIX))
}

/// The `type` of each component in `value`.
pub(super) fn types(value: &mut Value) -> Vec<&mut String> {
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
