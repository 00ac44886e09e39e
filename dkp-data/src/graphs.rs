//! Rows that are the nodes of one graph, or of several.

use crate::Dataset;
use dkp_core::{Adjacency, BatchSource, Error, Layout, Result};

impl Dataset {
    /// Makes the rows the nodes of a graph. Inputs that are mostly zeros, such as word counts, are then not standardised,
    /// which would let the rarest words outweigh the rest.
    ///
    /// Of [several graphs](Adjacency::in_graphs), each has one target. Any of its nodes may give that, and its first one then keeps it.
    pub fn with_adjacency(mut self, adjacency: Adjacency) -> Result<Self> {
        if self.schema.sequence().is_some() || self.schema.image().is_some() {
            return Err(Error::Data(
                "sequences and images cannot be the nodes of a graph; leave out one or the other".into(),
            ));
        }
        if adjacency.nodes() != self.x.rows() {
            return Err(Error::Data(format!(
                "the graph has {} nodes, but there are {} rows",
                adjacency.nodes(),
                self.x.rows()
            )));
        }
        if let Some(graphs) = adjacency.graphs() {
            self = self.naming(|names| names.graph = names.graph.take().or(Some("graph".into())));
            graphs.into_iter().try_for_each(|(name, nodes)| self.gather_targets(name, &nodes))?;
        }
        let is_sparse = 5 * self.x.count_non_zero() < self.x.rows() * self.x.width();
        (self.adjacency, self.schema) = (Some(adjacency), self.schema.with_layout(Layout::Graph));
        Ok(if is_sparse { self.unstandardised() } else { self })
    }

    /// Leaves a graph's targets in the first of its `nodes` that has any.
    fn gather_targets(&mut self, name: &str, nodes: &[usize]) -> Result<()> {
        let has_any = |&&node: &&usize| self.y.row(node).iter().any(|y| !y.is_nan());
        let scored = Vec::from_iter(nodes.iter().filter(has_any).copied());
        let Some((&first, others)) = scored.split_first() else { return Ok(()) };
        for (&node, target) in
            others.iter().flat_map(|node| (0..self.schema.targets().len()).map(move |target| (node, target)))
        {
            let (own, kept) = (std::mem::replace(&mut self.y[[node, target]], f64::NAN), self.y[[first, target]]);
            if kept.is_nan() {
                self.y[[first, target]] = own;
            } else if !own.is_nan() && own != kept {
                let (column, rows) = (&self.schema.targets()[target], [first, node].map(|row| self.row_number(row)));
                return Err(Error::Data(format!(
                    "the graph `{name}` has two values of `{column}`, in rows {} and {}; give each graph one",
                    rows[0], rows[1]
                )));
            }
        }
        Ok(())
    }
}
