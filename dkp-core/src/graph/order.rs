//! Checks how a graph's nodes are joined, and puts them in order.

use super::entry::{Entry, Nodes};
use crate::limits;
use crate::wording::did_you_mean;
use std::collections::HashMap;

/// The first parts of the paths that belong to the rest of a model.
const RESERVED: [&str; 3] = ["inducing", "output", "likelihood"];

/// A node whose sources are known by their places in the order.
pub(super) struct Step<'a> {
    pub entry: &'a Entry,
    pub sources: Vec<usize>,
}

impl Nodes {
    /// Every node after its sources, as far as the one that `output` names and then those that its read-out does; or what is wrong.
    ///
    /// The order follows the `from` lists alone, so that of the nodes in a spec changes nothing.
    pub(super) fn in_order(&self, output: &[String], of_readout: &[String]) -> Result<Vec<Step<'_>>, String> {
        if self.0.len() > limits::NODES {
            return Err(format!("a model has at most {} nodes", limits::NODES));
        }
        let mut walk = Walk { nodes: self, path: Vec::new(), places: HashMap::new(), steps: Vec::new() };
        for (index, entry) in self.0.iter().enumerate() {
            check_name(&entry.name)?;
            check_source_count(entry)?;
            if self.0[..index].iter().any(|earlier| earlier.name == entry.name) {
                return Err(format!("there are two nodes called `{}`; rename one", entry.name));
            }
        }
        let [last] = output else {
            return Err(format!("output: `from` must name one node, not {}; join several in a `sum`", output.len()));
        };
        for name in [last].into_iter().chain(of_readout) {
            walk.visit(name)?;
        }

        let unused = Vec::from_iter(self.0.iter().filter(|entry| !walk.places.contains_key(entry.name.as_str())));
        // A cycle or a misspelt name among them says more than that they are unused.
        for entry in &unused {
            walk.visit(&entry.name)?;
        }
        match walk.steps.last().filter(|_| !unused.is_empty()) {
            Some(Step { entry, .. }) => {
                Err(format!("node `{}` is unused; name it in the `from` of another, or remove it", entry.name))
            }
            None => Ok(walk.steps),
        }
    }
}

/// A depth-first walk from a node to its sources.
struct Walk<'a> {
    nodes: &'a Nodes,
    /// The nodes that wait for their sources.
    path: Vec<&'a str>,
    places: HashMap<&'a str, usize>,
    steps: Vec<Step<'a>>,
}

impl Walk<'_> {
    /// The node's place among the steps.
    fn visit(&mut self, name: &str) -> Result<usize, String> {
        if let Some(&place) = self.places.get(name) {
            return Ok(place);
        }
        if let Some(start) = self.path.iter().position(|waiting| *waiting == name) {
            let cycle = self.path[start..].join("` takes from `");
            return Err(format!("the nodes form a cycle: `{cycle}` takes from `{name}`; remove one of those links"));
        }
        let Some(entry) = self.nodes.0.iter().find(|entry| entry.name == name) else {
            let hint = did_you_mean(name, self.nodes.0.iter().map(|entry| entry.name.as_str()));
            let place = self.path.last().map_or("output".to_owned(), |user| format!("node `{user}`"));
            return Err(format!("{place}: `from` names `{name}`, but there is no such node{hint}"));
        };

        self.path.push(&entry.name);
        let mut sources = Vec::new();
        for source in &entry.from {
            sources.push(self.visit(source)?);
        }
        self.path.pop();
        self.places.insert(&entry.name, self.steps.len());
        self.steps.push(Step { entry, sources });
        Ok(self.steps.len() - 1)
    }
}

/// A node's name starts the paths of its parameters.
fn check_name(name: &str) -> Result<(), String> {
    if name.is_empty() || name.contains(|c: char| ".*/".contains(c) || c.is_control()) {
        let name = name.escape_debug();
        return Err(format!("`{name}` cannot name a node; use some text with no dot, star, slash or line break"));
    }
    if RESERVED.contains(&name) {
        return Err(format!("`{name}` cannot name a node, since it names another part of the model; rename it"));
    }
    Ok(())
}

fn check_source_count(entry: &Entry) -> Result<(), String> {
    let (allowed, given) = (entry.sources(), entry.from.len());
    let wanted = match (*allowed.start(), *allowed.end()) {
        _ if allowed.contains(&given) => return Ok(()),
        (0, 0) => "no node, since this one reads columns".to_owned(),
        (1, 1) => "one node".to_owned(),
        (least, usize::MAX) => format!("at least {least} nodes"),
        (least, most) if least == most => format!("{least} nodes"),
        (least, most) => format!("{least} to {most} nodes"),
    };
    Err(format!("node `{}`: `from` must name {wanted}, but it names {given}", entry.name))
}
