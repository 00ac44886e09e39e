//! Finds the keys that a plug-in passes over in silence, as serde does unless it is told to `deny_unknown_fields`.

use dkp_core::registry::read;
use dkp_core::wording::did_you_mean;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// Each suspect costs one more reading of the spec.
const MOST_REPORTED: usize = 20;

/// A key that was given, and is not written back.
struct Suspect {
    /// The keys and indices that lead to its table.
    table: Vec<String>,
    key: String,
    hint: String,
}

/// A line for each key of `given` that had no part in making `decoded`.
pub(super) fn ignored_keys<T: Serialize + DeserializeOwned>(given: &Value, decoded: &T) -> Vec<String> {
    let Ok(written) = serde_json::to_value(decoded) else { return Vec::new() };
    let mut suspects = Vec::new();
    collect_suspects(given, &written, &[], &mut suspects);
    let ignored = suspects.iter().filter(|suspect| suspect.is_ignored::<T>(given, &written));
    ignored.take(MOST_REPORTED).map(Suspect::describe).collect()
}

fn collect_suspects(given: &Value, written: &Value, path: &[String], suspects: &mut Vec<Suspect>) {
    let below = |step: String| [path, &[step]].concat();
    match (given, written) {
        (Value::Array(given), Value::Array(written)) => {
            for (index, (given, written)) in given.iter().zip(written).enumerate() {
                collect_suspects(given, written, &below(index.to_string()), suspects);
            }
        }
        (Value::Object(given), Value::Object(written)) => {
            for (key, value) in given {
                if let Some(kept) = written.get(key) {
                    collect_suspects(value, kept, &below(key.clone()), suspects);
                } else {
                    let hint = did_you_mean(key, written.keys().map(String::as_str));
                    suspects.push(Suspect { table: path.to_vec(), key: key.clone(), hint });
                }
            }
        }
        _ => {}
    }
}

impl Suspect {
    /// An alias, or a setting at its default, is not written back either. But only an ignored key may hold nonsense.
    fn is_ignored<T: Serialize + DeserializeOwned>(&self, given: &Value, written: &Value) -> bool {
        let escaped = |step: &String| format!("/{}", step.replace('~', "~0").replace('/', "~1"));
        let pointer: String = self.table.iter().chain([&self.key]).map(escaped).collect();
        let mut spoiled = given.clone();
        let Some(value) = spoiled.pointer_mut(&pointer) else { return false };
        *value = json!([[], "nonsense", { "": 0.5 }]);
        read::<T>(&spoiled).is_ok_and(|decoded| serde_json::to_value(decoded).is_ok_and(|again| again == *written))
    }

    fn describe(&self) -> String {
        let cause = format!("unknown field `{}`{}", self.key, self.hint);
        if self.table.is_empty() { cause } else { format!("{}: {cause}", self.table.join(".")) }
    }
}
