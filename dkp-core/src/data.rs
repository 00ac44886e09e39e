//! The interfaces between data and the engines.

use crate::ranges::Ranges;
use crate::{Adjacency, Experiment, Field, FieldKind, Layout, Result, RowColumns, Vocabulary};
use dyn_clone::DynClone;
use ndarray::{ArrayView1, ArrayView2, ArrayViewMut2};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt::Debug;

/// Training or test data, in the user's units. All values must be finite, except that NaN marks a missing target,
/// or a missing input of a row that is only to be scored.
pub trait BatchSource {
    /// The names of the columns, and the preprocessing that was fitted to these rows.
    fn schema(&self) -> &Schema;

    /// Writes the inputs of `rows`, one a row of `into`.
    fn inputs(&self, rows: &[usize], into: ArrayViewMut2<'_, f64>);

    /// Writes the preprocessed inputs of `rows` for training, under `schema`, which is this source's own unless the fit
    /// began from another model. `noise` is a number that is fresh for each step, for random augmentation; with `None`
    /// there must be none. A fit on a GPU asks for each batch one step early.
    fn batch(&self, rows: &[usize], schema: &Schema, _noise: Option<u64>, mut into: ArrayViewMut2<'_, f64>) {
        self.inputs(rows, into.view_mut());
        schema.transform().inspect(|transform| transform.apply(into));
    }

    /// The error of any call so far that could not read its inputs, for a source that fetches them as they are needed.
    /// A fit asks before it uses a batch.
    fn check_reads(&self) -> Result<()> {
        Ok(())
    }

    /// Whether the same rows always give the same batch, whatever the noise. A fit on all rows at once then loads them
    /// only once. By default a source may change, and is asked afresh in every step.
    fn is_constant(&self) -> bool {
        false
    }

    /// The targets of all rows. Classes are a single column of indices into [`Schema::classes`].
    fn targets(&self) -> ArrayView2<'_, f64>;

    /// Per-row data for the likelihood, such as known error bars.
    fn side(&self) -> Option<ArrayView2<'_, f64>> {
        None
    }

    /// How much each row counts beside the others, from zero up. Scaling all of them changes nothing.
    fn row_weights(&self) -> Option<ArrayView1<'_, f64>> {
        None
    }

    /// How many equal rows each one stands for, as a whole number from zero up.
    fn row_repeats(&self) -> Option<ArrayView1<'_, f64>> {
        None
    }

    /// What is added to each row's latent function, such as a log exposure. [`Schema::row_columns`] must name it.
    fn row_offsets(&self) -> Option<ArrayView1<'_, f64>> {
        None
    }

    /// For a sole target, two columns with its least and its greatest possible value, of which one may be infinite.
    ///
    /// A row is censored where the first is below the second. Its target must then be a value at or between them,
    /// which serves only for scaling and for starts.
    fn target_bounds(&self) -> Option<ArrayView2<'_, f64>> {
        None
    }

    /// A number for each row, which is equal within a group. Rows that are held out to check a model are whole groups.
    fn row_groups(&self) -> Option<ArrayView1<'_, f64>> {
        None
    }

    /// Each row's time. Rows that are held out to check a model are later than those that it was trained on.
    fn row_order(&self) -> Option<ArrayView1<'_, f64>> {
        None
    }

    /// The edges between the rows, which a [`Layout::Graph`] must have.
    fn adjacency(&self) -> Option<&Adjacency> {
        None
    }

    /// The experiments in its table that are pending or have failed, whether or not they are still among its rows.
    fn unfinished(&self) -> &[Experiment] {
        &[]
    }

    /// The number by which a person knows a row: its place among the rows of its file, from one.
    fn row_number(&self, row: usize) -> usize {
        row + 1
    }

    /// The number of rows.
    fn rows(&self) -> usize {
        self.targets().nrows()
    }

    /// The rows in which at least one target is not missing, in order.
    fn rows_with_targets(&self) -> Vec<usize> {
        rows_with_a_value(self.targets())
    }

    /// The [rows with targets](Self::rows_with_targets) whose weight and repeats are not zero.
    fn counted_rows(&self) -> Vec<usize> {
        let (mut rows, columns) = (self.rows_with_targets(), [self.row_weights(), self.row_repeats()]);
        rows.retain(|&row| columns.iter().flatten().all(|column| column.get(row) != Some(&0.0)));
        rows
    }
}

/// It is apart from the trait so that it is compiled once, and optimised, wherever the trait is implemented.
fn rows_with_a_value(table: ArrayView2<'_, f64>) -> Vec<usize> {
    (0..table.nrows()).filter(|&row| (0..table.ncols()).any(|column| !table[[row, column]].is_nan())).collect()
}

/// A transform, with the offset and the scale of each column.
pub type Reversible = (Box<dyn Transform>, Vec<(f64, f64)>);

/// Preprocessing that was fitted to training rows, and is saved with the model.
#[typetag::serde(tag = "type")]
pub trait Transform: Debug + DynClone + Send + Sync {
    /// The number of columns that it was fitted to.
    fn columns(&self) -> usize;

    /// Transforms each row in place, independently of the others.
    fn apply(&self, rows: ArrayViewMut2<'_, f64>);

    /// Turns the `gradients` of a function at the transformed `rows` into its gradients at `rows` themselves. Returns
    /// `false`, as it does by default, if it cannot.
    fn pull_back(&self, _rows: ArrayView2<'_, f64>, _gradients: ArrayViewMut2<'_, f64>) -> bool {
        false
    }

    /// If it is x ↦ (x − offset) / scale: the same on the training rows but with no column erased, and that one's offset
    /// and scale for each column.
    fn reversible(&self) -> Option<Reversible> {
        None
    }
}

crate::boxed_component!(Transform);

/// What the columns of a data set are.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schema {
    inputs: Vec<String>,
    targets: Vec<String>,
    classes: Option<Vec<String>>,
    side: Vec<String>,
    layout: Layout,
    transform: Option<Box<dyn Transform>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    fields: Vec<Field>,
    #[serde(default, skip_serializing_if = "RowColumns::is_empty")]
    row_columns: RowColumns,
    #[serde(default, skip_serializing_if = "Ranges::is_empty")]
    ranges: Ranges,
    /// By the names of the columns whose training cells had one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    units: BTreeMap<String, String>,
}

impl Schema {
    /// Whether rows that were read for `other` mean the same here: they have the same inputs, targets, classes and terms.
    pub fn reads_as(&self, other: &Self) -> bool {
        self.has_inputs_of(other)
            && (
                self.targets(),
                self.classes(),
                self.side(),
                self.row_columns().offset_name(),
                self.sequence(),
                self.layout(),
            ) == (
                other.targets(),
                other.classes(),
                other.side(),
                other.row_columns().offset_name(),
                other.sequence(),
                other.layout(),
            )
    }

    /// Whether its inputs have the same names as `other`'s, and its codes stand for the same categories.
    pub fn has_inputs_of(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|it| it.fields.iter().filter(|field| field.is_coded()).map(Field::kind));
        self.inputs == other.inputs && own.eq(others)
    }

    /// The places of the inputs that hold [codes](Field::as_codes).
    pub fn code_inputs(&self) -> Vec<usize> {
        let inputs = self.fields.iter().flat_map(|field| std::iter::repeat_n(field.is_coded(), field.width()));
        inputs.enumerate().filter_map(|(place, is_code)| is_code.then_some(place)).collect()
    }

    /// Independent rows with these input and target columns, and no preprocessing.
    pub fn new(inputs: Vec<String>, targets: Vec<String>) -> Self {
        Self {
            inputs,
            targets,
            classes: None,
            side: Vec::new(),
            layout: Layout::Points,
            transform: None,
            fields: Vec::new(),
            row_columns: RowColumns::default(),
            ranges: Ranges::default(),
            units: BTreeMap::new(),
        }
    }

    /// Renames the inputs and the targets.
    pub fn with_names(self, inputs: Vec<String>, targets: Vec<String>) -> Self {
        Self { inputs, targets, fields: Vec::new(), ..self }
    }

    /// Keeps only the target with this place, and its own side data if each has some.
    pub fn with_only_target(self, target: usize) -> Self {
        let own = |names: &[String]| names.iter().skip(target).take(1).cloned().collect();
        let side = if self.side.len() == self.targets.len() { own(&self.side) } else { self.side.clone() };
        Self { targets: own(&self.targets), side, ranges: Ranges::default(), ..self }
    }

    /// Makes the inputs those of these columns of a table.
    pub fn with_fields(self, fields: Vec<Field>) -> Self {
        Self { inputs: fields.iter().flat_map(Field::inputs).collect(), fields, ..self }
    }

    /// Makes the target an index into `classes`.
    pub fn with_classes(self, classes: Vec<String>) -> Self {
        Self { classes: Some(classes), ..self }
    }

    /// Names the columns of side data.
    pub fn with_side(self, side: Vec<String>) -> Self {
        Self { side, ..self }
    }

    /// Names the columns that weigh, offset or censor the rows.
    pub fn with_row_columns(self, row_columns: RowColumns) -> Self {
        Self { row_columns, ..self }
    }

    /// Says what the rows stand for.
    pub fn with_layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// Sets or removes the preprocessing of the inputs.
    pub fn with_transform(self, transform: Option<Box<dyn Transform>>) -> Self {
        Self { transform, ..self }
    }

    /// The names of the input columns.
    pub fn inputs(&self) -> &[String] {
        &self.inputs
    }

    /// The columns of a table that the inputs come from, in their order; none if the inputs were given as an array.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The names of the columns that a table must have for its inputs to be read. An array's are its inputs.
    pub fn column_names(&self) -> Vec<String> {
        let mut names =
            Vec::from_iter(self.fields.iter().filter(|field| !field.is_group()).map(|field| field.column().to_owned()));
        names.dedup();
        if names.is_empty() { self.inputs.clone() } else { names }
    }

    /// The name and the vocabulary of the column of sequences, if there is one.
    pub fn sequence(&self) -> Option<(&str, &Vocabulary)> {
        let field = self.fields.last()?;
        if let FieldKind::Sequence(vocabulary) = field.kind() { Some((field.name(), vocabulary)) } else { None }
    }

    /// The column of images, if the rows are a table's and have one.
    pub fn image(&self) -> Option<&Field> {
        self.fields.last().filter(|field| matches!(field.kind(), FieldKind::Image { .. }))
    }

    /// The column that [only says which group a row is in](Field::as_group), if there is one. It is the last input.
    pub fn group(&self) -> Option<&Field> {
        self.fields.last().filter(|field| field.is_group())
    }

    /// The names of the inputs, but for that of any [group](Self::group).
    pub fn own_inputs(&self) -> &[String] {
        &self.inputs[..self.inputs.len().saturating_sub(self.group().is_some().into())]
    }

    /// Whether the rows are a table's, with no sequences, images or edges.
    pub fn is_plain_table(&self) -> bool {
        self.layout == Layout::Points && self.image().is_none()
    }

    /// Each column of the table, with the places of its inputs. An array's inputs are each a column of numbers.
    pub fn columns(&self) -> Vec<(Field, std::ops::Range<usize>)> {
        let of_array = || self.inputs.iter().map(|name| Field::fit(name.clone(), FieldKind::Number, &[0.0])).collect();
        let fields: Vec<Field> = if self.fields.is_empty() { of_array() } else { self.fields.clone() };
        let mut end = 0;
        let place = |field: Field| {
            let start = end;
            end += field.width();
            (field, start..end)
        };
        fields.into_iter().map(place).collect()
    }

    /// Replaces each NaN in some rows of inputs by that input's training mean, and sets its indicator if it has one.
    pub fn fill_gaps(&self, mut rows: ArrayViewMut2<'_, f64>) {
        if !rows.iter().any(|value| value.is_nan()) {
            return;
        }
        let scaling = self.transform().and_then(Transform::reversible).filter(|_| self.fields.is_empty());
        for (field, places) in self.columns() {
            if field.is_coded() {
                rows.column_mut(places.start)
                    .mapv_inplace(|code| if code.is_nan() { field.input(0, code) } else { code });
            }
            let of_array = scaling.as_ref().map(|(_, scaling)| vec![scaling[places.start].0]);
            let fill = of_array.unwrap_or_else(|| [field.fill(), &[1.0]].concat());
            for mut inputs in rows.slice_mut(ndarray::s![.., places]).rows_mut() {
                if !field.fill().is_empty() && inputs.iter().any(|input| input.is_nan()) {
                    inputs.iter_mut().zip(&fill).for_each(|(input, &fill)| *input = fill);
                }
            }
        }
    }

    /// The names of the target columns.
    pub fn targets(&self) -> &[String] {
        &self.targets
    }

    /// The names of the classes, if the target is a class.
    pub fn classes(&self) -> Option<&[String]> {
        self.classes.as_deref()
    }

    /// The names of the columns of side data.
    pub fn side(&self) -> &[String] {
        &self.side
    }

    /// The names of the columns that weigh, offset or censor the rows.
    pub fn row_columns(&self) -> &RowColumns {
        &self.row_columns
    }

    /// What the rows stand for.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The preprocessing of the inputs.
    pub fn transform(&self) -> Option<&dyn Transform> {
        self.transform.as_deref()
    }

    /// Records the unit that was written in the cells of each of these columns.
    #[must_use]
    pub fn with_units(self, units: BTreeMap<String, String>) -> Self {
        Self { units, ..self }
    }

    /// The unit that was written in the training cells of an input or a target, such as `mm`.
    pub fn unit(&self, column: &str) -> Option<&str> {
        self.units.get(column).map(String::as_str)
    }

    /// Records the values that the training rows span.
    #[must_use]
    pub fn with_ranges(self, ranges: Ranges) -> Self {
        Self { ranges, ..self }
    }

    /// The values that a fitted model's training rows span.
    pub fn ranges(&self) -> &Ranges {
        &self.ranges
    }
}
