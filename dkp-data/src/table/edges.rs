//! A table of edges between named nodes.

use super::Format;
use super::cells::{self, shortened};
use super::rows::Record;
use dkp_core::{Adjacency, Error, Result};
use std::collections::HashMap;
use std::path::Path;

const MAX_EDGES: usize = 1 << 28;

impl Format {
    /// Reads a table of two columns, in which each row joins two of the nodes named in `ids`. Its first row is a header
    /// if it names no node and holds no number.
    pub fn edges(&self, path: impl AsRef<Path>, ids: &[String]) -> Result<Adjacency> {
        let key = |id: &str| cells::word(id).unwrap_or_else(|| id.to_owned());
        let mut nodes = HashMap::with_capacity(ids.len());
        for (node, id) in ids.iter().enumerate() {
            if let Some(first) = nodes.insert(key(id), node) {
                let (first, second, id) = (first + 1, node + 1, shortened(id));
                return Err(Error::Data(format!(
                    "nodes {first} and {second} both have the id `{id}`; give each its own"
                )));
            }
        }
        let mut table = self.clone().header(false).open(path)?;
        table.footer.ignore_sums();
        if table.names.len() != 2 {
            let found = table.names.len();
            return Err(
                table.error(format!("an edge list has two columns, not {found}; edges have no weights or other data"))
            );
        }
        let (mut record, mut edges, mut is_first) = (Record::default(), Vec::new(), true);
        while table.read(&mut record)? {
            let ends = [0, 1].map(|column| nodes.get(&key(&record.text(column))).copied());
            let may_be_header =
                std::mem::take(&mut is_first) && !(0..2).any(|column| cells::is_number(&record.text(column)));
            match ends {
                _ if edges.len() == MAX_EDGES => {
                    return Err(table.error(format!("a graph has at most {MAX_EDGES} edges")));
                }
                [Some(from), Some(to)] => edges.push((from, to)),
                [None, None] if may_be_header => {}
                [from, _] => {
                    let id = shortened(&record.text(usize::from(from.is_some())));
                    return Err(table.line_error(
                        record.line,
                        format!("no node has the id `{id}`; add the node, or remove the edge"),
                    ));
                }
            }
        }
        Adjacency::new(ids.len(), edges)
    }
}
