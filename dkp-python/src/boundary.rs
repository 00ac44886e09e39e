//! What crosses between the two languages: columns one way, and errors the other.

use dkp_models::front_end::{ColumnCells, DataSource};
use dkp_models::prelude::*;
use dkp_models::wording::{Message, Phrase, visible};
use dkp_models::{ErrorKind, Result};
use numpy::{PyReadonlyArray1, PyReadonlyArray4};
use pyo3::exceptions::{PyArithmeticError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// What errors call a table.
const TABLE: &str = "the data";

/// A part of a table, from a tuple of its name, its kind and its values.
pub enum Column {
    Cells(String, ColumnCells),
    /// What the cells of the column of images stand for.
    Pictures(Array4<u8>),
    /// Pairs of rows.
    Edges(Vec<(usize, usize)>),
    /// The graph that each row is in.
    Graphs(Vec<String>),
}

impl<'py> FromPyObject<'_, 'py> for Column {
    type Error = PyErr;

    fn extract(column: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (name, kind, values): (String, String, Bound<'py, PyAny>) = column.extract()?;
        let numbers = || PyResult::Ok(values.extract::<PyReadonlyArray1<'_, f64>>()?.as_array().to_vec());
        let cells = match &*kind {
            "pictures" => {
                return Ok(Self::Pictures(values.extract::<PyReadonlyArray4<'_, u8>>()?.as_array().to_owned()));
            }
            "edges" => return Ok(Self::Edges(values.extract()?)),
            "graphs" => return Ok(Self::Graphs(values.extract()?)),
            "numbers" => ColumnCells::Numbers(numbers()?),
            "singles" => ColumnCells::Singles(values.extract::<PyReadonlyArray1<'_, f32>>()?.as_array().to_vec()),
            "integers" => ColumnCells::Integers(values.extract()?),
            "dates" => ColumnCells::Dates(numbers()?),
            _ => ColumnCells::Texts(values.extract()?),
        };
        Ok(Self::Cells(name, cells))
    }
}

/// The table, and a source that has what joins its rows, if they are nodes.
pub fn table(columns: Vec<Column>) -> Result<(Table, DataSource)> {
    let (mut cells, mut pictures, mut edges, mut graphs) = (Vec::new(), None, None, None);
    for column in columns {
        match column {
            Column::Cells(name, own) => cells.push((name, own)),
            Column::Pictures(own) => pictures = Some(own),
            Column::Edges(own) => edges = Some(own),
            Column::Graphs(own) => graphs = Some(own),
        }
    }
    let rows = cells.first().map_or(0, |(_, first)| first.count());
    let joined = |edges| graphs.into_iter().try_fold(Adjacency::new(rows, edges)?, Adjacency::in_graphs);
    let source = DataSource { adjacency: edges.map(joined).transpose()?, ..DataSource::in_memory(TABLE) };
    Ok((pictures.into_iter().fold(Table::of_columns(TABLE, cells)?, Table::with_pictures), source))
}

/// Does `work` without the GIL. A failure, and even a panic, becomes an ordinary exception.
pub fn released<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let outcome = py.detach(|| catch_unwind(AssertUnwindSafe(work)).ok());
    outcome
        .ok_or_else(|| PyRuntimeError::new_err("dkp met a fault of its own, which is printed above; please report it"))?
        .map_err(exception)
}

pub fn exception(error: Error) -> PyErr {
    let message = in_python_terms(&error);
    match error {
        Error::Io { cause, .. } => std::io::Error::new(cause.kind(), message).into(),
        _ if error.kind() == ErrorKind::Numerical => PyArithmeticError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

/// A message, with an estimator's parameters wherever it names a setting.
pub fn in_python_terms(message: impl Display) -> String {
    let words = |phrase: Phrase| match phrase {
        Phrase::IgnoreColumn => "leave the column out of X",
        Phrase::IgnoreOrCategorise => "leave the column out of X, or name it in `categorical`",
        Phrase::MakeCategorical => "name it in `categorical`",
        Phrase::KeepIdentifier => "naming one in `categorical` keeps it",
        Phrase::NameFeatures => "name those to use in `categorical`",
        Phrase::NameSequence => "`sequence` reads one as text",
        Phrase::TargetMayBeClasses | Phrase::MakeTargetAClass => "use `Classifier`",
        Phrase::GiveLevels => "name them all from the lowest, in `levels`",
        Phrase::GiveOffsets => "give X its column of offsets",
        Phrase::KeepExactMembers => "keep the others alone, with `exact_members=True`",
        Phrase::GiveEdges => "give X as a `dkp.Graph` with its edges",
        Phrase::NameGraphs => "give X as a `dkp.Graph` with its `graph_id`",
        other => other.words(),
    };
    visible(&Message::of(message).in_terms(words, |option| format!("`{option}`")))
}
