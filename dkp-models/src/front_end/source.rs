//! The files that hold a table, images or a graph.

use dkp_core::wording::Phrase;
use dkp_core::{Adjacency, BatchSource, Error, Layout, Message, Result, RowColumns, Schema, message};
use dkp_data::{Dataset, Format, Images, Table};
use std::fmt::Display;
use std::path::PathBuf;

/// Where some data are, and how to read them.
#[derive(Clone, Debug)]
pub struct DataSource {
    /// A table, images, or `-` for a table on standard input.
    pub path: PathBuf,
    /// What is known of a table's form.
    pub format: Format,
    /// The labels of an IDX file of images.
    pub labels: Option<PathBuf>,
    /// What makes the table's rows the nodes of a graph: a list of edges, and the column with the names that it uses.
    pub edges: Option<(PathBuf, String)>,
    /// The column that says which of several graphs each row is a node of.
    pub graph_id: Option<String>,
    /// The edges and the graphs of a table in memory.
    pub adjacency: Option<Adjacency>,
    /// A column that marks each row's split, such as `train` or `test`.
    pub split_column: Option<String>,
}

impl DataSource {
    /// That of a table with no file, no edges and no split, for which `name` stands in errors.
    pub fn in_memory(name: &str) -> Self {
        Self {
            path: name.into(),
            format: Format::new(),
            labels: None,
            edges: None,
            graph_id: None,
            adjacency: None,
            split_column: None,
        }
    }

    /// Whether the data are images, and not a table.
    pub fn are_images(&self) -> bool {
        self.labels.is_some() || Images::are_at(&self.path)
    }

    /// The images, with their labels if they have any.
    pub fn images(&self) -> Result<Images> {
        Images::open(&self.path, self.labels.as_deref())
    }

    /// The table, with none of its rows taken yet.
    pub fn table(&self) -> Result<Table> {
        if self.are_images() {
            return Err(self.fault("these are images, but this needs a table"));
        }
        if self.path.as_os_str() == "-" {
            return self.format.read(std::io::stdin(), "standard input");
        }
        self.format.open(&self.path)
    }

    /// Data with the columns and classes of a fitted model. With a split column, only the rows in `split` have targets.
    pub fn like(&self, schema: &Schema, split: &str, warn: &mut dyn FnMut(Message)) -> Result<Box<dyn BatchSource>> {
        self.read_like(schema, split, Table::dataset_like, warn)
    }

    /// [`like`](Self::like), with this way of reading a table.
    pub fn read_like(
        &self,
        schema: &Schema,
        split: &str,
        read: fn(Table, &Schema, &[&str]) -> Result<Dataset>,
        warn: &mut dyn FnMut(Message),
    ) -> Result<Box<dyn BatchSource>> {
        if self.are_images() {
            return Ok(Box::new(self.require_labels(self.images()?)?.like(schema)?));
        }
        self.check_layout(schema)?;
        let data = read(self.table()?, schema, &self.kept_columns())?;
        let data = self.split_and_join(data, split, warn)?;
        data.notes().iter().cloned().for_each(warn);
        Ok(Box::new(data))
    }

    /// Whether the rows are nodes, which can only be taken all together.
    pub fn has_nodes(&self) -> bool {
        self.edges.is_some() || self.graph_id.is_some() || self.adjacency.is_some()
    }

    /// `names`, with those of the columns that make the rows several graphs, if any do.
    pub(super) fn naming_graphs(&self, mut names: RowColumns) -> RowColumns {
        let in_memory = self.adjacency.as_ref().filter(|adjacency| adjacency.graphs().is_some());
        names.graph = self.graph_id.clone().or(in_memory.map(|_| "graph".into()));
        let of_file = self.edges.as_ref().filter(|_| names.graph.is_some()).map(|(_, ids)| ids.clone());
        names.node = of_file.or(in_memory.filter(|adjacency| adjacency.edges() > 0).map(|_| "node".into()));
        names
    }

    /// What joins the rows whose [`node_columns`](Self::node_columns) have the first of these `cells`, if they are nodes.
    pub fn adjacency_of(&self, cells: &[Vec<String>]) -> Result<Option<Adjacency>> {
        let graphs = self.graph_id.as_ref().map(|column| (column, &cells[usize::from(self.edges.is_some())][..]));
        if let Some((column, labels)) = graphs
            && let Some(row) = labels.iter().position(String::is_empty)
        {
            return Err(
                self.fault(format_args!("node {} has no graph in the column `{column}`; fill that in", row + 1))
            );
        }
        let labels = graphs.map(|(_, labels)| labels);
        let joined = match (&self.edges, labels) {
            (Some((edges, _)), _) => Format::new().header(false).open(edges)?.edges(&cells[0], labels)?,
            (None, Some(labels)) => Adjacency::new(labels.len(), [])?,
            (None, None) => return Ok(self.adjacency.clone()),
        };
        labels.into_iter().try_fold(joined, Adjacency::in_graphs).map(Some)
    }

    /// The column of node ids and then that of graphs, where they are given.
    pub fn node_columns(&self) -> Vec<&str> {
        self.edges.iter().map(|(_, ids)| ids.as_str()).chain(self.graph_id.as_deref()).collect()
    }

    /// Refuses a table for a model of images, and edges for any but a model of a graph.
    pub fn check_layout(&self, schema: &Schema) -> Result<()> {
        let (wanted, given) = (schema.row_columns(), self.naming_graphs(RowColumns::default()));
        let has_edges = self.edges.is_some() || self.adjacency.is_some();
        match schema.layout() {
            Layout::Image { .. } => Err(self.fault("the model takes images, which these data are not")),
            Layout::Graph if wanted.graph.is_some() && given.graph.is_none() => {
                Err(self.fault(format_args!("the model takes whole graphs; {}", Phrase::NameGraphs)))
            }
            _ if wanted.graph.is_none() && given.graph.is_some() => {
                Err(self.fault("the model was not fitted to whole graphs, so no column may name any"))
            }
            Layout::Graph if !has_edges && (wanted.graph.is_none() || wanted.node.is_some()) => {
                Err(self.fault(format_args!("the model takes a graph; {}", Phrase::GiveEdges)))
            }
            Layout::Graph if wanted.node.is_none() && given.node.is_some() => {
                Err(self.fault(format_args!("the model's graphs had no edges; {}", Phrase::LeaveOutEdges)))
            }
            Layout::Points | Layout::Sequences { .. } if has_edges => {
                Err(self.fault(format_args!("the model was not fitted to a graph; {}", Phrase::LeaveOutEdges)))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn require_labels(&self, images: Images) -> Result<Images> {
        if images.schema().classes().is_none_or(<[String]>::is_empty) {
            let remedy = Phrase::GiveLabels;
            return Err(self.fault(format_args!("the images have no labels; {remedy}, or a folder for each class")));
        }
        Ok(images)
    }

    /// The [`node_columns`](Self::node_columns), and then any split column.
    pub(super) fn kept_columns(&self) -> Vec<&str> {
        self.node_columns().into_iter().chain(self.split_column.as_deref()).collect()
    }

    /// Hides the targets outside `split`, and adds the edges. `data` must have the [`kept_columns`](Self::kept_columns).
    pub(super) fn split_and_join(
        &self,
        mut data: Dataset,
        split: &str,
        warn: &mut dyn FnMut(Message),
    ) -> Result<Dataset> {
        if let Some(column) = &self.split_column
            && let Some(marks) = data.kept().last()
        {
            let is_in_split: Vec<bool> = marks.iter().map(|mark| mark.eq_ignore_ascii_case(split)).collect();
            if !is_in_split.contains(&true) {
                return Err(self.fault(format_args!("no row has `{split}` in the column `{column}`")));
            }
            data = data.with_targets_of(|row| is_in_split[row]);
        }
        if let Some(adjacency) = self.adjacency_of(data.kept())? {
            return data.with_adjacency(adjacency);
        }

        // Outside a graph, a row with no target would only slow training down.
        let rows = data.rows_with_targets();
        if rows.is_empty() || rows.len() == data.rows() {
            return Ok(data);
        }
        if self.split_column.is_none() {
            warn(message!("{} row(s) have no target, and are left out", data.rows() - rows.len()));
        }
        data.select(&rows)
    }

    fn fault(&self, fault: impl Display) -> Error {
        Error::data(message!("{}: {fault}", self.path.display()))
    }
}

/// Splits each list at its commas, unless it is the whole name of a column.
pub fn column_names<'a>(lists: &'a [String], table: &Table) -> Vec<&'a str> {
    let mut names = Vec::new();
    for list in lists {
        if table.find(list).is_ok() {
            names.push(list.as_str());
        } else {
            names.extend(list.split(',').map(str::trim));
        }
    }
    names
}
