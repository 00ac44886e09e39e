//! Finds the series in a table, and makes their next rows.

use super::cadence::Cadence;
use crate::digits::tidy;
use dkp_core::ndarray::{Array2, ArrayView2, s};
use dkp_core::wording::{abridged, option};
use dkp_core::{Error, Field, FieldKind, Message, Result, SortByNumber, message};
use dkp_infer::Fitted;
use std::collections::BTreeMap;

const MOST_VALUES: usize = 1 << 26;
const NAMED: usize = 8;

/// The rows that follow a history, series by series.
///
/// The time is the column that ordered the model's rows, or else its only column of dates, or else its only column of evenly spaced numbers.
/// The series are told apart by as few columns as leave each with one row at a time. A column that never changes within a series goes on
/// as it is, and any other is left missing, so that a prediction allows for the values that it may take.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ahead {
    /// The future rows, as the model takes them.
    pub inputs: Array2<f64>,
    /// The column of times, and then those that tell the series apart.
    pub fields: Vec<Field>,
    /// Each future row's value in each of those, as [`Field::encode`] takes it.
    pub cells: Array2<f64>,
    /// For each series, its rows of the history with their times, in order.
    pub histories: Vec<Vec<(usize, f64)>>,
    /// What a person should know of them.
    pub notes: Vec<Message>,
}

/// A column of the history.
struct Column {
    field: Field,
    inputs: std::ops::Range<usize>,
    cells: Vec<f64>,
}

impl Ahead {
    /// The next `count` rows of each series in `history`, or else in the rows that the model keeps.
    pub fn new(fitted: &Fitted, history: Option<ArrayView2<'_, f64>>, count: usize) -> Result<Self> {
        let schema = fitted.schema();
        if !schema.is_plain_table() || schema.row_columns().offset_name().is_some() {
            return Err(Error::Model(
                "future rows can be made only for a table with no offsets; write them in a table of your own".into(),
            ));
        }
        let kept = history.is_none().then(|| fitted.training_inputs()).flatten().map(|x| x.mapv(restored));
        let Some(x) = history.as_ref().map(|x| x.view()).or(kept.as_ref().map(|x| x.view())) else {
            return Err(Error::Model(
                "this model does not have its training rows, so give it the table of the series so far".into(),
            ));
        };
        if x.ncols() != schema.inputs().len() {
            return Err(Error::Data(format!(
                "the model takes {} input column(s), not {}",
                schema.inputs().len(),
                x.ncols()
            )));
        }
        let column = |(field, inputs): (Field, std::ops::Range<usize>)| {
            let cells = x.slice(s![.., inputs.clone()]).outer_iter().map(|own| field.decode(own)).collect();
            Column { field, inputs, cells }
        };
        let mut columns = Vec::from_iter(schema.columns().into_iter().map(column));
        let time = columns.remove(time_column(&columns, schema.row_columns().order_by.as_deref())?);
        let (keys, series) = panel(&time, &columns);

        let times = |rows: &Vec<usize>| distinct(rows.iter().map(|&row| time.cells[row]));
        let is_declared = *time.field.kind() == FieldKind::Date
            || schema.row_columns().order_by.as_deref() == Some(time.field.name());
        if !is_declared && series.iter().any(|rows| times(rows).len() < rows.len()) {
            let (name, setting) = (time.field.name(), option("order_by"));
            return Err(Error::data(message!(
                "no input is clearly the time, since rows share values of `{name}`; fit the model with {setting} to name it"
            )));
        }
        let cadence = Cadence::of(&Vec::from_iter(series.iter().map(times)), *time.field.kind() == FieldKind::Date);
        let cadence = cadence.ok_or_else(|| {
            Error::Data(format!("no series has two values of `{}`, so its step is not known", time.field.name()))
        })?;
        let most = MOST_VALUES / (series.len() * x.ncols());
        if !(1..=most).contains(&count) {
            return Err(Error::Setting(format!("these series can be taken 1 to {most} rows ahead, not {count}")));
        }

        let is_steady =
            |column: &Column| series.iter().all(|rows| distinct(rows.iter().map(|&row| column.cells[row])).len() <= 1);
        let steady = Vec::from_iter(columns.iter().map(is_steady));
        let (mut inputs, mut cells) = (Vec::new(), Vec::new());
        for rows in &series {
            let mut next = vec![0.0; x.ncols()];
            let write = |next: &mut [f64], column: &Column, value: f64| {
                next[column.inputs.clone()].iter_mut().zip(column.field.encode(value)).for_each(|(to, own)| *to = own);
            };
            let latest = |column: &Column| {
                rows.iter().rev().map(|&row| column.cells[row]).find(|cell| !cell.is_nan()).unwrap_or(f64::NAN)
            };
            for (column, &is_steady) in columns.iter().zip(&steady) {
                write(&mut next, column, if is_steady { latest(column) } else { f64::NAN });
            }
            for when in cadence.after(latest(&time), count) {
                write(&mut next, &time, when);
                inputs.extend_from_slice(&next);
                cells.extend([when].into_iter().chain(keys.iter().map(|&key| latest(&columns[key]))));
            }
        }

        let mut unknown = Vec::from_iter(
            columns.iter().zip(&steady).filter(|it| !it.1).map(|(it, _)| format!("`{}`", it.field.column())),
        );
        unknown.dedup();
        let note = message!(
            "the future values of {} are not known, so the intervals allow for any usual ones",
            abridged(&unknown, NAMED)
        );
        let rows = inputs.len() / x.ncols();
        Ok(Self {
            inputs: Array2::from_shape_fn((rows, x.ncols()), |(row, input)| inputs[row * x.ncols() + input]),
            fields: [&time]
                .into_iter()
                .chain(keys.iter().map(|&key| &columns[key]))
                .map(|it| it.field.clone())
                .collect(),
            cells: Array2::from_shape_fn((rows, 1 + keys.len()), |(row, column)| {
                cells[row * (1 + keys.len()) + column]
            }),
            histories: series.iter().map(|rows| rows.iter().map(|&row| (row, time.cells[row])).collect()).collect(),
            notes: Vec::from_iter((!unknown.is_empty()).then_some(note)),
        })
    }
}

/// A value that was standardised and put back, as it was before.
fn restored(value: f64) -> f64 {
    if (value - value.round()).abs() < 1e-10 { value.round() + 0.0 } else { tidy(value) }
}

fn distinct(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values = Vec::from_iter(values.filter(|value| !value.is_nan()));
    values.sort_by(f64::total_cmp);
    values.dedup();
    values
}

fn time_column(columns: &[Column], order_by: Option<&str>) -> Result<usize> {
    let places = |suits: &dyn Fn(&Column) -> bool| Vec::from_iter((0..columns.len()).filter(|&at| suits(&columns[at])));
    let values = |column: &Column| distinct(column.cells.iter().copied());
    let is_even = |column: &Column| {
        let steps = Vec::from_iter(values(column).windows(2).map(|pair| pair[1] - pair[0]));
        let least = steps.iter().copied().fold(f64::INFINITY, f64::min);
        column.field.is_numeric()
            && steps.len() > 1
            && 2 * steps.iter().filter(|&&step| step < 1.1 * least).count() > steps.len()
    };
    let mut even = places(&is_even);
    // A count of days has many more values than the day of the week beside it.
    let longest = even.iter().map(|&at| values(&columns[at]).len()).max().unwrap_or(0);
    even.retain(|&at| 2 * values(&columns[at]).len() > longest);
    let named = places(&|column| Some(column.field.name()) == order_by);
    let found = [named, places(&|column| *column.field.kind() == FieldKind::Date), even]
        .into_iter()
        .find(|found| !found.is_empty());
    let remedy = message!("fit the model with {} to name it", option("order_by"));
    match &found.unwrap_or_default()[..] {
        [only] => Ok(*only),
        [] => {
            Err(Error::data(message!("no input holds dates or evenly spaced numbers, so none is the time; {remedy}")))
        }
        several => {
            let names = Vec::from_iter(several.iter().map(|&at| format!("`{}`", columns[at].field.name())));
            Err(Error::data(message!("any of {} could be the time; {remedy}", abridged(&names, NAMED))))
        }
    }
}

/// The places of the columns that tell the series apart, and the rows of each series in the order of their times.
fn panel(time: &Column, columns: &[Column]) -> (Vec<usize>, Vec<Vec<usize>>) {
    let mut rows = Vec::from_iter((0..time.cells.len()).filter(|&row| !time.cells[row].is_nan()));
    rows.sort_by_number(|&row| time.cells[row]);
    let split = |series: &[Vec<usize>], column: &Column| {
        let parts = |rows: &Vec<usize>| {
            let mut by_value = BTreeMap::<u64, Vec<usize>>::new();
            rows.iter().for_each(|&row| by_value.entry(column.cells[row].to_bits()).or_default().push(row));
            by_value.into_values()
        };
        Vec::from_iter(series.iter().flat_map(parts))
    };
    let clashes = |series: &[Vec<usize>]| {
        series.iter().flat_map(|rows| rows.windows(2)).filter(|pair| time.cells[pair[0]] == time.cells[pair[1]]).count()
    };

    let (mut keys, mut series) = (Vec::new(), vec![rows.clone()]);
    loop {
        let now = clashes(&series);
        // A column that leaves a row or two in each series is a measurement, and no name.
        let is_name = |(_, parts): &(usize, Vec<Vec<usize>>)| clashes(parts) < now && 2 * parts.len() < rows.len();
        let tried = (0..columns.len()).filter(|_| now > 0).map(|at| (at, split(&series, &columns[at]))).filter(is_name);
        let Some((key, parts)) =
            tried.min_by_key(|(at, parts)| (columns[*at].field.is_numeric(), clashes(parts), parts.len()))
        else {
            return (keys, series);
        };
        keys.push(key);
        series = parts;
    }
}
