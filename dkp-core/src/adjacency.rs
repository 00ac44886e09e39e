//! The edges of a graph whose nodes are the rows.

use crate::{Error, Result, Var};
use dkp_tensor::Sparse;
use std::collections::HashMap;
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
    graphs: Option<Arc<Graphs>>,
}

/// The separate graphs that the nodes make up, in the order of their first nodes.
#[derive(Debug)]
struct Graphs {
    names: Vec<String>,
    /// A row for each graph, with a one for each of its nodes; and its transpose.
    members: Sparse,
    owners: Sparse,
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
        Ok(Self { normalised, squared, degrees, checksum: hasher.finalize(), graphs: None })
    }

    /// Says which of several graphs each node is in, by any label. Each graph, such as a molecule, then has one target. No edge may join two.
    pub fn in_graphs(self, labels: impl IntoIterator<Item = impl ToString>) -> Result<Self> {
        let (mut places, mut names, mut members) = (HashMap::new(), Vec::new(), Vec::<Vec<(usize, f64)>>::new());
        let mut of_node = Vec::new();
        for (node, label) in labels.into_iter().enumerate() {
            let place = *places.entry(label.to_string()).or_insert(names.len());
            if place == names.len() {
                names.push(label.to_string());
                members.push(Vec::new());
            }
            members[place].push((node, 1.0));
            of_node.push(place);
        }
        let owners = Sparse::from_rows(names.len(), of_node.iter().map(|&graph| [(graph, 1.0)]));
        let Some((members, owners)) =
            Sparse::from_rows(self.nodes(), members).zip(owners).filter(|_| of_node.len() == self.nodes())
        else {
            return Err(Error::Data(format!(
                "the {} nodes each need the label of a graph, but there are {}",
                self.nodes(),
                of_node.len()
            )));
        };
        for (node, neighbours) in self.normalised.rows().enumerate() {
            if let Some(&(other, _)) = neighbours.iter().find(|&&(other, _)| of_node[other] != of_node[node]) {
                let [one, other] = [node, other].map(|node| &names[of_node[node]]);
                return Err(Error::Data(format!(
                    "an edge joins the graphs `{one}` and `{other}`; remove it, or give them one label"
                )));
            }
        }
        let mut hasher = crc32fast::Hasher::new_with_initial(self.checksum);
        of_node.iter().for_each(|&graph| hasher.update(&(graph as u64).to_le_bytes()));
        Ok(Self { checksum: hasher.finalize(), graphs: Some(Arc::new(Graphs { names, members, owners })), ..self })
    }

    /// The label and the nodes of each of [several graphs](Self::in_graphs), in the order of their first nodes.
    pub fn graphs(&self) -> Option<impl ExactSizeIterator<Item = (&str, Vec<usize>)>> {
        let graphs = self.graphs.as_ref()?;
        let nodes = Vec::from_iter(graphs.members.rows().map(|row| Vec::from_iter(row.iter().map(|&(node, _)| node))));
        Some(graphs.names.iter().map(String::as_str).zip(nodes))
    }

    /// For each node, the sum of the rows of `values` over all nodes of its graph, if there are [several](Self::in_graphs).
    pub fn sum_over_graph(&self, values: Var) -> Option<Var> {
        self.graphs.as_ref().map(|graphs| graphs.owners.dot(graphs.members.dot(values)))
    }

    /// A X: for each node, the sum of its neighbours' rows of `values`.
    pub fn sum_over_neighbours(&self, values: Var) -> Var {
        let roots = Var::from_fn((self.nodes(), 1), |node, _| (self.degrees[node] as f64).sqrt());
        self.spread(values * roots) * roots - values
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
