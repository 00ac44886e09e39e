//! How a spec is laid out as TOML: a section for each part, layer and node, and a line for each component inside one.

use std::fmt::Write;
use toml::{Table, Value};

/// The tables at the top whose entries are named by the user, and get a section each.
const NAMED_ENTRIES: [&str; 2] = ["nodes", "parameters"];

const REHEARSED: &str = "fit.rehearsals.model";

pub(super) fn to_text(spec: &Table) -> String {
    let mut text = String::new();
    write_table(&mut text, "", spec);
    text
}

fn write_table(text: &mut String, path: &str, table: &Table) {
    let (sections, lines): (Vec<_>, Vec<_>) = table.iter().partition(|(key, value)| is_section(path, key, value));
    for (key, value) in lines {
        let _ = writeln!(text, "{} = {value}", quoted_if_needed(key));
    }
    for (key, value) in sections {
        let key = quoted_if_needed(key);
        let path = if path.is_empty() { key } else { format!("{path}.{key}") };
        if let Value::Table(section) = value {
            let has_only_sections = has_named_entries(&path) && section.values().all(Value::is_table);
            if !has_only_sections {
                let _ = writeln!(text, "\n[{path}]");
            }
            write_table(text, &path, section);
        }
        for section in value.as_array().into_iter().flatten().filter_map(Value::as_table) {
            let _ = writeln!(text, "\n[[{path}]]");
            write_table(text, &path, section);
        }
    }
}

fn is_section(path: &str, key: &str, value: &Value) -> bool {
    match value {
        // A rehearsal's model is laid out like the spec's own.
        Value::Table(_) => {
            path.is_empty()
                || path == REHEARSED
                || has_named_entries(path)
                || ["fit", "fit.rehearsals"].contains(&path) && key != "screening"
        }
        Value::Array(items) => ["layers", "rehearsals"].contains(&key) && items.first().is_some_and(Value::is_table),
        _ => false,
    }
}

fn has_named_entries(path: &str) -> bool {
    NAMED_ENTRIES.contains(&path.strip_prefix(REHEARSED).unwrap_or(path).trim_start_matches('.'))
}

fn quoted_if_needed(key: &str) -> String {
    let is_bare = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    // JSON's escapes are all TOML's too, and keep a key on one line.
    if is_bare { key.to_owned() } else { serde_json::Value::from(key).to_string() }
}
