//! What crosses between the two languages: columns one way, and errors the other.

use dkp_models::front_end::ColumnCells;
use dkp_models::prelude::*;
use dkp_models::wording::{Message, Phrase, visible};
use dkp_models::{ErrorKind, Result};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::{PyArithmeticError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// What errors call a table.
pub const TABLE: &str = "the data";

/// A column's name and cells, from a tuple of its name, its kind and its values.
pub struct Column(String, ColumnCells);

impl<'py> FromPyObject<'_, 'py> for Column {
    type Error = PyErr;

    fn extract(column: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (name, kind, values): (String, String, Bound<'py, PyAny>) = column.extract()?;
        let numbers = || PyResult::Ok(values.extract::<PyReadonlyArray1<'_, f64>>()?.as_array().to_vec());
        let cells = match &*kind {
            "numbers" => ColumnCells::Numbers(numbers()?),
            "singles" => ColumnCells::Singles(values.extract::<PyReadonlyArray1<'_, f32>>()?.as_array().to_vec()),
            "integers" => ColumnCells::Integers(values.extract()?),
            "dates" => ColumnCells::Dates(numbers()?),
            _ => ColumnCells::Texts(values.extract()?),
        };
        Ok(Self(name, cells))
    }
}

pub fn table(columns: Vec<Column>) -> Result<Table> {
    Table::of_columns(TABLE, columns.into_iter().map(|Column(name, cells)| (name, cells)).collect())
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
        other => other.words(),
    };
    visible(&Message::of(message).in_terms(words, |option| format!("`{option}`")))
}
