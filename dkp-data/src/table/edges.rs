//! A table of edges between named nodes.

use super::cells::{self, shortened};
use super::rows::Record;
use super::{Format, Table};
use dkp_core::{Adjacency, Error, Result};
use std::collections::{HashMap, HashSet};
use std::path::Path;

const MAX_EDGES: usize = 1 << 28;

impl Format {
    /// Reads a table of two columns, in which each row joins two of the nodes named in `ids`. Its first row is a header
    /// if it names no node and holds no number.
    pub fn edges(&self, path: impl AsRef<Path>, ids: &[String]) -> Result<Adjacency> {
        self.clone().header(false).open(path)?.edges(ids, None)
    }
}

impl Table {
    /// Reads its rows as [`Format::edges`] does. If the nodes are in several `graphs`, which has each one's label, a row may start with
    /// its graph's. Each graph can then name its nodes afresh.
    pub fn edges(mut self, ids: &[String], graphs: Option<&[String]>) -> Result<Adjacency> {
        self.footer.ignore_sums();
        let width = self.names.len();
        let by_graph = graphs.filter(|_| width == 3);
        if width != 2 && by_graph.is_none() {
            let columns = if graphs.is_some() { "two columns, or three with the graph first" } else { "two columns" };
            return Err(
                self.error(format!("an edge list has {columns}, not {width}; edges have no weights or other data"))
            );
        }
        let mut nodes = HashMap::with_capacity(ids.len());
        for (node, id) in ids.iter().enumerate() {
            let graph = by_graph.and_then(|graphs| graphs.get(node)).map_or(String::new(), |graph| key(graph));
            if let Some(first) = nodes.insert((graph, key(id)), node) {
                let (first, second, id) = (first + 1, node + 1, shortened(id));
                let other_way = if graphs.is_some() && width == 2 { ", or start each edge with its graph" } else { "" };
                return Err(Error::Data(format!(
                    "nodes {first} and {second} both have the id `{id}`; give each its own{other_way}"
                )));
            }
        }
        let labels: HashSet<&String> = nodes.keys().map(|(graph, _)| graph).collect();
        let (mut record, mut edges, mut is_first) = (Record::default(), Vec::new(), true);
        while self.read(&mut record)? {
            let graph = if by_graph.is_some() { key(&record.text(0)) } else { String::new() };
            let ends =
                [width - 2, width - 1].map(|column| nodes.get(&(graph.clone(), key(&record.text(column)))).copied());
            let may_be_header =
                std::mem::take(&mut is_first) && !(0..width).any(|column| cells::is_number(&record.text(column)));
            let fault = match ends {
                _ if edges.len() == MAX_EDGES => format!("a graph has at most {MAX_EDGES} edges"),
                [Some(from), Some(to)] => {
                    edges.push((from, to));
                    continue;
                }
                [None, None] if may_be_header && !(by_graph.is_some() && labels.contains(&graph)) => continue,
                _ if !labels.contains(&graph) => {
                    format!("the graph `{}` has no rows; add its nodes, or remove its edges", shortened(&graph))
                }
                [from, _] => {
                    let id = shortened(&record.text(width - 2 + usize::from(from.is_some())));
                    format!("no node has the id `{id}`; add the node, or remove the edge")
                }
            };
            return Err(self.line_error(record.line, fault));
        }
        Adjacency::new(ids.len(), edges)
    }
}

fn key(id: &str) -> String {
    cells::word(id).unwrap_or_else(|| id.to_owned())
}
