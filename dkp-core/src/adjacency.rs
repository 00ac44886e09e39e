//! The edges of a graph whose nodes are the rows.

use crate::{Error, Result, Var};
use dkp_tensor::Sparse;
use std::sync::Arc;

/// Â = D^−½ (A + I) D^−½, for the adjacency matrix A of an undirected graph, with D the row sums of A + I.
///
/// Only its edges are stored, and clones share them.
#[derive(Clone, Debug)]
pub struct Adjacency {
    normalised: Sparse,
    squared: Sparse,
    /// With each node's edge to itself.
    degrees: Arc<[usize]>,
    checksum: u32,
}

impl Adjacency {
    /// The graph on `nodes` nodes, counted from zero. An edge counts once, however often and whichever way it is given,
    /// and a self-loop adds nothing, since every node has one.
    pub fn new(nodes: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> Result<Self> {
        let mut neighbours: Vec<Vec<usize>> = (0..nodes).map(|node| vec![node]).collect();
        for (from, to) in edges {
            if from.max(to) >= nodes {
                return Err(Error::Data(format!(
                    "the edge ({from}, {to}) leaves the {nodes} nodes, which count from zero"
                )));
            }
            neighbours[from].push(to);
            neighbours[to].push(from);
        }
        let mut hasher = crc32fast::Hasher::new();
        for list in &mut neighbours {
            list.sort_unstable();
            list.dedup();
            list.iter().for_each(|&node| hasher.update(&(node as u64).to_le_bytes()));
        }
        let degrees: Arc<[usize]> = neighbours.iter().map(Vec::len).collect();
        let matrix = |power: fn(f64) -> f64| {
            let entry = |own: usize, other: usize| (other, power(1.0 / (own as f64 * degrees[other] as f64)));
            let rows = neighbours.iter().map(|list| list.iter().map(move |&other| entry(list.len(), other)));
            Sparse::from_rows(nodes, rows).expect("every edge was checked")
        };
        let (normalised, squared) = (matrix(f64::sqrt), matrix(|square| square));
        Ok(Self { normalised, squared, degrees, checksum: hasher.finalize() })
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.degrees.len()
    }

    /// The number of distinct edges between two nodes.
    pub fn edges(&self) -> usize {
        (self.degrees.iter().sum::<usize>() - self.nodes()) / 2
    }

    /// Â X, for an X with a row for each node.
    pub fn spread(&self, values: Var) -> Var {
        self.normalised.dot(values)
    }

    /// (Â ∘ Â) X: the variances of [`spread`](Self::spread), if X holds those of independent values.
    pub fn spread_variances(&self, variances: Var) -> Var {
        self.squared.dot(variances)
    }

    /// The diagonal of Â, as a column.
    pub fn diagonal(&self) -> Var {
        Var::from_fn((self.nodes(), 1), |node, _| 1.0 / self.degrees[node] as f64)
    }

    /// Â itself.
    pub fn matrix(&self) -> &Sparse {
        &self.normalised
    }

    /// Tells one graph from another.
    pub fn checksum(&self) -> u32 {
        self.checksum
    }
}
