//! Which inputs matter, and how.

use super::chart::{Chart, Mark, bounds};
use super::page::{Page, escaped};
use super::{Subject, spread};
use crate::cells::date;
use crate::output::{printable, rounded};
use dkp_models::front_end;
use dkp_models::ndarray::{Axis, s};
use dkp_models::prelude::*;
use dkp_models::{Field, FieldKind, Result};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use std::ops::Range;

/// The most rows that are predicted for each column, and for all of them together.
const ROWS: usize = 500;
const ALL_ROWS: usize = 20_000;
const RANKED: usize = 20;
const SLICED: usize = 6;
const SLICE_POINTS: usize = 60;
const SLICED_CATEGORIES: usize = 8;

/// A column of the table, with the model's inputs that come from it.
struct Column {
    field: Field,
    inputs: Range<usize>,
}

pub(super) fn add(page: &mut Page, subject: &Subject<'_>) -> Result<()> {
    let columns = columns(subject.fitted.schema());
    let ranked = relevance(subject, &columns)?;
    page.section("Input relevance", "How much log-likelihood a row loses when one column is shuffled. Columns that say the same thing share their credit.");
    let bar = |&(column, loss): &(&Column, f64)| {
        let (name, width) = (escaped(column.field.name()), 100.0 * (loss / ranked[0].1.max(1e-12)).clamp(0.0, 1.0));
        format!(
            "<tr><th>{name}</th><td>{}</td><td><div class=\"bar\" style=\"width:{width:.0}%\"></div></td></tr>",
            rounded(loss)
        )
    };
    page.figure(&format!("<table>{}</table>", ranked.iter().take(RANKED).map(bar).collect::<String>()), "");

    page.section("One input at a time", "The prediction as one column changes and the others stay as they are in the most typical row. Bands widen where there are few data. They show what the model has learned, not what causes what.");
    let usual = typical_row(subject);
    ranked.iter().take(SLICED).try_for_each(|(column, _)| slice(page, subject, column, &usual))
}

fn columns(schema: &Schema) -> Vec<Column> {
    schema.columns().into_iter().map(|(field, inputs)| Column { field, inputs }).collect()
}

/// The columns with their losses, the largest first.
fn relevance<'a>(subject: &Subject<'_>, columns: &'a [Column]) -> Result<Vec<(&'a Column, f64)>> {
    let picked = spread(&Vec::from_iter(0..subject.rows.len()), (ALL_ROWS / columns.len()).clamp(16, ROWS));
    let x = subject.x.select(Axis(0), &picked);
    let rows: Vec<usize> = picked.iter().map(|&at| subject.rows[at]).collect();
    let truth = front_end::Truth::new(subject.data, &rows);
    let score = |x: &Array2<f64>| {
        let log_likelihoods = truth.log_likelihoods(&front_end::predict(subject.fitted, subject.data, &rows, x)?)?;
        Ok::<_, Error>(log_likelihoods.dot(&truth.weights) / truth.weights.sum().max(f64::MIN_POSITIVE))
    };
    let mut order: Vec<usize> = (0..rows.len()).collect();
    order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
    let (whole, shuffled) = (score(&x)?, x.select(Axis(0), &order));
    let loss = |column: &'a Column| {
        let (mut x, part) = (x.clone(), s![.., column.inputs.clone()]);
        x.slice_mut(part).assign(&shuffled.slice(part));
        Ok((column, whole - score(&x)?))
    };
    let mut ranked = columns.iter().map(loss).collect::<Result<Vec<_>>>()?;
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    Ok(ranked)
}

/// The indices of a column's categories, the commonest first.
fn by_frequency(subject: &Subject<'_>, column: &Column, categories: usize) -> Vec<usize> {
    let (block, mut order) = (subject.x.slice(s![.., column.inputs.clone()]), Vec::from_iter(0..categories));
    let count = |&index: &usize| {
        block.outer_iter().filter(|row| row.iter().copied().eq(column.field.encode(index as f64))).count()
    };
    order.sort_by_cached_key(|index| std::cmp::Reverse(count(index)));
    order
}

/// The row nearest the training mean. Each column's median would be no real row, and may lie far from all of them.
fn typical_row(subject: &Subject<'_>) -> Array1<f64> {
    let mut filled = subject.x.clone();
    subject.fitted.schema().fill_gaps(filled.view_mut());
    let mut scaled = filled.clone();
    subject.fitted.schema().transform().inspect(|transform| transform.apply(scaled.view_mut()));
    subject.fitted.schema().code_inputs().into_iter().for_each(|place| scaled.column_mut(place).fill(0.0));
    let distances = scaled.map_axis(Axis(1), |row| row.dot(&row));
    let nearest = (0..distances.len()).min_by(|&a, &b| distances[a].total_cmp(&distances[b]));
    filled.row(nearest.unwrap_or(0)).to_owned()
}

fn slice(page: &mut Page, subject: &Subject<'_>, column: &Column, usual: &Array1<f64>) -> Result<()> {
    // Categories stand at 0, 1, 2, …, and numbers at their own values.
    let (values, words): (Vec<f64>, Vec<&str>) = match column.field.kind() {
        FieldKind::Categories(words) => by_frequency(subject, column, words.len())
            .into_iter()
            .take(SLICED_CATEGORIES)
            .map(|index| (index as f64, &*words[index]))
            .unzip(),
        FieldKind::Boolean | FieldKind::Word { .. } => (vec![0.0, 1.0], vec!["no", "yes"]),
        _ => {
            let (low, high) = bounds(
                subject
                    .x
                    .column(column.inputs.start)
                    .iter()
                    .map(|&x| if x.is_nan() { usual[column.inputs.start] } else { x }),
            );
            (Array1::linspace(low, high, SLICE_POINTS).to_vec(), Vec::new())
        }
    };
    let mut x = Array2::from_shape_fn((values.len(), usual.len()), |(_, input)| usual[input]);
    for (mut row, &value) in x.slice_mut(s![.., column.inputs.clone()]).outer_iter_mut().zip(&values) {
        row.iter_mut().zip(column.field.encode(value)).for_each(|(to, input)| *to = input);
    }
    let mean_offset = subject.data.row_offsets().and_then(|offsets| offsets.mean());
    let offsets = mean_offset.map(|offset| Array1::from_elem(values.len(), offset));
    let given = front_end::row_data(offsets.as_ref().map(|offsets| offsets.view()), None, None);
    let (prediction, schema) = (subject.fitted.predict_with(&x, given)?, subject.fitted.schema());
    let (mean, interval) =
        (prediction.mean(), schema.classes().is_none().then(|| prediction.interval(subject.level)).transpose()?);
    // For classes, the one whose probability changes most.
    let change = |&output: &usize| {
        let (low, high) = bounds(mean.column(output).iter().copied());
        high - low
    };
    let shown =
        (0..mean.ncols()).max_by(|a, b| change(a).total_cmp(&change(b))).filter(|_| interval.is_none()).unwrap_or(0);
    let title = schema
        .classes()
        .map_or_else(|| schema.targets()[0].clone(), |classes| format!("probability of {}", classes[shown]));

    let place = |at: usize| if words.is_empty() { values[at] } else { at as f64 };
    let points = (0..values.len()).map(|at| (place(at), mean[[at, shown]])).collect();
    let spans = interval
        .iter()
        .flat_map(|ends| (0..values.len()).map(|at| [place(at), ends.lower[[at, 0]], ends.upper[[at, 0]]]))
        .collect();
    let word = |x: &f64| {
        words
            .get(x.round() as usize)
            .filter(|_| (x - x.round()).abs() < 1e-6)
            .map_or(String::new(), |word| printable(word).chars().take(8).collect())
    };
    // Over a few days the ticks need their times too.
    let has_times = values[values.len() - 1] - values[0] < 4.0;
    let date = |&days: &f64| {
        date(if has_times { days } else { days.floor() }).chars().take("2000-01-01 00:00".len()).collect()
    };
    let chart =
        Chart::new(column.field.name(), &title).logarithmic(false, interval.is_some() && subject.spans_decades(0));
    let chart = match column.field.kind() {
        _ if !words.is_empty() => chart.ticks(words.len() + 1, &word).with(Mark::Bars(spans)).with(Mark::Dots(points)),
        FieldKind::Date => {
            chart.ticks(if has_times { 2 } else { 3 }, &date).with(Mark::Band(spans)).with(Mark::Line(points))
        }
        _ => chart.with(Mark::Band(spans)).with(Mark::Line(points)),
    };
    page.figure(&chart.svg()?, "");
    Ok(())
}
