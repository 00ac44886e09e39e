//! The inputs of a data set's rows.

use crate::appended::Appended;
use crate::cells::Cells;
use crate::sequences::Numbers;
use dkp_core::engine::{mean_and_deviation, weighted_mean_and_deviation};
use dkp_core::{Field, FieldKind, Schema};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, ArrayViewMut1, Axis, aview1, s};
use std::collections::BTreeMap;
use std::sync::OnceLock;

/// Below this many values, or this many inputs a column, holding them all costs little and is faster.
const FEW_VALUES: usize = 1 << 22;
const FEW_INPUTS_A_COLUMN: usize = 4;

#[derive(Clone, Debug)]
pub(crate) enum Inputs {
    Whole(Array2<f64>),
    /// One number for each cell of a table, if they are on disk, or since a category has an input for each of its levels.
    Coded {
        /// As [`Field::encode`] takes them.
        cells: Cells,
        fields: Vec<Field>,
        /// Made only if a caller asks for all of it at once.
        whole: OnceLock<Array2<f64>>,
    },
    /// Other inputs, and then `length` columns for each row's tokens, of which only those before the padding are held.
    Sequences {
        others: Box<Self>,
        sequences: Vec<Numbers>,
        length: usize,
        whole: OnceLock<Array2<f64>>,
    },
    /// Other inputs, and then those of one more column.
    Appended {
        others: Box<Self>,
        last: Appended,
        whole: OnceLock<Array2<f64>>,
    },
}

impl Inputs {
    pub fn of_cells(cells: Array2<f64>, fields: &[Field]) -> Self {
        let width = width(fields);
        if cells.nrows().saturating_mul(width) <= FEW_VALUES || width <= FEW_INPUTS_A_COLUMN * fields.len() {
            return Self::Whole(encoded(cells.view(), fields));
        }
        Self::coded(Cells::InMemory(cells), fields)
    }

    pub fn coded(cells: Cells, fields: &[Field]) -> Self {
        Self::Coded { cells, fields: fields.to_vec(), whole: OnceLock::new() }
    }

    /// The cells that gave these inputs of the columns of `schema`, as other `fields` encode them.
    pub fn under(&self, schema: &Schema, fields: &[Field]) -> Self {
        if let Self::Coded { cells, .. } = self {
            return Self::coded(cells.clone(), fields);
        }
        let (columns, whole) = (schema.columns(), self.view());
        let cell = |(row, column): (usize, usize)| {
            let (field, places) = &columns[column];
            let inputs = whole.slice(s![row, places.clone()]);
            let is_marked = field.has_indicator() && inputs[inputs.len() - 1] != 0.0;
            if field.is_new_category(inputs) && !is_marked { field.levels() as f64 } else { field.decode(inputs) }
        };
        Self::of_cells(Array2::from_shape_fn((self.rows(), columns.len()), cell), fields)
    }

    pub fn with_sequences(self, sequences: Vec<Numbers>, length: usize) -> Self {
        Self::Sequences { others: Box::new(self), sequences, length, whole: OnceLock::new() }
    }

    pub fn followed_by(self, last: Appended) -> Self {
        Self::Appended { others: Box::new(self), last, whole: OnceLock::new() }
    }

    pub fn rows(&self) -> usize {
        match self {
            Self::Appended { others, .. } => others.rows(),
            Self::Sequences { sequences, .. } => sequences.len(),
            Self::Whole(values) => values.nrows(),
            Self::Coded { cells, .. } => cells.rows(),
        }
    }

    pub fn width(&self) -> usize {
        match self {
            Self::Whole(values) => values.ncols(),
            Self::Coded { fields, .. } => width(fields),
            Self::Sequences { others, length, .. } => others.width() + length,
            Self::Appended { others, last, .. } => others.width() + last.width(),
        }
    }

    pub fn view(&self) -> ArrayView2<'_, f64> {
        match self {
            Self::Whole(values) => values.view(),
            Self::Coded { whole, .. } | Self::Sequences { whole, .. } | Self::Appended { whole, .. } => {
                whole.get_or_init(|| self.written_out()).view()
            }
        }
    }

    pub fn written_out(&self) -> Array2<f64> {
        let mut whole = Array2::zeros((self.rows(), self.width()));
        whole.rows_mut().into_iter().enumerate().for_each(|(row, into)| self.write_row(row, into));
        whole
    }

    pub fn write_row(&self, row: usize, mut into: ArrayViewMut1<'_, f64>) {
        match self {
            Self::Whole(values) => into.assign(&values.row(row)),
            Self::Coded { cells, fields, .. } => encode_row(cells.row(row).view(), fields, into),
            Self::Appended { others, last, .. } => {
                let (beside, own) = into.split_at(Axis(0), others.width());
                others.write_row(row, beside);
                last.write_row(row, own);
            }
            Self::Sequences { others, sequences, .. } => {
                let (beside, mut tokens) = into.split_at(Axis(0), others.width());
                others.write_row(row, beside);
                tokens.fill(0.0);
                tokens.iter_mut().zip(sequences[row].read()).for_each(|(to, number)| *to = number.into());
            }
        }
    }

    /// Each input's mean and deviation, with each row repeated as often as its weight says, if it has one.
    pub fn moments(&self, weights: Option<ArrayView1<'_, f64>>) -> Vec<(f64, f64)> {
        if let Self::Sequences { others, length, .. } = self {
            // These leave the numbers of tokens as they are.
            return [others.moments(weights), vec![(0.0, 1.0); *length]].concat();
        }
        if let Self::Appended { others, last, .. } = self {
            return [others.moments(weights), vec![last.moments(); last.width()]].concat();
        }
        let of_rows = |column: ArrayView1<'_, f64>| moments_of_present(column, weights);
        let Self::Coded { cells, fields, .. } = self else {
            return self.view().columns().into_iter().map(of_rows).collect();
        };
        let mut moments = Vec::new();
        for (column, field) in fields.iter().enumerate() {
            let cells = cells.column(column);
            if field.width() <= FEW_INPUTS_A_COLUMN {
                moments.extend(inputs_of(field, cells.view()).map(|input| of_rows(input.view())));
            } else {
                let (values, totals) = tally(cells.view(), weights);
                moments.extend(moments_of_levels(field, values.view(), totals.view()));
            }
        }
        moments
    }

    /// Whether each input has one value in every row.
    pub fn are_constant(&self) -> Vec<bool> {
        if let Self::Sequences { others, length, .. } = self {
            return [others.are_constant(), vec![false; *length]].concat();
        }
        if let Self::Appended { others, last, .. } = self {
            return [others.are_constant(), vec![false; last.width()]].concat();
        }
        let is_constant = |column: ArrayView1<'_, f64>| column.iter().all(|&x| x == column[0]);
        let Self::Coded { cells, fields, .. } = self else {
            return self.view().columns().into_iter().map(is_constant).collect();
        };
        let of_field = |(column, field): (usize, &Field)| {
            let mut cells = cells.column(column);
            if field.width() > FEW_INPUTS_A_COLUMN {
                cells = tally(cells.view(), None).0.into();
            }
            Vec::from_iter(inputs_of(field, cells.view()).map(|input| is_constant(input.view())))
        };
        fields.iter().enumerate().flat_map(of_field).collect()
    }

    pub fn count_non_zero(&self) -> usize {
        let mut values = Array1::zeros(self.width());
        let of_row = |row| {
            self.write_row(row, values.view_mut());
            values.iter().filter(|&&x| x != 0.0).count()
        };
        (0..self.rows()).map(of_row).sum()
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        match self {
            Self::Whole(values) => Self::Whole(values.select(Axis(0), rows)),
            Self::Coded { cells, fields, .. } => match cells.select(rows) {
                Cells::InMemory(cells) => Self::of_cells(cells, fields),
                stored => Self::coded(stored, fields),
            },
            Self::Appended { others, last, .. } => others.select(rows).followed_by(last.select(rows)),
            Self::Sequences { others, sequences, length, .. } => {
                others.select(rows).with_sequences(rows.iter().map(|&row| sequences[row].clone()).collect(), *length)
            }
        }
    }
}

/// The mean and the deviation of the values that are not missing.
fn moments_of_present(values: ArrayView1<'_, f64>, weights: Option<ArrayView1<'_, f64>>) -> (f64, f64) {
    if values.iter().any(|value| value.is_nan()) {
        let present = Vec::from_iter((0..values.len()).filter(|&row| !values[row].is_nan()));
        let weights = weights.map(|all| all.select(Axis(0), &present));
        return moments_of_present(values.select(Axis(0), &present).view(), weights.as_ref().map(|all| all.view()));
    }
    weights.map_or_else(|| mean_and_deviation(values), |weights| weighted_mean_and_deviation(values, weights))
}

/// The moments of each input of a category, whose distinct `cells` have these `totals`. All other levels look alike to an input, so
/// they are taken as one cell, and the work grows only as fast as their number.
fn moments_of_levels(field: &Field, cells: ArrayView1<'_, f64>, totals: ArrayView1<'_, f64>) -> Vec<(f64, f64)> {
    let (mut of_levels, mut others) = (vec![0.0; field.levels()], Vec::new());
    for (&cell, &total) in cells.iter().zip(totals) {
        match of_levels.get_mut(cell as usize).filter(|_| !cell.is_nan()) {
            Some(own) => *own = total,
            None => others.push((cell, total)),
        }
    }
    let all: f64 = of_levels.iter().sum();
    let of_input = |position: usize| {
        let own = of_levels.get(position).copied().unwrap_or(0.0);
        let others = others.iter().map(|&(cell, total)| (field.input(position, cell), total));
        let (values, totals): (Vec<_>, Vec<_>) =
            [(1.0, own), (0.0, all - own)].into_iter().chain(others).filter(|&(_, total)| total > 0.0).unzip();
        moments_of_present(aview1(&values), Some(aview1(&totals)))
    };
    (0..field.width()).map(of_input).collect()
}

/// Each of a field's inputs in turn, at these cells.
fn inputs_of(field: &Field, cells: ArrayView1<'_, f64>) -> impl Iterator<Item = Array1<f64>> {
    (0..field.width()).map(move |position| cells.mapv(|cell| field.input(position, cell)))
}

/// The distinct cells of a column and the total weight of each, so that work for each level need not pass over every row.
fn tally(cells: ArrayView1<'_, f64>, weights: Option<ArrayView1<'_, f64>>) -> (Array1<f64>, Array1<f64>) {
    let mut totals = BTreeMap::new();
    for (row, cell) in cells.iter().enumerate() {
        *totals.entry(cell.to_bits()).or_insert(0.0) += weights.map_or(1.0, |weights| weights[row]);
    }
    (totals.keys().copied().map(f64::from_bits).collect(), totals.into_values().collect())
}

fn width(fields: &[Field]) -> usize {
    fields.iter().map(Field::width).sum()
}

/// The inputs for a table's cells.
pub(crate) fn encoded(cells: ArrayView2<'_, f64>, fields: &[Field]) -> Array2<f64> {
    let mut inputs = Array2::zeros((cells.nrows(), width(fields)));
    for (cells, into) in cells.rows().into_iter().zip(inputs.rows_mut()) {
        encode_row(cells, fields, into);
    }
    inputs
}

fn encode_row(cells: ArrayView1<'_, f64>, fields: &[Field], mut into: ArrayViewMut1<'_, f64>) {
    let mut start = 0;
    for (field, &cell) in fields.iter().zip(cells) {
        match field.kind() {
            // Nearly all the inputs of a long category are zero.
            FieldKind::Categories(words) if words.len() > 2 && !field.is_coded() && cell < words.len() as f64 => {
                into.slice_mut(s![start..start + field.width()]).fill(0.0);
                into[start + cell as usize] = 1.0;
            }
            _ => field.encode(cell).enumerate().for_each(|(position, value)| into[start + position] = value),
        }
        start += field.width();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_act_as_the_whole_matrix_does() {
        let cells = Array2::from_shape_fn((40, 2), |(row, column)| match column {
            _ if row == 7 => f64::NAN,
            0 => (row * row % 5) as f64,
            _ => (row as f64).sin(),
        });
        let kinds = [FieldKind::Categories(["a", "b", "c", "d", "e"].map(String::from).to_vec()), FieldKind::Number];
        let field = |(kind, cells): (_, ArrayView1<'_, f64>)| Field::fit("x".into(), kind, &cells.to_vec());
        let fields = Vec::from_iter(kinds.into_iter().zip(cells.columns()).map(field));
        let values = cells.rows().into_iter().flat_map(|row| fields[0].encode(row[0]).chain(fields[1].encode(row[1])));
        let whole = Inputs::Whole(Array2::from_shape_vec((40, 8), values.collect()).unwrap());
        let coded = Inputs::coded(Cells::InMemory(cells), &fields);

        assert_eq!((coded.view(), coded.are_constant()), (whole.view(), whole.are_constant()));
        let weights = Array1::from_shape_fn(40, |row| (row % 3) as f64);
        for weights in [None, Some(weights.view())] {
            for (own, theirs) in coded.moments(weights).into_iter().zip(whole.moments(weights)) {
                assert!((own.0 - theirs.0).abs() < 1e-12 && (own.1 - theirs.1).abs() < 1e-12, "{own:?}, {theirs:?}");
            }
        }
    }
}
