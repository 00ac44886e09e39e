//! A spec in a file, which may name model files beside it.

use crate::freeze::Freeze;
use crate::model_file::ModelFile;
use crate::spec::{LoadedSpec, from_value, in_file, is_json, table_of_json, table_of_toml};
use crate::text_file::read_text;
use dkp_core::{Error, ModelNode, Result, message};
use dkp_infer::Fitted;
use serde_json::{Map, Value};
use std::path::Path;

impl LoadedSpec {
    /// As [`Spec::load_spec`](crate::Spec::load_spec).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = read_text(path, "a spec")?;
        let table = if text.trim_start().starts_with('{') || is_json(path) {
            table_of_json(&text)
        } else {
            table_of_toml(&text)
        };
        let loaded = table.and_then(|table| from_value(with_frozen_nodes(table, path.parent().unwrap_or(path))?));
        let mut loaded = loaded.map_err(|error| in_file(path, error))?;
        for warning in &mut loaded.warnings {
            *warning = format!("{}: {warning}", path.display());
        }
        Ok(loaded)
    }
}

/// Puts into each `frozen` node the Gram matrix that it names by a `file` in this `folder`, and a `node` there.
fn with_frozen_nodes(mut spec: Map<String, Value>, folder: &Path) -> Result<Map<String, Value>> {
    for (name, table) in spec.get_mut("nodes").and_then(Value::as_object_mut).into_iter().flatten() {
        let is_frozen = table["type"].as_str().is_some_and(|kind| kind.trim_start_matches("dkp.") == "frozen");
        let Some(keys) = table.as_object_mut().filter(|keys| is_frozen && !keys.contains_key("gram")) else { continue };
        let [file, path] = ["file", "node"].map(|key| keys.shift_remove(key));
        let (Some(Value::String(file)), Some(Value::String(path))) = (file, path) else {
            return Err(Error::Format(format!(
                "node `{name}`: name a model's `file`, and the `node` of that model to freeze"
            )));
        };
        let node = Fitted::load(folder.join(file)).and_then(|fitted| fitted.frozen(&path));
        let node: Box<dyn ModelNode> = node.map_err(|cause| Error::model(message!("node `{name}`: {cause}")))?.into();
        if let Ok(Value::Object(own)) = serde_json::to_value(node) {
            keys.extend(own);
        }
    }
    Ok(spec)
}
