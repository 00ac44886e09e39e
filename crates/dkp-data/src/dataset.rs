//! Rows held in memory.

use crate::Standardise;
use dkp_core::{BatchSource, Error, Result, Schema, Transform};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};
use std::collections::{BTreeSet, HashMap};
use unicode_normalization::UnicodeNormalization;

/// Inputs with their targets, in the user's units. The inputs are standardised for the model, on these rows.
///
/// ```
/// use dkp_core::BatchSource;
/// use dkp_data::Dataset;
/// use ndarray::array;
///
/// let numbers = Dataset::new(array![[0.0], [1.0], [2.0]], array![[0.1], [0.9], [2.1]])?;
/// let classes = Dataset::with_labels(array![[0.0], [1.0], [2.0]], ["low", "low", "high"])?;
/// assert_eq!(numbers.select(&[0, 2])?.rows(), 2);
/// assert_eq!(classes.schema().classes().unwrap(), ["high", "low"]);
/// # Ok::<(), dkp_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Dataset {
    x: Array2<f64>,
    y: Array2<f64>,
    side: Option<Array2<f64>>,
    schema: Schema,
}

impl Dataset {
    /// Numeric targets, one column of `y` for each. The columns are named `x1`, `x2`, … and `y1`, `y2`, ….
    pub fn new(x: Array2<f64>, y: Array2<f64>) -> Result<Self> {
        let schema = Schema::new(numbered("x", x.ncols()), numbered("y", y.ncols()));
        Self::assemble(x, y, None, schema)
    }

    /// One numeric target; `x` holds the inputs row after row.
    pub fn from_slices(x: &[f64], y: &[f64]) -> Result<Self> {
        let inputs = ArrayView2::from_shape((y.len(), x.len() / y.len().max(1)), x)
            .ok()
            .filter(|inputs| inputs.len() == x.len());
        let inputs =
            inputs.ok_or_else(|| Error::Data(format!("{} inputs don't divide among {} rows", x.len(), y.len())))?;
        Self::new(inputs.to_owned(), ndarray::aview1(y).insert_axis(Axis(1)).to_owned())
    }

    /// A class for each row. The classes are put in order: by value if they are all numbers, and otherwise as text.
    pub fn with_labels(x: Array2<f64>, labels: impl IntoIterator<Item = impl ToString>) -> Result<Self> {
        let labels: Vec<String> = labels.into_iter().map(|label| label.to_string()).collect();
        let classes = ordered_classes(labels.iter().cloned());
        let index: HashMap<_, _> = classes.iter().zip(0..).collect();
        let y = Array2::from_shape_fn((labels.len(), 1), |(row, _)| f64::from(index[&labels[row]]));
        let schema = Schema::new(numbered("x", x.ncols()), numbered("y", 1)).with_classes(classes);
        Self::assemble(x, y, None, schema)
    }

    /// Names the input and target columns.
    pub fn named(
        self,
        inputs: impl IntoIterator<Item = impl ToString>,
        targets: impl IntoIterator<Item = impl ToString>,
    ) -> Result<Self> {
        let inputs: Vec<String> = inputs.into_iter().map(|name| name.to_string()).collect();
        let targets: Vec<String> = targets.into_iter().map(|name| name.to_string()).collect();
        let (found, needed) = ((inputs.len(), targets.len()), (self.x.ncols(), self.y.ncols()));
        if found != needed {
            return Err(Error::Data(format!("{found:?} names were given for {needed:?} input and target columns")));
        }
        Ok(Self { schema: self.schema.with_names(inputs, targets), ..self })
    }

    /// Adds per-row data for the likelihood, such as known error bars.
    pub fn with_side(self, side: Array2<f64>) -> Result<Self> {
        let names = numbered("side", side.ncols());
        check(side.view(), self.x.nrows(), &names, "side data")?;
        Ok(Self { side: Some(side), schema: self.schema.with_side(names), ..self })
    }

    /// Gives the model the inputs as they are.
    #[must_use]
    pub fn unstandardised(self) -> Self {
        Self { schema: self.schema.with_transform(None), ..self }
    }

    /// Some of the rows, standardised on those rows alone.
    pub fn select(&self, rows: &[usize]) -> Result<Self> {
        if let Some(row) = rows.iter().find(|&&row| row >= self.x.nrows()) {
            return Err(Error::Data(format!("there is no row at index {row} among {} rows", self.x.nrows())));
        }
        let pick = |values: &Array2<f64>| values.select(Axis(0), rows);
        let selected = Self::assemble(pick(&self.x), pick(&self.y), self.side.as_ref().map(pick), self.schema.clone())?;
        Ok(if self.schema.transform().is_some() { selected } else { selected.unstandardised() })
    }

    /// The inputs.
    pub fn x(&self) -> ArrayView2<'_, f64> {
        self.x.view()
    }

    /// The targets; classes are a column of their indices.
    pub fn y(&self) -> ArrayView2<'_, f64> {
        self.y.view()
    }

    /// The names of the inputs that have one value in every row.
    pub fn constant_inputs(&self) -> Vec<&str> {
        let columns = self.x.columns().into_iter().zip(self.schema.inputs());
        columns.filter(|(column, _)| column.iter().all(|&x| x == column[0])).map(|(_, name)| name.as_str()).collect()
    }

    /// Pairs of classes whose names differ only in case, accents or punctuation, and so may be one class misspelt.
    pub fn similar_classes(&self) -> Vec<(&str, &str)> {
        let bare = |name: &str| name.nfkd().filter(|c| c.is_alphanumeric()).collect::<String>().to_lowercase();
        let mut seen = HashMap::new();
        let words =
            self.schema.classes().unwrap_or_default().iter().filter(|class| class.chars().any(char::is_alphabetic));
        words.filter_map(|class| Some((seen.insert(bare(class), class.as_str())?, class.as_str()))).collect()
    }

    pub(crate) fn assemble(x: Array2<f64>, y: Array2<f64>, side: Option<Array2<f64>>, schema: Schema) -> Result<Self> {
        check(x.view(), x.nrows(), schema.inputs(), "inputs")?;
        check(y.view(), x.nrows(), schema.targets(), "targets")?;
        let transform: Box<dyn Transform> = Box::new(Standardise::fit(x.view()));
        Ok(Self { x, y, side, schema: schema.with_transform(Some(transform)) })
    }
}

impl BatchSource for Dataset {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn inputs(&self, rows: &[usize], mut into: ArrayViewMut2<'_, f64>) {
        rows.iter().zip(into.rows_mut()).for_each(|(&row, mut to)| to.assign(&self.x.row(row)));
    }

    fn targets(&self) -> ArrayView2<'_, f64> {
        self.y.view()
    }

    fn side(&self) -> Option<ArrayView2<'_, f64>> {
        self.side.as_ref().map(|side| side.view())
    }
}

pub(crate) fn ordered_classes(labels: impl Iterator<Item = String>) -> Vec<String> {
    let mut classes: Vec<String> = labels.collect::<BTreeSet<_>>().into_iter().collect();
    let value = |class: &String| class.parse::<f64>().unwrap_or(f64::NAN);
    if classes.iter().all(|class| value(class).is_finite()) {
        classes.sort_by(|a, b| value(a).total_cmp(&value(b)));
    }
    classes
}

fn numbered(stem: &str, count: usize) -> Vec<String> {
    (1..=count).map(|number| format!("{stem}{number}")).collect()
}

fn check(values: ArrayView2<'_, f64>, rows: usize, names: &[String], what: &str) -> Result<()> {
    if values.is_empty() {
        return Err(Error::Data(format!("the {what} need at least one row and one column")));
    }
    if values.nrows() != rows {
        return Err(Error::Data(format!("the {what} have {} rows, but the inputs have {rows}", values.nrows())));
    }
    match values.indexed_iter().find(|(_, value)| !value.is_finite()) {
        Some(((row, col), value)) => {
            Err(Error::Data(format!("row {}, column `{}`: {value} is not a finite number", row + 1, names[col])))
        }
        None => Ok(()),
    }
}
