//! Rows to train on.

use crate::Standardise;
use crate::appended::Appended;
use crate::inputs::Inputs;
use crate::row_terms::RowTerms;
use crate::storage::Storage;
use crate::table::listed;
use dkp_core::{
    Adjacency, BatchSource, Error, Experiment, Field, FieldKind, Message, Result, Schema, SortByNumber, Status,
    Transform, message,
};
use ndarray::{Array2, ArrayView1, ArrayView2, ArrayViewMut2, Axis};
use std::collections::{BTreeSet, HashMap, HashSet};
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
    pub(crate) x: Inputs,
    pub(crate) y: Array2<f64>,
    side: Option<Array2<f64>>,
    pub(crate) terms: RowTerms,
    pub(crate) schema: Schema,
    pub(crate) adjacency: Option<Adjacency>,
    kept: Vec<Vec<String>>,
    notes: Vec<Message>,
    /// Each row's number among those that were first given, if these are only some of them.
    row_numbers: Option<Vec<usize>>,
    unfinished: Vec<Experiment>,
    /// Where any sequences are, and the cells of a large table.
    pub(crate) storage: Storage,
}

impl Dataset {
    /// Numeric targets, one column of `y` for each, with NaN where one is missing.
    ///
    /// The columns are named `x1`, `x2`, … and `y1`, `y2`, ….
    pub fn new(x: Array2<f64>, y: Array2<f64>) -> Result<Self> {
        let schema = Schema::new(numbered("x", x.ncols()), numbered("y", y.ncols()));
        check(x.view(), x.nrows(), schema.inputs(), "inputs")?;
        Ok(Self::assemble(Inputs::Whole(x), y, None, schema)?.noting_unfinished())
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
        let (classes, y) = encode_labels(&labels);
        let schema = Schema::new(numbered("x", x.ncols()), numbered("y", 1)).with_classes(classes);
        check(x.view(), x.nrows(), schema.inputs(), "inputs")?;
        Self::assemble(Inputs::Whole(x), y, None, schema)
    }

    /// Names the input and target columns.
    pub fn named(
        self,
        inputs: impl IntoIterator<Item = impl ToString>,
        targets: impl IntoIterator<Item = impl ToString>,
    ) -> Result<Self> {
        let inputs: Vec<String> = inputs.into_iter().map(|name| name.to_string()).collect();
        let targets: Vec<String> = targets.into_iter().map(|name| name.to_string()).collect();
        let (found, needed) = ((inputs.len(), targets.len()), (self.x.width(), self.y.ncols()));
        if found != needed {
            return Err(Error::Data(format!("{found:?} names were given for {needed:?} input and target columns")));
        }
        Ok(Self { schema: self.schema.with_names(inputs, targets), ..self })
    }

    /// Adds per-row data for the likelihood, such as known error bars.
    pub fn with_side(self, side: Array2<f64>) -> Result<Self> {
        let names = numbered("side", side.ncols());
        check(side.view(), self.x.rows(), &names, "side data")?;
        Ok(Self { side: Some(side), schema: self.schema.with_side(names), ..self })
    }

    /// Takes the targets of all rows as missing, but for those that `is_shown` picks by their index.
    #[must_use]
    pub fn with_targets_of(mut self, is_shown: impl Fn(usize) -> bool) -> Self {
        self.y
            .rows_mut()
            .into_iter()
            .enumerate()
            .filter(|&(row, _)| !is_shown(row))
            .for_each(|(_, mut y)| y.fill(f64::NAN));
        self
    }

    /// Gives the model the inputs as they are.
    #[must_use]
    pub fn unstandardised(self) -> Self {
        Self { schema: self.schema.with_transform(None), ..self }
    }

    /// Some of the rows, standardised on those rows alone.
    pub fn select(&self, rows: &[usize]) -> Result<Self> {
        if self.adjacency.is_some() {
            return Err(Error::Data(
                "the nodes of a graph cannot be parted; hide some targets with `with_targets_of`".into(),
            ));
        }
        if let Some(row) = rows.iter().find(|&&row| row >= self.x.rows()) {
            return Err(Error::Data(format!("there is no row at index {row} among {} rows", self.x.rows())));
        }
        let pick = |values: &Array2<f64>| values.select(Axis(0), rows);
        let selected =
            Self::assemble(self.x.select(rows), pick(&self.y), self.side.as_ref().map(pick), self.schema.clone())?;
        let kept = self.kept.iter().map(|cells| rows.iter().map(|&row| cells[row].clone()).collect()).collect();
        let selected = selected.with_terms(self.terms.select(rows)).with_origin(kept, self.notes.clone());
        let row_numbers = Some(rows.iter().map(|&row| self.row_number(row)).collect());
        let selected =
            Self { row_numbers, unfinished: self.unfinished.clone(), storage: self.storage.clone(), ..selected };
        Ok(if self.schema.transform().is_some() { selected } else { selected.unstandardised() })
    }

    /// The inputs. A large table with many categories, or one that is [on disk](crate::Columns::on_disk), is written out in
    /// memory when this is called, so prefer [`BatchSource::inputs`] there.
    pub fn x(&self) -> ArrayView2<'_, f64> {
        self.x.view()
    }

    /// The targets; classes are a column of their indices.
    pub fn y(&self) -> ArrayView2<'_, f64> {
        self.y.view()
    }

    /// The cells of each column that was [kept](crate::Columns::keep) as text.
    pub fn kept(&self) -> &[Vec<String>] {
        &self.kept
    }

    /// What a person should know before training: what was left out or filled in when a table was read, which inputs are
    /// constant, and which classes or categories may be one word misspelt.
    pub fn warnings(&self) -> Vec<Message> {
        let mut warnings = self.notes.clone();
        let columns = self.x.are_constant().into_iter().zip(self.schema.inputs());
        let mut constant = Vec::from_iter(columns.filter_map(|(is_constant, name)| is_constant.then_some(name)));
        // A mark of missing cells is constant if the rows that had them were left out, and nobody need act on that.
        let marks = self.schema.fields().iter().filter(|field| field.has_indicator());
        let marks = HashSet::<String>::from_iter(marks.filter_map(|field| field.inputs().pop()));
        constant.retain(|name| !marks.contains(*name));
        if !constant.is_empty() && self.schema.transform().is_some() {
            warnings.push(message!("with one value in every row, these will have no effect: {}", listed(&constant, 8)));
        }
        let categories = self.schema.fields().iter().filter_map(|field| match field.kind() {
            FieldKind::Categories(words) => Some((field.name(), &words[..])),
            _ => None,
        });
        for (column, words) in
            categories.chain(self.schema.classes().map(|classes| (&*self.schema.targets()[0], classes)))
        {
            if let Some(pair) = similar_pair(words) {
                warnings.push(message!(
                    "in {}, {} are taken as two; if they are one, spell them alike",
                    listed(&[column], 1),
                    listed(&pair, 2)
                ));
            }
        }
        warnings
    }

    /// The notes made while the table was read, which are the first of the [`warnings`](Self::warnings).
    pub fn notes(&self) -> &[Message] {
        &self.notes
    }

    /// The same rows with other inputs, which are standardised unless the old ones were not.
    pub(crate) fn with_inputs(self, x: Inputs, schema: Schema) -> Self {
        let weights = self.total_weights();
        let weights = weights.as_ref().map(|weights| weights.view());
        let transform = self.schema.transform().map(|_| Standardise::of_inputs(&x, &schema, weights).into());
        Self { x, schema: schema.with_transform(transform), ..self }
    }

    /// The same rows with one more column of inputs. An array's own become a table's columns of numbers.
    pub(crate) fn with_last_column(self, field: Field, last: Appended) -> Self {
        let of_array = |(name, (mean, _)): (&String, (f64, f64))| Field::fit(name.clone(), FieldKind::Number, &[mean]);
        let mut fields = self.schema.fields().to_vec();
        if fields.is_empty() {
            fields.extend(self.schema.inputs().iter().zip(self.x.moments(None)).map(of_array));
        }
        fields.push(field);
        let (x, schema) = (self.x.clone().followed_by(last), self.schema.clone().with_fields(fields));
        self.with_inputs(x, schema)
    }

    /// Notes the rows that are pending, and the latest of those that have failed. Too many rows with no target are taken as unlabelled data.
    pub(crate) fn noting_unfinished(mut self) -> Self {
        let failed = std::mem::take(&mut self.terms.failed);
        let is_pending =
            |row: &usize| self.y.row(*row).iter().all(|y| y.is_nan()) && failed.binary_search(row).is_err();
        let (pending, most) = ((0..self.rows()).rev().filter(is_pending), Experiment::most_noted(&self));
        let are_few = pending.clone().nth(most).is_none();
        let rows = pending.filter(|_| are_few).map(|row| (row, Status::Pending));
        self.unfinished =
            Experiment::of_rows(&self, rows.chain(failed.iter().rev().take(most).map(|&row| (row, Status::Failed))));
        if most > 0 && !are_few {
            self.notes.push(message!(
                "over {most} rows have no target, so they are taken as unlabelled data, and not as pending experiments"
            ));
        }
        self
    }

    pub(crate) fn with_origin(self, kept: Vec<Vec<String>>, notes: Vec<Message>) -> Self {
        Self { kept, notes, ..self }
    }

    pub(crate) fn assemble(x: Inputs, y: Array2<f64>, side: Option<Array2<f64>>, schema: Schema) -> Result<Self> {
        check(y.mapv(|y| if y.is_nan() { 0.0 } else { y }).view(), x.rows(), schema.targets(), "targets")?;
        let transform: Box<dyn Transform> = Box::new(Standardise::of_inputs(&x, &schema, None));
        Ok(Self {
            x,
            y,
            side,
            terms: RowTerms::default(),
            schema: schema.with_transform(Some(transform)),
            adjacency: None,
            kept: Vec::new(),
            notes: Vec::new(),
            row_numbers: None,
            unfinished: Vec::new(),
            storage: Storage::default(),
        })
    }
}

impl BatchSource for Dataset {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn inputs(&self, rows: &[usize], mut into: ArrayViewMut2<'_, f64>) {
        rows.iter().zip(into.rows_mut()).for_each(|(&row, to)| self.x.write_row(row, to));
    }

    fn batch(&self, rows: &[usize], schema: &Schema, _noise: Option<u64>, mut into: ArrayViewMut2<'_, f64>) {
        self.inputs(rows, into.view_mut());
        // Rows that were read for a fitted model can have gaps where its own had none.
        schema.fill_gaps(into.view_mut());
        schema.transform().inspect(|transform| transform.apply(into));
    }

    fn check_reads(&self) -> Result<()> {
        self.storage.check()
    }

    fn is_constant(&self) -> bool {
        true
    }

    fn targets(&self) -> ArrayView2<'_, f64> {
        self.y.view()
    }

    fn side(&self) -> Option<ArrayView2<'_, f64>> {
        self.side.as_ref().map(|side| side.view())
    }

    fn row_weights(&self) -> Option<ArrayView1<'_, f64>> {
        self.terms.weights.as_ref().map(|weights| weights.view())
    }

    fn row_repeats(&self) -> Option<ArrayView1<'_, f64>> {
        self.terms.repeats.as_ref().map(|repeats| repeats.view())
    }

    fn row_offsets(&self) -> Option<ArrayView1<'_, f64>> {
        self.terms.offsets.as_ref().map(|offsets| offsets.view())
    }

    fn target_bounds(&self) -> Option<ArrayView2<'_, f64>> {
        self.terms.bounds.as_ref().map(|bounds| bounds.view())
    }

    fn row_groups(&self) -> Option<ArrayView1<'_, f64>> {
        self.terms.groups.as_ref().map(|groups| groups.view())
    }

    fn row_order(&self) -> Option<ArrayView1<'_, f64>> {
        self.terms.order.as_ref().map(|order| order.view())
    }

    fn adjacency(&self) -> Option<&Adjacency> {
        self.adjacency.as_ref()
    }

    fn unfinished(&self) -> &[Experiment] {
        &self.unfinished
    }

    fn row_number(&self, row: usize) -> usize {
        self.row_numbers.as_ref().and_then(|numbers| numbers.get(row).copied()).unwrap_or(row + 1)
    }
}

/// Two words that differ only in case, accents or punctuation.
fn similar_pair(words: &[String]) -> Option<[&str; 2]> {
    let bare = |word: &str| word.nfkd().filter(|c| c.is_alphanumeric()).collect::<String>().to_lowercase();
    let mut seen = HashMap::new();
    words
        .iter()
        .filter(|word| word.chars().any(char::is_alphabetic))
        .find_map(|word| Some([seen.insert(bare(word), word.as_str())?, word.as_str()]))
}

pub(crate) fn ordered_classes(labels: impl Iterator<Item = String>) -> Vec<String> {
    let mut classes: Vec<String> = labels.collect::<BTreeSet<_>>().into_iter().collect();
    let value = |class: &String| class.parse::<f64>().unwrap_or(f64::NAN);
    if classes.iter().all(|class| value(class).is_finite()) {
        classes.sort_by_number(|class| value(class));
    }
    classes
}

/// The classes in order, and a column with the index of each label among them.
pub(crate) fn encode_labels(labels: &[String]) -> (Vec<String>, Array2<f64>) {
    let classes = ordered_classes(labels.iter().cloned());
    let index: HashMap<_, _> = classes.iter().zip(0..).collect();
    let targets = Array2::from_shape_fn((labels.len(), 1), |(row, _)| f64::from(index[&labels[row]]));
    (classes, targets)
}

pub(crate) fn numbered(stem: &str, count: usize) -> Vec<String> {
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
