//! A node with its name and its sources, and how a spec writes them.

use super::ModelNode;
use crate::Layer;
use crate::registry::{Cause, names, read};
use crate::wording::short_name;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer, ser};
use serde_json::{Map, Value};
use std::ops::RangeInclusive;
use std::sync::LazyLock;

/// A model graph's nodes, in the order in which they were given. A spec has them as a table, by name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Nodes(pub Vec<Entry>);

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub name: String,
    pub from: Vec<String>,
    pub component: Component,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum Component {
    Layer(Box<dyn Layer>),
    Node(Box<dyn ModelNode>),
}

impl Nodes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Entry {
    /// Its component, unless that is a layer.
    pub fn node(&self) -> Option<&dyn ModelNode> {
        match &self.component {
            Component::Layer(_) => None,
            Component::Node(node) => Some(&**node),
        }
    }

    pub fn columns(&self) -> Option<&[String]> {
        self.node()?.columns()
    }

    pub fn further_columns(&self) -> &[String] {
        self.node().map_or(&[], ModelNode::further_columns)
    }

    /// Whether its rows are sums or derivatives, which a centred target would no longer be.
    pub fn keeps_zero(&self) -> bool {
        match &self.component {
            Component::Layer(layer) => layer.adds_up(),
            Component::Node(node) => node.observes_functionals(),
        }
    }

    pub fn sources(&self) -> RangeInclusive<usize> {
        self.node().map_or(1..=1, ModelNode::sources)
    }

    /// The component's own table, with `from` after its `type`.
    fn to_table(&self) -> Result<Map<String, Value>, String> {
        let Ok(Value::Object(mut table)) = serde_json::to_value(&self.component) else {
            return Err(format!("node `{}` has no form as a table", self.name));
        };
        if table.contains_key("from") {
            return Err(format!("node `{}` has a setting called `from`, which a graph needs; rename it", self.name));
        }
        if !self.from.is_empty() {
            table.shift_insert(1, "from".to_owned(), self.from.clone().into());
        }
        Ok(table)
    }
}

impl Serialize for Nodes {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let tables = self.0.iter().map(|entry| Ok((&entry.name, entry.to_table()?)));
        to.collect_map(tables.collect::<Result<Vec<_>, String>>().map_err(ser::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for Nodes {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(NodesVisitor)
    }
}

struct NodesVisitor;

impl<'de> Visitor<'de> for NodesVisitor {
    type Value = Nodes;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a table of nodes by name, as in `[nodes.trend]`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Nodes, A::Error> {
        let mut entries = Vec::new();
        while let Some((name, Unnamed { from, component })) = map.next_entry()? {
            entries.push(Entry { name, from, component });
        }
        Ok(Nodes(entries))
    }
}

struct Unnamed {
    from: Vec<String>,
    component: Component,
}

impl<'de> Deserialize<'de> for Unnamed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut table = Map::deserialize(deserializer)?;
        let from: Vec<String> = match table.shift_remove("from") {
            Some(names) => serde_json::from_value(names)
                .map_err(|_| de::Error::custom("`from` must be a list of names, as in `from = [\"trend\"]`"))?,
            None => Vec::new(),
        };
        let component = read_component(&Value::Object(table), from.len()).map_err(Cause::raised)?;
        Ok(Self { from, component })
    }
}

/// Layers and nodes have a registry each, and may share a name. With one source, the layer is meant.
fn read_component(table: &Value, sources: usize) -> Result<Component, Cause> {
    static ALL: LazyLock<Vec<&str>> =
        LazyLock::new(|| [names::<Box<dyn ModelNode>>(), names::<Box<dyn Layer>>()].concat());
    let name = table["type"].as_str();
    // A short name is still unknown here, and the reader of specs will try again with the full one.
    let has_name =
        |known: &[&str]| name.is_none_or(|name| known.iter().any(|&it| it == name || short_name(it) == name));
    let read = match (has_name(names::<Box<dyn Layer>>()), has_name(names::<Box<dyn ModelNode>>())) {
        (false, false) => return Err(Cause::UnknownType { name: name.unwrap_or_default().to_owned(), known: &ALL }),
        (true, is_node) if sources == 1 || !is_node => read(table).map(Component::Layer),
        _ => read(table).map(Component::Node),
    };
    read.map_err(|fault| fault.cause)
}
