//! Specs: a model's structure as TOML or JSON.

use dkp_core::{Error, Model, Result};
use dkp_data::AtomicFile;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use std::fmt::Write;
use std::io::Read;
use std::path::Path;

const VERSION: u64 = 1;
const MAX_BYTES: u64 = 1 << 22;
/// The most tables and lists inside each other.
const MAX_NESTING: usize = 48;

/// Reads and writes a [`Model`] as text. Each component is a table with its `type`; settings that are left out take
/// their defaults.
///
/// ```
/// use dkp_models::prelude::*;
///
/// let model = Model::from_toml(r#"
///     version = 1
///     input = { type = "ard", inducing = 50 }
///     output = { kernel = { type = "matern" }, readout = { type = "global-inducing" } }
///     likelihood = { type = "student-t" }
/// "#)?;
/// assert_eq!(Model::from_json(&model.to_json()?)?, model);
/// # Ok::<(), Error>(())
/// ```
pub trait Spec: Sized {
    /// The spec as TOML.
    fn to_toml(&self) -> Result<String>;
    /// The spec as JSON.
    fn to_json(&self) -> Result<String>;
    /// Reads and validates a TOML spec.
    fn from_toml(text: &str) -> Result<Self>;
    /// Reads and validates a JSON spec.
    fn from_json(text: &str) -> Result<Self>;
    /// Replaces the file by the spec: as JSON if its name ends in `.json`, and otherwise as TOML.
    fn save_spec(&self, path: impl AsRef<Path>) -> Result<()>;
    /// Reads a spec of either kind, of at most 4 MB.
    fn load_spec(path: impl AsRef<Path>) -> Result<Self>;
}

impl Spec for Model {
    fn to_toml(&self) -> Result<String> {
        let table = toml::Table::try_from(versioned(self)?)
            .map_err(|cause| Error::Format(format!("the spec has no TOML form: {cause}")))?;
        let mut text = String::new();
        write_section(&mut text, "", &table);
        Ok(text)
    }

    fn to_json(&self) -> Result<String> {
        Ok(format!("{:#}\n", Value::Object(versioned(self)?)))
    }

    fn from_toml(text: &str) -> Result<Self> {
        from_value(toml::from_str(text).map_err(|cause| {
            let line = cause
                .span()
                .and_then(|span| text.get(..span.start))
                .map_or(1, |before| before.matches('\n').count() + 1);
            Error::Format(format!("line {line}: this is not valid TOML: {}", cause.message().replace('\n', "; ")))
        })?)
    }

    fn from_json(text: &str) -> Result<Self> {
        from_value(
            serde_json::from_str(text)
                .map_err(|cause| Error::Format(format!("this is not a valid JSON object: {cause}")))?,
        )
    }

    fn save_spec(&self, path: impl AsRef<Path>) -> Result<()> {
        AtomicFile::replace(&path, if is_json(path.as_ref()) { self.to_json()? } else { self.to_toml()? }.as_bytes())
    }

    fn load_spec(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        std::fs::File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|cause| Error::reading(path, cause))?;
        // A byte-order mark overrides the encoding. Every name in a spec is ASCII, so a stray byte in a comment does no harm.
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let model = match text.trim_start() {
            _ if bytes.len() as u64 > MAX_BYTES => Err(Error::Format("a spec is at most 4 MB".into())),
            start if start.starts_with('{') || is_json(path) => Self::from_json(&text),
            _ => Self::from_toml(&text.replace("\r\n", "\n").replace('\r', "\n")),
        };
        model.map_err(|error| in_file(path, error))
    }
}

/// A boxed component from its type and any settings, as in `matern` or `matern:smoothness=1.5,lengthscale=2`.
///
/// ```
/// use dkp_models::{component, prelude::*};
///
/// let kernel: Box<dyn Kernel> = component("matern:smoothness=1.5")?;
/// # Ok::<(), Error>(())
/// ```
pub fn component<T: DeserializeOwned>(text: &str) -> Result<T> {
    let (name, settings) = text.split_once(':').unwrap_or((text, ""));
    let mut table: Map<String, Value> = toml::from_str(&format!("all = {{ {settings} }}")).map_err(|_| {
        Error::Format(format!("`{settings}` is not a list of settings such as `lengthscale=2,variance=0.5`"))
    })?;
    let mut fields = Map::from_iter([("type".to_owned(), Value::from(name))]);
    fields.extend(table.remove("all").and_then(|all| all.as_object().cloned()).unwrap_or_default());
    decode(Value::Object(fields))
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

pub(crate) fn in_file(path: &Path, error: Error) -> Error {
    match error {
        Error::Format(message) => Error::Format(format!("{}: {message}", path.display())),
        Error::Model(message) => Error::Model(format!("{}: {message}", path.display())),
        other => other,
    }
}

/// Deserialises with the path of the value at fault in the error.
pub(crate) fn decode<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let place = error.path().to_string().replace('[', ".").replace(']', "");
        let cause = with_nearest(error.inner().to_string().replace("unknown variant", "unknown type"));
        Error::Format(if place == "." { cause } else { format!("{place}: {cause}") })
    })
}

/// Adds the nearest known name to serde's "unknown field `x`, expected `a` or `b`".
pub(crate) fn with_nearest(message: String) -> String {
    let mut names = message.split('`').skip(1).step_by(2);
    let Some(wrong) = names.next().filter(|wrong| message.starts_with("unknown") && wrong.len() < 100) else {
        return message;
    };
    let likeness = |name: &&str| strsim::jaro_winkler(&wrong.to_lowercase(), name);
    match names.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|name| likeness(name) > 0.7) {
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

fn nesting(value: &Value) -> usize {
    let inside = value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(Map::values));
    inside.map(|inner| 1 + nesting(inner)).max().unwrap_or(0)
}

pub(crate) fn versioned(model: &Model) -> Result<Map<String, Value>> {
    let value =
        serde_json::to_value(model).map_err(|cause| Error::Format(format!("the spec cannot be written: {cause}")))?;
    let mut spec = Map::from_iter([("version".to_owned(), Value::from(VERSION))]);
    spec.extend(value.as_object().cloned().unwrap_or_default());
    Ok(spec)
}

pub(crate) fn from_value(mut spec: Map<String, Value>) -> Result<Model> {
    spec.values_mut().for_each(drop_decimal_points);
    if let Some(version) = spec.shift_remove("version").filter(|version| *version != VERSION) {
        let is_newer = version.as_u64().is_some_and(|version| version > VERSION);
        let remedy = if is_newer { "upgrade dkp" } else { "write it as a whole number" };
        return Err(Error::Format(format!(
            "the spec has version {version}, but this release reads version {VERSION}; {remedy}"
        )));
    }
    let spec = Value::Object(spec);
    if nesting(&spec) > MAX_NESTING {
        return Err(Error::Format(format!("a spec nests at most {MAX_NESTING} tables and lists deep")));
    }
    let model: Model = decode(spec)?;
    model.validate()?;
    Ok(model)
}

/// Gives the model's parts and all layers a section each, and puts each component inside one on a line.
fn write_section(text: &mut String, path: &str, table: &toml::Table) {
    let is_layers = |key: &str, value: &toml::Value| key == "layers" && value.get(0).is_some_and(toml::Value::is_table);
    let (sections, lines): (Vec<_>, Vec<_>) =
        table.iter().partition(|(key, value)| is_layers(key, value) || (path.is_empty() && value.is_table()));
    for (key, value) in lines {
        let is_bare = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        let _ = writeln!(
            text,
            "{} = {value}",
            if is_bare { key.clone() } else { toml::Value::from(key.as_str()).to_string() }
        );
    }
    for (key, value) in sections {
        let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
        let header = if value.is_array() { format!("\n[[{path}]]\n") } else { format!("\n[{path}]\n") };
        for section in
            value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(toml::Value::as_table)
        {
            text.push_str(&header);
            write_section(text, &path, section);
        }
    }
}
