//! Specs: a model's structure as TOML or JSON.

mod decode;
mod ignored;
mod layout;
mod names;
mod version;

pub(crate) use decode::{decode, decode_exactly, drop_decimal_points};
pub use version::LoadedSpec;
pub(crate) use version::{from_value, versioned};

use dkp_auto::Plan;
use dkp_core::{Error, ErrorKind, Model, Result, message};
use dkp_data::AtomicFile;
use dkp_infer::Fitted;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use std::path::Path;

/// Reads and writes a [`Model`], or a whole [`Plan`], as text. Each component is a table with its `type`; settings that are left out take
/// their defaults. To hear of keys that a version 1 spec ignores, read it as a [`LoadedSpec`].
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
    /// The spec as a table, with its version.
    fn to_table(&self) -> Result<Map<String, Value>>;

    /// What a spec that has been read and validated holds.
    fn from_loaded(loaded: LoadedSpec) -> Result<Self>;

    /// The spec as TOML.
    fn to_toml(&self) -> Result<String> {
        let table = toml::Table::try_from(self.to_table()?)
            .map_err(|cause| Error::Format(format!("the spec has no TOML form: {cause}; write it as JSON")))?;
        Ok(layout::to_text(&table))
    }

    /// The spec as JSON.
    fn to_json(&self) -> Result<String> {
        Ok(format!("{:#}\n", Value::Object(self.to_table()?)))
    }

    /// Reads and validates a TOML spec.
    fn from_toml(text: &str) -> Result<Self> {
        Self::from_loaded(LoadedSpec::from_toml(text)?)
    }

    /// Reads and validates a JSON spec.
    fn from_json(text: &str) -> Result<Self> {
        Self::from_loaded(LoadedSpec::from_json(text)?)
    }

    /// Replaces the file by the spec: as JSON if its name ends in `.json`, and otherwise as TOML.
    fn save_spec(&self, path: impl AsRef<Path>) -> Result<()> {
        let text = if is_json(path.as_ref()) { self.to_json()? } else { self.to_toml()? };
        AtomicFile::replace(&path, text.as_bytes())
    }

    /// Reads a spec of either kind, of at most 4 MB.
    fn load_spec(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_loaded(LoadedSpec::load(path)?)
    }
}

impl Spec for Model {
    fn to_table(&self) -> Result<Map<String, Value>> {
        versioned(self, None)
    }

    fn from_loaded(loaded: LoadedSpec) -> Result<Self> {
        Ok(loaded.model)
    }
}

impl Spec for Plan {
    fn to_table(&self) -> Result<Map<String, Value>> {
        versioned(&self.model, Some(&self.procedure))
    }

    fn from_loaded(LoadedSpec { model, procedure, .. }: LoadedSpec) -> Result<Self> {
        let no_plan = || Error::Format("the spec has no table `fit`, so it is no plan; read it as a model".into());
        Ok(Self { model, procedure: procedure.ok_or_else(no_plan)? })
    }
}

/// The plan that a model was fitted by, unless an engine fitted it directly or an older release did. A refit keeps the earlier one.
pub fn plan_of(fitted: &Fitted) -> Result<Option<Plan>> {
    let procedure = fitted.summary().procedure.as_ref().map(decode_exactly).transpose()?;
    Ok(procedure.map(|procedure| Plan { model: fitted.model().clone(), procedure }))
}

impl LoadedSpec {
    /// As [`Spec::from_toml`].
    pub fn from_toml(text: &str) -> Result<Self> {
        from_value(table_of_toml(text)?)
    }

    /// As [`Spec::from_json`].
    pub fn from_json(text: &str) -> Result<Self> {
        from_value(table_of_json(text)?)
    }
}

pub(crate) fn table_of_toml(text: &str) -> Result<Map<String, Value>> {
    toml::from_str(text).map_err(|cause: toml::de::Error| {
        let before = cause.span().and_then(|span| text.get(..span.start));
        let line = before.map_or(1, |before| before.matches('\n').count() + 1);
        Error::Format(format!("line {line}: this is not valid TOML: {}", cause.message().replace('\n', "; ")))
    })
}

pub(crate) fn table_of_json(text: &str) -> Result<Map<String, Value>> {
    serde_json::from_str(text).map_err(|cause| Error::Format(format!("this is not a valid JSON object: {cause}")))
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
    decode(component_table(text)?)
}

/// [`component`], with a line for each setting that a plug-in ignored.
pub fn component_with_warnings<T: Serialize + DeserializeOwned>(text: &str) -> Result<(T, Vec<String>)> {
    let mut table = component_table(text)?;
    let component = decode::decode_and_expand(&mut table)?;
    let ignored = ignored::ignored_keys(&table, &component);
    Ok((component, ignored.iter().map(|fault| format!("{fault}; it is ignored")).collect()))
}

/// A model's spec as [`Spec::to_json`] writes it, but for its version.
pub fn written_spec(model: &Model) -> Result<Map<String, Value>> {
    let mut spec = versioned(model, None)?;
    spec.shift_remove("version");
    Ok(spec)
}

fn component_table(text: &str) -> Result<Value> {
    let (name, settings) = text.split_once(':').unwrap_or((text, ""));
    let mut table: Map<String, Value> = toml::from_str(&format!("all = {{ {settings} }}")).map_err(|_| {
        Error::Format(format!("`{settings}` is not a list of settings such as `lengthscale=2,variance=0.5`"))
    })?;
    let mut fields = Map::from_iter([("type".to_owned(), Value::from(name))]);
    if let Some(Value::Object(settings)) = table.remove("all") {
        fields.extend(settings);
    }
    Ok(Value::Object(fields))
}

pub(crate) fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

pub(crate) fn in_file(path: &Path, error: Error) -> Error {
    match error.kind() {
        ErrorKind::Format | ErrorKind::Model => error.wrapped(|cause| message!("{}: {cause}", path.display())),
        _ => error,
    }
}
