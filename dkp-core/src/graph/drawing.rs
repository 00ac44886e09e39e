//! A model in Graphviz's DOT language.

use crate::Model;
use crate::wording::short_name;
use serde::Serialize;
use std::fmt::Write;

impl Model {
    /// The graph or the chain in Graphviz's DOT language, with a box for each node and an arrow from each of its sources.
    pub fn to_dot(&self) -> String {
        let mut drawing = Drawing::default();
        let last = if self.is_graph() { self.draw_graph(&mut drawing) } else { self.draw_chain(&mut drawing) };
        let output = drawing.add_box("output", &self.output, &[]);
        let likelihood = drawing.add_box("likelihood", &self.likelihood, &[]);
        for source in last {
            drawing.add_arrow(source, output);
        }
        drawing.add_arrow(output, likelihood);
        format!("digraph model {{\n  rankdir=LR;\n  node [shape=box];\n{}}}\n", drawing.statements)
    }

    /// Returns the boxes that the output takes.
    fn draw_graph(&self, drawing: &mut Drawing) -> Vec<usize> {
        let entries = &self.nodes.0;
        let place_of = |name: &String| entries.iter().position(|entry| entry.name == *name);
        for entry in entries {
            drawing.add_box(&entry.name, &entry.component, entry.columns().unwrap_or_default());
        }
        for (place, entry) in entries.iter().enumerate() {
            for source in entry.from.iter().filter_map(place_of) {
                drawing.add_arrow(source, place);
            }
        }
        self.output.from.iter().chain(self.output.other_nodes()).filter_map(place_of).collect()
    }

    fn draw_chain(&self, drawing: &mut Drawing) -> Vec<usize> {
        let mut last = drawing.add_box("input", &self.input, &[]);
        for (index, layer) in self.layers.iter().enumerate() {
            let next = drawing.add_box(&format!("layers.{index}"), layer, &[]);
            drawing.add_arrow(last, next);
            last = next;
        }
        vec![last]
    }
}

/// Boxes are known by number, so that a user's text only ever stands inside a label.
#[derive(Default)]
struct Drawing {
    statements: String,
    boxes: usize,
}

impl Drawing {
    /// A box with a title, the type of `component` and of each one directly inside it, and its columns.
    fn add_box(&mut self, title: &str, component: &impl Serialize, columns: &[String]) -> usize {
        let mut lines = vec![title.to_owned()];
        let table = serde_json::to_value(component).unwrap_or_default();
        lines.extend(table["type"].as_str().map(|name| short_name(name).to_owned()));
        for (key, inner) in table.as_object().into_iter().flatten() {
            lines.extend(inner["type"].as_str().map(|name| format!("{key}: {}", short_name(name))));
        }
        if !columns.is_empty() {
            lines.push(format!("columns: {}", columns.join(", ")));
        }

        let label = Vec::from_iter(lines.iter().map(|line| escaped(line))).join("\\n");
        let _ = writeln!(self.statements, "  n{} [label=\"{label}\"];", self.boxes);
        self.boxes += 1;
        self.boxes - 1
    }

    fn add_arrow(&mut self, from: usize, to: usize) {
        let _ = writeln!(self.statements, "  n{from} -> n{to};");
    }
}

/// Graphviz reads backslashes and HTML entities in a quoted label.
fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, " ")
}
