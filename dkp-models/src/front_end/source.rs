//! The files that hold a table, images or a graph.

use dkp_core::wording::Phrase;
use dkp_core::{BatchSource, Error, Layout, Message, Result, Schema, message};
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
    /// A column that marks each row's split, such as `train` or `test`.
    pub split_column: Option<String>,
}

impl DataSource {
    /// That of a table with no file, no edges and no split, for which `name` stands in errors.
    pub fn in_memory(name: &str) -> Self {
        Self { path: name.into(), format: Format::new(), labels: None, edges: None, split_column: None }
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
    pub(super) fn read_like(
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
        for note in data.notes() {
            warn(note.clone());
        }
        Ok(Box::new(data))
    }

    /// Refuses a table for a model of images, and edges for any but a model of a graph.
    pub fn check_layout(&self, schema: &Schema) -> Result<()> {
        match schema.layout() {
            Layout::Image { .. } => Err(self.fault("the model takes images, which these data are not")),
            Layout::Graph if self.edges.is_none() => {
                Err(self.fault(format_args!("the model takes a graph; {}", Phrase::GiveEdges)))
            }
            Layout::Points | Layout::Sequences { .. } if self.edges.is_some() => {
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

    /// The column of node ids and then the split column, where they are given.
    pub(super) fn kept_columns(&self) -> Vec<&str> {
        let ids = self.edges.as_ref().map(|(_, ids)| ids.as_str());
        ids.into_iter().chain(self.split_column.as_deref()).collect()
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
        if let Some((edges, _)) = &self.edges {
            let adjacency = Format::new().edges(edges, &data.kept()[0])?;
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
